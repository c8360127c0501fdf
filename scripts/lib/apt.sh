# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# apt in the root with the tools, which is read-only.

# use_suites SUITE...: enters an empty folder, and has apt work there with those suites.
use_suites() {
	local suite
	cd "$(mktemp -d)" || return
	mkdir -p lists/partial archives/partial
	for suite; do
		awk -v suite="$suite" '$1 == "deb" { $(NF - 1) = suite; print; exit }' /etc/apt/sources.list
	done >sources.list
	export APT_CONFIG=$PWD/apt.conf
	printf '%s\n' "Dir::Etc::SourceList \"$PWD/sources.list\";" "Dir::State::Lists \"$PWD/lists\";" \
		"Dir::Cache \"$PWD\";" 'APT::Sandbox::User "root";' 'Acquire::Retries "3";' >apt.conf
	apt-get update --error-on=any
}

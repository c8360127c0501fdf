# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A cache of directories, each named after what it is made from.

CACHE=${RDMA_DFX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdma_dfx}

say() {
	echo "rdma_dfx: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# need COMMAND PACKAGE
need() {
	command -v "$1" >/dev/null || die "$1 is missing: apt-get install $2"
}

# logged LOG COMMAND ARG...: runs a step quietly, and shows its log if it fails.
logged() {
	local log=$1 status
	shift
	# Not "if", which would switch errexit off inside the step.
	set +e
	(
		set -e
		"$@"
	) >"$log" 2>&1 </dev/null
	status=$?
	set -e
	if ((status)); then
		tail -n 30 "$log" >&2
		die "that step failed; its log is $log"
	fi
}

# cached VARIABLE NAME DESCRIPTION RECIPE ARG...
#
# Sets VARIABLE to the name of a cache entry, which "RECIPE ENTRY ARG..." fills
# unless it is complete. The recipe's text and its arguments are the key. An
# entry counts only once it is stamped, so an interrupted one is made again.
cached() {
	local variable=$1 name=$2 description=$3 recipe=$4 entry lock began
	shift 4
	entry=$name-$({ declare -f "$recipe" && echo "$@"; } | sha256sum | cut -c-12)
	printf -v "$variable" %s "$entry"

	mkdir -p "$CACHE"
	exec {lock}>"$CACHE/$entry.lock"
	flock "$lock"
	if [[ ! -e $CACHE/$entry/.complete ]]; then
		say "$description (log: $CACHE/$entry.log)"
		began=$SECONDS
		rm -rf "${CACHE:?}/$entry"
		mkdir "$CACHE/$entry"
		logged "$CACHE/$entry.log" "$recipe" "$entry" "$@"
		touch "$CACHE/$entry/.complete"
		say "done in $((SECONDS - began)) s"
	fi
	exec {lock}>&-
}

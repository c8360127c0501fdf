# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The kernel that the module is built for.

# shellcheck source=scripts/lib/cache.sh
source "$TOP/scripts/lib/cache.sh"

# read_kernel TREE: sets RELEASE (as uname -r has it) and SERIES.
# shellcheck disable=SC2034
read_kernel() {
	local header=$1/include/generated/utsrelease.h
	[[ -e $header && -e $1/.config ]] ||
		die "$1 holds no configured kernel: apt-get install linux-headers-${KVER:-$(uname -r)}," \
			"or set KDIR to the folder in which the kernel was built"
	RELEASE=$(cut -d'"' -f2 "$header")
	SERIES=$(grep -oE '^[0-9]+\.[0-9]+' <<<"$RELEASE")
}

# Sets KERNEL_DIR from make's KDIR and KVER, what read_kernel sets, and BUILD.
choose_kernel() {
	KERNEL_DIR=$(realpath --canonicalize-missing "${KDIR:-/lib/modules/${KVER:-$(uname -r)}/build}")
	read_kernel "$KERNEL_DIR"
	BUILD=$(realpath --canonicalize-missing "${BUILD:-$TOP/build/$RELEASE}")
}

is_debian_headers() {
	[[ -e $1/.kernelvariables ]]
}

# debian_version HEADERS: the version of the kernel's packages.
debian_version() {
	sed 's/.* \(.*\)"/\1/' "$1/include/generated/package.h"
}

# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Debian roots: the one that holds the tools, and the ones that guests boot.

SUITE=trixie

# packages LIST...: the names in scripts/packages/LIST, comma-separated.
packages() {
	(cd "$TOP/scripts/packages" && sed '/^#/d' "$@") | xargs | tr ' ' ,
}

# Packages create files of several users, so mmdebstrap needs a range of ids.
need_subordinate_ids() {
	local user file
	user=$(id --user --name)
	need newuidmap uidmap
	for file in /etc/subuid /etc/subgid; do
		grep -qsE "^($user|$EUID):" "$file" ||
			die "$user has no range in $file: as root, give it one that is free, as in" \
				"usermod --add-subuids 200000-265535 --add-subgids 200000-265535 $user"
	done
}

# bootstrap ENTRY OPTION...: a root whose files all belong to the caller.
bootstrap() {
	local entry=$1
	shift
	need mmdebstrap mmdebstrap
	((EUID == 0)) || need_subordinate_ids
	mmdebstrap --format=tar --dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		--dpkgopt='path-exclude=/usr/share/man/*' \
		"$@" "$SUITE" - ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} |
		tar -x --no-same-owner --exclude='./dev/*' -C "$CACHE/$entry"
}

make_tools_root() {
	bootstrap "$1" --variant=apt --include="$2"
	mkdir "$CACHE/$1"/{cache,src,share}
}

# make_cross_root ENTRY ARCH PACKAGES. Those of ARCH are only libraries, so none of them has to run.
make_cross_root() {
	local foreign=libstd-rust-dev:$2,libbz2-dev:$2,liblzma-dev:$2,libzstd-dev:$2,pkgconf:$2
	bootstrap "$1" --variant=apt --architectures="amd64,$2" \
		--include="$3,build-essential,debhelper,crossbuild-essential-$2,$foreign"
	mkdir "$CACHE/$1"/{cache,src}
	touch "$CACHE/$1/etc/hosts"
}

# Only unpacked: running foreign maintainer scripts would need binfmt_misc on the host.
make_foreign_root() {
	local root=$CACHE/$1
	bootstrap "$1" --variant=extract --architectures="$2" --include="$3,base-passwd,libc-bin"
	cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
	cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
	ln -s mawk "$root/usr/bin/awk"
	# libfabric looks this name up.
	echo "127.0.0.1 localhost" >"$root/etc/hosts"
	in_tools python3 -m compileall -q -j0 -s "/cache/$1" -p / "/cache/$1"/usr/lib/python3*
}

# Sets TOOLS to the entry that in_tools enters.
tools_root() {
	need bwrap bubblewrap
	bwrap --dev-bind / / true ||
		die "this host allows no user namespaces: run as root, or have the sysctls" \
			"user.max_user_namespaces and kernel.unprivileged_userns_clone set above 0" \
			"(on Ubuntu, kernel.apparmor_restrict_unprivileged_userns to 0)"
	cached TOOLS tools "installing Debian $SUITE with the toolchain, 3 minutes" \
		make_tools_root "$(packages build outside tool guest)"
}

# enter --bind|--ro-bind ROOT [BWRAP_OPTION...] COMMAND ARG...
#
# The checkout is /src and the cache /cache, because Kbuild takes no path with
# a space. The guest sees the caller's files as root's.
enter() {
	local as_root=()
	((EUID == 0)) || as_root=(--unshare-user --uid 0 --gid 0)
	bwrap "${as_root[@]}" --die-with-parent --unshare-pid \
		"$1" "$2" / --dev /dev --proc /proc --tmpfs /tmp \
		--ro-bind-try /etc/resolv.conf /etc/resolv.conf --ro-bind-try /etc/hosts /etc/hosts \
		--bind "$CACHE" /cache --bind "$TOP" /src --chdir /src \
		--clearenv --setenv PATH /usr/sbin:/usr/bin --setenv HOME /tmp --setenv LANG C.UTF-8 \
		--setenv http_proxy "${http_proxy-}" "${@:3}"
}

# in_tools [BWRAP_OPTION...] COMMAND ARG...
in_tools() {
	enter --ro-bind "$CACHE/$TOOLS" "$@"
}

# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What "scripts/vm --mlx5" adds to the machine chosen last.

make_qemu() {
	in_tools scripts/machine/fetch-qemu "/cache/$1" "$SUITE"
}

make_headers() {
	in_tools scripts/machine/fetch-headers "/cache/$1" "$2" "$(ls "$CACHE/$3/root/usr/lib/modules")"
}

make_mlx5_netdev() {
	in_tools scripts/machine/build-mlx5-netdev "/cache/$1" "/cache/$2" "${@:4}"
}

# mlx5_cargo build|clippy ARG...: the layouts come from one kernel's source, whichever boots.
mlx5_cargo() {
	in_tools tests/models/mlx5/cargo "/cache/$LAYOUTS/source" "/src/$MLX5_BUILD" "$@"
}

# Sets what mlx5_cargo needs.
mlx5_layouts() {
	stock_kernel LAYOUTS amd64 7.3 ''
	MLX5_BUILD=build/mlx5-$TOOLS
}

# mlx5_model FLAVOUR: builds the model in MLX5_BUILD, and sets the cache entries QEMU and NETDEV.
# shellcheck disable=SC2153 # "cached" assigns them.
mlx5_model() {
	local tree=$TREE compiler=()
	[[ $1 != debug ]] || compiler=(LLVM=1)
	cached QEMU qemu "fetching QEMU from backports" make_qemu "$TOOLS" "$(digest scripts/machine/fetch-qemu)"
	if [[ -z $tree ]]; then
		cached HEADERS headers "fetching that kernel's headers" make_headers \
			"${SUITE_OF[$KERNEL_SERIES]}" "$KERNEL" "$(digest scripts/machine/fetch-headers)"
		tree=$HEADERS/tree
	fi
	cached NETDEV mlx5-netdev "building the netdev of the mlx5 model" make_mlx5_netdev "$tree" \
		"$(digest scripts/machine/build-mlx5-netdev "$TOP"/tests/models/mlx5/netdev/*)" "${compiler[@]}"
	mlx5_layouts
	mkdir -p "$TOP/build"
	logged "$TOP/build/mlx5.log" mlx5_cargo build
}

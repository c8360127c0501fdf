# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The test machines: a kernel, a tree to build modules against, and a root.

# shellcheck source=scripts/lib/cache.sh
source "$TOP/scripts/lib/cache.sh"
# shellcheck source=scripts/lib/root.sh
source "$TOP/scripts/lib/root.sh"
# shellcheck source=scripts/lib/mlx5.sh
source "$TOP/scripts/lib/mlx5.sh"

make_stock_kernel() {
	in_tools scripts/machine/fetch-kernel "/cache/$1" "$2" "$3" "$4"
}

make_image() {
	in_tools scripts/machine/fetch-image "/cache/$1" "$2" "$3" "$4"
}

make_module_tree() {
	local stock=/cache/$2
	in_tools scripts/module/prepare-kernel "$stock/source" "$stock/headers" "/cache/$1" "${@:4}"
}

make_debug_kernel() {
	in_tools scripts/machine/build-debug-kernel "/cache/$2/source" "/cache/$1"
}

make_initramfs() {
	in_tools scripts/guest/make-initramfs "/cache/$2" "/cache/$3/root" "/cache/$1/initramfs"
}

make_hns_driver() {
	in_tools scripts/machine/build-hns-driver "/cache/$2/source" "/cache/$3" "/cache/$4/root" "/cache/$1" "${@:6}"
}

make_hip08_model() {
	in_tools make -C "/cache/$2" -j"$(nproc)" M=/src/tests/models/hip08 MO="/cache/$1" "${@:4}" modules
}

make_vendor_model() {
	in_tools make -C "/cache/$2" -j"$(nproc)" M=/src/tests/models/vendor MO="/cache/$1" "${@:4}" modules
}

make_siw() {
	in_tools make -C "/cache/$2" -j"$(nproc)" M="/cache/$3/source/drivers/infiniband/sw/siw" \
		MO="/cache/$1" CONFIG_RDMA_SIW=m "${@:4}" modules
}

# digest FILE...: stands in a cache key for files of the checkout.
digest() {
	(cd "$TOP" && cat "$@") | sha256sum
}

# hns_model FLAVOUR
#
# Sets the cache entries MODULES (the kernel's, with the hns driver among them)
# and MODEL (the device that the driver runs on).
# shellcheck disable=SC2153 # "cached" assigns them.
hns_model() {
	local symbols=()
	MODULES=$KERNEL
	if [[ $1 != arm64 ]]; then
		cached MODULES hns "building the hns driver, 1 minute" make_hns_driver \
			"$STOCK" "$TREE" "$KERNEL" "$(digest scripts/machine/build-hns-driver)" "${KBUILD[@]}"
		symbols=(KBUILD_EXTRA_SYMBOLS="/cache/$MODULES/hnae3/Module.symvers")
	fi
	cached MODEL hip08 "building the hip08 model" make_hip08_model \
		"$TREE" "$(digest tests/models/hip08/Kbuild "$TOP"/tests/models/hip08/*.[ch])" "${KBUILD[@]}" "${symbols[@]}"
}

# The kernels that are too old for the module, each with the Debian release that has it.
declare -A SUITE_OF=([6.12]=trixie [6.1]=bookworm)

pack_initramfs() {
	cached INITRAMFS initramfs "packing an initramfs" make_initramfs "$ROOT" "$KERNEL" \
		"$(digest scripts/guest/make-initramfs scripts/guest/init)"
}

# machine_without_module FLAVOUR ARCH SERIES: only the image, and so TREE is empty.
machine_without_module() {
	[[ $1 != debug ]] || die "there is no debug kernel of series $3, for which the module is not built"
	cached KERNEL "image-$3-$2" "fetching Debian's $3 kernel for $2" \
		make_image "$2" "${SUITE_OF[$3]}" "${KERNEL_VERSION-}" "$(digest scripts/machine/fetch-image)"
	MODULES=$KERNEL STOCK='' TREE='' BUILD=build/$KERNEL
	pack_initramfs
}

# stock_kernel VARIABLE ARCH SERIES VERSION
stock_kernel() {
	cached "$1" "linux-$3-$2" "fetching Debian's $3 kernel for $2, 1 minute" \
		make_stock_kernel "$2" "$3" "$4" "$(digest scripts/machine/fetch-kernel)"
}

# machine amd64|arm64|debug
#
# Makes what a guest of that flavour needs, and sets the cache entries STOCK
# (Debian's source and packages), KERNEL (what boots), TREE (KDIR), ROOT and
# INITRAMFS. KBUILD is make's arguments for it, and BUILD the output folder.
machine() {
	local flavour=$1 arch=amd64 series=${KERNEL_SERIES:-7.3}
	KBUILD=()
	tool_builder amd64
	ROOT=$TOOLS
	if [[ $flavour == arm64 ]]; then
		arch=arm64
		KBUILD=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
		cached ROOT arm64 "unpacking an arm64 root, 1 minute" \
			make_foreign_root arm64 "$(packages guest outside)"
	fi
	if [[ ${SUITE_OF[$series]-} ]]; then
		machine_without_module "$flavour" "$arch" "$series"
		return
	fi
	stock_kernel STOCK "$arch" "$series" "${KERNEL_VERSION-}"
	local compilers
	compilers=$(in_tools sh -c 'rustc --version && gcc --version')
	if [[ $flavour == debug ]]; then
		KBUILD=(LLVM=1)
		cached KERNEL debug "building the debug kernel, 15 minutes" make_debug_kernel "$STOCK" \
			"$compilers$(digest scripts/machine/build-debug-kernel scripts/guest/debug.config)"
		TREE=$KERNEL
	else
		KERNEL=$STOCK
		cached TREE "tree-$series-$arch" "preparing that kernel for Rust modules, 2 minutes" \
			make_module_tree "$STOCK" "$compilers$(digest scripts/module/prepare-kernel)" "${KBUILD[@]}"
	fi
	pack_initramfs
	hns_model "$flavour"
	# The generic driver is tested on these two. Debian does not build siw.
	cached SIW siw "building the siw driver" make_siw "$TREE" "$STOCK" "${KBUILD[@]}"
	cached VENDOR vendor "building the vendor model" make_vendor_model \
		"$TREE" "$(digest tests/models/vendor/Kbuild "$TOP"/tests/models/vendor/*.[ch])" "${KBUILD[@]}"
	BUILD=build/$TREE
	# The device model brings the hns driver to kernels that lack it.
	KBUILD+=(KDIR="/cache/$TREE" BUILD="/src/$BUILD" HNS=y KROOT="/cache/$KERNEL/root/usr")
	[[ -z ${RDMA_DFX_NEWEST-} ]] || KBUILD+=(RDMA_DFX_NEWEST="$RDMA_DFX_NEWEST")
	[[ $flavour == debug ]] || KBUILD+=(VMLINUX="/cache/$STOCK/headers/vmlinux")
	[[ $flavour == arm64 ]] || KBUILD+=(HNS_KO="/cache/$MODULES/hns/hns-roce-hw-v2.ko")
}

# tool_builder amd64|arm64: sets BUILDER to the root that builds rdma-dfx for it, in TOOL_BUILD.
tool_builder() {
	tools_root
	BUILDER=$TOOLS TOOL_BUILD=build/tool-$TOOLS
	[[ $1 == amd64 ]] || cached BUILDER cross "installing what builds rdma-dfx for $1, 2 minutes" \
		make_cross_root "$1" "$(packages tool)"
}

# build_tool FLAVOUR: builds rdma-dfx for a guest, and sets TOOL_BIN to its folder in the checkout.
build_tool() {
	local arch=amd64 target=()
	TOOL_BIN=$TOOL_BUILD/target/release
	if [[ $1 == arm64 ]]; then
		arch=arm64 target=(--target aarch64-unknown-linux-gnu)
		TOOL_BIN=$TOOL_BUILD/target/${target[1]}/release
	fi
	tool_builder "$arch"
	mkdir -p "$TOP/build"
	[[ -e $TOP/$TOOL_BIN/rdma-dfx ]] || say "building rdma-dfx, 2 minutes"
	logged "$TOP/build/tool-$arch.log" enter --ro-bind "$CACHE/$BUILDER" \
		env TOOL_BUILD="/src/$TOOL_BUILD" scripts/tool/cargo build --release "${target[@]}"
}

# Builds the modules for the machine chosen last, if it can have them.
build_modules() {
	mkdir -p "$TOP/$BUILD"
	[[ $TREE ]] || return 0
	logged "$TOP/$BUILD/make.log" in_tools flock "$BUILD" make -j"$(nproc)" "${KBUILD[@]}" modules
}

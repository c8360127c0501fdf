# SPDX-License-Identifier: GPL-2.0

obj-m := rdma_dfx.o
rdma_dfx-y := rust/rdma_dfx.o $(addprefix rust/sys/,cgroup.o helpers.o options.o trace.o tracing.o)

# The private headers of the core and the drivers are named from the source's top.
ccflags-y := -I$(src)/include -I$(src)/include/uapi -I$(srctree)

# This pass of rustc's can delete a comparison whose result is still used (rust-lang/rust#158206).
rustflags-y += -Zmir-enable-passes=-SimplifyComparisonIntegral

HNS ?= $(CONFIG_INFINIBAND_HNS_HIP08)
ifneq ($(filter y m,$(HNS)),)
ccflags-y += -DRDMA_DFX_HNS
rustflags-y += --cfg hns
else ifdef need-modorder
$(info rdma_dfx: building without the hns backend, as this kernel has no hns driver)
endif

MLX5 ?= $(CONFIG_MLX5_INFINIBAND)
ifneq ($(filter y m,$(MLX5)),)
ccflags-y += -DRDMA_DFX_MLX5
rustflags-y += --cfg mlx5
else ifdef need-modorder
$(info rdma_dfx: building without the mlx5 backend, as this kernel has no mlx5_ib)
endif

bindings := $(obj)/rust/sys/generated.rs
export RDMA_DFX_BINDINGS := $(abspath $(bindings))
targets += rust/sys/generated.rs

# libclang rejects most of GCC's flags, so it gets only those that shape a type.
bindgen-target-x86 := x86_64-linux-gnu
bindgen-target-arm64 := aarch64-linux-gnu
bindgen-flags = --target=$(bindgen-target-$(SRCARCH)) -w -fno-builtin -D__BINDGEN__ -DMODULE \
	-Wp,-MMD,$(depfile) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(ccflags-y) $(modname_flags) \
	-include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -std=% -fms-% -fshort-% -funsigned-% -frandomize-%, \
		$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS))

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = $(BINDGEN) $< $(shell grep -v '^$(pound)' $(src)/rust/sys/parameters) \
	-o $@ -- $(bindgen-flags)

$(bindings): $(src)/rust/sys/bindings.h $(src)/rust/sys/parameters FORCE
	$(call if_changed_dep,bindgen)

$(obj)/rust/rdma_dfx.o: $(bindings)

# scripts/module/build-module names the kernel's binaries. The source must agree with them, and the
# module works only with a core and drivers that have their build IDs.
layouts := rust/sys/layouts.o
build-ids := $(obj)/rust/sys/build-ids
targets += $(layouts) rust/sys/build-ids
CFLAGS_$(layouts) := -g -fno-eliminate-unused-debug-types
CFLAGS_REMOVE_$(layouts) := -gsplit-dwarf -femit-struct-debug-baseonly

quiet_cmd_check_layouts = LAYOUTS $@
      cmd_check_layouts = $(PYTHON3) -B $(src)/scripts/module/check-layouts $< --bindings $(bindings) \
	--vmlinux $(wildcard $(VMLINUX)) --core $(CORE_KO) --driver rxe $(RXE_KO) \
	$(if $(filter -DRDMA_DFX_HNS,$(ccflags-y)),--driver hns $(HNS_KO)) \
	$(if $(filter -DRDMA_DFX_MLX5,$(ccflags-y)),--driver mlx5 $(MLX5_KO)) >$@

$(build-ids): $(obj)/$(layouts) $(bindings) $(CORE_KO) $(RXE_KO) $(HNS_KO) $(MLX5_KO) \
		$(wildcard $(VMLINUX)) FORCE
	$(call if_changed,check_layouts)

build-id = $(shell sed -n 's/^$(1) //p' $(build-ids))
$(obj)/rust/rdma_dfx.o: $(build-ids)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_RXE_BUILD_ID = $(call build-id,rxe)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_HNS_BUILD_ID = $(call build-id,hns)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_MLX5_BUILD_ID = $(call build-id,mlx5)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_IB_CORE_BUILD_ID = $(call build-id,ib_core)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_IB_UVERBS_BUILD_ID = $(call build-id,ib_uverbs)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_IB_CM_BUILD_ID = $(call build-id,ib_cm)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_IW_CM_BUILD_ID = $(call build-id,iw_cm)
$(obj)/rust/rdma_dfx.o: private export RDMA_DFX_RDMA_CM_BUILD_ID = $(call build-id,rdma_cm)

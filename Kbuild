# SPDX-License-Identifier: GPL-2.0

obj-m := rdma_dfx.o
rdma_dfx-y := rust/rdma_dfx.o rust/bindings/helpers.o rust/bindings/trace.o

# The private headers of the core and the drivers are named from the source's top.
ccflags-y := -I$(src)/include -I$(src)/include/uapi -I$(srctree)

HNS ?= $(CONFIG_INFINIBAND_HNS_HIP08)
ifneq ($(filter y m,$(HNS)),)
ccflags-y += -DRDMA_DFX_HNS
rustflags-y += --cfg hns
else
$(info rdma_dfx: building without the hns backend, as this kernel has no hns driver)
endif

bindings := $(obj)/rust/bindings/generated.rs
export RDMA_DFX_BINDINGS := $(abspath $(bindings))
targets += rust/bindings/generated.rs

# libclang rejects most of GCC's flags, so it gets only those that shape a type.
bindgen-target-x86 := x86_64-linux-gnu
bindgen-target-arm64 := aarch64-linux-gnu
bindgen-flags = --target=$(bindgen-target-$(SRCARCH)) -w -fno-builtin -D__BINDGEN__ -DMODULE \
	-Wp,-MMD,$(depfile) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(ccflags-y) $(modname_flags) \
	-include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -std=% -fms-% -fshort-% -funsigned-% -frandomize-%, \
		$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS))

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = $(BINDGEN) $< $(shell grep -v '^$(pound)' $(src)/rust/bindings/parameters) \
	-o $@ -- $(bindgen-flags)

$(bindings): $(src)/rust/bindings/bindings.h $(src)/rust/bindings/parameters FORCE
	$(call if_changed_dep,bindgen)

$(obj)/rust/rdma_dfx.o: $(bindings)

// SPDX-License-Identifier: GPL-2.0

//! Recognising a driver, and refusing one that we were not built for.

use kernel::prelude::*;

use super::{read, Backend, Device, Live, Options, ProbeSet};
use crate::bindings;

/// The sizes of a driver's private structures.
#[derive(PartialEq)]
pub(crate) struct ObjectSizes {
    pub(crate) qp: usize,
    pub(crate) cq: usize,
    pub(crate) srq: usize,
    pub(crate) pd: usize,
    pub(crate) context: usize,
}

/// A driver that we have a backend for.
pub(crate) struct Driver {
    pub(crate) id: bindings::rdma_driver_id,
    /// The name of its module.
    pub(crate) module: &'static str,
    /// The build ID, in hex, of the binary that our build checked its source against.
    pub(crate) build_id: Option<&'static str>,
    /// As our bindings have them.
    pub(crate) sizes: ObjectSizes,
    /// What to probe in the driver while it has a device that we are attached to.
    pub(crate) probes: fn(Options) -> ProbeSet,
    /// Makes the backend for a device that passed [`Driver::check`]. It may not be registered yet.
    pub(crate) attach: fn(Device<'_>, Options) -> Result<KBox<dyn Backend>>,
}

impl Driver {
    /// The module that holds the driver's functions; `None` if it is built in.
    pub(super) fn loaded_module(&self, device: Device<'_>) -> Option<&'static str> {
        (!read!(device, ops.owner).is_null()).then_some(self.module)
    }

    /// We read private structures, which mean nothing unless the layouts are the same.
    pub(super) fn check(&self, device: Device<'_>) -> Result<(), &'static str> {
        let running = ObjectSizes {
            qp: read!(device, ops.size_ib_qp),
            cq: read!(device, ops.size_ib_cq),
            srq: read!(device, ops.size_ib_srq),
            pd: read!(device, ops.size_ib_pd),
            context: read!(device, ops.size_ib_ucontext),
        };
        if running != self.sizes {
            return Err("has other structure sizes than the source that rdma_dfx was built from");
        }
        match self.build_id {
            Some(hex) if !hex.is_empty() && !has_build_id(device, hex) => {
                Err("has another build ID than the one that rdma_dfx was built for")
            }
            _ => Ok(()),
        }
    }
}

fn has_build_id(device: Device<'_>, hex: &str) -> bool {
    type BuildId = [u8; bindings::RDMA_DFX_BUILD_ID_SIZE as usize];

    let module = read!(device, ops.owner);
    if module.is_null() {
        return false;
    }
    // SAFETY: A driver stays loaded while it has a device. The helper returns null or the place
    // of a whole ID in the driver's memory.
    let running = unsafe { Live::<BuildId>::nullable(bindings::rdma_dfx_build_id(module).cast()) };
    running.is_some_and(|running| {
        let digits = running
            .get()
            .into_iter()
            .flat_map(|byte| [byte >> 4, byte & 0xf]);
        digits
            .map(|digit| char::from_digit(digit.into(), 16))
            .eq(hex.chars().map(Some))
    })
}

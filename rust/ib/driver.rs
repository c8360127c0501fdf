// SPDX-License-Identifier: GPL-2.0

//! Recognising a device's driver, and proving that it is the one that we were built for.

use super::{
    core_build::MISMATCH,
    device::{Brand, Device},
    mr::{DriverMr, Mr},
    pd::Pd,
    qp::Qp,
    srq::Srq,
};
use crate::base::{live::read, module::Module};
use crate::diag::{mr_settings::Extent, refusal::sizes::Limits, verbs::QpState};
use crate::sys;

/// The sizes of a driver's private structures.
#[derive(PartialEq)]
pub(crate) struct ObjectSizes {
    pub(crate) qp: usize,
    pub(crate) cq: usize,
    pub(crate) srq: usize,
    pub(crate) pd: usize,
    pub(crate) context: usize,
}

/// The one build of a driver whose private structures we can read.
pub(crate) struct Build {
    pub(crate) id: sys::rdma_driver_id,
    /// The build ID, in hex, of the binary that our build checked its source against.
    pub(crate) build_id: Option<&'static str>,
    /// The sizes that our bindings have.
    pub(crate) sizes: ObjectSizes,
}

/// A device driver, and the facts about its objects that the core does not have.
///
/// No method may sleep.
pub(crate) trait Driver: Brand {
    /// The name of its module, for messages.
    const MODULE: &'static str;

    /// It is `None` if nothing private is read, and then every device counts as this driver's.
    const BUILD: Option<Build>;

    /// Whether the driver keeps its fill ops, its counters and its CQs' handlers to itself.
    ///
    /// Such a driver may also free an object behind the core's back, so no address that we have
    /// stored leads back to one. That can hold even if we read its private structures.
    const IS_FOREIGN: bool;

    /// The device's number for the PD.
    fn pd_number(pd: Pd<'_, Self>) -> Option<u32>;

    /// The device's number for the MR.
    fn mr_number(mr: DriverMr<'_, Self>) -> Option<u32>;

    /// The memory of the MR.
    fn extent(mr: Mr<'_, Self>) -> Extent;

    /// The state as the driver last saw it, without asking the hardware.
    fn qp_state(qp: Qp<'_, Self>) -> Option<QpState>;

    /// How many memory windows are bound to the MR, as far as that keeps it from going.
    fn bound_windows(_mr: DriverMr<'_, Self>) -> u32 {
        0
    }

    /// The highest low-water mark that the SRQ takes.
    fn srq_capacity(srq: Srq<'_, Self>) -> Option<u32>;

    /// Turns the limits that the device tells into those that the driver enforces.
    fn enforced(_device: Device<'_, Self>, told: Limits) -> Limits {
        told
    }
}

/// Whether we read nothing of a driver's own, and so know only what the core and the verbs tell.
pub(crate) const fn is_generic<D: Driver>() -> bool {
    D::BUILD.is_none()
}

/// The limits for which a device's driver refuses a verb.
pub(crate) fn limits<D: Driver>(device: Device<'_, D>) -> Limits {
    D::enforced(device, device.limits())
}

/// The number that events give a PD which the core has finished: the device's, or else the core's.
pub(crate) fn pd_name<D: Driver>(pd: Pd<'_, D>) -> u32 {
    D::pd_number(pd).unwrap_or_else(|| pd.last_id())
}

/// Likewise for an MR. One that its driver has made for itself may have neither.
pub(crate) fn mr_name<D: Driver>(mr: Mr<'_, D>) -> Option<u32> {
    D::mr_number(mr.driver_part()).or_else(|| mr.last_id())
}

/// Whether the device says that it is this driver's.
pub(crate) fn claims_to_be<D: Driver>(device: Device<'_>) -> bool {
    D::BUILD.is_none_or(|build| build.id == device.driver_id())
}

/// Brands a device, if it is this driver's and has the layouts that we were built for.
///
/// The error completes a sentence that begins with the name of the driver's module.
pub(crate) fn identify<D: Driver>(device: Device<'_>) -> Result<Device<'_, D>, &'static str> {
    if !claims_to_be::<D>(device) {
        return Err("is not the driver of this device");
    }
    if let Some(build) = D::BUILD {
        build.check(device)?;
    }
    // SAFETY: These are the checks that the invariant asks for.
    Ok(unsafe { Device::from_raw(device.as_ptr()) })
}

impl Build {
    fn check(&self, device: Device<'_>) -> Result<(), &'static str> {
        let ops = device.ops();
        let running = ObjectSizes {
            qp: read!(ops, size_ib_qp),
            cq: read!(ops, size_ib_cq),
            srq: read!(ops, size_ib_srq),
            pd: read!(ops, size_ib_pd),
            context: read!(ops, size_ib_ucontext),
        };
        if running != self.sizes {
            return Err("has other structure sizes than the source that rdma_dfx was built from");
        }
        match self.build_id {
            Some(hex) if !hex.is_empty() && !has_build_id(device, hex) => Err(MISMATCH),
            _ => Ok(()),
        }
    }
}

/// The module of a device's driver, unless that is built in.
pub(crate) fn module_of(device: Device<'_>) -> Option<Module<'_>> {
    let module = read!(device.ops(), owner);
    // SAFETY: A driver stays loaded while it has a device.
    (!module.is_null()).then(|| unsafe { Module::from_raw(module) })
}

fn has_build_id(device: Device<'_>, hex: &str) -> bool {
    module_of(device).is_some_and(|module| module.has_build_id(hex))
}

// SPDX-License-Identifier: GPL-2.0

//! The probes in each driver, which its devices share.
//!
//! They are set only while the driver has a device, so they never outlive its module.

use core::any::TypeId;

use kernel::prelude::*;

use super::{
    error::AttachError,
    group::{ProbeChoice, ProbeGroup},
    on_return::{ReturnProbe, ReturnProbes},
};
use crate::ib::driver::Driver;

/// A driver whose probes are set.
pub(crate) struct ProbedDriver {
    driver: TypeId,
    devices: usize,
    _probes: ProbeGroup,
    _return_probes: [ReturnProbes; 2],
}

kernel::sync::global_lock! {
    /// Every driver whose probes are set.
    // SAFETY: `Client::register` initialises it before any device can be attached.
    pub(crate) unsafe(uninit) static PROBED: Mutex<KVec<ProbedDriver>> = KVec::new();
}

/// Counts one more device of the driver, and sets the probes if it is the first.
///
/// # Safety
///
/// After a success, [`put`] must follow before that device or our module goes. The handlers of
/// the return probes must be sound for their functions.
pub(crate) unsafe fn get<D: Driver>(
    probes: ProbeChoice,
    [in_core, in_driver]: [&'static [ReturnProbe]; 2],
) -> Result<(), AttachError> {
    let driver = TypeId::of::<D>();
    let mut all = PROBED.lock();
    if let Some(probed) = all.iter_mut().find(|probed| probed.driver == driver) {
        probed.devices += 1;
    } else {
        let probed = ProbedDriver {
            driver,
            devices: 1,
            // SAFETY: `put` drops them with the last device, which its driver outlives.
            _probes: unsafe { probes.set() }?,
            // SAFETY: Likewise, and by the contract.
            _return_probes: unsafe { [ReturnProbes::set(in_core)?, ReturnProbes::set(in_driver)?] },
        };
        all.push(probed, GFP_KERNEL)?;
    }
    Ok(())
}

/// Undoes one [`get`].
pub(crate) fn put<D: Driver>() {
    let mut all = PROBED.lock();
    all.retain(|probed| {
        if probed.driver == TypeId::of::<D>() {
            probed.devices = probed.devices.saturating_sub(1);
        }
        probed.devices > 0
    });
    if all.is_empty() {
        // Nothing else would free a static's buffer.
        *all = KVec::new();
    }
}

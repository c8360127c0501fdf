// SPDX-License-Identifier: GPL-2.0

//! The probes in each driver, which its devices share.
//!
//! They are set only while the driver has a device, so they never outlive its module.

use kernel::prelude::*;

use super::{probe::Probes, read, refusal::Refusal, Device, Driver, Options};
use crate::bindings;

pub(super) struct Probed {
    driver: bindings::rdma_driver_id,
    devices: usize,
    _probes: Probes,
}

kernel::sync::global_lock! {
    // SAFETY: `Client::register` initialises it before any device can be attached.
    pub(super) unsafe(uninit) static PROBED: Mutex<KVec<Probed>> = KVec::new();
}

/// Makes sure that the device's driver is probed, until [`put`].
pub(super) fn get(device: Device<'_>, driver: &Driver, options: Options) -> Result<(), Refusal> {
    let mut all = PROBED.lock();
    if let Some(probed) = all.iter_mut().find(|probed| probed.driver == driver.id) {
        probed.devices += 1;
    } else {
        let probed = Probed {
            driver: driver.id,
            devices: 1,
            _probes: Probes::set(driver.loaded_module(device), (driver.probes)(options))?,
        };
        all.push(probed, GFP_KERNEL)?;
    }
    Ok(())
}

pub(super) fn put(device: Device<'_>) {
    let mut all = PROBED.lock();
    all.retain(|probed| {
        if probed.driver == read!(device, ops.driver_id) {
            probed.devices = probed.devices.saturating_sub(1);
        }
        probed.devices > 0
    });
    if all.is_empty() {
        // Nothing else would free a static's buffer.
        *all = KVec::new();
    }
}

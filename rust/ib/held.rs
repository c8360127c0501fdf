// SPDX-License-Identifier: GPL-2.0

//! A reference on a device, such as nldev takes for each message.

use super::{
    device::{AnyDriver, Device, Registered},
    dump::Dump,
};
use crate::sys;

/// Keeps a device registered, and in its network namespace.
///
/// # Invariants
///
/// We own a reference from `ib_device_try_get`.
pub(crate) struct HeldDevice(*mut sys::ib_device);

impl HeldDevice {
    /// Holds a device if it is registered under this index, and the dump's socket may see it.
    pub(crate) fn get(device: Device<'_>, index: u32, dump: Dump<'_>) -> Option<Self> {
        let raw = device.as_ptr();
        // SAFETY: The device is allocated.
        let is_held = device.index() == index && unsafe { sys::rdma_dfx_device_try_get(raw) };
        let held = is_held.then(|| Self(raw))?;
        // SAFETY: We hold the device, and a dump keeps its socket.
        unsafe { sys::rdma_dev_access_netns(raw, sys::rdma_dfx_net_of(dump.as_ptr())) }
            .then_some(held)
    }

    /// The device itself.
    pub(crate) fn registered(&self) -> Registered<'_, AnyDriver> {
        // SAFETY: `ib_unregister_device` waits for our reference.
        unsafe { Registered::new(Device::from_raw(self.0)) }
    }
}

impl Drop for HeldDevice {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { sys::ib_device_put(self.0) };
    }
}

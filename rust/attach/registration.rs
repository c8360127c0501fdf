// SPDX-License-Identifier: GPL-2.0

//! Attaching to a device while it registers, in time to size its counter tables.
//!
//! The core allocates those tables in `rdma_counter_init`, before it calls any client. Attaching
//! sleeps, which a probe on that function must not. So the probe only replaces the op that the
//! function is about to call, and the replacement attaches.
//!
//! The core still uses the tables after it has removed its clients. Such an attachment therefore
//! lasts until the device is deleted, and pins the module until then.

use core::ptr;

use kernel::prelude::*;

use super::settings::Settings;
use crate::base::live::{part, Live};
use crate::ib::device::Device;
use crate::probe::{
    in_module::InModule,
    on_entry::{Function, Hit, Probe},
};
use crate::sys::{self, ib_device, rdma_hw_stats};
use crate::tables::attachment;

type AllocStats = Option<unsafe extern "C" fn(*mut ib_device, u32) -> *mut rdma_hw_stats>;

kernel::sync::global_lock! {
    /// The address of each diverted device, and the op that it had.
    // SAFETY: `Client::register` initialises it before it sets the probe.
    pub(super) unsafe(uninit) static DIVERTED: SpinLock<KVec<(usize, AllocStats)>> = KVec::new();
}

/// The probe on `rdma_counter_init`.
pub(super) struct Registering;

// SAFETY: The function is `void rdma_counter_init(struct ib_device *dev)`.
unsafe impl Probe for Registering {
    const FUNCTION: Function = Function::in_core("rdma_counter_init");

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: The driver is in `ib_register_device` with this device.
        unsafe { divert(Device::from_raw(hit.first as *const ib_device)) };
    }
}

/// # Safety
///
/// `rdma_counter_init` must be about to run for the device.
unsafe fn divert(device: Device<'_>) {
    // A foreign driver's counters are its own.
    let Some((settings, _)) = Settings::of(device).filter(|(_, it)| !it.is_foreign) else {
        return;
    };
    // Without `port_data` the op would not be called.
    if !settings.options.hw_counters || !device.has_port_data() {
        return;
    }
    // SAFETY: Our module is there while its probe runs.
    if !unsafe { sys::try_module_get(settings.module.as_ptr().cast()) } {
        return;
    }
    let slot = part!(device.ops(), alloc_hw_port_stats);
    if DIVERTED
        .lock()
        .push((device.address(), slot.get()), GFP_ATOMIC)
        .is_ok()
    {
        // SAFETY: The device is listed and the module held, until the core's next step calls it.
        unsafe { slot.store_function(Some(attach_and_alloc_stats)) };
    } else {
        // SAFETY: We took a reference above.
        unsafe { unpin(settings) };
    }
}

/// # Safety
///
/// The caller must own a reference on the module, and not sleep afterwards outside [`InModule`].
unsafe fn unpin(settings: &Settings) {
    // SAFETY: By the contract; `InModule::drain` waits for the rest of the caller.
    unsafe { sys::module_put(settings.module.as_ptr().cast()) };
}

fn take_diverted(device: Device<'_>) -> AllocStats {
    let mut diverted = DIVERTED.lock();
    let index = diverted
        .iter()
        .position(|&(address, _)| address == device.address())?;
    let (_, op) = diverted.remove(index).ok()?;
    if diverted.is_empty() {
        // Nothing else would free a static's buffer.
        *diverted = KVec::new();
    }
    op
}

/// # Safety
///
/// Only `rdma_counter_init` may call it, once for each time that [`divert`] installed it.
unsafe extern "C" fn attach_and_alloc_stats(raw: *mut ib_device, port: u32) -> *mut rdma_hw_stats {
    let _in_module = InModule::enter();
    // SAFETY: The driver is in `ib_register_device` with this device.
    let device: Device<'_> = unsafe { Device::from_raw(raw) };
    let slot = part!(device.ops(), alloc_hw_port_stats);
    // SAFETY: It is the driver's own op.
    unsafe { slot.store_function(take_diverted(device)) };

    // SAFETY: We are in `rdma_counter_init`, and own the reference that `divert` took.
    unsafe { attach_for_life(device) };
    let op = slot.get();
    // SAFETY: This is the call that the core meant to make.
    op.map_or(ptr::null_mut(), |op| unsafe { op(raw, port) })
}

/// # Safety
///
/// The device must be registering and have no counter tables yet. The caller gives up a reference
/// on the module.
unsafe fn attach_for_life(device: Device<'_>) {
    let Some((settings, driver)) = Settings::of(device) else {
        return;
    };
    // SAFETY: An unregistered device has no attachment. `release` detaches it, and the module is
    // held until then.
    if unsafe { (driver.attach)(device, settings.options, true) }.is_err() {
        // The client will try to attach next, fail in the same way, and log the error.
        // SAFETY: We own a reference.
        return unsafe { unpin(settings) };
    }
    let (raw, name) = (device.as_ptr().cast(), c"rdma_dfx".as_char_ptr());
    // SAFETY: The device is allocated, and both members of this union begin with a `struct device`.
    let owner = unsafe { part!(Live::new(device.as_ptr()), __bindgen_anon_1.dev) };
    let owner = owner.as_ptr().cast();
    // SAFETY: `ib_alloc_device` has initialised `owner`. Either it calls `release` in time, or we
    // do now, before there is a table.
    unsafe {
        if sys::__devm_add_action(owner, Some(release), raw, name) != 0 {
            release(raw);
        }
    }
}

/// Detaches from a device for good. It is the action of a managed resource, so it runs in
/// `device_del`, after sysfs and the counter sets are gone, or else when a device that failed to
/// register is freed.
///
/// # Safety
///
/// `device` must be attached by [`attach_for_life`], and its counters out of use.
unsafe extern "C" fn release(device: *mut c_void) {
    let _in_module = InModule::enter();
    // SAFETY: A device is freed after its managed resources.
    let device: Device<'_> = unsafe { Device::from_raw(device.cast()) };
    if let (Some(attachment), Some((settings, _))) = (attachment::of(device), Settings::of(device))
    {
        // SAFETY: By the contract, and the attachment owned a reference on the module.
        unsafe {
            attachment.detach(device);
            unpin(settings);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A device's own events: a port that goes down, and a fatal error.

use kernel::{container_of, new_mutex, prelude::*, sync::Mutex, types::Opaque};

use crate::diag::fault::{DeviceTrouble, Fault};
use crate::ib::device::Device;
use crate::sys;

/// Our place among a device's event handlers.
#[pin_data]
pub(crate) struct DeviceEvents {
    #[pin]
    handler: Opaque<sys::ib_event_handler>,
    /// Whether each port is up, by its number. Some drivers report a port as down that was never up,
    /// which is no fault.
    #[pin]
    active: Mutex<KVVec<bool>>,
    report: fn(Device<'_>, &Fault),
}

impl DeviceEvents {
    /// It hears nothing before [`DeviceEvents::open`].
    pub(crate) fn new(
        device: Device<'_>,
        report: fn(Device<'_>, &Fault),
    ) -> Result<impl PinInit<Self>> {
        let handler = Opaque::new(sys::ib_event_handler {
            device: device.as_ptr(),
            handler: Some(on_event),
            ..Default::default()
        });
        let active = KVVec::from_elem(false, *device.ports().end() as usize + 1, GFP_KERNEL)?;
        Ok(pin_init!(Self { handler, active <- new_mutex!(active), report }))
    }

    /// # Safety
    ///
    /// `device` must be what `new` was given. [`DeviceEvents::close`] must follow, before the device,
    /// the module or this goes, and before any other call of `open`.
    pub(crate) unsafe fn open(&self, device: Device<'_>) {
        // SAFETY: By the contract.
        unsafe { sys::ib_register_event_handler(self.handler.get()) };
        // The core updates its cache before it calls the handlers, so we miss no change.
        for (is_active, port) in self.active.lock().iter_mut().zip(0..) {
            *is_active = device.is_active(port);
        }
    }

    /// It waits for a running call.
    ///
    /// # Safety
    ///
    /// It must be open.
    pub(crate) unsafe fn close(&self) {
        // SAFETY: By the contract.
        unsafe { sys::ib_unregister_event_handler(self.handler.get()) };
    }

    /// Notes a port's state, and says whether it was up before.
    fn replace(&self, port: u32, is_active: bool) -> bool {
        let mut active = self.active.lock();
        let slot = active.get_mut(port as usize);
        slot.is_some_and(|slot| core::mem::replace(slot, is_active))
    }
}

/// # Safety
///
/// Only the core may call it, for the handler of a [`DeviceEvents`]. It does so from a work item.
unsafe extern "C" fn on_event(handler: *mut sys::ib_event_handler, event: *mut sys::ib_event) {
    // SAFETY: By the contract, and the core holds the event and its device. The port is a number,
    // which means something only in the events that we use it for.
    let (events, device, kind, port) = unsafe {
        (
            &*container_of!(Opaque::cast_from(handler), DeviceEvents, handler),
            Device::from_raw((*event).device),
            (*event).event,
            || (*event).element.port_num,
        )
    };
    let fault = match kind {
        sys::IB_EVENT_PORT_ACTIVE => {
            events.replace(port(), true);
            return;
        }
        sys::IB_EVENT_PORT_ERR if events.replace(port(), false) => {
            DeviceTrouble::PortDown.fault(Some(port()))
        }
        sys::IB_EVENT_DEVICE_FATAL => DeviceTrouble::Fatal.fault(None),
        _ => return,
    };
    (events.report)(device, &fault);
}

// SAFETY: Only the core touches the handler, under its own lock.
unsafe impl Send for DeviceEvents {}
// SAFETY: As above.
unsafe impl Sync for DeviceEvents {}

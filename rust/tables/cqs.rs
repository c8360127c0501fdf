// SPDX-License-Identifier: GPL-2.0

//! What we keep for each CQ: how many completions it has lost because it was full.
//!
//! rxe calls a CQ's event handler for each completion that it drops, so we stand in for that. A
//! probe on the posting of a completion would have to predict the overflow, without rxe's lock and
//! from a buffer that a resize may be freeing.

use kernel::{new_mutex, prelude::*, sync::Mutex};

use super::observer::Observer;
use crate::base::{
    live::{part, Live},
    map::AddressMap,
    rcu::Rcu,
    shared::Shared,
};
use crate::ib::{
    cq::Cq,
    device::{Brand, Device},
    driver::Driver,
};
use crate::sys::{self, ib_event};

type EventHandler = Option<unsafe extern "C" fn(*mut ib_event, *mut c_void)>;

struct Entry {
    /// The address of the CQ's device.
    device: usize,
    overflows: Shared<u64>,
    /// The handler that ours has replaced, if any. A foreign driver's CQ is never touched. Nor is
    /// a CQ with no handler: rxe tests the pointer and then calls it, so it must not turn null.
    handler: EventHandler,
}

/// The watched CQs of every device, by address. An entry goes before its CQ is destroyed.
static CQS: AddressMap<Entry, 1024> = AddressMap::new();

/// The count of the completions that a CQ has lost, if the CQ is watched.
pub(crate) fn overflows<'a, D: Brand>(cq: Cq<'_, D>, rcu: Rcu<'a>) -> Option<&'a Shared<u64>> {
    CQS.get(cq.address(), rcu).map(|entry| &entry.overflows)
}

/// # Safety
///
/// A CQ must stay at this address for `'a`.
unsafe fn handler_of<'a>(cq: usize) -> Live<'a, EventHandler> {
    // SAFETY: By the contract.
    let cq = unsafe { Live::new(cq as *const sys::ib_cq) };
    part!(cq, event_handler)
}

/// One device's part of [`CQS`].
#[pin_data]
pub(crate) struct DeviceCqs {
    device: usize,
    /// It is true only while the device's `destroy_cq` is our hook. The lock is also held to add or
    /// remove an entry of this device.
    #[pin]
    is_open: Mutex<bool>,
}

impl DeviceCqs {
    /// It takes no CQ before [`DeviceCqs::open`].
    pub(crate) fn new<D: Brand>(device: Device<'_, D>) -> impl PinInit<Self> {
        let device = device.address();
        pin_init!(Self { device, is_open <- new_mutex!(false) })
    }

    /// # Safety
    ///
    /// From now until [`DeviceCqs::close`], [`DeviceCqs::remove`] must be called for each CQ of the
    /// device before its driver begins to destroy it. The module must stay until then, too.
    pub(crate) unsafe fn open(&self) {
        *self.is_open.lock() = true;
    }

    /// Watches a CQ of the device, unless it is watched already or memory is short.
    pub(crate) fn add<O: Observer>(&self, cq: Cq<'_, O::Driver>) {
        let is_open = self.is_open.lock();
        let is_new = Rcu::read(|rcu| CQS.get(cq.address(), rcu).is_none());
        if !*is_open || !is_new || cq.device().address() != self.device {
            return;
        }
        // SAFETY: We have the CQ.
        let slot = unsafe { handler_of(cq.address()) };
        let handler = slot.get().filter(|_| !O::Driver::IS_FOREIGN);
        let entry = Entry {
            device: self.device,
            overflows: Shared::default(),
            handler,
        };
        if CQS.insert(cq.address(), entry).is_ok() && handler.is_some() {
            // SAFETY: It can find the CQ's own handler, and `release` puts that back in time.
            unsafe { slot.store_function(Some(cq_event::<O>)) };
        }
    }

    /// # Safety
    ///
    /// `entry` must be in [`CQS`] at this address, and the caller must hold `is_open`.
    unsafe fn release(&self, address: usize, entry: &Entry) {
        if entry.device == self.device {
            if entry.handler.is_some() {
                // SAFETY: The CQ's destruction waits for our lock, and this is its own handler.
                unsafe { handler_of(address).store_function(entry.handler) };
            }
            CQS.remove(address);
        }
    }

    /// Gives a CQ its own handler back.
    pub(crate) fn remove<D: Brand>(&self, cq: Cq<'_, D>) {
        let _is_open = self.is_open.lock();
        Rcu::read(|rcu| {
            if let Some(entry) = CQS.get(cq.address(), rcu) {
                // SAFETY: We found it there, with the lock held.
                unsafe { self.release(cq.address(), entry) };
            }
        });
    }

    /// Gives every CQ of the device its own handler back, and takes no more.
    pub(crate) fn close(&self) {
        let mut is_open = self.is_open.lock();
        *is_open = false;
        Rcu::read(|rcu| {
            for (address, entry) in CQS.iter(rcu) {
                // SAFETY: We found it there, with the lock held.
                unsafe { self.release(address, entry) };
            }
        });
    }
}

/// # Safety
///
/// Only a driver may call it, as the `event_handler` of a CQ that [`DeviceCqs::add`] was given.
unsafe extern "C" fn cq_event<O: Observer>(event: *mut ib_event, context: *mut c_void) {
    // SAFETY: The driver passes an event about that CQ, and holds the CQ meanwhile.
    let (kind, cq) = unsafe { ((*event).event, Cq::from_raw((*event).element.cq)) };
    Rcu::read(|rcu| {
        if kind == sys::IB_EVENT_CQ_ERR {
            O::cq_overflowed(cq, rcu);
        }
        let handler = match CQS.get(cq.address(), rcu) {
            Some(entry) => entry.handler,
            // SAFETY: We have the CQ. It had its own handler back before its entry went.
            None => unsafe { handler_of(cq.address()) }.get(),
        };
        // SAFETY: This is the call that the driver meant to make. Event handlers must not sleep.
        handler.inspect(|handler| unsafe { handler(event, context) });
    });
}

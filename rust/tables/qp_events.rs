// SPDX-License-Identifier: GPL-2.0

//! The core's handlers of a QP's asynchronous events, which every driver calls.

use core::marker::PhantomData;

use super::{attachment::observer_at, observer::Observer};
use crate::ib::{device::AnyDriver, qp::Qp};
use crate::probe::on_entry::{Function, Hit, Probe};
use crate::sys;

/// The probe on a QP's handler. The receiving end of XRC is shared, and has another.
pub(crate) struct QpEvent<O, const IS_SHARED: bool>(PhantomData<O>);

// SAFETY: Both are a QP's `event_handler`, whose first argument is the event.
unsafe impl<O: Observer, const IS_SHARED: bool> Probe for QpEvent<O, IS_SHARED> {
    const FUNCTION: Function = Function::in_core(match IS_SHARED {
        true => "__ib_shared_qp_event_handler",
        false => "__ib_qp_event_handler",
    });

    unsafe fn handle(hit: Hit<'_>) {
        let event = hit.first as *const sys::ib_event;
        // SAFETY: The one function reads this member itself, and the other is given the QP.
        let (kind, qp) = unsafe {
            let qp = if IS_SHARED {
                hit.second as *mut _
            } else {
                (*event).element.qp
            };
            ((*event).event, qp)
        };
        // SAFETY: The driver holds the QP while it calls its handler.
        let device = unsafe { Qp::<AnyDriver>::from_raw(qp) }.device();
        if let Some(observer) = observer_at::<O>(device.address(), hit.rcu) {
            // SAFETY: Likewise, and a device that has this observer was identified.
            observer.qp_event(unsafe { Qp::from_raw(qp) }, kind, hit.rcu);
        }
    }
}

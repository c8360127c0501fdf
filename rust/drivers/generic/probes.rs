// SPDX-License-Identifier: GPL-2.0

//! The core's handlers of a QP's asynchronous events, which every driver calls.

use super::{
    events,
    state::{Generic, GenericBackend, QPS},
};
use crate::diag::verbs::QpState;
use crate::features::failure;
use crate::ib::qp::Qp;
use crate::probe::on_entry::{probe_list, Function, Hit, Probe};
use crate::sys;

probe_list! {
    /// Every probe. None of them is on the data path.
    pub(super) struct AllProbes(QpEvent<false>, QpEvent<true>);
}

/// The probe on a QP's handler. The receiving end of XRC is shared, and has another.
enum QpEvent<const IS_SHARED: bool> {}

// SAFETY: Both are a QP's `event_handler`, whose first argument is the event.
unsafe impl<const IS_SHARED: bool> Probe for QpEvent<IS_SHARED> {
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
        let Some(watch) = QPS.get(qp.addr(), hit.rcu) else {
            return;
        };
        // SAFETY: The driver holds the QP while it calls its handler, and this brand fits any.
        let qp: Qp<'_, Generic> = unsafe { Qp::from_raw(qp) };
        if let Some(evidence) = events::evidence(qp.device().driver_id(), kind) {
            failure::record::<GenericBackend>(qp, watch, &evidence, hit.rcu);
            watch.tracking.set_state(QpState::Error);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The hardware's asynchronous events: counting them, and recording the faults among them.

use super::{
    access::{driver::Hns, events},
    state::{HnsBackend, EVENT_TYPES, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::{evidence::Evidence, hns::entries::AsyncEvent};
use crate::features::{failure, monitor::Monitor, overflow};
use crate::ib::device::Device;
use crate::sys;

/// Takes an event for which the driver is about to move a QP to ERR. It runs in the interrupt, so
/// that the cause is on record before anybody can see that state or destroy the QP.
pub(super) fn fail_qp(device: Device<'_, Hns>, event: AsyncEvent, rcu: Rcu<'_>) {
    let kind = EVENT_TYPES.iter().find(|kind| kind.code == event.code);
    if let Some(fatal) = kind.and_then(|kind| kind.fatal) {
        QPS.with_qp(events::qp_address(device, event.queue), rcu, |qp, watch| {
            failure::record::<HnsBackend>(
                qp,
                watch,
                &Evidence::Event(fatal, Some(event.sub_type)),
                rcu,
            );
        });
    }
}

/// Takes an `enum hns_roce_event`, and the number of the QP, CQ or SRQ that it is about.
pub(super) fn count(monitor: &Monitor<HnsBackend>, device: Device<'_, Hns>, code: u32, queue: u32) {
    // The end of a mailbox is an event too, which the driver counts as `mbx_event`.
    if code == sys::HNS_ROCE_EVENT_TYPE_MB {
        return;
    }
    if code == sys::HNS_ROCE_EVENT_TYPE_CQ_OVERFLOW {
        events::with_cq(device, queue, |cq| {
            overflow::record_first(monitor, cq, None)
        });
    }
    let mut known = EVENT_TYPES.iter().zip(&monitor.backend.events);
    match known.find(|(kind, _)| kind.code == code) {
        Some((_, count)) => count.add(1),
        None => monitor.backend.other_events.add(1),
    }
}

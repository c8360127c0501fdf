// SPDX-License-Identifier: GPL-2.0

//! The hardware's asynchronous events: counting them, and passing on those that fail a QP.

use super::{
    access::{self, Hns},
    state::{HnsBackend, EVENT_TYPES, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::evidence::Evidence;
use crate::features::{failure, monitor::Monitor};
use crate::ib::device::Device;
use crate::sys;

/// Takes an `enum hns_roce_event`, and the number of the QP, CQ or SRQ that it is about.
pub(super) fn deliver(device: Device<'_, Hns>, code: u32, queue: u32, rcu: Rcu<'_>) {
    // The end of a mailbox is an event too, which the driver counts as `mbx_event`.
    if code == sys::HNS_ROCE_EVENT_TYPE_MB {
        return;
    }
    let Some(Monitor { backend, .. }) = Monitor::<HnsBackend>::of(device, rcu) else {
        return;
    };
    let mut known = EVENT_TYPES.iter().zip(&backend.events);
    let Some((kind, count)) = known.find(|(kind, _)| kind.code == code) else {
        return backend.other_events.add(1);
    };
    if let Some(event) = kind.fatal {
        QPS.with_qp(access::qp_address(device, queue), rcu, |qp, watch| {
            failure::record::<HnsBackend>(qp, watch, &Evidence::Event(event), rcu);
        });
    }
    count.add(1);
}

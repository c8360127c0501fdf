// SPDX-License-Identifier: GPL-2.0

//! The one place where a dropped packet is counted and traced.

use super::{backend::Backend, monitor::Monitor, watch::QpWatch};
use crate::base::rcu::Rcu;
use crate::diag::{
    counts::Count,
    drops::{Arrival, DropReason},
};
use crate::ib::{device::Device, trace};

/// Counts a packet for its port, and for the QP with this number if that is watched.
pub(crate) fn record<B: Backend>(
    device: Device<'_, B::Driver>,
    (qpn, watch): (u32, Option<&QpWatch<B::Tracking>>),
    arrival: &Arrival<'_>,
    reason: DropReason,
    rcu: Rcu<'_>,
) {
    let Some(monitor) = Monitor::<B>::of(device, rcu) else {
        return;
    };
    watch.inspect(|watch| watch.count_drop(reason));
    let source_qpn = arrival.packet.source_qpn().unwrap_or(0);
    trace::drop(device, qpn, reason, arrival.source, source_qpn);
    Count::of_drop(reason).for_each(|count| monitor.count(count, 1));
}

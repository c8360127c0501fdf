// SPDX-License-Identifier: GPL-2.0

//! Completions that a full CQ loses.

use super::{backend::Backend, monitor::Monitor};
use crate::attach::cq_table;
use crate::base::rcu::Rcu;
use crate::diag::{
    counts::Count,
    fault::{Fault, FaultKind},
};
use crate::ib::{cq::Cq, qp::Qp, trace};

/// Records the fault of a CQ that has lost its first. It works in any context.
pub(crate) fn record_first<B: Backend>(
    monitor: &Monitor<B>,
    cq: Cq<'_, B::Driver>,
    qp: Option<Qp<'_, B::Driver>>,
) {
    let mut fault = Fault::new(FaultKind::CqOverflow, cq.user());
    fault.qpn = qp.map(Qp::number);
    fault.info.add_known("id", cq.id());
    fault.info.add("cqe", cq.capacity());
    monitor.record_fault(cq.device().any(), &fault);
}

/// Counts one, and traces it if its QP is known. A CQ's first is a fault.
///
/// `cqn` is the device's number for the CQ.
pub(crate) fn record<B: Backend>(
    cq: Cq<'_, B::Driver>,
    cqn: u32,
    qp: Option<Qp<'_, B::Driver>>,
    rcu: Rcu<'_>,
) {
    let is_first = cq_table::overflows(cq, rcu).is_some_and(|count| count.fetch_add(1) == 0);
    if let Some(monitor) = Monitor::<B>::of(cq.device(), rcu) {
        monitor.count(Count::CqOverflows, 1);
        if is_first {
            record_first(monitor, cq, qp);
        }
    }
    if let Some(qp) = qp {
        trace::cq_overflow(qp.device(), qp.number(), cqn);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Completions that a full CQ loses, and the errors of CQs that may mean the same.

use super::{backend::Backend, monitor::Monitor};
use crate::base::rcu::Rcu;
use crate::diag::{
    counts::Count,
    fault::{Fault, FaultKind},
};
use crate::ib::{cq::Cq, device::Brand, qp::Qp, trace};
use crate::tables::cqs;

fn fault_of<D: Brand>(cq: Cq<'_, D>, kind: FaultKind) -> Fault {
    let mut fault = Fault::new(kind, cq.user());
    fault.info.add_known("id", cq.id());
    fault.info.add("cqe", cq.capacity());
    fault
}

/// Counts one for the CQ, and says whether it was its first.
fn count_is_first<D: Brand>(cq: Cq<'_, D>, rcu: Rcu<'_>) -> bool {
    cqs::overflows(cq, rcu).is_some_and(|count| count.fetch_add(1) == 0)
}

/// Records the fault of a CQ that has lost its first. It works in any context.
pub(crate) fn record_first<B: Backend>(
    monitor: &Monitor<B>,
    cq: Cq<'_, B::Driver>,
    qp: Option<Qp<'_, B::Driver>>,
) {
    let mut fault = fault_of(cq, FaultKind::CqOverflow);
    fault.qpn = qp.map(Qp::number);
    monitor.record_fault(cq.device().any(), &fault);
}

/// Records a CQ's first error, of which its driver does not say more. It works in any context.
pub(crate) fn record_error<B: Backend>(cq: Cq<'_, B::Driver>, rcu: Rcu<'_>) {
    if let Some(monitor) = Monitor::<B>::of(cq.device(), rcu).filter(|_| count_is_first(cq, rcu)) {
        monitor.record_fault(cq.device().any(), &fault_of(cq, FaultKind::CqError));
    }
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
    let is_first = count_is_first(cq, rcu);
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

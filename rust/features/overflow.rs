// SPDX-License-Identifier: GPL-2.0

//! Completions that a full CQ loses.

use super::{backend::Backend, monitor::Monitor};
use crate::attach::cq_table;
use crate::base::rcu::Rcu;
use crate::diag::counts::Count;
use crate::ib::{cq::Cq, qp::Qp, trace};

/// Counts one, and traces it if its QP is known. `cqn` is the device's number for the CQ.
pub(crate) fn record<B: Backend>(
    cq: Cq<'_, B::Driver>,
    cqn: u32,
    qp: Option<Qp<'_, B::Driver>>,
    rcu: Rcu<'_>,
) {
    cq_table::overflows(cq, rcu).inspect(|overflows| overflows.add(1));
    Monitor::<B>::of(cq.device(), rcu).inspect(|it| it.count(Count::CqOverflows, 1));
    if let Some(qp) = qp {
        trace::cq_overflow(qp.device(), qp.number(), cqn);
    }
}

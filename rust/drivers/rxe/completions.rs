// SPDX-License-Identifier: GPL-2.0

//! Completions in error, and those that a full CQ loses.

use super::{
    access::{objects::RxeCq, task::Task},
    evidence,
    state::{RxeBackend, QPS},
};
use crate::base::{live::read, rcu::Rcu};
use crate::diag::{
    counts::Count,
    evidence::Evidence,
    verbs::{QpState, Status},
};
use crate::features::{monitor::Monitor, overflow};
use crate::ib::trace;

/// rxe is about to post a completion. This is inlined, like the handlers of the packet path.
#[inline(always)]
pub(super) fn completed(cq: RxeCq<'_>, status: Status, rcu: Rcu<'_>) {
    // If the CQ has a handler, rxe itself tells us of an overflow.
    if status != Status::SUCCESS || read!(cq, ibcq.event_handler).is_none() {
        any_completed(cq, status, rcu);
    }
}

#[inline(never)]
fn any_completed(cq: RxeCq<'_>, status: Status, rcu: Rcu<'_>) {
    if status != Status::SUCCESS {
        completed_in_error(status, rcu);
    }
    if read!(cq, ibcq.event_handler).is_none()
        && cq.kernel_ring().is_some_and(|ring| ring.is_full())
    {
        overflowed(cq, rcu);
    }
}

/// A completion in error does not say which queue it is from, but the task that posts it does.
///
/// The evidence is taken here, ahead of `rxe_qp_error`. Otherwise an application that sees the
/// completion and moves the QP to ERR could get in first.
#[cold]
fn completed_in_error(status: Status, rcu: Rcu<'_>) {
    let Some((task, watch)) = Task::current(&QPS, rcu) else {
        return;
    };
    let qp = task.qp();
    let (queue, flushes, errors) = match task {
        Task::Requester(_) => ("send", Count::SendFlushes, Count::SendErrors),
        Task::Responder(_) => ("recv", Count::ReceiveFlushes, Count::ReceiveErrors),
    };
    trace::cqe_error(qp.0.device(), qp.0.number(), queue, status);
    let count = |count| Monitor::<RxeBackend>::count_mishap(qp.0.device(), watch, count, rcu);
    if status == Status::FLUSHED {
        return count(flushes);
    }
    count(errors);
    match task {
        Task::Requester(_) => evidence::request_failed(qp, watch, rcu),
        Task::Responder(responder) => {
            watch.tracking.spent_receive.set(true);
            evidence::request_rejected(responder, watch, true, rcu);
        }
    }
}

/// The CQ has no room for the completion that this task is posting.
#[cold]
pub(super) fn overflowed(cq: RxeCq<'_>, rcu: Rcu<'_>) {
    let task = Task::current(&QPS, rcu);
    overflow::record::<RxeBackend>(cq.0, cq.number(), task.map(|(task, _)| task.qp().0), rcu);
    // rxe fails a QP for a lost receive completion, but not for a lost send completion.
    if let Some((Task::Responder(responder), watch)) = task {
        if responder.qp().state() != QpState::Error {
            evidence::submit(responder.qp(), watch, Evidence::ReceiveCqFull, rcu);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Completions in error, and those that a full CQ loses.

use super::{
    access::{Cq, Task},
    failure,
    ledger::Ledger,
    model::cause::{status, Cause},
    port::{CQS, LEDGERS},
};
use crate::bindings;
use crate::ib::{read, trace, Rcu};

/// Inlined into the probes' callback, like the handlers of [`super::datapath`].
#[inline(always)]
pub(super) fn completed(cq: Cq<'_>, status: u32, rcu: Rcu<'_>) {
    // With a handler, rxe itself tells us of an overflow.
    if status != status::SUCCESS || read!(cq, ibcq.event_handler).is_none() {
        any_completed(cq, status, rcu);
    }
}

#[inline(never)]
fn any_completed(cq: Cq<'_>, status: u32, rcu: Rcu<'_>) {
    if status != status::SUCCESS {
        completed_in_error(status, rcu);
    }
    if read!(cq, ibcq.event_handler).is_none()
        && cq.kernel_ring().is_some_and(|ring| ring.is_full())
    {
        overflowed(cq, rcu);
    }
}

/// A completion in error does not say which queue it is from; the task that posts it does.
///
/// The cause is noted here, ahead of `rxe_qp_error`, or an application that sees the completion
/// and moves the QP to ERR could get in first.
#[cold]
fn completed_in_error(status: u32, rcu: Rcu<'_>) {
    let Some(task) = Task::current(rcu) else {
        return;
    };
    let qp = task.qp();
    let Some(ledger @ Ledger { counts, .. }) = LEDGERS.get(qp.address(), rcu) else {
        return;
    };
    let (queue, flushes, errors) = match task {
        Task::Requester(_) => (c"send", &counts.send_flushes, &counts.send_errors),
        Task::Responder(_) => (c"recv", &counts.receive_flushes, &counts.receive_errors),
    };
    trace::cqe_error(qp.core().device(), qp.core().number(), queue, status);
    if status == status::FLUSHED {
        return flushes.add(1);
    }
    errors.add(1);
    match task {
        Task::Requester(_) => failure::request_failed(qp, ledger),
        Task::Responder(responder) => failure::request_refused(responder, ledger, true),
    }
}

#[cold]
pub(super) fn overflowed(cq: Cq<'_>, rcu: Rcu<'_>) {
    if let Some(watch) = CQS.get(cq.address(), rcu) {
        watch.overflows.add(1);
    }
    let Some(task) = Task::current(rcu) else {
        return;
    };
    let qp = task.qp();
    trace::cq_overflow(
        qp.core().device(),
        qp.core().number(),
        read!(cq, elem.index),
    );
    // rxe fails a QP for a lost receive completion, but not for a lost send completion.
    if let (Task::Responder(_), Some(ledger)) = (task, LEDGERS.get(qp.address(), rcu)) {
        if read!(qp, attr.qp_state) != bindings::IB_QPS_ERR {
            failure::note(qp, ledger, Cause::CqOverflow, None);
        }
    }
}

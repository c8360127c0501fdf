// SPDX-License-Identifier: GPL-2.0

//! The one place where a QP's failure is judged, recorded, counted and traced.

use super::{
    backend::Backend,
    monitor::Monitor,
    qp_faults,
    watch::{Failure, QpWatch, Sighting},
};
use crate::base::{clock::Tick, rcu::Rcu};
use crate::diag::{
    cause::{Cause, Detail},
    counts::Count,
    evidence::Evidence,
    fault::STUCK_MS,
    verbs::QpState,
};
use crate::ib::{driver::Driver, modify::Modification, qp::Qp, trace};

/// Takes the evidence of a failure, if that is the QP's first since RESET, and says whether it was.
///
/// It works in any context.
pub(crate) fn record<B: Backend>(
    qp: Qp<'_, B::Driver>,
    watch: &QpWatch<B::Tracking>,
    evidence: &Evidence<'_>,
    rcu: Rcu<'_>,
) -> bool {
    let (Some(mut verdict), Some(monitor)) =
        (evidence.verdict(), Monitor::<B>::of(qp.device(), rcu))
    else {
        return false;
    };
    // It is held throughout, so that whoever sees the failure also sees its counts and its event.
    let mut failure = watch.failure();
    if failure.is_some() {
        return false;
    }
    if verdict.cause == Cause::Modify {
        verdict.detail = watch.ending();
    }
    let seen = Some(Sighting {
        tick: Tick::now(),
        rank: monitor.next_rank(),
    });
    *failure = Some(Failure { verdict, seen });
    Count::of_failure(&verdict).for_each(|count| monitor.count(count, 1));
    let dest_qpn = B::peer(qp, &watch.tracking).qpn.unwrap_or(0);
    trace::qp_error(qp.device(), qp.number(), dest_qpn, verdict.cause);
    if verdict.cause != Cause::Modify {
        let fault = qp_faults::failed::<B>(qp, watch, &verdict, monitor.backend.sight());
        monitor.record_fault(qp.device().any(), &fault);
    }
    true
}

/// rdma_cm has ended a QP's connection. The QP is moved to ERR just before that, or some time after.
pub(super) fn connection_ended<T>(watch: &QpWatch<T>, how: Detail) {
    match &mut *watch.failure() {
        None => watch.set_ending(watch.ending().or(Some(how))),
        Some(Failure { verdict, seen }) => {
            let is_recent = seen.is_some_and(|seen| seen.tick.elapsed_ms() < STUCK_MS);
            if verdict.cause == Cause::Modify && is_recent {
                verdict.detail.get_or_insert(how);
            }
        }
    }
}

/// An answer has come to a QP that had given up on it.
pub(crate) fn answered_late<T>(watch: &QpWatch<T>) {
    if let Some(failure) = &mut *watch.failure() {
        failure.verdict.answered_late();
    }
}

/// The failure of a QP that we only now begin to watch, if it has one.
pub(super) fn recall<B: Backend>(qp: Qp<'_, B::Driver>) -> Option<Failure> {
    (B::Driver::qp_state(qp) == Some(QpState::Error)).then(|| Failure {
        verdict: B::recall(qp).verdict().unwrap_or(Cause::Unknown.into()),
        seen: None,
    })
}

/// Follows a successful `modify_qp`, which can end a failure or be one.
pub(super) fn follow_modify<B: Backend>(
    qp: Qp<'_, B::Driver>,
    watch: &QpWatch<B::Tracking>,
    change: &Modification,
    rcu: Rcu<'_>,
) {
    match (change.from, change.to) {
        (_, Some(QpState::Reset)) => {
            *watch.failure() = None;
            watch.set_ending(None);
        }
        (Some(QpState::Error), _) => {}
        (_, Some(QpState::Error)) => {
            record::<B>(qp, watch, &Evidence::OwnerAsked, rcu);
        }
        _ => {}
    }
}

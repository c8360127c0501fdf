// SPDX-License-Identifier: GPL-2.0

//! The one place where a QP's failure is judged, recorded, counted and traced.

use super::{
    backend::Backend,
    monitor::Monitor,
    watch::{Failure, QpWatch, Sighting},
};
use crate::base::{clock::Tick, rcu::Rcu};
use crate::diag::{cause::Cause, counts::Count, evidence::Evidence, verbs::QpState};
use crate::ib::{
    driver::Driver,
    qp::{Modification, Qp},
    trace,
};

/// Takes the evidence of a failure, if that is the QP's first since RESET. It works in any context.
pub(crate) fn record<B: Backend>(
    qp: Qp<'_, B::Driver>,
    watch: &QpWatch<B::Tracking>,
    evidence: &Evidence<'_>,
    rcu: Rcu<'_>,
) {
    let (Some(verdict), Some(monitor)) = (evidence.verdict(), Monitor::<B>::of(qp.device(), rcu))
    else {
        return;
    };
    // It is held throughout, so that whoever sees the failure also sees its counts and its event.
    let mut failure = watch.failure();
    if failure.is_some() {
        return;
    }
    let seen = Some(Sighting {
        tick: Tick::now(),
        rank: monitor.next_rank(),
    });
    *failure = Some(Failure { verdict, seen });
    Count::of_failure(&verdict).for_each(|count| monitor.count(count, 1));
    let dest_qpn = B::dest_qpn(qp, &watch.tracking).unwrap_or(0);
    trace::qp_error(qp.device(), qp.number(), dest_qpn, verdict.cause);
}

/// An answer has come to a QP that had given up on it.
pub(crate) fn answered_late<T>(watch: &QpWatch<T>) {
    if let Some(failure) = &mut *watch.failure() {
        failure.verdict.answered_late();
    }
}

/// The failure of a QP that we only now begin to watch, if it has one.
pub(super) fn recall<B: Backend>(qp: Qp<'_, B::Driver>) -> Option<Failure> {
    (B::Driver::qp_state(qp) == QpState::Error).then(|| Failure {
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
        (_, QpState::Reset) => *watch.failure() = None,
        (QpState::Error, _) => {}
        (_, QpState::Error) => record::<B>(qp, watch, &Evidence::OwnerAsked, rcu),
        _ => {}
    }
}

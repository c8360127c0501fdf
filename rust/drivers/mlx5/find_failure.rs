// SPDX-License-Identifier: GPL-2.0

//! Finding out that the device has failed a QP, which it mostly says only in a completion.
//!
//! Only the QP's own CQs are read, so what a process writes there can touch only its own QPs.

use super::{
    access::{self, driver::Mlx5},
    state::{Fences, Mlx5Backend, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::{evidence::Evidence, mlx5::search::Search, verbs::QpState};
use crate::features::failure;
use crate::ib::{device::Registered, qp::Qp};

fn has_stopped(qp: Qp<'_, Mlx5>) -> bool {
    matches!(
        access::qp::state(qp),
        Some(QpState::Error | QpState::SendError)
    )
}

/// The QP's fences, unless there is nothing to find out.
fn fences_if_open(qp: Qp<'_, Mlx5>) -> Option<Fences> {
    let can_fail = access::qp::is_ordinary(qp) && access::qp::state(qp) > Some(QpState::Init);
    Rcu::read(|rcu| {
        let watch = QPS.get(qp.address(), rcu)?;
        (can_fail && !watch.has_failed()).then(|| watch.tracking.learnt.lock().fences)
    })
}

/// Searches both of the QP's CQs. It may sleep.
fn search(qp: Qp<'_, Mlx5>, fences: Fences) -> Search {
    let mut outcome = match qp.cqs() {
        // The receiving end of XRC completes into the CQ of whichever SRQ a request has named.
        [None, None] => Search::Incomplete,
        _ => Search::Nothing,
    };
    let [send, receive] = qp.cqs();
    let receive = receive.filter(|cq| Some(cq.address()) != send.map(|cq| cq.address()));
    for (cq, fence) in [send, receive].into_iter().zip(fences) {
        match cq.map(|cq| access::cq::search(cq, qp.number(), fence)) {
            Some(found @ Search::Found(_)) => return found,
            Some(Search::Incomplete) => outcome = Search::Incomplete,
            _ => {}
        }
    }
    outcome
}

fn evidence(qp: Qp<'_, Mlx5>, search: Search) -> Evidence<'static> {
    match search {
        Search::Found(error) => Evidence::Mlx5Completion(error, access::qp::request(qp, error)),
        _ => Evidence::Nothing,
    }
}

/// What is left in the CQs of a QP that failed before we watched it.
pub(super) fn recall(qp: Qp<'_, Mlx5>) -> Evidence<'static> {
    match access::qp::is_ordinary(qp) {
        true => evidence(qp, search(qp, Fences::default())),
        false => Evidence::Nothing,
    }
}

/// The driver has just asked the firmware for the QP's state.
///
/// Without a completion nothing is recorded yet, as an event may still name the cause.
pub(super) fn after_query(qp: Qp<'_, Mlx5>) {
    let Some(fences) = fences_if_open(qp).filter(|_| has_stopped(qp)) else {
        return;
    };
    let found @ Search::Found(_) = search(qp, fences) else {
        return;
    };
    let evidence = evidence(qp, found);
    Rcu::read(|rcu| {
        // A RESET meanwhile has recorded this failure itself.
        let is_current = has_stopped(qp) && fences_if_open(qp) == Some(fences);
        if let Some(watch) = QPS.get(qp.address(), rcu).filter(|_| is_current) {
            if failure::record::<Mlx5Backend>(qp, watch, &evidence, rcu) {
                watch.tracking.learnt.lock().is_found_by_dump = true;
            }
        }
    });
}

/// The QP is about to be moved to ERR or RESET, or destroyed. Its CQs mostly tell whether it has
/// failed, and only if they cannot is the firmware asked.
pub(super) fn before_parting(
    backend: &Mlx5Backend,
    device: Registered<'_, Mlx5>,
    qp: Qp<'_, Mlx5>,
) {
    let Some(fences) = fences_if_open(qp) else {
        return;
    };
    let outcome = search(qp, fences);
    let is_proof = match outcome {
        // Without a fence, it may be left from an earlier QP that had the same number.
        Search::Found(_) => fences != Fences::default(),
        Search::Nothing => true,
        Search::Incomplete => false,
    };
    if !is_proof && !has_stopped(qp) && !backend.is_silent.get() {
        let answer = access::qp::query(device, qp);
        backend.is_silent.set(answer.is_err());
    }
    if has_stopped(qp) || is_proof && outcome != Search::Nothing {
        let evidence = evidence(qp, outcome);
        Rcu::read(|rcu| {
            let watch = QPS.get(qp.address(), rcu)?;
            Some(failure::record::<Mlx5Backend>(qp, watch, &evidence, rcu))
        });
    }
}

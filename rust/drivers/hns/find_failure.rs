// SPDX-License-Identifier: GPL-2.0

//! Finding out that the hardware has failed a QP, which it mostly says only in a completion.
//!
//! A completion counts unless the QP's context shows it running, as a ring can hold anything.

use super::{
    access::{contexts, driver::Hns},
    completions::{self, Fences, Search},
    mailbox::Mailbox,
    state::{HnsBackend, HnsWatch, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::{
    evidence::Evidence,
    hns::decode::{self, QpContext},
    verbs::QpState,
};
use crate::features::failure;
use crate::ib::{device::Registered, driver::Driver, qp::Qp};
use crate::tables::observer::Parting;

fn with_watch<R>(qp: Qp<'_, Hns>, look: impl FnOnce(&HnsWatch, Rcu<'_>) -> R) -> Option<R> {
    Rcu::read(|rcu| QPS.get(qp.address(), rcu).map(|watch| look(watch, rcu)))
}

/// The QP's fences, unless there is nothing to find out.
fn open_case(qp: Qp<'_, Hns>, watch: &HnsWatch) -> Option<Fences> {
    let is_open = Hns::qp_state(qp) != Some(QpState::Reset) && !watch.has_failed();
    is_open.then(|| watch.tracking.fences())
}

/// The driver is about to have a QP flushed, perhaps because it has just polled an error.
pub(super) fn before_flush(address: usize, rcu: Rcu<'_>) {
    QPS.with_qp(address, rcu, |qp, watch| {
        let fences = open_case(qp, watch).filter(|_| !qp.is_user());
        if let Some(evidence) = fences.and_then(|fences| completions::just_polled(qp, fences)) {
            failure::record::<HnsBackend>(qp, watch, &evidence, rcu);
        }
    });
}

/// A dump has asked for the QP's context. Without a completion the case stays open.
pub(super) fn during_dump(qp: Qp<'_, Hns>, context: Option<&QpContext>) {
    if !context.map_or(
        Hns::qp_state(qp) == Some(QpState::Error),
        decode::has_stopped,
    ) {
        return;
    }
    let Some(fences) = with_watch(qp, |watch, _| open_case(qp, watch)).flatten() else {
        return;
    };
    if let Search::Found(evidence) = completions::search(qp, fences) {
        with_watch(qp, |watch, rcu| {
            // A RESET meanwhile has recorded this failure itself, and has moved the fences.
            let is_current = watch.tracking.fences() == fences;
            if is_current && failure::record::<HnsBackend>(qp, watch, &evidence, rcu) {
                watch.tracking.found_by_dump.set(true);
            }
        });
    }
}

/// A healthy QP costs no mailbox here.
fn gather(
    mailbox: &Mailbox,
    device: Registered<'_, Hns>,
    qp: Qp<'_, Hns>,
) -> Option<Evidence<'static>> {
    let fences = with_watch(qp, |watch, _| open_case(qp, watch))??;
    let search = completions::search(qp, fences);
    if matches!(search, Search::Nothing) && Hns::qp_state(qp) != Some(QpState::Error) {
        return None;
    }
    let context = mailbox.ask(device, || contexts::query_qp(device, qp));
    match (search, context.as_ref().map(decode::has_stopped)) {
        (Search::Found(evidence), Ok(true) | Err(_)) => Some(evidence),
        // It may have failed since the first search.
        (_, Ok(true)) => match completions::search(qp, fences) {
            Search::Found(evidence) => Some(evidence),
            _ => with_watch(qp, |watch, _| !watch.tracking.is_asked_to_stop.get())?
                .then_some(Evidence::Nothing),
        },
        _ => None,
    }
}

/// The QP's completions are about to be polled away, or to go with it.
pub(super) fn before_parting(
    mailbox: &Mailbox,
    device: Registered<'_, Hns>,
    qp: Qp<'_, Hns>,
    how: Parting,
) {
    let evidence = gather(mailbox, device, qp);
    let has_failed = with_watch(qp, |watch, rcu| {
        if let Some(evidence) = &evidence {
            failure::record::<HnsBackend>(qp, watch, evidence, rcu);
        }
        if how == Parting::ToError {
            watch.tracking.is_asked_to_stop.set(true);
        }
        watch.has_failed()
    });
    // libhns drops a QP's completions at RESET, but leaves them in the ring and its doorbell behind.
    if how == Parting::ToReset && has_failed == Some(true) {
        let fences = completions::fences_now(qp);
        with_watch(qp, |watch, _| watch.tracking.set_fences(fences));
    }
}

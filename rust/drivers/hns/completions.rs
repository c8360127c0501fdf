// SPDX-License-Identifier: GPL-2.0

//! Looking in a QP's CQs for the completion that has failed it.
//!
//! Only the QP's own CQs are read, so what a process writes there can touch only its own QPs.

use kernel::{alloc::flags::__GFP_NOWARN, prelude::*};

use super::access::{driver::Hns, rings};
use crate::diag::{
    evidence::Evidence,
    hns::{entries::Completion, unpolled::Unpolled},
};
use crate::ib::{cq::Cq, qp::Qp};

/// A position in the send CQ and one in the receive CQ, before which nothing counts.
pub(super) type Fences = [Option<u32>; 2];

/// What a search has come to.
#[derive(Clone, Copy)]
pub(super) enum Search {
    Found(Evidence<'static>),
    Nothing,
    /// There may be one where we could not look.
    Incomplete,
}

fn evidence(qp: Qp<'_, Hns>, completion: Completion) -> Evidence<'static> {
    Evidence::HnsCompletion(completion, rings::request(qp, completion))
}

/// libhns moves a QP to ERR as it polls such a completion, and only then writes its doorbell.
fn unpolled(cq: Cq<'_, Hns>) -> Option<Unpolled> {
    let byte_at = |offset| {
        let mut byte = [0];
        rings::read_cq(cq, offset, &mut byte).map(|()| u8::from_ne_bytes(byte))
    };
    Some(Unpolled::find(
        rings::cq_shape(cq),
        rings::cq_doorbell(cq)?,
        byte_at,
    ))
}

/// It fails if it has found nothing, and could not look everywhere.
fn search_cq(cq: Cq<'_, Hns>, qpn: u32, fence: Option<u32>) -> Result<Option<Completion>> {
    let unpolled = unpolled(cq).ok_or(ENOENT)?.after(fence);
    let entry_size = rings::cq_shape(cq).entry_size.max(Completion::HEAD);
    let mut newest = None;
    for piece in unpolled.pieces() {
        let mut bytes = KVVec::from_elem(0, piece.len(), GFP_KERNEL | __GFP_NOWARN)?;
        rings::read_cq(cq, piece.start, &mut bytes).ok_or(EFAULT)?;
        // An older one is left from a QP that had the same number.
        let mut entries = bytes.chunks(entry_size).rev();
        newest = entries
            .find_map(|entry| Completion::failing(entry, qpn))
            .or(newest);
    }
    match newest {
        None if !unpolled.is_short() => Err(E2BIG),
        _ => Ok(newest),
    }
}

/// Searches what nobody has polled. It may sleep.
pub(super) fn search(qp: Qp<'_, Hns>, fences: Fences) -> Search {
    // The receiving end of XRC completes into the CQ of whichever SRQ a request has named.
    let mut outcome = match qp.cqs() {
        [None, None] => Search::Incomplete,
        _ => Search::Nothing,
    };
    for (cq, fence) in qp.cqs().into_iter().zip(fences) {
        match cq.map(|cq| search_cq(cq, qp.number(), fence)) {
            Some(Ok(Some(completion))) => return Search::Found(evidence(qp, completion)),
            Some(Err(_)) => outcome = Search::Incomplete,
            _ => {}
        }
    }
    outcome
}

/// The completion of a kernel QP that the driver has just polled, if it fails the QP.
pub(super) fn just_polled(qp: Qp<'_, Hns>, fences: Fences) -> Option<Evidence<'static>> {
    qp.cqs().into_iter().zip(fences).find_map(|(cq, fence)| {
        let (shape, position) = (rings::cq_shape(cq?), rings::last_polled(cq?));
        let mut head = [0; Completion::HEAD];
        rings::read_cq(cq?, shape.offset(position), &mut head)?;
        let completion = Completion::failing(&head, qp.number())?;
        (shape.before(position, fence) == 0).then(|| evidence(qp, completion))
    })
}

/// Fences that leave out every completion so far.
pub(super) fn fences_now(qp: Qp<'_, Hns>) -> Fences {
    qp.cqs().map(|cq| unpolled(cq?).map(Unpolled::end))
}

// SPDX-License-Identifier: GPL-2.0

//! What the rules for `qp_waiting` share: hangs in which no send is outstanding.
//!
//! A QP that waits on a receive is what every idle server has. So each of those rules has more
//! evidence: the QP's siblings have finished, or its peer cannot run.

use super::prelude::*;

/// Whether a connected QP may be waiting for a message, as far as its device tells.
pub(super) fn may_expect(qp: QpRef<'_>) -> bool {
    qp.device.receives_left(&qp).peek() != Some(&0)
}

/// For how long a QP has been idle, or 0 if that cannot be told.
pub(super) fn idle_ms(qp: QpRef<'_>) -> u64 {
    qp.still_for_ms().peek().copied().unwrap_or(0)
}

/// Whether a stopped process's QP is known to move. One does while its peer reads and writes the
/// process's memory, and then the stop holds nobody up. It is `None` until that can be told.
pub(super) fn is_at_work<'a>(qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<bool> {
    let halted = qp.halted_for_ms(STUCK_MS);
    // PSNs can only excuse, since some devices' never move.
    match qp.now.rings.gap().and(qp.now.psns) {
        Some(_) => Some(cx.prefer(halted) == Some(None)),
        None => Some(cx.need_if_coming(halted)? == Some(None)),
    }
}

/// The symptom of a QP that waits for a message.
pub(super) fn symptom<'a>(qp: QpRef<'a>, cause: &'a str) -> Symptom<'a> {
    Symptom {
        cause: Some(cause),
        wants: Some(Want::Message),
        insight: Some(Insight::Idleness),
        ..Symptom::lasting(Object::Qp(qp), "qp_waiting", Role::Wait, idle_ms(qp))
    }
}

/// What an idle QP shows.
pub(super) fn facts(symptom: &Symptom<'_>) -> [Option<String>; 2] {
    let Object::Qp(qp) = symptom.object else {
        return [None, None];
    };
    let idle = qp
        .still_for_ms()
        .peek()
        .filter(|&&ms| ms >= STUCK_MS || qp.now.rings.gap().is_none())
        .map(|&ms| format!("idle for {}", span(ms as i64)));
    let left = qp.device.receives_left(&qp).peek().copied();
    [
        idle.or(Some("connected".into())),
        left.map(|left| format!("{} posted", counted(left.into(), "receive"))),
    ]
}

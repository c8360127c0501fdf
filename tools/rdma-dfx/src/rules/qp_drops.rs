// SPDX-License-Identifier: GPL-2.0

//! `packets_dropped` at a QP: its drops rise, or are over 1% of what it was sent.

use super::prelude::*;
use diag::drops::DropReason;

/// A peer that is a little early or a little late is usual, so such drops count only from this many.
const FEWEST_OUT_OF_STATE: u64 = 3;

/// How many of a QP's packets were dropped, if that is enough to count, and whether it goes on.
pub(super) fn drops<'a>(qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<(u64, bool)> {
    let now = cx
        .need(qp.now.traffic)
        .filter(|traffic| traffic.dropped > 0)?;
    let activity = cx.need(qp.activity.as_ref())?;
    let is_large = now.dropped.saturating_mul(100) > now.rx_pkts;
    let is_out_of_state = text(&activity.drop_reason) == Some(DropReason::QpState.word());
    let before = match activity.drop_ms {
        Some(STUCK_MS..) => qp.before.peek(),
        _ if is_large && !is_out_of_state => cx.prefer(qp.before.as_ref()),
        _ => cx.need(qp.before.as_ref()),
    };
    let before = before.and_then(|before| cx.need(before.traffic));
    let rise = before.map_or(0, |before| now.dropped.saturating_sub(before.dropped));
    let counts = match is_out_of_state {
        true => rise >= FEWEST_OUT_OF_STATE && !cx.need(qp.is_connected())?,
        false => rise > 0 || is_large,
    };
    // Two dumps may be far apart, so a rise between them need not be recent.
    let is_now = rise > 0 && activity.drop_ms.is_none_or(|ms| ms < 10 * STUCK_MS);
    counts.then_some((now.dropped, is_now))
}

/// The wording of drops, wherever they were counted.
pub(super) fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
    let verb = if symptom.is_over { "were" } else { "are" };
    let reason = symptom.cause.and_then(word::<DropReason>);
    let entry = reason.map(|reason| reason.explain(teller.situation(symptom)));
    Wording::of_word(
        format!("Packets for {} {verb} dropped", teller.owners),
        entry,
        symptom,
    )
}

#[derive(Default)]
pub(super) struct QpDrops;

impl<'a> Rule<'a> for QpDrops {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Loss;

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let (count, is_now) = drops(qp, cx)?;
        let activity = cx.need(qp.item.activity.as_ref())?;
        let age_ms = activity.drop_ms.filter(|_| !is_now).unwrap_or(0);
        let symptom = Symptom {
            cause: text(&activity.drop_reason),
            is_over: !is_now,
            count,
            ..Symptom::lasting(Object::Qp(qp), "packets_dropped", Role::Traffic, 0)
        };
        (age_ms <= cx.window.length_ms()).then(|| symptom.at(qp.ago(age_ms)))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let is_dated = |qp: QpRef<'_>| qp.activity.peek().is_some_and(|it| it.drop_ms.is_some());
        let time = match symptom.object {
            _ if !symptom.is_over => "so far".into(),
            Object::Qp(qp) if is_dated(qp) => {
                format!("in all, the last {}", when(symptom.object, symptom.seen_ms))
            }
            _ => "at some earlier time".into(),
        };
        tell(symptom, teller).with([Some(format!("{} dropped {time}", symptom.count))])
    }
}

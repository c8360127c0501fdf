// SPDX-License-Identifier: GPL-2.0

//! `qp_failed` and `qp_abandoned` from the history: a QP has failed, or hung until it was closed.

use super::{
    advice::{figures, QpWords},
    prelude::*,
};

fn words(symptom: &Symptom<'_>) -> QpWords {
    match word(symptom.kind) {
        Some(FaultKind::QpFailed) => QpWords::of_failure(symptom),
        _ => QpWords::of_wait(symptom),
    }
}

#[derive(Default)]
pub(super) struct QpFault;

impl<'a> Rule<'a> for QpFault {
    type Subject = FaultRef<'a>;

    const TOPIC: Topic = Topic::History;

    fn judge(&self, fault: FaultRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if !fault.is_of_qp() || fault.is_routine() {
            return None;
        }
        let has_failed = fault.is(FaultKind::QpFailed);
        // A QP that is still in ERR tells the same itself, and may know more by now.
        let tells = |qp: QpRef<'_>| {
            qp.is_in_error() && (qp.is_gsi() || qp.failure.peek().is_some_and(Option::is_some))
        };
        if has_failed && cx.peers.qp_of(Object::Fault(fault)).is_some_and(tells) {
            return None;
        }
        let symptom = Symptom::of_fault(fault, Harm::Work);
        let mut symptom = words(&symptom).inform(symptom);
        if has_failed || symptom.is_unanswered() {
            symptom.role = Role::Fault(Harm::Connection);
        }
        symptom.local = symptom.local.or(fault.figure("dying_of").map(Local::Death));
        Some(symptom)
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let time = when(symptom.object, symptom.seen_ms);
        let (what, time) = match word(symptom.kind) {
            Some(FaultKind::QpFailed) => ("failed", format!("failed {time}")),
            _ => (
                "hung until the end",
                format!(
                    "stuck for {}, and given up {time}",
                    span(symptom.lasted_ms())
                ),
            ),
        };
        let is_dated = symptom.object.record().is_none_or(|it| it.is_dated());
        let entry = words(symptom).explain(teller.situation(symptom));
        Wording::of_word(teller.did("QP", what), entry, symptom)
            .with([Some(time).filter(|_| is_dated), figures(symptom)])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `qp_failed`: a QP is in ERR now, and neither its owner nor a disconnect has put it there.

use super::{advice::QpWords, prelude::*, wording::request};
use crate::model::{fact::Gap, objects::Stage};
use diag::{cause::Cause, verbs::QpState};

#[derive(Default)]
pub(super) struct QpFailed;

impl<'a> Rule<'a> for QpFailed {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Failures;

    /// On other devices, most failures leave no trace once their QP has gone.
    fn needs(device: DeviceRef<'a>) -> Fact<()> {
        device.shows(Sight::Rings)
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let is_disconnected = || {
            cx.peers
                .cm_id_of(qp)
                .is_some_and(|id| id.stage == Stage::Disconnected)
        };
        let is_unexplained = qp.failure.gap() == Some(Gap::Unexplained);
        let is_gsi = qp.is_gsi() && qp.state.peek() == Some(&QpState::Error);
        if is_gsi || is_unexplained && is_disconnected() {
            return None;
        }
        let failure = cx.need(qp.item.failure.as_ref())?.as_ref()?;
        let failed_ms = failure.age_ms.map(|ms| qp.ago(ms)).or(qp.born_ms());
        let role = Role::Fault(Harm::Connection);
        let symptom = Symptom {
            cause: Some(failure.cause.as_str()),
            detail: text(&failure.detail),
            ..Symptom::lasting(Object::Qp(qp), FaultKind::QpFailed.word(), role, 0)
        };
        Some(QpWords::of_failure(&symptom).inform(symptom.at(failed_ms.unwrap_or(qp.ago(0)))))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let headline = teller.did("QP", "failed");
        let wording = match symptom.cause.and_then(word) {
            Some(Cause::Unknown) if symptom.detail.is_none() => Wording::new(
                headline,
                "the device has stopped it after an error, and tells only its program which",
                "Have the program print the status of its first failed completion.",
            ),
            _ => {
                let entry = QpWords::of_failure(symptom).explain(teller.situation(symptom));
                Wording::of_word(headline, entry, symptom)
            }
        };
        let Object::Qp(qp) = symptom.object else {
            return wording;
        };
        let failure = qp.failure.peek().and_then(Option::as_ref);
        let time = failure
            .and_then(|failure| failure.age_ms)
            .map(|_| when(symptom.object, symptom.seen_ms));
        let work = failure.and_then(|failure| failure.request.as_ref());
        wording.with([
            Some(time.map_or("it is in the error state".into(), |time| {
                format!("failed {time}")
            })),
            work.map(|(opcode, len)| format!("on {}", request(opcode.as_str(), *len))),
        ])
    }
}

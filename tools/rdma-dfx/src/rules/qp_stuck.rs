// SPDX-License-Identifier: GPL-2.0

//! `qp_stuck`: a send queue holds work, and has made no progress for longer than a sound one can.

use super::{advice::QpWords, prelude::*, wording::request};
use crate::model::{
    name::Name,
    qp::{too_soon, Qp, Verdict},
};
use diag::verbs::QpState;

/// The cause where the device cannot tell what the queue waits for.
pub(super) const NO_PROGRESS: &str = "no_progress";

/// A wait that one look shows to be this long needs no second look.
const SURE_MS: u64 = 2_000;

/// Nobody waits longer for an answer, even if the QP's timeout would.
const LONGEST_PATIENCE_MS: u64 = 10_000;

/// The module needs two dumps this far apart to tell stranded work from a post in progress.
const DOORBELL_MS: u64 = 1_100;

fn wait_of(qp: &Qp) -> Option<&Verdict> {
    qp.activity.peek()?.wait.as_deref()
}

/// What holds a QP's work up and for how many milliseconds it has, however short that is.
///
/// `top` and `metrics` show this, each from a threshold of its own.
pub fn held_up(qp: &Qp) -> Option<(&str, u64)> {
    let still_ms = *qp.still_for_ms().peek()?;
    match wait_of(qp) {
        // The module names the request only once the queue is more than busy.
        Some(wait) => wait
            .request
            .as_ref()
            .map(|_| (wait.cause.as_str(), still_ms)),
        None => {
            let has_work = qp.now.rings.peek()?.sends > 0 && !qp.is_in_error();
            (has_work && still_ms > 0 && qp.activity.peek().is_none())
                .then_some((NO_PROGRESS, still_ms))
        }
    }
}

#[derive(Default)]
pub(super) struct QpStuck;

impl<'a> Rule<'a> for QpStuck {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Sends;

    fn needs(device: DeviceRef<'a>) -> Fact<()> {
        let has_rings =
            !device.qps.is_empty() && device.qps.iter().all(|qp| qp.now.rings.gap().is_none());
        if has_rings {
            Fact::known(())
        } else {
            device.shows(Sight::Rings)
        }
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if cx.need(qp.now.rings)?.sends == 0 || qp.failure.peek().is_some_and(Option::is_some) {
            return None;
        }
        let wait = wait_of(qp.item);
        let symptom = Symptom {
            cause: Some(
                wait.map_or(qp.retrying.map_or(NO_PROGRESS, Word::word), |wait| {
                    wait.cause.as_str()
                }),
            ),
            detail: wait.and_then(|wait| text(&wait.detail)),
            ..Symptom::lasting(Object::Qp(qp), "qp_stuck", Role::Hang, 0)
        };
        let mut symptom = QpWords::of_wait(&symptom).inform(symptom);
        if wait.is_none() {
            match cx.need(qp.state)? {
                QpState::ReadyToSend => {}
                QpState::Error | QpState::SendError => return None,
                // Only a device that names waits can tell what another state holds back.
                _ => return cx.need(qp.activity.as_ref()).and(None),
            }
            if qp.retrying.is_none() {
                (symptom.wants, symptom.insight) = (Some(Want::Progress), Some(Insight::Silence));
            }
        }

        // An answer is not overdue before the QP's own timeout says so.
        let timeout_ms = qp
            .ack_timeout_ms
            .filter(|_| symptom.is_unanswered())
            .unwrap_or(0);
        let patience_ms = u64::from(timeout_ms).clamp(STUCK_MS, LONGEST_PATIENCE_MS);
        let halted_ms = cx.need(qp.halted_for_ms(patience_ms))??;
        if wait.is_none() && qp.activity.peek().is_some() {
            let before = cx.need(qp.before.as_ref())?;
            cx.need(before.rings).filter(|rings| rings.sends > 0)?;
            let left_ms = DOORBELL_MS.saturating_sub(cx.need(qp.between_looks_ms())?);
            cx.need(Fact::or_gap(
                (left_ms == 0).then_some(()),
                too_soon(left_ms),
            ))?;
        } else if halted_ms < SURE_MS {
            cx.prefer(qp.before.as_ref());
        }

        symptom.began_ms = qp.ago(halted_ms);
        // Linux 7.2 leaves rxe's QPs running when the link goes down, and so does most hardware.
        if symptom.is_unanswered() && qp.device.is_down(qp.port) {
            symptom.local = Some(Local::LinkDown);
        }
        Some(symptom)
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let (headline, situation) = (teller.are("QP", "stuck"), teller.situation(symptom));
        let wording = match symptom.cause {
            Some(NO_PROGRESS) => Wording::new(
                headline,
                "work is outstanding, and none of it has completed",
                format!(
                    "Check that the peer is running and posts receives, and that {}.",
                    situation.open_path()
                ),
            ),
            _ => Wording::of_word(
                headline,
                QpWords::of_wait(symptom).explain(situation),
                symptom,
            ),
        };
        let Object::Qp(qp) = symptom.object else {
            return wording;
        };
        let work = wait_of(&qp).and_then(|wait| wait.request.as_ref());
        let work = work
            .map(|(opcode, len): &(Name, u64)| format!(" on {}", request(opcode.as_str(), *len)));
        let queued = qp
            .now
            .rings
            .peek()
            .map(|rings| format!(", {} queued", rings.sends));
        let [work, queued] = [work, queued].map(Option::unwrap_or_default);
        wording.with([Some(format!(
            "stuck for {}{work}{queued}",
            span(symptom.lasted_ms())
        ))])
    }
}

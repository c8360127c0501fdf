// SPDX-License-Identifier: GPL-2.0

//! `qp_stuck`: a send queue holds work, and has made no progress for longer than a sound one can.

use std::collections::HashMap;

use super::{advice::QpWords, prelude::*, wording::request};
use crate::model::{
    fact::Gap,
    name::Name,
    object::ObjectId,
    qp::{too_soon, Qp},
    sample::Verdict,
    vendors::Meaning,
};
use diag::{verbs::QpState, wait::SendWait};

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

fn has_work(qp: &Qp) -> bool {
    qp.now.rings.peek().is_some_and(|rings| rings.sends > 0) && !qp.is_in_error()
}

/// How often a device has sent requests again between the looks, for each reason.
fn resends(device: DeviceRef<'_>) -> Option<[(SendWait, u64); 2]> {
    let rises = device.rises();
    let rises = rises.peek()?;
    Some([
        (SendWait::Rnr, rises.by(Meaning::RnrReceived)),
        (SendWait::Ack, rises.by(Meaning::Timeout)),
    ])
}

#[derive(Default)]
pub(super) struct QpStuck {
    /// For each device on which a single QP has work, the one reason for which it counts resends.
    counted: HashMap<ObjectId, SendWait>,
}

impl<'a> Rule<'a> for QpStuck {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Sends;

    fn prepare(&mut self, cx: &Context<'a>) {
        for device in cx.peers.devices() {
            let mut senders = device
                .qps
                .iter()
                .filter(|qp| has_work(qp) || qp.now.rings.gap().is_some() && qp.now.psns.is_some());
            let is_alone = matches!((senders.next(), senders.next()), (Some(_), None))
                && device.has_only_listed_qps();
            // One resend may have been the one that got through.
            if let Some([(wait, 2..), (_, 0)] | [(_, 0), (wait, 2..)]) =
                resends(device).filter(|_| is_alone)
            {
                self.counted.insert(Object::Device(device).id(), wait);
            }
        }
    }

    fn needs(device: DeviceRef<'a>) -> Fact<()> {
        let mut rings = device.qps.iter().map(|qp| qp.now.rings.peek());
        let is_resending = || resends(device).is_some_and(|it| it.iter().any(|&(_, by)| by > 0));
        if rings.clone().flatten().any(|rings| rings.is_inferred)
            && !device.qps.iter().any(has_work)
            && is_resending()
        {
            Fact::missing(Gap::UnclearContext)
        } else if !device.qps.is_empty() && rings.all(|rings| rings.is_some()) {
            Fact::known(())
        } else {
            device.shows(Sight::Rings)
        }
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let rings = cx.need(qp.now.rings)?;
        if rings.sends == 0 || qp.failure.peek().is_some_and(Option::is_some) {
            return None;
        }
        let wait = wait_of(qp.item);
        let counted = self.counted.get(&Object::Device(qp.device).id());
        let retrying = qp
            .retrying
            .or(counted.copied().filter(|_| rings.is_inferred));
        let symptom = Symptom {
            cause: Some(
                wait.map_or(retrying.map_or(NO_PROGRESS, Word::word), |wait| {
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
            if retrying.is_none() {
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
            .filter(|rings| !rings.is_inferred)
            .map(|rings| format!(", {} queued", rings.sends));
        let [work, queued] = [work, queued].map(Option::unwrap_or_default);
        wording.with([Some(format!(
            "stuck for {}{work}{queued}",
            span(symptom.lasted_ms())
        ))])
    }
}

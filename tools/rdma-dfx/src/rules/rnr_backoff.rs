// SPDX-License-Identifier: GPL-2.0

//! `slow`, `rnr`: a QP moves, and spends most of its time pausing because its peer had no receive.

use std::collections::HashMap;

use super::{prelude::*, wording::milliseconds};
use crate::model::{
    jobs::JobId,
    object::{ObjectId, Process},
    psn::distance,
    qp::too_soon,
};
use diag::wait::SendWait;

/// Healthy programs run out of receives now and then.
const FEWEST_PAUSES: u64 = 3;
const LEAST_PERCENT: u64 = 70;

/// A short look has few pauses, and so may show only this share.
const SUSPECT_PERCENT: u64 = 60;

/// In this time there are that many pauses even of the longest kind.
const SLOWEST_MS: u64 = 3_500;

/// A QP whose pace the pauses set works for no longer between two of them.
const BETWEEN_PAUSES_MS: u64 = 300;

/// The pause that a `min_rnr_timer` asks for. From code 2 on, they double with every second code.
fn pause_us(code: u8) -> u64 {
    match code % 32 {
        0 => 655_360,
        1 => 10,
        code => (20 + 10 * u64::from(code % 2)) << (code / 2 - 1),
    }
}

/// How often a QP was told to pause between the looks.
fn pauses(qp: QpRef<'_>) -> Option<u64> {
    let (now, before) = (qp.now.traffic.peek()?, qp.before.peek()?.traffic.peek()?);
    Some(now.rnr_naks.saturating_sub(before.rnr_naks))
}

/// The percentage of the time between the looks that a QP has paused for its peer.
fn percent(qp: QpRef<'_>, peer: QpRef<'_>) -> Option<u64> {
    let paused_us = pauses(qp)?.saturating_mul(pause_us(peer.min_rnr_timer?));
    Some(
        (paused_us / 10)
            .checked_div(*qp.between_looks_ms().peek()?)?
            .min(100),
    )
}

#[derive(Default)]
pub(super) struct RnrBackoff<'a> {
    /// For each job, the two largest percentages for which different members are waited for.
    worst: HashMap<JobId, Vec<(u64, Process<'a>)>>,
    percents: HashMap<ObjectId, u64>,
}

impl<'a> Rule<'a> for RnrBackoff<'a> {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Sends;

    fn prepare(&mut self, cx: &Context<'a>) {
        let qps = cx.peers.devices().flat_map(DeviceRef::each_qp);
        for qp in qps.filter(|&qp| pauses(qp) > Some(0)) {
            let peer = cx.peers.of(Object::Qp(qp)).qp();
            let Some((peer, percent)) = peer.and_then(|peer| Some((peer, percent(qp, peer)?)))
            else {
                continue;
            };
            self.percents.insert(Object::Qp(qp).id(), percent);
            let receiver = Object::Qp(peer).process();
            if let Some((id, _)) = cx.peers.jobs.of(receiver) {
                let worst = self.worst.entry(id).or_default();
                worst.push((percent, receiver));
                worst.sort_by_key(|&(percent, _)| std::cmp::Reverse(percent));
                worst.dedup_by_key(|&mut (_, receiver)| receiver);
                worst.truncate(2);
            }
        }
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        // `packet_loss` notes the gap of a device that counts no packets.
        qp.now
            .traffic
            .peek()
            .filter(|traffic| traffic.rnr_naks > 0)?;
        // A QP that has stood still for longer than any pause is at rest, or stuck.
        let activity = cx
            .need(qp.activity.as_ref())
            .filter(|activity| activity.idle_ms < STUCK_MS)?;
        let peer = cx.peer_of(qp).qp();
        peer.inspect(|&peer| cx.look_again_at(peer));
        let before = cx.need(qp.before.as_ref())?;
        let apart_ms = cx.need(qp.between_looks_ms())?;
        let after = |ms: u64| {
            let left_ms = ms.saturating_sub(apart_ms);
            Fact::or_gap((left_ms == 0).then_some(()), too_soon(left_ms))
        };
        // Both looks may lie within one pause.
        if activity
            .wait
            .as_ref()
            .is_some_and(|wait| wait.cause.word() == Some(SendWait::Rnr))
        {
            let code = peer.map_or(Some(0), |peer| peer.min_rnr_timer);
            cx.prefer(after(code.map_or(0, |code| 3 * pause_us(code) / 1000)));
        }
        let pauses = pauses(qp).filter(|&count| count > 0)?;
        let (then, now) = (cx.need(before.rings)?, cx.need(qp.now.rings)?);
        let acked = distance(now.requester.1?, then.requester.1?);
        if acked <= 0 {
            return None;
        }
        let percent = self.percents.get(&Object::Qp(qp).id()).copied();
        if percent.is_some_and(|percent| percent < SUSPECT_PERCENT) {
            return None;
        }
        // A single shortage looks the same for a while.
        cx.need(after(SLOWEST_MS))?;
        // One long wait has as many pauses. It lets little through, and then the resends end.
        let longest_ms = pause_us(peer?.min_rnr_timer?) / 1000 + BETWEEN_PAUSES_MS;
        if (acked as u64) < FEWEST_PAUSES || activity.resend_ms? > longest_ms {
            return None;
        }
        let (peer, percent) = peer
            .zip(percent)
            .filter(|&(_, percent)| percent >= LEAST_PERCENT && pauses >= FEWEST_PAUSES)?;

        let receiver = Object::Qp(peer).process();
        let team = cx
            .peers
            .jobs
            .of(receiver)
            .filter(|(_, job)| job.members.len() > 2);
        let mut worst = team
            .and_then(|(id, _)| self.worst.get(&id))
            .into_iter()
            .flatten();
        let others = worst.find(|&&(_, other)| other != receiver);
        Some(Symptom {
            cause: Some("rnr"),
            local: Some(Local::Culprit("slow")),
            count: team.map_or(0, |(_, job)| job.members.len() as u64),
            figures: [percent, others.map_or(0, |&(percent, _)| percent)],
            ..Symptom::lasting(Object::Qp(peer), "slow", Role::Slow, apart_ms)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let code = match symptom.object {
            Object::Qp(qp) => qp.min_rnr_timer.unwrap_or(0),
            _ => 0,
        };
        let (pause, [own, others]) = (milliseconds(pause_us(code)), symptom.figures);
        let mut figures = format!(
            "its sender paused for {own}% of the last {}",
            span(symptom.lasted_ms())
        );
        if symptom.count > 0 {
            figures += &format!(", and those of the job's other processes for {others}% at most");
        }
        let timer = match code {
            0 => format!(
                "A `min_rnr_timer` of 0 means {pause}, and not \"at once\": 1 is the shortest."
            ),
            _ => format!("A lower `min_rnr_timer` than {code} shortens the pause."),
        };
        Wording::new(
            format!("{} slows its peers down", teller.owners),
            format!("it runs out of receives, and each time the sender must pause for {pause}"),
            format!("Keep more receives posted. {timer}"),
        )
        .with([Some(figures)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pauses_are_those_of_the_verbs() {
        let pauses = [0, 1, 2, 3, 12, 13, 28, 31].map(pause_us);
        assert_eq!(pauses, [655_360, 10, 20, 30, 640, 960, 163_840, 491_520]);
    }
}

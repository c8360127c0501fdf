// SPDX-License-Identifier: GPL-2.0

//! `qp_stuck` where no ring can be seen: by the PSNs of both ends, or by a port's only QP.
//!
//! One end's PSNs stand still alike whether it is idle or stuck. So this needs packets that the
//! other end has not accepted, or resends that can be no other QP's.

use std::collections::HashMap;

use super::{
    advice::QpWords,
    prelude::*,
    qp_stuck::{QpStuck, NO_PROGRESS},
};
use crate::model::{
    object::ObjectId,
    psn::{distance, Psns},
    qp::too_soon,
    vendors::{Meaning, Rises},
};
use diag::{
    verbs::{QpState, QpType},
    wait::SendWait,
};

/// A QP's timeout cannot be seen, so on a live host a slow path is given this long to answer.
const PATIENCE_MS: u64 = 3_500;

/// rxe has no more packets in flight. A wider gap may well come of first PSNs that differ.
const WINDOW: i32 = 129;

/// One resend may have been the one that got through.
const FEWEST_RESENDS: u64 = 2;

/// What shows that a QP is stuck.
struct Evidence {
    wait: Option<SendWait>,
    lasted_ms: u64,
    /// The packets that its peer has not accepted, or 0 if that is not known.
    packets: u64,
    is_sure: bool,
}

fn psns_before<'a>(qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Psns> {
    cx.need(qp.before.as_ref())?.psns
}

/// A resend takes the next PSN back for a moment, and what was sent by the earlier look still was.
fn furthest_psns(qp: QpRef<'_>) -> Option<Psns> {
    let now = qp.now.psns?;
    let before = qp.before.peek().and_then(|sample| sample.psns);
    let sent = before.map(|it| it.send);
    let rewound = sent.filter(|&sent| (1..=WINDOW).contains(&distance(sent, now.send)));
    Some(Psns {
        send: rewound.unwrap_or(now.send),
        ..now
    })
}

/// What a device's resends are for. The peer's device, if it counts, must agree on a lack of receives.
fn resends_for(rises: &Rises, peer: Option<QpRef<'_>>, fewest: u64) -> Option<SendWait> {
    let may_lack_receives = peer.is_none_or(|peer| {
        let counted = peer
            .device
            .total(Meaning::RnrSent)
            .map(|_| peer.device.rises());
        let has_sent_none =
            counted.is_some_and(|it| it.peek().is_some_and(|it| it.by(Meaning::RnrSent) == 0));
        !peer.is_in_error() && !has_sent_none
    });
    match (rises.by(Meaning::RnrReceived), rises.by(Meaning::Timeout)) {
        (naks @ 1.., _) if may_lack_receives => (naks >= fewest).then_some(SendWait::Rnr),
        (_, timeouts) => (timeouts >= fewest).then_some(SendWait::Ack),
    }
}

/// Whether one device has received exactly as many packets as another has sent, in all.
fn have_all_arrived(from: DeviceRef<'_>, to: DeviceRef<'_>) -> bool {
    let sent = from.total(Meaning::PacketSent);
    sent.is_some() && sent == to.total(Meaning::PacketReceived)
}

/// Devices hand out the same QPNs, so two that are each other's may be a coincidence.
fn is_surely_peer<'a>(qp: QpRef<'a>, peer: QpRef<'a>, cx: &Context<'a>) -> bool {
    let psns = qp.now.psns.zip(peer.now.psns);
    qp.qpn != peer.qpn
        || cx.peers.cm_id_of(qp).is_some()
        || [qp, peer].iter().any(|end| end.known_path().peer.is_some())
        || psns.is_some_and(|(ours, theirs)| theirs.send == ours.receive && theirs.send != 0)
        || have_all_arrived(peer.device, qp.device)
}

fn by_both_ends<'a>(qp: QpRef<'a>, peer: QpRef<'a>, cx: &mut Context<'a>) -> Option<Evidence> {
    let (ours, theirs) = furthest_psns(qp).zip(furthest_psns(peer))?;
    // We cannot have accepted what it has not sent, unless it was read earlier.
    if theirs.lead_over(ours) < 0 {
        return None;
    }
    cx.look_again_at(peer);
    let (ours_before, theirs_before) = (psns_before(qp, cx)?, psns_before(peer, cx)?);
    if theirs_before.receive != theirs.receive || ours_before.lead_over(theirs) <= 0 {
        return None;
    }
    let (apart_ms, rises) = (
        cx.need(qp.between_looks_ms())?,
        cx.prefer(qp.device.rises()),
    );
    let wait = rises.and_then(|rises| resends_for(&rises, Some(peer), 1));
    if wait.is_none() && have_all_arrived(qp.device, peer.device) {
        return None;
    }
    // The packets were sent by our first look, and not accepted by the peer's last. If its bundle
    // is the older one, they may have been since, and only resends show that they were not.
    let is_resending = wait.is_some() && ours_before.send == ours.send;
    let proven_ms = u64::try_from(peer.ago(0) - qp.ago(apart_ms)).unwrap_or(0);
    let packets = ours.lead_over(theirs);
    Some(Evidence {
        wait,
        lasted_ms: if is_resending {
            apart_ms
        } else {
            proven_ms.min(apart_ms.max(STUCK_MS))
        },
        packets: packets.unsigned_abs().into(),
        // Two ends with the very same PSNs have most likely been given those, and sent nothing.
        is_sure: wait.is_some()
            || packets <= WINDOW && ours != theirs && is_surely_peer(qp, peer, cx),
    })
}

/// A device's resends are those of its only QP. They are in vain if nothing else moves.
fn by_counters<'a>(
    qp: QpRef<'a>,
    peer: Option<QpRef<'a>>,
    cx: &mut Context<'a>,
) -> Option<Evidence> {
    let has_counted = |meaning| qp.device.total(meaning) > Some(0);
    if !has_counted(Meaning::RnrReceived) && !has_counted(Meaning::Timeout) {
        return None;
    }
    let rises = cx.need(qp.device.rises())?;
    let wait = resends_for(&rises, peer, FEWEST_RESENDS)?;
    let progress = match wait {
        SendWait::Rnr => Meaning::SendCompleted,
        _ => Meaning::PacketReceived,
    };
    let is_still = psns_before(qp, cx)?.send == furthest_psns(qp)?.send;
    let lasted_ms = cx.need(qp.between_looks_ms())?;
    (is_still && rises.by(progress) == 0 && rises.failures().next().is_none()).then_some(Evidence {
        wait: Some(wait),
        lasted_ms,
        packets: 0,
        is_sure: true,
    })
}

fn can_resend(qp: QpRef<'_>) -> bool {
    matches!(qp.transport, Some(QpType::Rc | QpType::XrcInitiator))
        && qp.state.peek() == Some(&QpState::ReadyToSend)
}

#[derive(Default)]
pub(super) struct Unaccepted {
    /// How many QPs can resend, on each device of which all QPs are known.
    senders: HashMap<ObjectId, usize>,
}

impl<'a> Rule<'a> for Unaccepted {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Sends;

    fn prepare(&mut self, cx: &Context<'a>) {
        for device in cx
            .peers
            .devices()
            .filter(|device| device.has_only_listed_qps())
        {
            let count = device.each_qp().filter(|&qp| can_resend(qp)).count();
            self.senders.insert(Object::Device(device).id(), count);
        }
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let ours = furthest_psns(qp).filter(|_| qp.may_hide_sends() && can_resend(qp))?;
        let peer = cx.peers.of(Object::Qp(qp)).qp();
        let is_behind = |peer: &QpRef<'a>| {
            peer.now
                .psns
                .is_some_and(|it| ours.lead_over(it) > 0 && ours.is_close_to(it))
        };
        let is_alone = self.senders.get(&Object::Device(qp.device).id()) == Some(&1);
        let evidence = match peer.filter(is_behind) {
            Some(peer) => by_both_ends(qp, peer, cx)?,
            None if is_alone => by_counters(qp, peer, cx)?,
            None => return None,
        };

        let after = |ms: u64| {
            let left_ms = ms.saturating_sub(evidence.lasted_ms);
            Fact::or_gap((left_ms == 0).then_some(()), too_soon(left_ms))
        };
        if evidence.wait != Some(SendWait::Rnr) {
            cx.prefer(after(PATIENCE_MS));
        }
        cx.need(after(STUCK_MS))?;

        let symptom = Symptom {
            cause: Some(evidence.wait.map_or(NO_PROGRESS, Word::word)),
            weight: if evidence.is_sure {
                Weight::Finding
            } else {
                Weight::Doubtful
            },
            count: evidence.packets,
            ..Symptom::lasting(Object::Qp(qp), "qp_stuck", Role::Hang, evidence.lasted_ms)
        };
        let mut symptom = QpWords::of_wait(&symptom).inform(symptom);
        if evidence.wait.is_none() {
            (symptom.wants, symptom.insight) = (Some(Want::Progress), Some(Insight::Silence));
        }
        if symptom.is_unanswered() && qp.device.is_down(qp.port) {
            symptom.local = Some(Local::LinkDown);
        }
        Some(symptom)
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let mut wording = QpStuck::tell(symptom, teller);
        if symptom.weight != Weight::Finding {
            wording.headline = teller.did("QP", "may be stuck");
            wording.reason = "its peer expects an earlier sequence number, unless the two were given different ones".into();
        }
        let sign = match symptom.count {
            0 => "it is the only QP that its device's resends can be of".into(),
            packets => format!("{} not accepted", counted(packets, "packet")),
        };
        wording.facts = vec![
            format!("no progress for {} or more", span(symptom.lasted_ms())),
            sign,
        ];
        wording
    }
}

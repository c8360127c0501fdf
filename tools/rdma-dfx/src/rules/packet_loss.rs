// SPDX-License-Identifier: GPL-2.0

//! `packet_loss`: a QP's packets are lost on the way, or were within the window.
//!
//! A resend alone proves no loss, as a busy host answers late. So each verdict needs a count that
//! only loss raises.

use super::prelude::*;
use crate::model::{fact::Gap, flow::Flow, qp::too_soon, sample::Traffic};

const TO_PEER: &str = "to_peer";
const FROM_PEER: &str = "from_peer";

/// Fewer than this, or than one packet in a thousand, happen on a healthy network too.
const FEWEST: u64 = 3;

/// A loss that is no older than this may well go on.
const RECENT_MS: u64 = 1_000;

fn is_significant(lost: u64, sent: u64) -> bool {
    lost >= FEWEST && lost.saturating_mul(1000) >= sent
}

/// What a QP has counted since an earlier look, or since it was made.
struct Rise {
    resends: u64,
    requests: u64,
    /// The sequence NAKs, less those that an RNR NAK has drawn though nothing was lost.
    gaps: u64,
    naks: u64,
    reads_more: bool,
}

impl Rise {
    fn new(from: Traffic, to: Traffic) -> Self {
        let rise = |count: fn(Traffic) -> u64| count(to).saturating_sub(count(from));
        let resends = rise(|traffic| traffic.resends);
        let (sequence, rnr) = (
            rise(|traffic| traffic.sequence_naks),
            rise(|traffic| traffic.rnr_naks),
        );
        Self {
            resends,
            requests: rise(|traffic| traffic.tx_pkts).saturating_sub(resends),
            gaps: sequence.saturating_sub(rnr),
            naks: sequence.saturating_add(rnr),
            reads_more: rise(|traffic| traffic.rx_bytes) > rise(|traffic| traffic.tx_bytes),
        }
    }

    fn times_out(&self) -> bool {
        self.naks == 0 && is_significant(self.resends, self.requests)
    }
}

/// The way on which packets were lost, how many, and whether that goes on.
struct Loss {
    way: &'static str,
    count: u64,
    is_now: bool,
}

/// The peer answers a gap in our requests with a sequence NAK.
fn by_naks(whole: &Rise, lately: Option<&Rise>, is_recent: bool) -> Option<Loss> {
    let mut rises = lately.into_iter().chain([whole]);
    let rise = rises.find(|rise| is_significant(rise.gaps, rise.requests))?;
    Some(Loss {
        way: TO_PEER,
        count: rise.gaps,
        is_now: is_recent || lately.is_some_and(|rise| rise.gaps > 0),
    })
}

/// The port counts the read responses that came after a gap, though not whose they were.
fn by_read_responses<'a>(qp: QpRef<'a>, lately: &Rise, cx: &mut Context<'a>) -> Option<Loss> {
    if !lately.reads_more || lately.naks > 0 || lately.resends == 0 {
        return None;
    }
    let after_gaps = cx.need(qp.device.rise("implied_nak_seq_err"))?;
    (after_gaps >= FEWEST).then(|| Loss {
        way: FROM_PEER,
        count: after_gaps.min(lately.resends),
        is_now: true,
    })
}

/// Two hosts that loaded the module under traffic have begun to count at different packets.
fn began_together(qp: QpRef<'_>, peer: QpRef<'_>) -> Fact<()> {
    let are_whole = || qp.is_counted_from_birth() && peer.is_counted_from_birth();
    let is_so = qp.device.host.id == peer.device.host.id || are_whole();
    Fact::or_gap(is_so.then_some(()), Gap::OlderThanModule)
}

/// Once both ends are at rest, what one has sent and the other has not seen was lost.
fn by_both_ends<'a>(
    qp: QpRef<'a>,
    resends: u64,
    is_busy: bool,
    cx: &mut Context<'a>,
) -> Option<Loss> {
    let peer = cx.peer_of(qp).qp()?;
    let (ours, theirs) = (cx.need(qp.now.rings)?, *peer.now.rings.peek()?);
    // Two bundles may be of different moments, and then the ends' PSNs differ.
    let agree = ours.requester.1 == theirs.responder.1
        && theirs
            .requester
            .1
            .is_none_or(|psn| Some(psn) == ours.responder.1);
    if ours.sends > 0 || theirs.sends > 0 || !agree {
        return None;
    }
    let (ours, theirs) = (cx.need(qp.now.traffic)?, *peer.now.traffic.peek()?);
    let vanished = |from: Traffic, to: Traffic| {
        let count = u64::try_from(from.unseen_by(to)).ok()?;
        is_significant(count.min(resends), from.tx_pkts).then_some(count)
    };
    let to_peer = vanished(ours, theirs).map(|count| (TO_PEER, count));
    let (way, count) = to_peer.or(vanished(theirs, ours).map(|count| (FROM_PEER, count)))?;
    cx.need(began_together(qp, peer))?;

    // On a slow path, copies keep arriving as far apart as they were sent: one in each timeout.
    let quiet_ms = (2 * u64::from(qp.ack_timeout_ms.unwrap_or(0))).clamp(RECENT_MS, 10_000);
    let heard_ms = [qp, peer]
        .into_iter()
        .filter_map(|end| end.activity.peek()?.heard_ms)
        .min();
    let left_ms = quiet_ms.saturating_sub(heard_ms.unwrap_or(u64::MAX));
    if left_ms > 0 && !is_busy {
        cx.look_again_at(peer);
        cx.prefer(Fact::<()>::missing(too_soon(left_ms)));
    }
    (left_ms == 0).then_some(Loss {
        way,
        count,
        is_now: false,
    })
}

/// Where one packet at a time is under way, no later one draws a NAK, and a lost one times out.
fn by_timeouts<'a>(
    qp: QpRef<'a>,
    whole: &Rise,
    lately: &Rise,
    cx: &mut Context<'a>,
) -> Option<Loss> {
    if lately.requests == 0 || lately.resends == 0 || !(lately.times_out() || whole.times_out()) {
        return None;
    }
    let flows = cx.peer_of(qp).qp().and_then(|peer| {
        let (out, back) = (Flow::new(&qp, &peer)?, Flow::new(&peer, &qp)?);
        Some((peer, [(TO_PEER, out), (FROM_PEER, back)]))
    });
    let (peer, flows) = cx.need(Fact::or_gap(flows, Gap::LostOrLate))?;
    let least = lately.resends.min(FEWEST);
    let short = flows.iter().filter(|(_, it)| it.newly_missing() >= least);
    let counts = short.map(|(way, flow)| (flow.lost_at_least(), *way));
    let (count, way) = counts.max()?;

    cx.need(began_together(qp, peer))?;
    let loss = is_significant(count.min(whole.resends), whole.requests).then_some(Loss {
        way,
        count,
        is_now: true,
    });
    cx.need(Fact::or_gap(loss, Gap::LostOrLate))
}

/// How long ago the latest sign of loss on this way was. Bundles of version 1 do not tell.
fn age_ms(qp: QpRef<'_>, way: Option<&str>) -> Option<u64> {
    let activity = qp.activity.peek()?;
    activity
        .sequence_nak_ms
        .filter(|_| way == Some(TO_PEER))
        .or(activity.resend_ms)
}

#[derive(Default)]
pub(super) struct PacketLoss;

impl<'a> Rule<'a> for PacketLoss {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Loss;

    fn needs(device: DeviceRef<'a>) -> Fact<()> {
        device.shows(Sight::Packets)
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let now = cx
            .need(qp.now.traffic)
            .filter(|traffic| traffic.resends > 0)?;
        let activity = cx.need(qp.activity.as_ref())?;
        // The resends of a queue that has stood still for long are that wait's.
        if activity.wait.is_some() && activity.idle_ms >= STUCK_MS {
            return None;
        }
        let whole = Rise::new(Traffic::default(), now);
        let before = match activity.resend_ms {
            Some(RECENT_MS..) => qp.before.peek(),
            _ => {
                if let Some(peer) = cx.peers.of(Object::Qp(qp)).qp() {
                    cx.look_again_at(peer);
                }
                // Only a second look tells whether timeouts are loss.
                match whole.times_out() {
                    true => cx.need(qp.before.as_ref()),
                    false => cx.prefer(qp.before.as_ref()),
                }
            }
        };
        let lately = before
            .and_then(|before| cx.need(before.traffic))
            .map(|before| Rise::new(before, now));
        let is_recent = age_ms(qp, Some(TO_PEER)).is_some_and(|ms| ms < RECENT_MS);
        let is_busy = lately.as_ref().is_some_and(|rise| rise.requests > 0);
        let loss = by_naks(&whole, lately.as_ref(), is_recent)
            .or_else(|| by_read_responses(qp, lately.as_ref()?, cx))
            .or_else(|| by_timeouts(qp, &whole, lately.as_ref()?, cx))
            .or_else(|| by_both_ends(qp, now.resends, is_busy, cx))?;

        let age_ms = if loss.is_now {
            0
        } else {
            age_ms(qp, Some(loss.way)).unwrap_or(activity.idle_ms)
        };
        let symptom = Symptom {
            cause: Some(loss.way),
            is_over: !loss.is_now,
            count: loss.count,
            insight: Some(Insight::Loss),
            ..Symptom::lasting(Object::Qp(qp), "packet_loss", Role::Traffic, 0)
        };
        (age_ms <= cx.window.length_ms()).then(|| symptom.at(qp.ago(age_ms)))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let (headline, are) = match symptom.is_over {
            true => (teller.did("QP", "lost packets"), "were"),
            false => (teller.are("QP", "losing packets"), "are"),
        };
        let wording = match symptom.cause {
            Some(TO_PEER) => Wording::new(
                headline,
                format!("they {are} lost or reordered on the way to the peer"),
                "Find the drops on that path: `ip -s link`, `tc -s qdisc`, the switch.",
            ),
            _ => Wording::new(
                headline,
                format!("they {are} lost on the way back from the peer"),
                "Find the drops on the path from the peer: `ip -s link`, `tc -s qdisc`, the switch.",
            ),
        };
        let Object::Qp(qp) = symptom.object else {
            return wording;
        };
        let time = match age_ms(qp, symptom.cause) {
            _ if !symptom.is_over => String::new(),
            Some(_) => format!(", the last {}", when(symptom.object, symptom.seen_ms)),
            None => " at some earlier time".into(),
        };
        let resent = |all: &Traffic| {
            format!(
                "{} of its {} packets were sent again",
                all.resends, all.tx_pkts
            )
        };
        wording.with([
            Some(counted(symptom.count, "loss") + &time),
            qp.now.traffic.peek().map(resent),
        ])
    }
}

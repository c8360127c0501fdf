// SPDX-License-Identifier: GPL-2.0

//! Packets that are lost on the way, or dropped as they arrive.
//!
//! A resend alone proves no loss, as a busy host answers late. So each verdict needs a count that
//! only loss raises.

use std::collections::HashSet;

use super::{
    survey::Survey,
    trouble::{Kind, Object, Peer, Site, Trouble},
};
use crate::model::{
    host::Look,
    name::Name,
    qp::{Progress, Qp},
};
use diag::{drops::DropReason, words::Word};

pub const TO_PEER: &str = "to_peer";
pub const FROM_PEER: &str = "from_peer";

/// Fewer than this, or than one packet in a thousand, happen on a healthy network too.
const FEWEST: u64 = 3;

fn is_significant(lost: u64, of: u64) -> bool {
    lost >= FEWEST && lost.saturating_mul(1000) >= of
}

/// What a QP has counted since an earlier look, or since it was made.
struct Span {
    resends: u64,
    requests: u64,
    /// An RNR NAK draws a sequence NAK too, though nothing was lost.
    gaps: u64,
    naks: u64,
    reads_more: bool,
}

impl Span {
    fn new(from: Progress, to: Progress) -> Self {
        let rise = |count: fn(&Progress) -> u64| count(&to).saturating_sub(count(&from));
        let (resends, sequence, rnr) = (
            rise(|it| it.resends),
            rise(|it| it.sequence_naks),
            rise(|it| it.rnr_naks),
        );
        Self {
            resends,
            requests: rise(|it| it.tx_pkts).saturating_sub(resends),
            gaps: sequence.saturating_sub(rnr),
            naks: sequence.saturating_add(rnr),
            reads_more: rise(|it| it.rx_bytes) > rise(|it| it.tx_bytes),
        }
    }
}

/// The packets that one end has sent and the other has not seen, if their counts can be compared.
fn vanished(from: &Qp, to: &Qp) -> Option<u64> {
    let is_at_rest = from.now.sq_used == 0 && to.now.sq_used == 0 && to.idle_ms.is_some();
    let arrived = to.now.rx_pkts.saturating_add(to.now.dropped);
    from.now.tx_pkts.checked_sub(arrived).filter(|_| is_at_rest)
}

/// The way on which a QP's packets are lost, and how often.
fn loss(look: &Look, qp: &Qp, peer: Peer<'_>) -> Option<(&'static str, u64)> {
    let (whole, lately) = (
        Span::new(Progress::default(), qp.now),
        qp.before.map(|it| Span::new(it, qp.now)),
    );
    if let Some(span) = lately
        .iter()
        .chain([&whole])
        .find(|it| is_significant(it.gaps, it.requests))
    {
        return Some((TO_PEER, span.gaps));
    }
    // The port counts the read responses that came after a gap, though not whose they were.
    let after_gaps = look.rise(Name::new("implied_nak_seq_err"));
    if let Some(span) = lately.filter(|it| it.reads_more && it.naks == 0 && it.resends > 0) {
        if after_gaps >= FEWEST {
            return Some((FROM_PEER, after_gaps.min(span.resends)));
        }
    }
    let Peer::Live(Object::Qp(_, theirs)) = peer else {
        return None;
    };
    let (out, back) = (vanished(qp, theirs)?, vanished(theirs, qp)?);
    let ways = [(TO_PEER, out, qp), (FROM_PEER, back, theirs)].into_iter();
    let mut ways = ways.filter(|it| is_significant(it.1.min(whole.resends), it.2.now.tx_pkts));
    ways.next().map(|it| (it.0, it.1))
}

/// The port's counters of packets that no QP may account for, each with its reason.
fn stray_counters() -> impl Iterator<Item = (Name, Name)> {
    use DropReason::{Address, Icrc, Malformed, NoQp, TooLong};

    let arriving = [NoQp, Address, Icrc, Malformed].map(|it| ("rx", it));
    let all = arriving.into_iter().chain([("tx", TooLong)]);
    all.map(|(way, reason)| {
        (
            Name::new(format!("{way}_drop_{}", reason.word())),
            reason.into(),
        )
    })
}

/// Those of them that have counted anything, however long ago.
pub fn stray_drops_ever(look: &Look) -> impl Iterator<Item = Name> + '_ {
    let has_counted = |name: &Name| look.counters.values().any(|port| port.get(name) > Some(&0));
    stray_counters().map(|it| it.0).filter(has_counted)
}

/// Whether a QP's drops go on, or are a large part of all that it was sent.
fn has_drops(qp: &Qp) -> bool {
    let rise = qp
        .before
        .map_or(0, |it| qp.now.dropped.saturating_sub(it.dropped));
    match qp.drop_reason.and_then(Name::word) {
        // A peer that is a little early, or a little late, is usual.
        Some(DropReason::QpState) => rise >= FEWEST && !qp.is_connected(),
        _ => rise > 0 || qp.now.dropped.saturating_mul(100) > qp.now.rx_pkts,
    }
}

impl<'a> Survey<'a> {
    /// It comes last, as a QP that is stuck or has failed explains its own and its peer's counts.
    pub fn find_loss(&mut self) {
        let (mut explained, mut aimed_at) = (HashSet::new(), HashSet::new());
        for trouble in &self.troubles {
            explained.extend(
                [Some(trouble.object), trouble.peer.object()]
                    .iter()
                    .flatten()
                    .map(Object::identity),
            );
            aimed_at.extend(trouble.object.aim().0.filter(|_| trouble.is_unanswered()));
        }
        for &site in &self.world.sites {
            let mut reasons = HashSet::new();
            for qp in &site.device.look.qps {
                reasons.extend(qp.drop_reason.filter(|_| has_drops(qp)));
                if !explained.contains(&Object::Qp(site, qp).identity()) {
                    self.find_loss_of(site, qp);
                }
            }
            if site
                .device
                .addresses()
                .iter()
                .all(|it| !aimed_at.contains(it))
            {
                self.find_stray_drops(site, &reasons);
            }
        }
    }

    fn find_loss_of(&mut self, site: Site<'a>, qp: &'a Qp) {
        let object = Object::Qp(site, qp);
        let is_recent = qp
            .idle_ms
            .is_some_and(|ms| u128::from(ms) <= self.world.since.as_millis());
        if has_drops(qp) {
            let dropping = Trouble::new(object, Kind::PacketsDropped, qp.drop_reason, site.time_ms);
            self.add(Trouble {
                count: qp.now.dropped,
                ..dropping
            });
        } else if is_recent && qp.now.resends > 0 {
            if let Some((way, count)) = loss(&site.device.look, qp, self.world.peer_of(object)) {
                self.add(Trouble {
                    count,
                    ..Trouble::new(object, Kind::PacketLoss, Name::new(way), site.time_ms)
                });
            }
        }
    }

    /// A port's counters have no times, so only a rise between the two looks counts.
    fn find_stray_drops(&mut self, site: Site<'a>, told: &HashSet<Name>) {
        for (counter, reason) in stray_counters().filter(|it| !told.contains(&it.1)) {
            let count = site.device.look.rise(counter);
            // A few packets come after most QPs have gone.
            if count
                >= if reason.word() == Some(DropReason::NoQp) {
                    FEWEST
                } else {
                    1
                }
            {
                let dropping = Trouble::new(
                    Object::Device(site),
                    Kind::PacketsDropped,
                    reason,
                    site.time_ms,
                );
                self.add(Trouble { count, ..dropping });
            }
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A QP, as one or two looks have found it.
//!
//! Its facts are grouped as devices give them. The methods pick the best evidence that there is,
//! so that one rule serves every device.

use std::net::Ipv6Addr;

use super::{
    fact::{Fact, Gap},
    name::Name,
    objects::Common,
    sample::{Activity, Progress, Rings, Sample, Traffic, Verdict},
    shared::{has_shared_part, Shared},
};
use diag::{
    verbs::{QpState, QpType},
    wait::SendWait,
};

/// The number of the QP through which rdma_cm connects.
pub const GSI_QPN: u32 = 1;

/// The core's id for QP 0 or QP 1, of which each port has its own.
pub fn id_on_port(qpn: u32, port: u32) -> u32 {
    qpn | (port << 24)
}

/// InfiniBand needs no GID within a subnet. A LID then stands in as an address that no port has.
pub fn address_of_lid(lid: u16) -> Ipv6Addr {
    Ipv6Addr::new(0, 0, 0, 1, 0, 0, 0, lid)
}

/// The LID that an address stands in for, if it does.
pub fn lid_of(address: Ipv6Addr) -> Option<u16> {
    Some(address.segments()[7]).filter(|&lid| address_of_lid(lid) == address)
}

/// How much the module sees of a device's work. Each level includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sight {
    /// It sees what passes through the RDMA core.
    Verbs,
    /// It also sees the rings, and why each QP fails.
    Rings,
    Packets,
}

/// The addresses that a QP was given. One that is not connected has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path {
    pub source: Option<Ipv6Addr>,
    pub peer: Option<Ipv6Addr>,
}

/// Where a QP's receives come from.
#[derive(Clone, Copy, Debug)]
pub enum Receives {
    /// Its own ring, with the receives that are left and that ring's producer index.
    Own { left: u32, posted: u32 },
    /// The SRQ with this id.
    Shared(u32),
    /// It only sends, or it is an XRC target, whose messages name their SRQs.
    None,
}

/// A queue pair. Its size is most of what a cluster's bundles take in memory.
#[derive(Clone, Debug, Default)]
pub struct Qp {
    pub qpn: u32,
    pub peer_qpn: Option<u32>,
    /// The core's id of its protection domain. A kernel QP has none.
    pub pd: Option<u32>,
    /// The core's ids of its send and its receive CQ.
    pub cq_ids: [Option<u32>; 2],
    pub receives: Fact<Receives>,
    pub activity: Fact<Activity>,
    pub now: Sample,
    pub before: Fact<Sample>,
    pub traits: Shared<Traits>,
}

has_shared_part!(Qp, traits: Traits);

/// What the QPs from one process to one peer mostly have alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits {
    pub common: Common,
    pub port: u32,
    pub transport: Option<QpType>,
    /// After how long it sends a request again. `None` is never, or not known.
    pub ack_timeout_ms: Option<u32>,
    /// The code for the pause that it asks of its peer when it has no receive.
    pub min_rnr_timer: Option<u8>,
    pub send_queue_size: Option<u32>,
    pub sight: Fact<Sight>,
    pub state: Fact<QpState>,
    pub path: Fact<Path>,
    /// Whether the entry of the GID table that it was connected with is known to have been deleted.
    pub has_stale_gid: bool,
    /// The module's word for why it is in ERR, even if that is no failure.
    pub err_cause: Option<Name>,
    /// Why it has left for ERR, unless it has not or its owner asked for that.
    pub failure: Fact<Option<Box<Verdict>>>,
    /// What it has used up retries on, where a hardware context is all that tells.
    pub retrying: Option<SendWait>,
    /// How long before the rest of its device it was read, if the latest look left it out.
    pub lag_ms: u64,
}

impl Qp {
    /// The core's id for it.
    pub fn id(&self) -> u32 {
        match self.transport {
            Some(QpType::Smi | QpType::Gsi) => id_on_port(self.qpn, self.port),
            _ => self.qpn,
        }
    }

    /// Whether it is the QP through which rdma_cm connects on its port.
    pub fn is_gsi(&self) -> bool {
        self.transport == Some(QpType::Gsi)
    }

    /// Whether it is known to be in one of the two error states.
    pub fn is_in_error(&self) -> bool {
        matches!(self.state.peek(), Some(QpState::Error | QpState::SendError))
    }

    /// Whether it has one peer, whose requests it accepts.
    pub fn is_connected(&self) -> Fact<bool> {
        use QpState::{Draining, ReadyToReceive, ReadyToSend};
        use QpType::{Rc, Uc, XrcInitiator, XrcTarget};

        let has_one_peer = matches!(self.transport, Some(Rc | Uc | XrcInitiator | XrcTarget));
        (self.state)
            .map(|state| has_one_peer && matches!(state, ReadyToReceive | ReadyToSend | Draining))
    }

    /// Whether it may have sends outstanding that no ring shows.
    pub fn may_hide_sends(&self) -> bool {
        let rings = self.now.rings.peek();
        rings.is_none_or(|rings| rings.is_inferred && rings.sends == 0)
    }

    /// Its addresses, as far as they are known.
    pub fn known_path(&self) -> Path {
        self.path.peek().copied().unwrap_or_default()
    }

    /// The time between the two looks.
    pub fn between_looks_ms(&self) -> Fact<u64> {
        Fact::derive(|| {
            if self.now.watched_ms.gap().is_some() {
                let age_ms = self.before.get()?.age_ms;
                return age_ms.map(u64::from).ok_or(Gap::OneLook);
            }
            let (now, before) = (self.now.watched_ms.get()?, self.before.get()?);
            Ok(now.saturating_sub(*before.watched_ms.get()?))
        })
    }

    /// For how long it is known to have made no progress: by its own clock, or else by two looks
    /// at its rings, or else at its PSNs.
    pub fn still_for_ms(&self) -> Fact<u64> {
        Fact::derive(|| {
            if let Some(activity) = self.activity.peek() {
                return Ok(activity.idle_ms);
            }
            if self.now.rings.gap().is_some() && self.now.psns.is_some() {
                let is_still = self.now.psns == self.before.get()?.psns;
                return Ok(self.between_looks_ms().get()? * u64::from(is_still));
            }
            let (now, before) = (self.now.rings.get()?, self.before.get()?.rings.get()?);
            // The peer's requests do not move a send queue that holds work.
            let is_still = now.requester == before.requester
                && (now.sends == 0) == (before.sends == 0)
                && (now.sends > 0 || now.responder == before.responder);
            Ok(self.between_looks_ms().get()? * u64::from(is_still))
        })
    }

    /// Likewise, if that is at least this long and four round trips. It is `None` for a QP that
    /// has moved between the looks, and a gap while neither is certain.
    pub fn halted_for_ms(&self, least_ms: u64) -> Fact<Option<u64>> {
        /// `idle_ms` and `watched_ms` are read one after the other, and each is in ticks.
        const TICKS_MS: u64 = 20;
        /// Progress that is longer ago than this does not count, however far apart the looks are.
        const RECENT_MS: u64 = 10_000;

        Fact::derive(|| {
            let (still_ms, between_ms) = (*self.still_for_ms().get()?, self.between_looks_ms());
            let rtt_us = self.activity.peek().and_then(|activity| activity.rtt_us);
            let least_ms = least_ms.max(u64::from(rtt_us.unwrap_or(0)) * 4 / 1000);
            match between_ms.get() {
                Ok(&between_ms) if still_ms + TICKS_MS < between_ms.min(RECENT_MS) => Ok(None),
                _ if still_ms >= least_ms => Ok(Some(still_ms)),
                // It is younger than the first look, and waiting for each such QP would never end.
                Ok(_) if between_ms == self.now.watched_ms => Ok(None),
                Ok(_) => Err(too_soon(least_ms - still_ms)),
                Err(gap) => Err(gap),
            }
        })
    }

    /// Whether an earlier look's QP of the same number is this one.
    pub fn continues(&self, earlier: &Self) -> bool {
        let clocks = earlier
            .now
            .watched_ms
            .peek()
            .zip(self.now.watched_ms.peek());
        clocks.is_some_and(|(then, now)| then < now) && earlier.peer_qpn == self.peer_qpn
    }

    /// Likewise for two without a clock, of which only the numbers tell.
    pub fn resembles(&self, other: &Self) -> bool {
        let key = |qp: &Self| (qp.transport, qp.peer_qpn, qp.pd, qp.now.rings.gap());
        [self, other]
            .iter()
            .all(|qp| qp.now.watched_ms.gap().is_some())
            && key(self) == key(other)
    }

    /// Takes a look at a QP without a clock, from this long ago, as the earlier one. While nothing
    /// moves, the look before that stays, so that a wait's age grows.
    pub fn follow(&mut self, earlier: &Self, ago_ms: u64) {
        let older = earlier.before.peek();
        let is_unmoved = |older: &Sample| {
            self.now.is_unmoved_since(older) && earlier.now.is_unmoved_since(older)
        };
        let sample = older
            .filter(|it| !it.is_birth && is_unmoved(it))
            .unwrap_or(&earlier.now);
        self.before = Fact::known(sample.clone().aged_by(ago_ms));
    }

    /// What a later look at it has as `before`.
    pub fn as_before(&self) -> Fact<Sample> {
        Fact::known(self.now.clone())
    }

    /// What it was when it was made, which stands in for an earlier look that did not have it.
    pub fn at_birth(&self) -> Sample {
        let progress = Progress {
            rings: self.now.rings.map(|_| Rings::default()),
            traffic: self.now.traffic.map(|_| Traffic::default()),
            is_birth: true,
            ..Progress::default()
        };
        Sample {
            watched_ms: self.now.watched_ms.map(|_| 0),
            age_ms: None,
            progress: progress.into(),
        }
    }

    /// The same, as a look this much later has it that did not read it again.
    pub fn lagging_by(&self, ms: u64) -> Self {
        let mut qp = self.clone();
        qp.lag_ms += ms;
        qp
    }

    /// Keeps only one copy of what it has in common with another, and with its own earlier look.
    pub fn share_with(&mut self, other: &Self) {
        self.traits.share_with(&other.traits);
        self.now.progress.share_with(&other.now.progress);
        if let Some(before) = self.before.peek_mut() {
            before.progress.share_with(&self.now.progress);
        }
        if let Some((ours, theirs)) = self.activity.peek_mut().zip(other.activity.peek()) {
            ours.share_with(theirs);
        }
    }
}

/// The gap of what another look can tell after this long.
pub fn too_soon(ms: u64) -> Gap {
    Gap::TooSoon(ms.try_into().unwrap_or(u16::MAX))
}

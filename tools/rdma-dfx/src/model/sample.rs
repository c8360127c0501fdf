// SPDX-License-Identifier: GPL-2.0

//! What changes as a QP works, as one look has found it.
//!
//! Each struct holds what differs from one idle QP to the next, and shares the rest.

use super::{
    fact::Fact,
    name::Name,
    psn::Psns,
    shared::{has_shared_part, Shared},
};

/// Where a QP's rings stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rings {
    /// The requests that are posted and not complete.
    pub sends: u32,
    /// `sends` is only 1 or 0, by a context in which a send that waits to be repeated may not show.
    pub is_inferred: bool,
    /// The send ring's consumer index, and the oldest PSN that is not acknowledged.
    pub requester: (u32, Option<u32>),
    /// The receive ring's consumer index, and the PSN that is expected next.
    pub responder: (Option<u32>, Option<u32>),
}

/// What was counted of a QP's packets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub tx_pkts: u64,
    pub rx_pkts: u64,
    pub tx_bytes: u64,
    pub rx_bytes: u64,
    pub resends: u64,
    pub rnr_naks: u64,
    pub sequence_naks: u64,
    pub dropped: u64,
}

impl Traffic {
    /// How many of its packets the other end has not seen. It is negative if that was read later.
    pub fn unseen_by(self, other: Self) -> i128 {
        i128::from(self.tx_pkts) - i128::from(other.rx_pkts) - i128::from(other.dropped)
    }
}

/// How far a QP has got.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub rings: Fact<Rings>,
    pub traffic: Fact<Traffic>,
    /// Only a QP that knows its peer's number has them.
    pub psns: Option<Psns>,
    pub is_in_error: bool,
    /// It stands in for an earlier look at a QP that has been made since.
    pub is_birth: bool,
}

/// That, and when it was so.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The QP's own clock, by which two saved dumps tell how far apart they are.
    pub watched_ms: Fact<u64>,
    /// For an earlier look at a QP without a clock, how long before the latest it was.
    pub age_ms: Option<u32>,
    pub progress: Shared<Progress>,
}

has_shared_part!(Sample, progress: Progress);

impl Sample {
    /// The same, as seen from this much later.
    pub fn aged_by(self, ms: u64) -> Self {
        let age_ms = ms.saturating_add(self.age_ms.unwrap_or(0).into());
        Self {
            age_ms: Some(age_ms.try_into().unwrap_or(u32::MAX)),
            ..self
        }
    }

    pub(super) fn is_unmoved_since(&self, earlier: &Self) -> bool {
        let requester = |sample: &Self| sample.rings.peek().map(|it| (it.sends == 0, it.requester));
        (self.psns, self.is_in_error, requester(self))
            == (earlier.psns, earlier.is_in_error, requester(earlier))
    }
}

/// What a device that sees packets tells of a QP's latest ones. Each time is an age.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub idle_ms: u64,
    pub contact: Shared<Contact>,
}

has_shared_part!(Activity, contact: Contact);

/// What a QP has heard from its peer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contact {
    pub heard_ms: Option<u64>,
    pub rtt_us: Option<u32>,
    pub mishaps: Shared<Mishaps>,
}

has_shared_part!(Contact, mishaps: Mishaps);

/// What has gone wrong with its packets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mishaps {
    /// What holds its send queue up, if anything does.
    pub wait: Option<Box<Verdict>>,
    /// Bundles of version 1 do not tell when the last resend, sequence NAK and drop were.
    pub resend_ms: Option<u64>,
    pub sequence_nak_ms: Option<u64>,
    pub drop_ms: Option<u64>,
    pub drop_reason: Option<Name>,
}

impl Activity {
    /// Keeps only one copy of what it has in common with another.
    pub(super) fn share_with(&mut self, other: &Self) {
        if !self.contact.share_with(&other.contact) && self.mishaps == other.mishaps {
            self.mishaps = other.mishaps.clone();
        }
    }
}

/// The module's words for a wait or a failure, with the request that it concerns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub cause: Name,
    pub detail: Option<Name>,
    /// The request's opcode and length.
    pub request: Option<(Name, u64)>,
    /// For a failure, how long ago the module saw it.
    pub age_ms: Option<u64>,
}

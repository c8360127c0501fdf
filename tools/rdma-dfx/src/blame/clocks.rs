// SPDX-License-Identifier: GPL-2.0

//! Whether a peer closed before a symptom began, which across hosts takes clocks that agree.
//!
//! A QP that heard from its peer after that had closed proves that they do not. Where nothing was
//! heard and no daemon keeps the clocks right, the times at which the hosts were read are a hint.

use std::collections::{HashMap, HashSet};

use crate::model::{
    host::HostId,
    object::{ClosedRef, Object, Process},
};
use crate::rules::{
    found::Found,
    symptom::{Harm, Role, Want},
};

/// A live peer that has no receive is heard again after 655 ms at most.
const LONGEST_RNR_PAUSE_MS: i64 = 750;

/// A packet may arrive this long after it was sent.
const FLIGHT_MS: i64 = 1_000;

/// Two hosts' clocks are assumed to differ by less than this.
const MOST_APART_MS: i64 = 120_000;

/// Hosts that are read together are read within this time.
const TOGETHER_MS: i64 = 10_000;

/// Why the order of a peer's closing and a symptom is uncertain.
#[derive(Clone, Copy)]
pub enum Doubt {
    /// The clock of the symptom's host is proven to be so far ahead.
    Ahead(i64),
    /// The closing came so much too late, unless its host's clock is ahead.
    TooLate(i64),
    /// The peer's host was read so much earlier, or else its clock is so far behind.
    SavedEarlier(i64),
    /// The closing came first by clocks for which nothing vouches, and against which nothing speaks.
    Unchecked,
}

/// A peer's closing that may explain a symptom, although the clocks do not prove that.
#[derive(Clone, Copy)]
pub struct ClockDoubt<'a> {
    pub closed: ClosedRef<'a>,
    pub doubt: Doubt,
}

/// What the symptoms tell of the hosts' clocks.
pub(super) struct Clocks<'a> {
    /// How far one host's clock is proven to be ahead of another's.
    leads: HashMap<(HostId, HostId), i64>,
    /// The processes with a failed connection. That explains their end, so they get no blame for it.
    failed: HashSet<Process<'a>>,
}

/// The closing of a symptom's peer, if a peer that has gone can explain such a symptom at all.
fn candidate<'a>(symptom: &Found<'a>) -> Option<ClosedRef<'a>> {
    let can_explain = match symptom.wants? {
        Want::Message | Want::Answer | Want::Progress => true,
        Want::Receive => symptom.role == Role::Hang,
        Want::Reply | Want::Reason => false,
    };
    symptom.peer.closed().filter(|_| can_explain)
}

fn are_synced(symptom: &Found<'_>, closed: ClosedRef<'_>) -> bool {
    let ours = symptom.object.host();
    ours.id == closed.host.id || ours.is_clock_synced && closed.host.is_clock_synced
}

/// Whether nothing would show it if the clock of the peer's host were behind.
fn is_unchecked(symptom: &Found<'_>, closed: ClosedRef<'_>) -> bool {
    symptom.wants != Some(Want::Message)
        && !are_synced(symptom, closed)
        && symptom.object.heard_at_ms().is_none()
}

/// How far the peer's clock is behind if the two hosts were read together, where that is suspected.
fn suspected_lag_ms(symptom: &Found<'_>, closed: ClosedRef<'_>) -> Option<i64> {
    let lag_ms = symptom.object.host().time_ms? - closed.host.time_ms?;
    (is_unchecked(symptom, closed) && (TOGETHER_MS..MOST_APART_MS).contains(&lag_ms))
        .then_some(lag_ms)
}

impl<'a> Clocks<'a> {
    pub(super) fn new(found: &[Found<'a>]) -> Self {
        let mut leads = HashMap::new();
        for symptom in found {
            let (host, heard_ms) = (symptom.object.host(), symptom.object.heard_at_ms());
            let Some((closed, heard_ms)) = symptom.peer.closed().zip(heard_ms) else {
                continue;
            };
            // The time of a dump is only assumed.
            let has_clock = host.time_ms.is_some() || symptom.object.record().is_some();
            let lead_ms = heard_ms - closed.record.time_ms;
            if has_clock && closed.host.id != host.id && lead_ms > FLIGHT_MS {
                let known_ms = leads.entry((host.id, closed.host.id)).or_insert(lead_ms);
                *known_ms = lead_ms.max(*known_ms);
            }
        }
        let failures = found
            .iter()
            .filter(|it| it.role == Role::Fault(Harm::Connection));
        let failed = failures.map(|it| it.object.process()).collect();
        Self { leads, failed }
    }

    /// The closing of a symptom's peer if that came first, and else the doubt about it, if any.
    fn order(&self, symptom: &Found<'a>) -> Result<ClosedRef<'a>, Option<ClockDoubt<'a>>> {
        let closed = candidate(symptom).ok_or(None)?;
        if symptom.wants == Some(Want::Message) {
            return Ok(closed);
        }
        let (ours, theirs) = (symptom.object.host().id, closed.host.id);
        let doubted = |doubt| Err(Some(ClockDoubt { closed, doubt }));
        if let Some(&ahead_ms) = self.leads.get(&(ours, theirs)) {
            return doubted(Doubt::Ahead(ahead_ms));
        }
        // A peer that was silent for a while before it ended is a victim of the same fault.
        let heard_ms = symptom.object.heard_at_ms();
        let silent_ms = heard_ms
            .map_or(i64::MIN, |ms| ms + LONGEST_RNR_PAUSE_MS)
            .max(symptom.began_ms);
        let closed_ms = closed.record.time_ms - self.leads.get(&(theirs, ours)).unwrap_or(&0);
        let margin_ms = silent_ms.min(symptom.seen_ms) - closed_ms;
        // Two clocks that are each within half a second may still differ by a whole one.
        let slack_ms = match are_synced(symptom, closed) {
            _ if ours == theirs => 0,
            true => FLIGHT_MS,
            false => MOST_APART_MS,
        };
        let has_failed = self.failed.contains(&Object::Closed(closed).process());
        match suspected_lag_ms(symptom, closed).filter(|_| !has_failed) {
            Some(lag_ms) if (0..lag_ms).contains(&margin_ms) => {
                doubted(Doubt::SavedEarlier(lag_ms))
            }
            _ if margin_ms >= 0 => Ok(closed),
            _ if -margin_ms < slack_ms => doubted(Doubt::TooLate(-margin_ms)),
            _ => Err(None),
        }
    }

    /// The closing of a symptom's peer, if that came first and so explains it.
    pub(super) fn closing_behind(&self, symptom: &Found<'a>) -> Option<ClosedRef<'a>> {
        self.order(symptom).ok()
    }

    /// The closing that only the clocks keep from explaining a symptom.
    pub(super) fn doubt(&self, symptom: &Found<'a>) -> Option<ClockDoubt<'a>> {
        self.order(symptom).err()?
    }

    /// The closing that explains a symptom, if that takes the clocks on trust.
    pub(super) fn caveat(&self, symptom: &Found<'a>) -> Option<ClockDoubt<'a>> {
        let (closed, doubt) = (self.closing_behind(symptom)?, Doubt::Unchecked);
        is_unchecked(symptom, closed).then_some(ClockDoubt { closed, doubt })
    }
}

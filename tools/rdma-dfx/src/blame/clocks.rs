// SPDX-License-Identifier: GPL-2.0

//! Whether a peer closed before a symptom began, which across hosts takes clocks that agree.
//!
//! A QP that heard from its peer after that had closed proves that they do not.

use std::collections::HashMap;

use crate::model::{host::HostId, object::ClosedRef};
use crate::rules::{
    engine::Found,
    symptom::{Role, Want},
};

/// A live peer that has no receive is heard again after 655 ms at most.
const LONGEST_RNR_PAUSE_MS: i64 = 750;

/// A packet may arrive this long after it was sent.
const FLIGHT_MS: i64 = 1_000;

/// Two hosts' clocks are assumed to differ by less than this.
const MOST_APART_MS: i64 = 120_000;

/// A peer's closing that may explain a symptom, although the clocks do not show that.
#[derive(Clone, Copy)]
pub struct ClockDoubt<'a> {
    pub closed: ClosedRef<'a>,
    /// How far the symptom's host is at least ahead, or if negative would have to be behind.
    pub ahead_ms: i64,
}

/// How far one host's clock is proven to be ahead of another's.
pub(super) struct Clocks(HashMap<(HostId, HostId), i64>);

/// The closing of a symptom's peer, if a peer that has gone can explain such a symptom at all.
fn candidate<'a>(symptom: &Found<'a>) -> Option<ClosedRef<'a>> {
    let can_explain = match symptom.wants? {
        Want::Message | Want::Answer | Want::Progress => true,
        Want::Receive => symptom.role == Role::Hang,
        Want::Reply | Want::Reason => false,
    };
    symptom.peer.closed().filter(|_| can_explain)
}

impl Clocks {
    pub(super) fn new(found: &[Found<'_>]) -> Self {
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
        Self(leads)
    }

    /// The closing of a symptom's peer if that came first, and else the doubt about it, if any.
    fn order<'a>(&self, symptom: &Found<'a>) -> Result<ClosedRef<'a>, Option<ClockDoubt<'a>>> {
        let closed = candidate(symptom).ok_or(None)?;
        if symptom.wants == Some(Want::Message) {
            return Ok(closed);
        }
        let (ours, theirs) = (symptom.object.host().id, closed.host.id);
        if let Some(&ahead_ms) = self.0.get(&(ours, theirs)) {
            return Err(Some(ClockDoubt { closed, ahead_ms }));
        }
        // A peer that was silent for a while before it ended is a victim of the same fault.
        let heard_ms = symptom.object.heard_at_ms();
        let silent_ms = heard_ms
            .map_or(i64::MIN, |ms| ms + LONGEST_RNR_PAUSE_MS)
            .max(symptom.began_ms);
        let closed_ms = closed.record.time_ms - self.0.get(&(theirs, ours)).unwrap_or(&0);
        match silent_ms.min(symptom.seen_ms) - closed_ms {
            0.. => Ok(closed),
            ahead_ms if ours != theirs && -ahead_ms < MOST_APART_MS => {
                Err(Some(ClockDoubt { closed, ahead_ms }))
            }
            _ => Err(None),
        }
    }

    /// The closing of a symptom's peer, if that came first and so explains it.
    pub(super) fn closing_behind<'a>(&self, symptom: &Found<'a>) -> Option<ClosedRef<'a>> {
        self.order(symptom).ok()
    }

    /// The closing that only the clocks keep from explaining a symptom.
    pub(super) fn doubt<'a>(&self, symptom: &Found<'a>) -> Option<ClockDoubt<'a>> {
        self.order(symptom).err()?
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Telling the reject that settles a simultaneous connect from one that is a failure.
//!
//! When two programs connect to each other at once, one of the two requests is rejected or
//! withdrawn. That is `simultaneous` if the same owner makes a connection with the same address in
//! the other direction meanwhile. The reject may come first, so its fault is held back while such a
//! connection can still be made. The loser may ask again and again until it sees the other
//! request, so each connection excuses the rejects of one listener.

use core::ops::DerefMut;

use super::{
    connection::{Attempt, CmEvent, CmReason, Ends, Stage},
    fault::{Fault, User},
};

/// How long a fault is held for a request that has not been seen yet.
const HOLD_FOR_REQUEST_MS: u64 = 1_000;

/// How long a fault is held for a request that is being prepared or answered, and at most.
const HOLD_FOR_ANSWER_MS: u64 = 10_000;

/// ib_cm handles messages in parallel, so a peer's request can be seen after its later answer.
const OVERTAKING_MS: u64 = 200;

/// The FNV-1a hash of an owner and some more bytes.
fn key(user: &User, more: impl IntoIterator<Item = u8>) -> u64 {
    // A process may change its name, and a user in the kernel has nothing else.
    let name = user.name.into_iter().filter(|_| user.pid.is_none());
    let pid = user.pid.unwrap_or(0).to_le_bytes();
    name.chain(pid)
        .chain(more)
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        })
}

/// The key's place in a table, which it takes over from any other key.
fn slot<T>(table: &mut [T], key: u64) -> Option<&mut T> {
    table.get_mut((key as usize).checked_rem(table.len())?)
}

/// One owner's attempts to connect with one address, in one direction.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    key: u64,
    /// The attempts that wait for an answer.
    waiting: u32,
    /// The connections that were made and have excused no reject, and when the last was made.
    unused: u32,
    made_ms: u64,
    /// The port of the listener whose rejects a connection has excused last.
    excused_port: Option<u16>,
    /// The latest stage that any attempt has reached, and when.
    latest: Option<(Stage, u64)>,
}

impl Tally {
    /// Whether one of its attempts is on its way to being made.
    fn is_under_way(&self, now_ms: u64) -> bool {
        let is_recent = |ms: u64| now_ms.saturating_sub(ms) < HOLD_FOR_ANSWER_MS;
        self.waiting > 0 || matches!(self.latest, Some((Stage::Resolving, ms)) if is_recent(ms))
    }
}

/// A fault that waits for a connection in the other direction.
#[derive(Clone, Copy)]
pub struct Held {
    /// The key of that direction's [`Tally`].
    awaited: u64,
    /// The key of its own direction's.
    own: u64,
    /// The port of the listener that was asked.
    port: Option<u16>,
    since_ms: u64,
    device: usize,
    fault: Fault,
}

/// Takes a fault that is settled, with the number that the caller gave for its device.
pub type Report<'a> = &'a dyn Fn(usize, &Fault);

/// What is remembered to judge rejects. If it runs out of room, they count as failures.
pub struct Rejects<T, H> {
    tallies: T,
    held: H,
    /// The keys of the owners that listen.
    listeners: [u64; 61],
}

impl<T: DerefMut<Target = [Tally]>, H: DerefMut<Target = [Option<Held>]>> Rejects<T, H> {
    /// Starts with empty tables.
    pub fn new(tallies: T, held: H) -> Self {
        Self {
            tallies,
            held,
            listeners: [0; 61],
        }
    }

    /// Notes an owner to which requests can come.
    pub fn note_listener(&mut self, user: &User) {
        let key = key(user, []);
        if let Some(slot) = slot(&mut self.listeners, key) {
            *slot = key;
        }
    }

    fn listens(&self, user: &User) -> bool {
        self.listeners.contains(&key(user, []))
    }

    fn tally(&mut self, key: u64) -> Option<&mut Tally> {
        slot(&mut self.tallies, key).filter(|tally| tally.key == key)
    }

    /// Follows an attempt to its new stage, and reports or holds the fault that came with that.
    ///
    /// Returns whether it has held the fault, which [`Rejects::expire`] must then see to.
    pub fn take(
        &mut self,
        (attempt, ends): (Attempt, &Ends),
        (device, fault): (usize, Option<&Fault>),
        now_ms: u64,
        report: Report<'_>,
    ) -> bool {
        let address = ends.peer.map_or([0; 16], |(address, _)| address.0);
        let [own, other] = [attempt.is_passive, !attempt.is_passive]
            .map(|is_passive| key(&ends.user, address.into_iter().chain([is_passive.into()])));
        if attempt.is_passive {
            self.note_listener(&ends.user);
        }
        self.count(own, attempt.stage, now_ms, report);
        let Some(fault) = fault else {
            return false;
        };
        if attempt.stage != Stage::TurnedDown {
            report(device, fault);
            return false;
        }

        let slack_ms = if attempt.is_passive { OVERTAKING_MS } else { 0 };
        let port = ends.listener_port(attempt.is_passive);
        let was_made = |tally: &&mut Tally| {
            let is_first =
                tally.unused > 0 && tally.made_ms.saturating_add(slack_ms) >= attempt.began_ms;
            let is_repeat = port.is_some() && tally.excused_port == port;
            is_first || is_repeat && tally.made_ms > attempt.began_ms
        };
        if let Some(tally) = self.tally(other).filter(was_made) {
            tally.unused = tally.unused.saturating_sub(1);
            tally.excused_port = port;
            report(device, &excused(fault));
            return false;
        }
        let may_be_made = self.may_be_made(other, attempt, &ends.user, now_ms);
        let place = self.held.iter_mut().find(|place| place.is_none());
        let Some(place) = place.filter(|_| may_be_made) else {
            report(device, fault);
            return false;
        };
        *place = Some(Held {
            awaited: other,
            own,
            port,
            since_ms: now_ms,
            device,
            fault: *fault,
        });
        true
    }

    /// Whether a connection in the direction with this key can still excuse a rejected attempt.
    fn may_be_made(&mut self, key: u64, rejected: Attempt, user: &User, now_ms: u64) -> bool {
        let tally = self.tally(key).copied().unwrap_or_default();
        tally.is_under_way(now_ms)
            || match (rejected.is_passive, tally.latest) {
                (true, _) => false,
                (false, Some((Stage::TurnedDown, ms))) if ms >= rejected.began_ms => false,
                // The peer's own request may be on its way.
                (false, _) => self.listens(user),
            }
    }

    fn count(&mut self, key: u64, stage: Stage, now_ms: u64, report: Report<'_>) {
        let Some(tally) = slot(&mut self.tallies, key) else {
            return;
        };
        if tally.key != key {
            *tally = Tally {
                key,
                ..Tally::default()
            };
        }
        tally.latest = Some((stage, now_ms));
        tally.waiting = match stage {
            Stage::Resolving => tally.waiting,
            Stage::Waiting => tally.waiting.saturating_add(1),
            Stage::Made | Stage::TurnedDown | Stage::Failed => tally.waiting.saturating_sub(1),
        };
        let mut awaiting = self
            .held
            .iter()
            .flatten()
            .filter(|held| held.awaited == key);
        let first = awaiting.next().map(|held| held.port);
        let mut release = |is_chosen: &dyn Fn(&Held) -> bool, tell: fn(&Fault) -> Fault| {
            let is_released = |held: &mut Held| held.awaited == key && is_chosen(held);
            for held in self
                .held
                .iter_mut()
                .filter_map(|it| it.take_if(is_released))
            {
                report(held.device, &tell(&held.fault));
            }
        };
        match stage {
            Stage::Made => {
                let is_recent = now_ms.saturating_sub(tally.made_ms) < HOLD_FOR_ANSWER_MS;
                let unused = if is_recent { tally.unused } else { 0 };
                tally.unused = unused.saturating_add(first.is_none().into());
                (tally.made_ms, tally.excused_port) = (now_ms, first.flatten());
                release(&|held| Some(held.port) == first, excused);
            }
            Stage::TurnedDown | Stage::Failed if tally.waiting == 0 => {
                release(&|_| true, |fault| *fault);
            }
            _ => {}
        }
    }

    /// Reports the faults that have been held for long enough. Returns whether any is left.
    pub fn expire(&mut self, now_ms: u64, report: Report<'_>) -> bool {
        for place in self.held.iter_mut() {
            let is_over = |held: &mut Held| {
                let mut tally = |key| {
                    slot(&mut self.tallies, key)
                        .copied()
                        .filter(|it| it.key == key)
                };
                let is_awaited = tally(held.awaited).is_some_and(|it| it.is_under_way(now_ms));
                // An owner that keeps asking is still waiting for the peer's request.
                let asked_ms = tally(held.own).and_then(|it| it.latest).map(|(_, ms)| ms);
                let quiet_ms = now_ms.saturating_sub(asked_ms.unwrap_or(held.since_ms));
                now_ms.saturating_sub(held.since_ms) >= HOLD_FOR_ANSWER_MS
                    || !is_awaited && quiet_ms >= HOLD_FOR_REQUEST_MS
            };
            if let Some(held) = place.take_if(is_over) {
                report(held.device, &held.fault);
            }
        }
        self.held.iter().any(Option::is_some)
    }
}

fn excused(fault: &Fault) -> Fault {
    fault
        .because(CmEvent::Rejected, Some(CmReason::Simultaneous))
        .classified()
}

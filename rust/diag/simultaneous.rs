// SPDX-License-Identifier: GPL-2.0

//! Telling the reject that settles a simultaneous connect from one that is a failure.
//!
//! When two programs connect to each other at once, one of the two requests is rejected or
//! withdrawn. That is `simultaneous` if the same owner makes a connection with the same address in
//! the other direction meanwhile. The reject may come first, so its fault is held back while such a
//! connection can still be made. Each connection excuses one reject.

use core::ops::DerefMut;

use super::{
    connection::{Attempt, CmEvent, CmReason, Ends, Stage},
    fault::{Fault, User},
};

/// How long a fault is held for a request that has not been seen yet.
const HOLD_FOR_REQUEST_MS: u64 = 1_000;

/// How long a fault is held for a request that is being answered.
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
    /// The latest stage that any attempt has reached, and when.
    latest: Option<(Stage, u64)>,
}

/// A fault that waits for a connection in the other direction.
#[derive(Clone, Copy)]
pub struct Held {
    /// The key of that direction's [`Tally`].
    awaited: u64,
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
        let was_made = |tally: &&mut Tally| {
            tally.unused > 0 && tally.made_ms.saturating_add(slack_ms) >= attempt.began_ms
        };
        if let Some(tally) = self.tally(other).filter(was_made) {
            tally.unused -= 1;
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
            since_ms: now_ms,
            device,
            fault: *fault,
        });
        true
    }

    /// Whether a connection in the direction with this key can still excuse a rejected attempt.
    fn may_be_made(&mut self, key: u64, rejected: Attempt, user: &User, now_ms: u64) -> bool {
        let tally = self.tally(key).copied().unwrap_or_default();
        tally.waiting > 0
            || match (rejected.is_passive, tally.latest) {
                (true, Some((Stage::Resolving, ms))) => {
                    now_ms.saturating_sub(ms) < HOLD_FOR_REQUEST_MS
                }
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
        let is_awaited = |held: &mut Held| held.awaited == key;
        let mut awaiting = self
            .held
            .iter_mut()
            .filter_map(|place| place.take_if(is_awaited));
        match stage {
            Stage::Made => match awaiting.next() {
                Some(held) => report(held.device, &excused(&held.fault)),
                None => {
                    let is_recent = now_ms.saturating_sub(tally.made_ms) < HOLD_FOR_ANSWER_MS;
                    tally.unused = if is_recent { tally.unused } else { 0 }.saturating_add(1);
                    tally.made_ms = now_ms;
                }
            },
            Stage::TurnedDown | Stage::Failed if tally.waiting == 0 => {
                awaiting.for_each(|held| report(held.device, &held.fault));
            }
            _ => {}
        }
    }

    /// Reports the faults that have been held for long enough. Returns whether any is left.
    pub fn expire(&mut self, now_ms: u64, report: Report<'_>) -> bool {
        for place in self.held.iter_mut() {
            let is_over = |held: &mut Held| {
                let tally = slot(&mut self.tallies, held.awaited);
                let hold_ms = match tally.filter(|tally| tally.key == held.awaited) {
                    Some(Tally { waiting: 1.., .. }) => HOLD_FOR_ANSWER_MS,
                    _ => HOLD_FOR_REQUEST_MS,
                };
                now_ms.saturating_sub(held.since_ms) >= hold_ms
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

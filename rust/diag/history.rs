// SPDX-License-Identifier: GPL-2.0

//! The module's own record of faults, and the header that says what it lacks.
//!
//! Each time here is in milliseconds of the boot clock, which nobody can step.

use core::{
    fmt::{self, Display, Formatter},
    ops::{DerefMut, Range},
};

use super::{fault::Entry, quoting::OrDash, throttle::Source};

/// What one line of the history tells.
#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "slots are preallocated")]
pub enum Item {
    Fault {
        entry: Entry,
        /// It goes to the kernel log too.
        is_logged: bool,
    },
    /// This many faults were left out, up to this second since 1970.
    Suppressed { time: i64, faults: u64 },
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault { entry, .. } => write!(f, "dfx_fault: {entry}"),
            Self::Suppressed { time, faults } => {
                write!(f, "dfx_suppressed: time={time} faults={faults}")
            }
        }
    }
}

/// An item, and when it happened.
#[derive(Clone, Copy)]
pub struct Kept {
    pub at_ms: u64,
    pub item: Item,
}

impl Kept {
    fn entry(&self) -> Option<&Entry> {
        match &self.item {
            Item::Fault { entry, .. } => Some(entry),
            Item::Suppressed { .. } => None,
        }
    }

    /// Its time, if losing it would hide that something was wrong.
    fn alarming_ms(&self) -> Option<u64> {
        let is_routine = self.entry()?.fault.is_routine;
        (!is_routine).then_some(self.at_ms)
    }
}

/// The time of the newest fault that has been lost in each way. Routine faults do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Losses {
    /// Newer faults have taken its place.
    pub pushed_out_ms: Option<u64>,
    /// Someone has emptied the history.
    pub emptied_ms: Option<u64>,
    /// It was left out in a storm, and no other fault of its source stands for it.
    pub suppressed_ms: Option<u64>,
}

/// The latest items, and for each source in a storm the latest fault that was left out.
///
/// Items are numbered from 0, so a reader can let go of the lock between any two.
pub struct FaultStore<S> {
    ring: S,
    left_out: S,
    /// The numbers of the items that have been added since the store was last emptied.
    numbers: Range<u64>,
    newest_ms: u64,
    newest_alarming_ms: Option<u64>,
    /// Whatever was erased is no newer than this.
    since_ms: u64,
    losses: Losses,
}

impl<S: DerefMut<Target = [Option<Kept>]>> FaultStore<S> {
    /// Starts with two sets of empty slots.
    pub fn new(ring: S, left_out: S, now_ms: u64) -> Self {
        Self {
            ring,
            left_out,
            numbers: 0..0,
            newest_ms: now_ms,
            newest_alarming_ms: None,
            since_ms: now_ms,
            losses: Losses::default(),
        }
    }

    fn slot_of(&self, number: u64) -> usize {
        (number as usize).checked_rem(self.ring.len()).unwrap_or(0)
    }

    fn note_newest(&mut self, kept: &Kept) {
        self.newest_ms = self.newest_ms.max(kept.at_ms);
        self.newest_alarming_ms = self.newest_alarming_ms.max(kept.alarming_ms());
    }

    /// Adds an item, in place of the oldest if the ring is full.
    pub fn add(&mut self, kept: &Kept) {
        let is_full = self.numbers.end - self.numbers.start >= self.ring.len() as u64;
        let index = self.slot_of(self.numbers.end);
        if let Some(slot) = self.ring.get_mut(index) {
            let lost_ms = slot
                .as_ref()
                .filter(|_| is_full)
                .and_then(Kept::alarming_ms);
            self.losses.pushed_out_ms = self.losses.pushed_out_ms.max(lost_ms);
            *slot = Some(*kept);
        }
        self.numbers.end += 1;
        self.note_newest(kept);
    }

    /// Keeps a fault that was left out, in place of its source's last one, or else of the oldest.
    pub fn add_left_out(&mut self, kept: &Kept) {
        let source = kept.entry().map(Source::of);
        let is_same_source = |other: &Kept| other.entry().map(Source::of) == source;
        let rank = |slot: &&mut Option<Kept>| match slot.as_ref() {
            Some(other) => (!is_same_source(other), Some(other.at_ms)),
            None => (true, None),
        };
        if let Some(slot) = self.left_out.iter_mut().min_by_key(rank) {
            let lost = slot.as_ref().filter(|other| !is_same_source(other));
            let lost_ms = lost.and_then(Kept::alarming_ms);
            self.losses.suppressed_ms = self.losses.suppressed_ms.max(lost_ms);
            *slot = Some(*kept);
        }
        self.note_newest(kept);
    }

    /// Forgets everything but when the newest of it happened.
    pub fn empty(&mut self) {
        self.numbers.start = self.numbers.end;
        self.left_out.iter_mut().for_each(|slot| *slot = None);
        self.since_ms = self.newest_ms;
        self.losses = Losses {
            emptied_ms: self.newest_alarming_ms,
            ..Losses::default()
        };
    }

    /// The numbers of the items that the ring has, whether they were forgotten or not.
    pub fn held(&self) -> Range<u64> {
        self.numbers.end.saturating_sub(self.ring.len() as u64)..self.numbers.end
    }

    /// The numbers of those that were not forgotten.
    pub fn remembered(&self) -> Range<u64> {
        self.held().start.max(self.numbers.start)..self.numbers.end
    }

    /// The item with this number, if the ring has it.
    pub fn get(&self, number: u64) -> Option<&Kept> {
        let slot = self.ring.get(self.slot_of(number))?;
        slot.as_ref().filter(|_| self.held().contains(&number))
    }

    /// The slots of the faults that were left out.
    pub fn left_out(&self) -> &[Option<Kept>] {
        &self.left_out
    }

    /// When the record begins, and what it has lost since.
    pub fn extent(&self) -> (u64, Losses) {
        (self.since_ms, self.losses)
    }
}

/// The first line of the history. It shows each time as an age.
pub struct Header {
    /// The milliseconds since 1970.
    pub wall_ms: i64,
    pub now_ms: u64,
    /// When the module was loaded, or when the newest line that someone has erased was written.
    pub since_ms: u64,
    pub faults: Losses,
    /// When the newest QP whose note was pushed out was closed.
    pub closings_lost_ms: Option<u64>,
    /// A module of the core that is not followed, because it is of another build.
    pub left_alone: Option<&'static str>,
}

impl Display for Header {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let age = |at_ms: Option<u64>| OrDash(at_ms.map(|at| self.now_ms.saturating_sub(at)));
        write!(
            f,
            "dfx_history: time={} ms={} age_ms={} faults_lost_ms={} closings_lost_ms={} \
             emptied_ms={} suppressed_ms={} left_alone={}",
            self.wall_ms / 1000,
            self.wall_ms % 1000,
            age(Some(self.since_ms)),
            age(self.faults.pushed_out_ms),
            age(self.closings_lost_ms),
            age(self.faults.emptied_ms),
            age(self.faults.suppressed_ms),
            OrDash(self.left_alone),
        )
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The notes of closed QPs, kept process by process.
//!
//! In one ring, the last ranks of a dying job would push out the first, which is the one to blame.
//! Here a process can overwrite only its own notes. When all the room is taken, the user who has
//! the most loses the process that closed a QP longest ago.

use kernel::{alloc::flags::__GFP_NOWARN, prelude::*};

use crate::diag::closing::{ClosedQp, Closer};

/// How many notes one process keeps for one device.
const PER_PROCESS: usize = 16_384;

/// How many all of them keep.
const ROOM: usize = 65_536;

/// A process takes the room of this many notes itself, so there are at most 2,048.
const PROCESS_WEIGHT: usize = 32;

/// A QP, and when it was closed by the boot clock.
#[derive(Clone, Copy)]
pub(super) struct Note {
    pub(super) at_ms: u64,
    pub(super) qp: ClosedQp,
}

/// The notes of one process.
pub(super) struct Process {
    pub(super) closer: Closer,
    pub(super) notes: KVVec<Note>,
    /// The note that is overwritten next, once there are [`PER_PROCESS`].
    oldest: usize,
    newest_ms: u64,
}

impl Process {
    fn new(closer: Closer) -> Self {
        Self {
            closer,
            notes: KVVec::new(),
            oldest: 0,
            newest_ms: 0,
        }
    }

    /// Adds a note. Gives the time of the one that is lost for it, if any.
    fn add(&mut self, note: Note) -> Option<u64> {
        self.newest_ms = note.at_ms;
        if self.notes.len() < PER_PROCESS {
            let pushed = self.notes.push(note, GFP_KERNEL | __GFP_NOWARN);
            return pushed.is_err().then_some(note.at_ms);
        }
        let lost = core::mem::replace(self.notes.get_mut(self.oldest)?, note);
        self.oldest = (self.oldest + 1) % PER_PROCESS;
        Some(lost.at_ms)
    }

    fn weight(&self) -> usize {
        PROCESS_WEIGHT + self.notes.len()
    }
}

/// Every note that is kept.
#[derive(Default)]
pub(super) struct ClosedQps {
    pub(super) processes: KVVec<Process>,
    /// The sum of the processes' weights.
    weight: usize,
    /// The time of the newest note that was lost for want of room.
    pub(super) lost_ms: Option<u64>,
    /// The time of the newest note that was erased.
    pub(super) erased_ms: u64,
}

impl ClosedQps {
    /// Keeps a note. It may sleep.
    pub(super) fn add(&mut self, closer: Closer, note: Note) {
        let lost_ms = self.try_add(closer, note).unwrap_or(Some(note.at_ms));
        self.lost_ms = self.lost_ms.max(lost_ms);
        while self.weight > ROOM && self.drop_one_process().is_some() {}
    }

    fn try_add(&mut self, closer: Closer, note: Note) -> Result<Option<u64>> {
        let mut newest_first = self.processes.iter_mut().rev();
        if let Some(process) = newest_first.find(|it| it.closer == closer) {
            let before = process.weight();
            let lost_ms = process.add(note);
            self.weight += process.weight() - before;
            return Ok(lost_ms);
        }
        let mut process = Process::new(closer);
        let (lost_ms, weight) = (process.add(note), process.weight());
        self.processes.push(process, GFP_KERNEL | __GFP_NOWARN)?;
        self.weight += weight;
        Ok(lost_ms)
    }

    /// The user whose processes take the most room. Short of memory, it is the most among some.
    fn heaviest_user(&self) -> Option<Option<u32>> {
        let mut users: KVec<(Option<u32>, usize)> = KVec::new();
        for process in &self.processes {
            let uid = process.closer.user.uid;
            match users.iter_mut().find(|(other, _)| *other == uid) {
                Some((_, weight)) => *weight += process.weight(),
                None => _ = users.push((uid, process.weight()), GFP_KERNEL),
            }
        }
        let heaviest = users.iter().max_by_key(|(_, weight)| *weight);
        heaviest.map(|(uid, _)| *uid)
    }

    fn drop_one_process(&mut self) -> Option<()> {
        let uid = self.heaviest_user()?;
        let all = self.processes.iter().enumerate();
        let theirs = all.filter(|(_, it)| it.closer.user.uid == uid);
        let (index, _) = theirs.min_by_key(|(_, it)| it.newest_ms)?;
        let process = self.processes.remove(index).ok()?;
        self.weight = self.weight.saturating_sub(process.weight());
        self.lost_ms = self.lost_ms.max(Some(process.newest_ms));
        Some(())
    }

    /// Forgets everything but when the newest of it happened.
    pub(super) fn empty(&mut self) {
        let times = self.processes.iter().map(|it| it.newest_ms);
        let erased_ms = times.fold(self.erased_ms.max(self.lost_ms.unwrap_or(0)), u64::max);
        *self = Self {
            erased_ms,
            ..Self::default()
        };
    }

    /// A copy, which can be read at leisure while QPs go on closing.
    pub(super) fn try_clone(&self) -> Result<Self> {
        let mut processes = KVVec::with_capacity(self.processes.len(), GFP_KERNEL)?;
        for process in &self.processes {
            let mut notes = KVVec::new();
            notes.extend_from_slice(&process.notes, GFP_KERNEL)?;
            processes.push(Process { notes, ..*process }, GFP_KERNEL)?;
        }
        Ok(Self { processes, ..*self })
    }
}

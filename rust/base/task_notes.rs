// SPDX-License-Identifier: GPL-2.0

//! A bit for each task, which one probe sets and a later one finds.

use kernel::prelude::*;

use super::shared::Shared;

/// The tasks that have the bit. Two whose pids share a slot can take it from each other.
pub(crate) struct TaskNotes([Shared<u64>; 256]);

impl TaskNotes {
    /// No task has it.
    pub(crate) const fn new() -> Self {
        Self([const { Shared::new(0) }; 256])
    }

    fn slot(&self) -> Option<(&Shared<u64>, u64)> {
        let task = current!();
        let slot = self
            .0
            .get(task.pid().unsigned_abs() as usize % self.0.len())?;
        Some((slot, task.as_ptr().addr() as u64))
    }

    /// Gives the current task the bit, or takes it away.
    pub(crate) fn set(&self, is_set: bool) {
        match self.slot() {
            Some((slot, task)) if is_set => slot.set(task),
            Some((slot, task)) if slot.get() == task => slot.set(0),
            _ => {}
        }
    }

    /// Whether the current task has it.
    pub(crate) fn is_set(&self) -> bool {
        self.slot().is_some_and(|(slot, task)| slot.get() == task)
    }
}

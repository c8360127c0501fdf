// SPDX-License-Identifier: GPL-2.0

//! Whether a QP has work outstanding, by the fields of its context.
//!
//! The firmware's manual is not public, so the meanings are inferred from the fields' names. A
//! reading that does not fit them is [`Work::Unclear`], and Documentation/mlx5.md lists the rest.

use super::super::wire::Psn;

/// What a send queue holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// Nothing was ever posted.
    Unused,
    /// Nothing shows. A send that waits to be repeated may still read like this.
    Idle,
    Outstanding,
    Unclear,
}

/// The fields that tell of a send queue.
#[derive(Clone, Copy, Debug)]
pub struct Sends {
    /// The blocks of the ring that software has posted, and that the device has taken.
    pub posted: u16,
    pub taken: u16,
    /// The next PSN to send and the last one acknowledged, if the transport has acknowledgements.
    pub psns: Option<(Psn, Psn)>,
}

impl Sends {
    /// Judges them.
    pub fn work(self) -> Work {
        // The copy of software's counter may lag, and is then behind the device's.
        if (1..=0x8000).contains(&self.posted.wrapping_sub(self.taken)) {
            return Work::Outstanding;
        }
        let is_unused = (self.posted, self.taken) == (0, 0);
        let Some((next, acked)) = self.psns else {
            return if is_unused { Work::Unused } else { Work::Idle };
        };
        // No driver sets `last_acked_psn`, so 0 may mean that nothing has been acknowledged yet.
        let may_be_unset = acked.get() == 0;
        match next.since(acked) {
            lead if is_unused && (lead == 1 || may_be_unset) => Work::Unused,
            // An idle QP would lead by 0 if the field named the PSN after the last acknowledged one.
            0 => Work::Unclear,
            1 if may_be_unset => Work::Unclear,
            1 => Work::Idle,
            _ if !is_unused && (may_be_unset || acked.is_before(next)) => Work::Outstanding,
            _ => Work::Unclear,
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Finding the completion that has failed a QP, with bounded work whatever its CQ holds.
//!
//! libmlx5 tells the kernel nothing when it polls an error, and polling erases nothing. So the search
//! goes backwards from the newest completion, and on past the consumer index.

use super::{
    completion::{ErrorCompletion, Tail},
    layout::cqe,
};

/// A position counts a CQ's completions modulo 2^24, as its doorbell record does.
const POSITION_MASK: u32 = (1 << 24) - 1;

/// No more completions than these are looked at.
pub const WINDOW: u32 = 16_384;

/// One queue of a QP may still complete something just after the other has failed, so the search
/// goes on for this many completions after the QP's newest success.
const STRAGGLERS: u32 = 64;

/// What a search has come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    Found(ErrorCompletion),
    Nothing,
    /// There may have been one where we could not look.
    Incomplete,
}

/// A CQ's ring at one moment.
pub struct CqRing<R> {
    /// It is a power of two.
    pub depth: u32,
    /// The position of the oldest completion that is not polled.
    pub consumer: u32,
    /// It gives the end of the CQE in a slot of the ring.
    pub read: R,
}

impl<R: FnMut(u32) -> Option<Tail>> CqRing<R> {
    /// The completion at a position, unless its slot has one of another lap.
    fn at(&mut self, position: u32) -> Option<Tail> {
        let tail = (self.read)(position & self.depth.wrapping_sub(1))?;
        // The owner bit is 0 on the first lap, and flips on each.
        let is_of_lap = cqe::OWNER.of(&tail) == u32::from(position & self.depth != 0);
        (is_of_lap && cqe::KIND.of(&tail) != cqe::NEVER_WRITTEN).then_some(tail)
    }

    /// The position of the next completion that the device will write.
    fn end(&mut self) -> u32 {
        // Most rings are empty, which the first look shows.
        let is_empty = self.at(self.consumer).is_none();
        let (mut low, mut high) = (0, if is_empty { 0 } else { self.depth });
        while low < high {
            let middle = low + (high - low) / 2;
            match self.at(self.consumer.wrapping_add(middle)) {
                Some(_) => low = middle + 1,
                None => high = middle,
            }
        }
        self.consumer.wrapping_add(low)
    }

    /// Looks for the QP's error. What lies before `fence` is of an earlier QP or connection.
    pub fn search(&mut self, qpn: u32, fence: Option<u32>) -> Search {
        let end = self.end();
        let since_fence = end.wrapping_sub(fence.unwrap_or(0)) & POSITION_MASK;
        let mut outcome = match since_fence <= self.depth.min(WINDOW) {
            true => Search::Nothing,
            false => Search::Incomplete,
        };
        let mut newest_success = None;
        for age in 1..=since_fence.min(self.depth).min(WINDOW) {
            let Some(tail) = self.at(end.wrapping_sub(age)) else {
                outcome = Search::Incomplete;
                break;
            };
            if newest_success.is_some_and(|newest| age > newest + STRAGGLERS) {
                break;
            }
            match ErrorCompletion::parse(&tail) {
                _ if cqe::QPN.of(&tail) != qpn => {}
                Some(error) if error.verdict(None).is_some() => return Search::Found(error),
                // The QP has been stopped, though perhaps by its other queue or by an event.
                Some(_) => {}
                None if cqe::KIND.of(&tail) > cqe::LAST_SUCCESS => {}
                None => _ = newest_success.get_or_insert(age),
            }
        }
        // Whatever came after a completion that is still in the ring is there too.
        newest_success.map_or(outcome, |_| Search::Nothing)
    }
}

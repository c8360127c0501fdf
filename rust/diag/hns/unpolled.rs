// SPDX-License-Identifier: GPL-2.0

//! Finding the completions that nobody has polled, with bounded work whatever the ring holds.

use core::ops::Range;

use super::layout::cqe;

/// A position counts a CQ's completions modulo 2^24, as its record doorbell does.
const POSITION_MASK: u32 = (1 << 24) - 1;

/// Of more than twice this many completions, only the oldest and the newest are looked at.
pub const WINDOW: u32 = 2048;

/// The size of a CQ's ring.
#[derive(Clone, Copy, Debug)]
pub struct CqShape {
    /// It is a power of two.
    pub depth: u32,
    pub entry_size: usize,
}

impl CqShape {
    fn slot(self, position: u32) -> u32 {
        position & self.depth.wrapping_sub(1)
    }

    /// Where the completion at a position begins in the ring.
    pub fn offset(self, position: u32) -> usize {
        (self.slot(position) as usize).saturating_mul(self.entry_size)
    }

    /// How many completions lie from `position` up to `fence`. It is 0 once that has been passed.
    pub fn before(self, position: u32, fence: Option<u32>) -> u32 {
        let distance = fence.map(|fence| fence.wrapping_sub(position) & POSITION_MASK);
        distance.filter(|&it| it <= self.depth).unwrap_or(0)
    }
}

/// A run of completions that the hardware has written.
#[derive(Clone, Copy, Debug)]
pub struct Unpolled {
    shape: CqShape,
    first: u32,
    count: u32,
}

impl Unpolled {
    /// Searches for the end of the run that begins at `consumer`. `byte_at` reads the ring.
    pub fn find(shape: CqShape, consumer: u32, byte_at: impl Fn(usize) -> Option<u8>) -> Self {
        // The owner bit is 1 on the first lap, and flips on each.
        let is_written = |nth: u32| {
            let position = consumer.wrapping_add(nth);
            let owner = byte_at(shape.offset(position)).map(|byte| cqe::OWNER.of(&[byte]));
            owner == Some((position & shape.depth == 0).into())
        };
        // Most rings are empty, which the first look shows.
        let (mut low, mut high) = (0, if is_written(0) { shape.depth } else { 0 });
        while low < high {
            let middle = low + (high - low) / 2;
            match is_written(middle) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Self {
            shape,
            first: consumer,
            count: low,
        }
    }

    /// The position of the next completion that the hardware will write.
    pub fn end(self) -> u32 {
        self.first.wrapping_add(self.count) & POSITION_MASK
    }

    /// Leaves out what lies before a position.
    pub fn after(self, fence: Option<u32>) -> Self {
        let old = self.shape.before(self.first, fence).min(self.count);
        Self {
            first: self.first.wrapping_add(old),
            count: self.count - old,
            ..self
        }
    }

    /// Whether [`Unpolled::pieces`] leaves nothing out.
    pub fn is_short(self) -> bool {
        self.count <= 2 * WINDOW
    }

    /// The bytes of the ring to look at, oldest first. None has more than [`WINDOW`] entries.
    pub fn pieces(self) -> impl Iterator<Item = Range<usize>> {
        let Self {
            shape,
            first,
            count,
        } = self;
        let oldest = count.min(WINDOW);
        let newest = (count - oldest).min(WINDOW);
        let windows = [
            (first, oldest),
            (first.wrapping_add(count - newest), newest),
        ];
        let halves = windows.into_iter().flat_map(move |(start, count)| {
            let to_end = count.min(shape.depth.saturating_sub(shape.slot(start)));
            [(start, to_end), (0, count - to_end)]
        });
        halves
            .filter(|&(_, count)| count > 0)
            .map(move |(start, count)| {
                let offset = shape.offset(start);
                offset..offset.saturating_add((count as usize).saturating_mul(shape.entry_size))
            })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The arithmetic of a ring whose indices wrap at its size.

use core::ops::RangeInclusive;

/// A ring of `mask + 1` slots, one of which always stays empty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ring {
    pub producer: u32,
    pub consumer: u32,
    mask: u32,
    /// The size of its buffer.
    pub kib: u64,
}

impl Ring {
    /// One of the indices belongs to the application, so either may be anything.
    pub fn new(producer: u32, consumer: u32, mask: u32, kib: u64) -> Self {
        Self {
            producer: producer & mask,
            consumer: consumer & mask,
            mask,
            kib,
        }
    }

    /// The entries that were posted and not yet consumed.
    pub fn used(&self) -> u32 {
        self.producer.wrapping_sub(self.consumer) & self.mask
    }

    /// Whether the producer has to wait.
    pub fn is_full(&self) -> bool {
        self.used() == self.mask
    }

    /// Every index of the ring.
    pub fn slots(&self) -> RangeInclusive<u32> {
        0..=self.mask
    }

    /// The base 2 logarithm of the number of slots.
    pub fn shift(&self) -> u32 {
        self.mask.count_ones()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Packet sequence numbers.

/// A PSN: 24 bits on a circle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Psn(u32);

impl Psn {
    /// Keeps the 24 bits of `raw` that a PSN has.
    pub fn new(raw: u32) -> Self {
        Self(raw & 0xff_ffff)
    }

    /// The PSN as a number below 2^24.
    pub fn get(self) -> u32 {
        self.0
    }

    /// The PSN that many packets later.
    pub fn plus(self, packets: u32) -> Self {
        Self::new(self.0.wrapping_add(packets))
    }

    /// How many packets lie from `earlier` up to this one.
    pub fn since(self, earlier: Self) -> u32 {
        Self::new(self.0.wrapping_sub(earlier.0)).0
    }

    /// Whether `other` is ahead, by no more than half the circle.
    pub fn is_before(self, other: Self) -> bool {
        ((self.0.wrapping_sub(other.0) << 8) as i32) < 0
    }
}

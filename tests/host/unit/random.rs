// SPDX-License-Identifier: GPL-2.0

//! Seeded inputs for property tests.

pub struct Random(u64);

impl Random {
    /// SplitMix64.
    pub fn u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Often near a power of two, where arithmetic goes wrong.
    pub fn u32(&mut self) -> u32 {
        match self.below(4) {
            0 => ((1u64 << self.below(33)) as u32)
                .wrapping_add(self.below(5))
                .wrapping_sub(2),
            _ => self.u64() as u32,
        }
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        (self.u64() % u64::from(limit)) as u32
    }

    pub fn bytes(&mut self, len: u32) -> Vec<u8> {
        (0..len).map(|_| self.u64() as u8).collect()
    }
}

/// Checks a property for each of 2,000 seeds, and names the seed that breaks it.
pub fn for_all(property: impl Fn(&mut Random) + std::panic::RefUnwindSafe) {
    for seed in 0..2000 {
        let outcome = std::panic::catch_unwind(|| property(&mut Random(seed)));
        assert!(outcome.is_ok(), "fails with seed {seed}");
    }
}

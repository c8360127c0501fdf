// SPDX-License-Identifier: GPL-2.0

use diag::ring::Ring;

use crate::random::for_all;

#[test]
fn used_is_what_was_posted_and_not_consumed() {
    for_all(|random| {
        let shift = random.below(16);
        let slots = 1 << shift;
        let (consumed, waiting) = (random.u32(), random.below(slots));
        let ring = Ring::new(consumed.wrapping_add(waiting), consumed, slots - 1, 0);
        assert_eq!(ring.used(), waiting);
        assert_eq!(ring.consumer, consumed % slots);
        assert_eq!(ring.shift(), shift);
        assert_eq!(ring.is_full(), waiting == slots - 1);
    });
}

#[test]
fn scribbled_indices_stay_inside_the_ring() {
    for_all(|random| {
        let slots = 1 << random.below(16);
        let ring = Ring::new(random.u32(), random.u32(), slots - 1, 0);
        assert!(ring.producer < slots && ring.consumer < slots && ring.used() < slots);
    });
}

// SPDX-License-Identifier: GPL-2.0

use diag::netlink::attributes;

fn header(len: u16, kind: u16) -> Vec<u8> {
    [len.to_ne_bytes(), kind.to_ne_bytes()].concat()
}

#[test]
fn attributes_are_padded_and_lose_their_flags() {
    let bytes = [header(5, 3), vec![9, 0, 0, 0], header(4, 0x8007)].concat();
    let found: Vec<_> = attributes(&bytes)
        .map(|it| (it.kind, it.offset, it.payload))
        .collect();
    assert_eq!(found, [(3, 0, &[9][..]), (7, 8, &[])]);
}

#[test]
fn a_bad_length_ends_the_walk() {
    for len in [0, 3, 9, u16::MAX] {
        let bytes = [header(4, 1), header(len, 2), header(4, 3)].concat();
        assert_eq!(attributes(&bytes).count(), 1, "{len}");
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Reading hns's rings. `tests/guest/hns` does so through the real driver.

use std::cell::Cell;

use diag::{
    hns::{
        entries::{receive_request, send_request},
        unpolled::{CqShape, Unpolled, WINDOW},
    },
    verbs::WrOpcode,
};

use crate::random::{for_all, Random};

fn any_shape(random: &mut Random) -> CqShape {
    CqShape {
        depth: 64 << random.below(9),
        entry_size: 32 << random.below(2),
    }
}

/// The slots that the pieces cover, in their order.
fn slots(unpolled: Unpolled, shape: CqShape) -> Vec<u32> {
    let offsets = unpolled
        .pieces()
        .flat_map(|piece| piece.step_by(shape.entry_size));
    offsets
        .map(|offset| (offset / shape.entry_size) as u32)
        .collect()
}

#[test]
fn what_the_hardware_wrote_since_the_doorbell_and_the_fence_is_found() {
    for_all(|random| {
        let shape = any_shape(random);
        let (consumer, count) = (random.u32() & 0xff_ffff, random.u32() % (shape.depth + 1));
        let end = consumer + count;
        let mut owners = vec![0; shape.depth as usize];
        for position in (0..shape.depth).map(|back| end.wrapping_sub(back + 1)) {
            let is_even_lap = (position / shape.depth) & 1 == 0;
            owners[(position % shape.depth) as usize] = if is_even_lap { 0x80 } else { 0x7f };
        }

        let all = Unpolled::find(shape, consumer, |at| Some(owners[at / shape.entry_size]));
        assert_eq!(all.end(), end & 0xff_ffff);

        let old = random.below(count + 1);
        let passed = consumer.wrapping_sub(1 + random.below(1000));
        for (fence, first) in [(consumer + old, consumer + old), (passed, consumer)] {
            let unpolled = all.after(Some(fence & 0xff_ffff));
            let is_near_an_end = |it: &u32| it - first < WINDOW || end - it <= WINDOW;
            let expected = (first..end)
                .filter(is_near_an_end)
                .map(|it| it % shape.depth);
            assert_eq!(slots(unpolled, shape), expected.collect::<Vec<_>>());
            assert_eq!(unpolled.is_short(), end - first <= 2 * WINDOW);
        }
    });
}

#[test]
fn any_ring_takes_few_reads_and_all_of_them_inside_it() {
    for_all(|random| {
        let shape = CqShape {
            depth: 1 << random.below(23),
            entry_size: 64,
        };
        let (noise, reads) = (random.u64() | 1, Cell::new(0));
        let unpolled = Unpolled::find(shape, random.u32(), |at| {
            assert!(at < shape.depth as usize * 64);
            reads.set(reads.get() + 1);
            Some(((at as u64 + 1).wrapping_mul(noise) >> 56) as u8)
        });
        let slots = slots(unpolled.after(Some(random.u32())), shape);
        assert!(reads.get() <= 24 && slots.len() as u32 <= 2 * WINDOW);
        assert!(slots.iter().all(|&slot| slot < shape.depth));
    });
}

#[test]
fn a_length_is_never_an_address_or_data() {
    let request =
        |head, is_datagram| send_request(&head, is_datagram).map(|it| (it.opcode, it.len));
    let inline_send = [0x00, 0x10, 0, 0, 8, 0, 0xaa, 0xbb];
    assert_eq!(request(inline_send, true), Some((WrOpcode::Send, 8)));
    let registration = [0x0a, 0, 0, 0, 0, 0x70, 0x56, 0x34];
    assert_eq!(
        request(registration, false),
        Some((WrOpcode::RegisterMr, 0))
    );
    assert_eq!(request([0x1f, 0, 0, 0, 8, 0, 0, 0], false), None);
}

#[test]
fn a_receive_ends_at_its_mark() {
    let length = |entries: &[u32]| {
        receive_request(|at| entries.get(at / 16).map(|len| len.to_le_bytes())).map(|it| it.len)
    };
    assert_eq!(length(&[20, 50]), Some(70));
    assert_eq!(length(&[20, 0x8000_0000, 50]), Some(20));
    assert_eq!(length(&[20, 0, 50]), Some(20));
    assert_eq!(length(&[0x7fff_ffff; 3]), None);
    assert_eq!(length(&[]), None);
}

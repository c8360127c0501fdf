// SPDX-License-Identifier: GPL-2.0

//! The decoder of hns contexts. `tests/guest/hns` checks each field's place on the real driver.

use std::collections::{BTreeMap, BTreeSet};

use diag::{
    hns::decode::{self, Chip, Doorbell, QpShape},
    value::{Name, Put, Value},
};

use crate::random::{for_all, Random};

type Shown = BTreeMap<&'static str, Value>;

const RC: QpShape = QpShape {
    connected: true,
    send_ring: true,
    receive_ring: true,
    send_cq: true,
    receive_cq: true,
};
const STATE_RTS: (usize, u64) = (477, 3);

fn shown(decode: impl FnOnce(Put<'_>)) -> Shown {
    let mut all = Shown::new();
    decode(&mut |Name(name, _), value| {
        assert_eq!(all.insert(name, value), None, "{name} is repeated");
    });
    all
}

fn qp(context: &[u8; 512], chip: Chip, shape: QpShape, record: Doorbell) -> Shown {
    shown(|put| decode::qp(context, chip, shape, record, put))
}

/// Zeros, with each value written from its bit upwards.
fn context<const SIZE: usize>(values: &[(usize, u64)]) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    for &(low, value) in values {
        for bit in (0..64).filter(|bit| (value >> bit) & 1 == 1) {
            bytes[(low + bit) / 8] |= 1 << ((low + bit) % 8);
        }
    }
    bytes
}

/// Rich in the extremes, which plain random bytes would almost never reach.
fn any_context<const SIZE: usize>(random: &mut Random) -> [u8; SIZE] {
    std::array::from_fn(|_| [0, 0xff, random.u64() as u8][random.below(3) as usize])
}

#[test]
fn any_context_decodes_to_unique_names_and_numbers_that_rdmatool_can_print() {
    for_all(|random| {
        let flags = random.u64();
        let flag = |bit: u32| (flags >> bit) & 1 == 1;
        let chip = [Chip::Hip08, Chip::Hip09][usize::from(flag(0))];
        let shape = QpShape {
            connected: flag(1),
            send_ring: flag(2),
            receive_ring: flag(3),
            send_cq: flag(4),
            receive_cq: flag(5),
        };
        let record = flag(6).then(|| random.u32());
        let small = any_context(random);
        let all = [
            qp(&any_context(random), chip, shape, record),
            shown(|put| decode::mr(&small, flag(7), put)),
            shown(|put| decode::cq(&small, record, put)),
            shown(|put| decode::srq(&small, record, put)),
        ];
        for (name, value) in all.iter().flatten() {
            assert!(!matches!(value, Value::Number(0x8000_0000..)), "{name}");
        }
    });
}

#[test]
fn no_bit_of_a_qp_feeds_two_fields_and_none_lies_beyond_hip08s_context() {
    let derived = ["sq_used", "rq_used", "srqn"];
    let plain = qp(&context(&[STATE_RTS]), Chip::Hip08, RC, None);
    for bit in (0..4096).filter(|bit| !(477..480).contains(bit)) {
        let flipped = qp(&context(&[STATE_RTS, (bit, 1)]), Chip::Hip08, RC, None);
        let changed = flipped
            .iter()
            .filter(|&(name, value)| !derived.contains(name) && plain.get(name) != Some(value));
        assert!(changed.count() <= usize::from(bit < 2048), "bit {bit}");
    }
}

#[test]
fn a_receive_ring_counts_what_was_posted_across_the_wrap() {
    let used = |producer, consumer, record| {
        let context = context(&[STATE_RTS, (140, 6), (640, producer), (656, consumer)]);
        qp(&context, Chip::Hip08, RC, record).remove("rq_used")
    };
    assert_eq!(used(2, 0xfffe, None), Some(Value::Number(4)));
    assert_eq!(used(164, 100, None), Some(Value::Number(64)));
    assert_eq!(used(165, 100, None), None);
    assert_eq!(used(99, 100, None), None);
    // The record doorbell counts when it is ahead, and not when it is stale or nonsense.
    assert_eq!(used(102, 100, Some(110)), Some(Value::Number(10)));
    assert_eq!(used(102, 100, Some(101)), Some(Value::Number(2)));
    assert_eq!(used(102, 100, Some(u32::MAX)), Some(Value::Number(2)));
}

#[test]
fn a_cq_counts_what_has_not_been_polled() {
    let used = |producer, consumer, record| {
        let context = context(&[(8, 20), (192, producer), (224, consumer)]);
        shown(|put| decode::cq(&context, record, put)).remove("cq_used")
    };
    assert_eq!(
        used(0x1_0005, 0xff_fffe, None),
        Some(Value::Number(0x1_0007))
    );
    assert_eq!(used(500, 100, Some(490)), Some(Value::Number(10)));
    assert_eq!(used(500, 100, Some(501)), Some(Value::Number(400)));
}

#[test]
fn the_receiving_end_of_xrc_has_a_path_and_no_rings() {
    let target = QpShape {
        connected: true,
        send_ring: false,
        receive_ring: false,
        send_cq: false,
        receive_cq: false,
    };
    let names = qp(&context(&[STATE_RTS]), Chip::Hip09, target, None).into_keys();
    let expected = "mtu vid resp_psn dgid sgid_idx gmv_idx srq_en chk_flg err_type \
                    rq_tx_err rq_rx_err rq_rty_tx_err";
    assert_eq!(
        names.collect::<BTreeSet<_>>(),
        expected.split_whitespace().collect()
    );
}

#[test]
fn a_kernel_mr_keeps_its_address_to_itself() {
    let context = context(&[(0, 1), (224, 0xffff_8880_0123_4000)]);
    let iova = |user| shown(|put| decode::mr(&context, user, put)).remove("iova");
    assert_eq!(iova(true), Some(Value::Hex(0xffff_8880_0123_4000)));
    assert_eq!(iova(false), None);
}

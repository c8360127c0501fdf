// SPDX-License-Identifier: GPL-2.0

//! Reading mlx5's contexts and rings. `tests/guest/mlx5` does so through the real driver.

use diag::{
    mlx5::{
        completion::Tail,
        dump::Told,
        request,
        search::{CqRing, Search, WINDOW},
        sends::{Sends, Work},
    },
    verbs::{QpState, QpType, WrOpcode},
    wire::Psn,
};

use crate::random::for_all;

const OURS: u32 = 0x12abe;
const OTHER: u32 = 7;
const SUCCESS: u8 = 0;
const FLUSH: u8 = 0x05;
const NEVER_WRITTEN: Tail = (0xf0u128).to_be_bytes();

/// A CQ as the device fills it.
struct Cq {
    slots: Vec<Tail>,
    end: u32,
}

impl Cq {
    fn new(depth: u32) -> Self {
        let slots = vec![NEVER_WRITTEN; depth as usize];
        Self { slots, end: 0 }
    }

    fn write(&mut self, count: u32, qpn: u32, syndrome: u8) -> &mut Self {
        let depth = self.slots.len() as u32;
        for _ in 0..count {
            let kind = if syndrome == SUCCESS { 0x00 } else { 0xd0 };
            let last = kind | (self.end / depth % 2);
            let words = [0, syndrome.into(), qpn, last].map(u32::to_be_bytes);
            self.slots[(self.end % depth) as usize] = words.concat().try_into().unwrap();
            self.end += 1;
        }
        self
    }

    /// The syndrome that a search finds, or else whether the search was whole.
    fn search(&self, unpolled: u32, fence: u32) -> Result<u8, Search> {
        let mut ring = CqRing {
            depth: self.slots.len() as u32,
            consumer: self.end - unpolled,
            read: |slot| Some(self.slots[slot as usize]),
        };
        match ring.search(OURS, Some(fence)) {
            Search::Found(error) => Ok(error.syndromes.syndrome),
            other => Err(other),
        }
    }
}

#[test]
fn an_error_is_found_polled_or_not_behind_its_flushes() {
    for_all(|random| {
        let depth = 16 << random.below(4);
        let (mut cq, flushes) = (Cq::new(depth), random.below(depth / 2));
        cq.write(random.below(5 * depth), OURS, SUCCESS);
        cq.write(1, OURS, 0x15).write(flushes, OURS, FLUSH);
        cq.write(3, OTHER, 0x04);
        assert_eq!(cq.search(random.below(flushes + 5), 0), Ok(0x15));
    });
}

#[test]
fn an_error_before_the_fence_is_of_an_earlier_qp() {
    let mut cq = Cq::new(16);
    cq.write(1, OURS, 0x15).write(2, OURS, FLUSH);
    assert_eq!(cq.search(0, 1), Err(Search::Nothing));
}

#[test]
fn a_ring_that_has_lapped_tells_only_if_it_has_a_success_of_the_qp() {
    let mut cq = Cq::new(16);
    cq.write(1, OURS, 0x15).write(16, OTHER, SUCCESS);
    assert_eq!(cq.search(0, 0), Err(Search::Incomplete));
    cq.write(1, OURS, SUCCESS).write(15, OTHER, SUCCESS);
    assert_eq!(cq.search(4, 0), Err(Search::Nothing));
}

#[test]
fn any_ring_takes_bounded_work() {
    for_all(|random| {
        let (mut reads, tail) = (0, Tail::try_from(random.bytes(16)).unwrap());
        let mut ring = CqRing {
            depth: 1 << [0, 3, 8, 22][random.below(40).saturating_sub(36) as usize],
            consumer: random.u32(),
            read: |_| {
                reads += 1;
                Some(tail)
            },
        };
        ring.search(OURS, Some(random.u32()));
        assert!(reads <= WINDOW + 32);
    });
}

#[test]
fn a_requests_length_is_the_sum_of_its_data() {
    let send = |index, transport, firsts: &[u64]| {
        let segment = |number| Some((u128::from(*firsts.get(number)?) << 64).to_be_bytes());
        request::send(index, transport, segment).map(|it| (it.opcode, it.len))
    };
    let write = [0x0001_0208_0000_0004, u64::MAX, 20 << 32, 50 << 32];
    assert_eq!(send(0x102, QpType::Rc, &write), Some((WrOpcode::Write, 70)));
    assert_eq!(send(0x002, QpType::Rc, &write), None, "it was overwritten");
    let inline = [0x0a_0000_0006, 1, 2, 3, 0x8000_0014 << 32, u64::MAX];
    assert_eq!(send(0, QpType::Ud, &inline), Some((WrOpcode::Send, 20)));
}

#[test]
fn outstanding_work() {
    use Work::{Idle, Outstanding, Unclear, Unused};

    // The blocks that were posted and taken, the next PSN, and the last one acknowledged.
    for (posted, taken, next, acked, expected) in [
        (0, 0, 0, 0xff_ffff, Unused),
        (0, 0, 77, 0, Unused),
        (3, 3, 80, 79, Idle),
        (3, 3, 0, 0xff_ffff, Idle),
        (2, 3, 80, 79, Idle),
        (3, 3, 81, 79, Outstanding),
        (3, 3, 2, 0xff_fffe, Outstanding),
        (0, 0xffff, 80, 79, Outstanding),
        (1, 1, 0x90_0001, 0, Outstanding),
        (1, 1, 1, 0, Unclear),
        (3, 3, 80, 80, Unclear),
        (3, 3, 70, 80, Unclear),
        (0, 0, 90, 80, Unclear),
    ] {
        let psns = Some((Psn::new(next), Psn::new(acked)));
        let sends = Sends {
            posted,
            taken,
            psns,
        };
        assert_eq!(sends.work(), expected, "{sends:?}");
    }
}

const TOLD: Told = Told {
    qpn: OURS,
    transport: QpType::Rc,
    state: QpState::ReadyToSend,
    peer_qpn: Some(0x010203),
    send_psn: Some(0x040506),
    receive_psn: Some(0x070809),
};

/// A dump of that QP whose context lies so far into the payload. The offsets are in bytes.
fn dump(shift: usize) -> Vec<u8> {
    let mut segment = vec![0; 0x140];
    segment[..4].copy_from_slice(&[0, 0x50, 0x10, 0x00]);
    segment[8..12].copy_from_slice(&OURS.to_be_bytes());
    for (at, bytes) in [
        (0, [0x30, 0, 0]),
        (0x15, [1, 2, 3]),
        (0x79, [4, 5, 6]),
        (0x95, [7, 8, 9]),
    ] {
        segment[16 + shift + at..][..3].copy_from_slice(&bytes);
    }
    [
        &[0, 4, 255, 254, 0, 0, 0, 0, 0, 0, 0, 0, 16, 28, 0, 216],
        &segment[..],
    ]
    .concat()
}

#[test]
fn a_context_counts_only_if_it_agrees_with_the_core() {
    let whole = dump(0x18);
    assert!(TOLD.context_in(&whole).is_some());
    assert!([0, 0x14, 0x1c]
        .iter()
        .all(|&shift| TOLD.context_in(&dump(shift)).is_none()));
    assert!((0..whole.len()).all(|len| TOLD.context_in(&whole[..len]).is_none()));
    let changes: [fn(&mut Told); 6] = [
        |told| told.qpn += 1,
        |told| told.transport = QpType::Uc,
        |told| told.state = QpState::Error,
        |told| told.peer_qpn = Some(1),
        |told| told.send_psn = Some(0x040505),
        |told| told.receive_psn = Some(0x07080a),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut told = TOLD;
        change(&mut told);
        assert!(told.context_in(&whole).is_none(), "change {number}");
    }
}

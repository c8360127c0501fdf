// SPDX-License-Identifier: GPL-2.0

//! The offsets here are those of version 1, and must never change.

use crate::{
    model::{cause::Cause, ring::Ring, snapshot::*, wait::SendWait},
    random::for_all,
};

fn words<const N: usize>(record: &[u8], offset: usize) -> [u32; N] {
    std::array::from_fn(|n| u32::from_le_bytes(*record[offset + 4 * n..].first_chunk().unwrap()))
}

fn longs<const N: usize>(record: &[u8], offset: usize) -> [u64; N] {
    std::array::from_fn(|n| u64::from_le_bytes(*record[offset + 8 * n..].first_chunk().unwrap()))
}

#[test]
fn a_full_qp() {
    for_all(|random| {
        let w: [u32; 13] = std::array::from_fn(|_| random.u32());
        let counts = std::array::from_fn(|_| random.u64());
        let record = QpSnapshot {
            number: w[0],
            kind: w[1],
            state: w[2],
            tx_cqn: w[3],
            rx_cqn: w[4],
            sq: Ring::new(9, 2, 7, 12),
            rq: Some(Ring::new(3, 4, 15, 8)),
            srqn: Some(w[5]),
            mtu: Some(w[6]),
            path: Some(Path {
                dest_qpn: w[7],
                resp_psn: w[8],
                sgid_idx: 5,
                sgid: [1; 16],
                dgid: [2; 16],
            }),
            req_psn: Some(w[9]),
            retries: Some(Retries {
                unacked_psn: w[10],
                ack_timeout: 14,
                retry_cnt: w[11],
                rnr_cnt: w[12],
            }),
            cause: Some(Cause::RkeyRange),
            traffic: Some(Traffic {
                sq_wait: SendWait::Window,
                idle_ms: 1 << 40,
                counts,
            }),
        }
        .record();
        assert_eq!(
            words(&record, 0),
            [0x1_0001, 240, w[0], 0xff, w[1], w[2], w[3], w[4]]
        );
        assert_eq!(words(&record, 32), [1, 2, 3, 12, 3, 4, 4, 8]);
        assert_eq!(words(&record, 64), [w[5], w[6], w[7], w[8], 5]);
        assert_eq!(record[84..116], [[1; 16], [2; 16]].concat());
        assert_eq!(words(&record, 116), [w[9], w[10], 14, w[11], w[12], 13, 5]);
        assert_eq!(longs(&record, 144), [1 << 40]);
        assert_eq!(longs(&record, 152), counts);
    });
}

#[test]
fn what_is_not_known_is_zero_and_not_valid() {
    let record = QpSnapshot {
        mtu: Some(0),
        ..Default::default()
    }
    .record();
    assert_eq!(words(&record, 12), [1 << 2]);
    assert_eq!(record[16..], [0; 224]);
}

#[test]
fn an_mr() {
    for_all(|random| {
        let (lkey, len, iova) = (random.u32(), random.u64(), random.u64());
        let known = random.below(2);
        let mr = MrSnapshot {
            number: 7,
            status: MrStatus::Valid,
            lkey,
            access: 5,
            windows: 3,
            len,
            pages: 1 << 33,
            iova: (known == 1).then_some(iova),
        };
        assert_eq!(
            words(&mr.record(), 0),
            [0x2_0001, 56, 7, known, 2, lkey, 5, 3]
        );
        assert_eq!(
            longs(&mr.record(), 32),
            [len, 1 << 33, iova * u64::from(known)]
        );
    });
}

#[test]
fn a_cq_and_an_srq() {
    let ring = Ring::new(5, 6, 31, 4);
    let cq = CqSnapshot {
        number: 8,
        ring,
        armed: true,
        overflows: Some((1 << 32) | 9),
    };
    assert_eq!(
        words(&cq.record(), 0),
        [0x3_0001, 48, 8, 1, 5, 6, 5, 4, 1, 0, 9, 1]
    );
    let srq = SrqSnapshot {
        number: 2,
        ring,
        limit: 17,
    };
    assert_eq!(
        words(&srq.record(), 0),
        [0x4_0001, 40, 2, 0, 5, 6, 5, 4, 17, 0]
    );
}

// SPDX-License-Identifier: GPL-2.0

//! The offsets here are part of the interface, and must never change.

use diag::{
    cause::{Cause, Detail},
    column::{Gid, Hex},
    counts::{Count, QpCounts},
    drops::DropReason,
    field::Report,
    record::{Record, VERSION},
    report::*,
    ring::Ring,
    verbs::{Access, MrStatus, QpState, QpType, WrOpcode},
    wait::SendWait,
};

use crate::random::for_all;

fn record(report: &impl Report) -> Vec<u8> {
    Record::of(report).bytes().to_vec()
}

/// The first word of a record of this type.
fn start(record_type: u32) -> u32 {
    (record_type << 16) | u32::from(VERSION)
}

fn words<const N: usize>(record: &[u8], offset: usize) -> [u32; N] {
    std::array::from_fn(|n| u32::from_le_bytes(*record[offset + 4 * n..].first_chunk().unwrap()))
}

fn longs<const N: usize>(record: &[u8], offset: usize) -> [u64; N] {
    std::array::from_fn(|n| u64::from_le_bytes(*record[offset + 8 * n..].first_chunk().unwrap()))
}

#[test]
fn the_fields_of_version_1() {
    use Count::*;
    for_all(|random| {
        let w: [u32; 13] = std::array::from_fn(|_| random.u32());
        let counts = QpCounts(std::array::from_fn(|_| random.u64()));
        let record = record(&QpReport {
            qpn: Some(w[0]),
            qp_type: Some(QpType::Uc),
            state: Some(QpState::Draining),
            tx_cqn: Some(w[3]),
            rx_cqn: Some(w[4]),
            sq: Some(Ring::new(9, 2, 7, 12)),
            rq: Some(Ring::new(3, 4, 15, 8)),
            srqn: Some(w[5]),
            mtu: Some(w[6]),
            dest_qpn: Some(w[7]),
            resp_psn: Some(w[8]),
            sgid_idx: Some(5),
            sgid: Some(Gid([1; 16])),
            dgid: Some(Gid(std::array::from_fn(|n| n as u8))),
            req_psn: Some(w[9]),
            unacked_psn: Some(w[10]),
            ack_timeout: Some(14),
            retry_cnt: Some(w[11]),
            rnr_cnt: Some(w[12]),
            err_cause: Some(Cause::RkeyRange),
            sq_wait: Some(SendWait::Window),
            idle_ms: Some(1 << 40),
            counts: Some(counts),
            ..Default::default()
        });
        let len = record.len() as u32;
        assert_eq!(
            words(&record, 0),
            [start(1), len, w[0], 0xff, 3, 4, w[3], w[4]]
        );
        assert_eq!(words(&record, 32), [1, 2, 3, 12, 3, 4, 4, 8]);
        assert_eq!(words(&record, 64), [w[5], w[6], w[7], w[8], 5]);
        assert_eq!(record[84..116], [vec![1; 16], (0..16).collect()].concat());
        assert_eq!(words(&record, 116), [w[9], w[10], 14, w[11], w[12], 13, 5]);
        assert_eq!(longs(&record, 144), [1 << 40]);
        let stored = [
            TxPackets,
            TxBytes,
            RxPackets,
            RxBytes,
            Resends,
            RnrNaksReceived,
            RnrNaksSent,
            SequenceNaksReceived,
            SequenceNaksSent,
            ErrorCqes,
            FlushedCqes,
        ];
        assert_eq!(
            longs(&record, 152),
            stored.map(|it| counts.get(it).unwrap())
        );
    });
}

#[test]
fn the_fields_that_version_2_adds() {
    for_all(|random| {
        let w: [u32; 15] = std::array::from_fn(|_| random.u32());
        let l: [u64; 8] = std::array::from_fn(|_| random.u64());
        let counts = QpCounts(std::array::from_fn(|_| random.u64()));
        let record = record(&QpReport {
            counts: Some(counts),
            err_va: Some(Hex(l[0])),
            err_len: Some(l[1]),
            err_ms: Some(l[2]),
            err_order: Some(l[3]),
            wr_len: Some(l[4]),
            wr_id: Some(Hex(l[5])),
            heard_ms: Some(l[6]),
            watched_ms: Some(l[7]),
            tx_cq_id: Some(w[0]),
            rx_cq_id: Some(w[1]),
            srq_id: Some(w[2]),
            sq_size: Some(w[3]),
            rq_size: Some(w[4]),
            max_inline: Some(w[5]),
            sq_max_sge: Some(w[6]),
            access: Some(Hex(w[7])),
            max_rd_atomic: Some(w[8]),
            max_dest_rd_atomic: Some(w[9]),
            min_rnr_timer: Some(w[10]),
            vid: Some(w[11]),
            err_detail: Some(Detail::OtherPd),
            err_rkey: Some(Hex(w[12])),
            err_lkey: Some(Hex(w[13])),
            wait_detail: Some(Detail::PsnMismatch),
            wr_opcode: Some(WrOpcode::Receive),
            rtt_us: Some(w[14]),
            drop_reason: Some(DropReason::Qkey),
            ..Default::default()
        });
        assert_eq!(words(&record, 0), [start(1), 392, 0, 0x1fff_ff80]);
        assert_eq!(longs(&record, 240), [counts.get(Count::RxDropped).unwrap()]);
        assert_eq!(longs(&record, 248), l);
        assert_eq!(words::<12>(&record, 312), w[..12]);
        assert_eq!(words(&record, 360), [11, w[12], w[13], 4, 128, w[14], 3, 0]);
    });
}

#[test]
fn what_is_not_known_is_zero_and_not_valid() {
    let record = record(&QpReport {
        mtu: Some(0),
        ..Default::default()
    });
    assert_eq!(words(&record, 12), [1 << 2]);
    assert_eq!(record[16..], [0; 376]);
}

#[test]
fn an_mr() {
    for_all(|random| {
        let (lkey, len, iova) = (random.u32(), random.u64(), random.u64());
        let known = random.below(2);
        let mr = record(&MrReport {
            mrn: Some(7),
            status: Some(MrStatus::Valid),
            lkey: Some(Hex(lkey)),
            access: Some(Access(5)),
            mws: Some(3),
            len: Some(len),
            size: Some(1 << 33),
            iova: (known == 1).then_some(Hex(iova)),
        });
        assert_eq!(words(&mr, 0), [start(2), 56, 7, known, 2, lkey, 5, 3]);
        assert_eq!(longs(&mr, 32), [len, 1 << 33, iova * u64::from(known)]);
    });
}

#[test]
fn a_cq_and_an_srq() {
    let ring = Some(Ring::new(5, 6, 31, 4));
    let cq = record(&CqReport {
        cqn: Some(8),
        cq: ring,
        armed: Some(1),
        solicited_only: None,
        overflows: Some((1 << 32) | 9),
    });
    assert_eq!(words(&cq, 0), [start(3), 48, 8, 1, 5, 6, 5, 4, 1, 0, 9, 1]);
    let srq = record(&SrqReport {
        srqn: Some(2),
        srq: ring,
        srq_limit: Some(17),
    });
    assert_eq!(words(&srq, 0), [start(4), 40, 2, 0, 5, 6, 5, 4, 17, 0]);
}

// SPDX-License-Identifier: GPL-2.0

//! The tables of attributes.
//!
//! A row gives an attribute its meaning, its name, its type, its place in the raw record and the
//! devices that have it. A driver sets the fields that it knows. `make generate` derives the C
//! header and Documentation/attributes.md from here, and rdma-dfx its decoding.

use super::{
    cause::{Cause, Detail},
    column::{Gid, Hex},
    counts::QpCounts,
    drops::DropReason,
    field::{shown_as, Report, Row, ValidBit, Visitor, ATTRIBUTE},
    ring::Ring,
    verbs::{Access, MrStatus, QpState, QpType, WorkRequest, WrOpcode},
    wait::SendWait,
};

macro_rules! report {
    (
        $(#[$doc:meta])*
        struct $report:ident: record type $record_type:literal;
        valid bits { $($valid:ident = $bit:literal,)* }
        $($(#[doc = $text:literal])+ $name:ident: $type:ty = $field:expr => $devices:tt,)+
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $report {
            $($(#[doc = $text])+ pub $name: Option<$type>,)+
        }

        #[cfg(not(MODULE))]
        impl $report {
            /// What the manual says of each field.
            pub const NOTES: &[super::manual::note::Note] =
                super::manual::note::notes!($($(#[doc = $text])+ $name => $devices,)+);
        }

        impl Report for $report {
            const RECORD_TYPE: u16 = $record_type;

            fn visit(&self, visitor: &mut impl Visitor) {
                $(const $valid: ValidBit = ValidBit { bit: $bit, name: stringify!($valid) };)*
                $(Row::visit(self.$name, stringify!($name), const { $field }, visitor);)+
            }
        }
    };
}

report! {
    /// A QP at one moment.
    struct QpReport: record type 1;
    valid bits {
        RQ = 0, SRQ = 1, MTU = 2, PATH = 3, REQ_PSN = 4, RETRIES = 5, CAUSE = 6, TRAFFIC = 7,
        SIZES = 8, RQ_SIZE = 9, CQ_IDS = 10, SRQ_ID = 11, VID = 12, ACCESS = 13, RD_ATOMIC = 14,
        RESPONDER = 15, HEARD = 16, RTT = 17, WATCHED = 18, WAIT_DETAIL = 19, ERR_DETAIL = 20,
        ERR_TIME = 21, ERR_RKEY = 22, ERR_LKEY = 23, ERR_VA = 24, ERR_LEN = 25, WR = 26, WR_ID = 27,
        DROP_REASON = 28,
    }
    /// Its number.
    qpn: u32 = shown_as("lqpn").at(8) => [All],
    /// Its transport.
    qp_type: QpType = shown_as("type").at(16) => [All],
    /// Its state.
    state: QpState = shown_as("state").at(20) => [All],
    /// The send ring's producer and consumer index, and the entries between them. An rxe ring is
    /// full at its size less one.
    sq: Ring = ATTRIBUTE.at(32) => [Rxe, Hns],
    /// log2 of that ring's size.
    sq_shift: u32 = ATTRIBUTE => [Rxe, Hns],
    /// The same of the receive ring. A QP on an SRQ has no `rq_*` at all.
    rq: Ring = ATTRIBUTE.at(48).when(RQ) => [Rxe, Hns],
    /// log2 of that ring's size.
    rq_shift: u32 = ATTRIBUTE => [Rxe, Hns],
    /// The device's numbers for its send and receive CQ, as in their `cqn` and the events.
    tx_cqn: u32 = ATTRIBUTE.at(24) => [Rxe, Hns, Mlx5],
    /// Likewise.
    rx_cqn: u32 = ATTRIBUTE.at(28) => [Rxe, Hns, Mlx5],
    /// 1 if it receives through an SRQ.
    srq_en: u32 = ATTRIBUTE => [All],
    /// The device's number for that SRQ.
    srqn: u32 = ATTRIBUTE.at(64).when(SRQ) => [Rxe, Hns],
    /// The core's ids of its CQs and its SRQ, which `rdma res show cq cqn N` and `srq srqn N` take.
    tx_cq_id: u32 = shown_as("drv_tx_cq_id").at(312).when(CQ_IDS) => [All],
    /// Likewise.
    rx_cq_id: u32 = shown_as("drv_rx_cq_id").at(316).when(CQ_IDS) => [All],
    /// Likewise.
    srq_id: u32 = shown_as("drv_srq_id").at(320).when(SRQ_ID) => [All],
    /// Requests that each ring holds, as the kernel's driver told `ibv_create_qp`.
    sq_size: u32 = ATTRIBUTE.at(324).when(SIZES) => [All],
    /// Likewise.
    rq_size: u32 = ATTRIBUTE.at(328).when(RQ_SIZE) => [All],
    /// Bytes that a send can carry inline.
    max_inline: u32 = ATTRIBUTE.at(332).when(SIZES) => [All],
    /// Scatter entries that a send can have.
    sq_max_sge: u32 = ATTRIBUTE.at(336).when(SIZES) => [All],
    /// Its `qp_access_flags`: 0x2 lets the peer write, 0x4 read, and 0x8 use atomics.
    access: Hex<u32> = ATTRIBUTE.at(340).when(ACCESS) => [All],
    /// Reads and atomics that it, and its peer, may have outstanding. rxe rounds both up to a power
    /// of two, which shows if they were set before the module was loaded.
    max_rd_atomic: u32 = ATTRIBUTE.at(344).when(RD_ATOMIC) => [All],
    /// Likewise.
    max_dest_rd_atomic: u32 = ATTRIBUTE.at(348).when(RESPONDER) => [All],
    /// The code for the pause that its RNR NAKs ask for: 0 is 655 ms, and 1 to 31 are 0.01 to 492
    /// ms.
    min_rnr_timer: u32 = ATTRIBUTE.at(352).when(RESPONDER) => [All],
    /// The path MTU: 1 to 5 for 256 to 4096 bytes. An rxe UD or GSI QP has the port's.
    mtu: u32 = ATTRIBUTE.at(68).when(MTU) => [All],
    /// The number of its peer.
    dest_qpn: u32 = shown_as("rqpn").at(72).when(PATH) => [All],
    /// The VLAN of the source address, or 4095 for none.
    vid: u32 = ATTRIBUTE.at(356).when(VID) => [All],
    /// The index of the source address in the port's GID table.
    sgid_idx: u32 = ATTRIBUTE.at(80).when(PATH) => [All],
    /// Its own address and its peer's, like `::ffff:192.0.2.1`.
    sgid: Gid = ATTRIBUTE.at(84).when(PATH) => [All],
    /// Likewise.
    dgid: Gid = ATTRIBUTE.at(100).when(PATH) => [All],
    /// The peer's LID. Only InfiniBand has it, and there `dgid` needs a global route.
    dlid: u32 = ATTRIBUTE => [Mlx5, Other],
    /// The packet sequence number (PSN) that it expects next from the peer.
    resp_psn: u32 = ATTRIBUTE.at(76).when(PATH) => [Rxe, Hns, Mlx5],
    /// The PSN of its next request packet.
    req_psn: u32 = ATTRIBUTE.at(116).when(REQ_PSN) => [Rxe, Hns, Mlx5],
    /// The oldest PSN that is not acknowledged, or else `req_psn`.
    unacked_psn: u32 = ATTRIBUTE.at(120).when(RETRIES) => [Rxe, Hns],
    /// An ACK is overdue after 4.096 µs × 2^value. 0 is never, [except perhaps on
    /// hip08](hns.md#qps).
    ack_timeout: u32 = ATTRIBUTE.at(124).when(RETRIES) => [All],
    /// Retries left after a timeout, and after an RNR NAK. rxe takes 7 as for ever in both.
    retry_cnt: u32 = ATTRIBUTE.at(128).when(RETRIES) => [Rxe, Hns],
    /// Likewise.
    rnr_cnt: u32 = ATTRIBUTE.at(132).when(RETRIES) => [Rxe, Hns],
    /// The `retry_cnt` and `rnr_retry` that its owner set.
    retry_limit: u32 = ATTRIBUTE => [Hns, Mlx5, Other],
    /// Likewise.
    rnr_limit: u32 = ATTRIBUTE => [Hns, Mlx5, Other],
    /// [Why it failed](words.md#why-a-qp-failed). Flushes never replace the first cause, and RESET
    /// clears it.
    err_cause: Cause = ATTRIBUTE.at(136).when(CAUSE) => [All],
    /// [What else is known](words.md#details) about that failure.
    err_detail: Detail = ATTRIBUTE.at(360).when(ERR_DETAIL) => [All],
    /// With an `rkey_*` cause, the key that the peer sent.
    err_rkey: Hex<u32> = ATTRIBUTE.at(364).when(ERR_RKEY) => [RxePackets],
    /// With `local_protection` and a detail, the key of the scatter entry at fault.
    err_lkey: Hex<u32> = ATTRIBUTE.at(368).when(ERR_LKEY) => [Rxe],
    /// The address that came with either key. Kernel QPs have none.
    err_va: Hex<u64> = ATTRIBUTE.at(248).when(ERR_VA) => [Rxe],
    /// The length that came with it.
    err_len: u64 = ATTRIBUTE.at(256).when(ERR_LEN) => [Rxe],
    /// Milliseconds since it entered ERR, if the module saw that.
    err_ms: u64 = ATTRIBUTE.at(264).when(ERR_TIME) => [All],
    /// 1 for the device's first QP that was seen to enter ERR, 2 for the next, and so on.
    err_order: u64 = ATTRIBUTE.at(272).when(ERR_TIME) => [All],
    /// [What its send queue waits for](words.md#what-a-qp-waits-for).
    sq_wait: SendWait = ATTRIBUTE.at(140).when(TRAFFIC) => [RxePackets],
    /// [What else is known](words.md#details) about that wait.
    wait_detail: Detail = ATTRIBUTE.at(372).when(WAIT_DETAIL) => [RxePackets],
    /// Milliseconds [without progress](#sq_wait).
    idle_ms: u64 = ATTRIBUTE.at(144).when(TRAFFIC) => [RxePackets],
    /// The [request that is held up or has failed](#the-request-at-fault), like `RDMA_WRITE` or
    /// `RECV`.
    wr_opcode: WrOpcode = ATTRIBUTE.at(376).when(WR) => [Rxe, Hns, Mlx5],
    /// The bytes in that request's scatter list.
    wr_len: u64 = ATTRIBUTE.at(280).when(WR) => [Rxe, Hns, Mlx5],
    /// That request's `wr_id`. Kernel QPs have none.
    wr_id: Hex<u64> = ATTRIBUTE.at(288).when(WR_ID) => [Rxe],
    /// Milliseconds since the last packet from the peer, if one was seen since RESET.
    heard_ms: u64 = ATTRIBUTE.at(296).when(HEARD) => [RxePackets],
    /// Microseconds from a request to its answer, smoothed. At least every 32nd request is timed,
    /// and never a resend. It is absent once three in a row were sent again.
    rtt_us: u32 = ATTRIBUTE.at(380).when(RTT) => [RxePackets],
    /// Milliseconds since it last sent a request packet again.
    retrans_ms: u64 = ATTRIBUTE => [RxePackets],
    /// Milliseconds since its last sequence NAK came.
    seq_nak_ms: u64 = ATTRIBUTE => [RxePackets],
    /// What was counted for it.
    counts: QpCounts = ATTRIBUTE.when(TRAFFIC) => [RxePackets],
    /// [Why the last dropped packet was dropped](words.md#dropped-packets). It survives RESET, as
    /// the counts do.
    drop_reason: DropReason = ATTRIBUTE.at(384).when(DROP_REASON) => [RxePackets],
    /// Milliseconds since that drop.
    drop_ms: u64 = ATTRIBUTE => [RxePackets],
    /// Milliseconds since it was made or the module found it. `idle_ms` and the counts go back no
    /// further.
    watched_ms: u64 = ATTRIBUTE.at(304).when(WATCHED) => [All],
}

impl QpReport {
    /// Names the request that is stuck or has failed.
    pub fn set_request(&mut self, request: WorkRequest, is_user: bool) {
        self.wr_opcode = Some(request.opcode);
        self.wr_len = Some(request.len.into());
        self.wr_id = request.id.filter(|_| is_user).map(Hex);
    }
}

report! {
    /// An MR at one moment.
    struct MrReport: record type 2;
    valid bits { IOVA = 0, }
    /// The device's number for it, as in the events.
    mrn: u32 = shown_as("drv_mrn").at(8) => [Rxe, Hns],
    /// `valid`, `free` (a fast-registration MR between uses) or `invalid`.
    status: MrStatus = ATTRIBUTE.at(16) => [Rxe, Hns],
    /// The key that the device accepts now.
    lkey: Hex<u32> = ATTRIBUTE.at(20) => [Rxe, Hns],
    /// Its first address. Kernel MRs have none.
    iova: Hex<u64> = ATTRIBUTE.at(48).when(IOVA) => [All],
    /// Its length in bytes.
    len: u64 = ATTRIBUTE.at(32) => [All],
    /// Its length in pages.
    size: u64 = ATTRIBUTE.at(40) => [Rxe, Hns],
    /// 1 if it allows local write, remote read, remote write or remote atomics, and if it is paged
    /// on demand.
    access: Access = ATTRIBUTE.at(24) => [All],
    /// Memory windows that are bound to it.
    mws: u32 = ATTRIBUTE.at(28) => [Rxe],
}

report! {
    /// A CQ at one moment.
    struct CqReport: record type 3;
    valid bits { OVERFLOWS = 0, }
    /// The device's number for it, not the core's.
    cqn: u32 = ATTRIBUTE.at(8) => [Rxe, Hns],
    /// Its producer and consumer index, and the completions that are not yet polled.
    cq: Ring = ATTRIBUTE.at(16) => [Rxe, Hns],
    /// 1 if it is to raise a completion event.
    armed: u32 = ATTRIBUTE.at(32) => [Rxe],
    /// 1 if only a solicited message or an error is to raise that event. Otherwise absent.
    solicited_only: u32 = ATTRIBUTE => [Rxe],
    /// Completions lost because it was full.
    overflows: u64 = ATTRIBUTE.at(40).when(OVERFLOWS) => [RxePackets],
}

report! {
    /// An SRQ at one moment.
    struct SrqReport: record type 4;
    valid bits {}
    /// The device's number for it, not the core's. On hns this is the driver's own attribute.
    srqn: u32 = ATTRIBUTE.at(8) => [Rxe, Hns],
    /// Its producer and consumer index, and the receives that are posted and not consumed.
    srq: Ring = ATTRIBUTE.at(16) => [Rxe, Hns],
    /// The armed low-water mark, or 0.
    srq_limit: u32 = ATTRIBUTE.at(32) => [Rxe, Hns],
}

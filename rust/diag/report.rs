// SPDX-License-Identifier: GPL-2.0

//! The tables of attributes. Documentation/attributes.md defines each.
//!
//! A row gives an attribute its name, its type and its place in the raw record. A driver sets the
//! fields that it knows. `make generate` derives the C header from here, and rdma-dfx its decoding.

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
        $($name:ident: $type:ty = $field:expr,)+
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $report {
            $(pub $name: Option<$type>,)+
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
    qpn: u32 = shown_as("lqpn").at(8),
    qp_type: QpType = shown_as("type").at(16),
    state: QpState = shown_as("state").at(20),
    sq: Ring = ATTRIBUTE.at(32),
    sq_shift: u32 = ATTRIBUTE,
    rq: Ring = ATTRIBUTE.at(48).when(RQ),
    rq_shift: u32 = ATTRIBUTE,
    tx_cqn: u32 = ATTRIBUTE.at(24),
    rx_cqn: u32 = ATTRIBUTE.at(28),
    srq_en: u32 = ATTRIBUTE,
    srqn: u32 = ATTRIBUTE.at(64).when(SRQ),
    tx_cq_id: u32 = shown_as("drv_tx_cq_id").at(312).when(CQ_IDS),
    rx_cq_id: u32 = shown_as("drv_rx_cq_id").at(316).when(CQ_IDS),
    srq_id: u32 = shown_as("drv_srq_id").at(320).when(SRQ_ID),
    sq_size: u32 = ATTRIBUTE.at(324).when(SIZES),
    rq_size: u32 = ATTRIBUTE.at(328).when(RQ_SIZE),
    max_inline: u32 = ATTRIBUTE.at(332).when(SIZES),
    sq_max_sge: u32 = ATTRIBUTE.at(336).when(SIZES),
    access: Hex<u32> = ATTRIBUTE.at(340).when(ACCESS),
    max_rd_atomic: u32 = ATTRIBUTE.at(344).when(RD_ATOMIC),
    max_dest_rd_atomic: u32 = ATTRIBUTE.at(348).when(RESPONDER),
    min_rnr_timer: u32 = ATTRIBUTE.at(352).when(RESPONDER),
    mtu: u32 = ATTRIBUTE.at(68).when(MTU),
    dest_qpn: u32 = shown_as("rqpn").at(72).when(PATH),
    vid: u32 = ATTRIBUTE.at(356).when(VID),
    sgid_idx: u32 = ATTRIBUTE.at(80).when(PATH),
    sgid: Gid = ATTRIBUTE.at(84).when(PATH),
    dgid: Gid = ATTRIBUTE.at(100).when(PATH),
    dlid: u32 = ATTRIBUTE,
    resp_psn: u32 = ATTRIBUTE.at(76).when(PATH),
    req_psn: u32 = ATTRIBUTE.at(116).when(REQ_PSN),
    unacked_psn: u32 = ATTRIBUTE.at(120).when(RETRIES),
    ack_timeout: u32 = ATTRIBUTE.at(124).when(RETRIES),
    retry_cnt: u32 = ATTRIBUTE.at(128).when(RETRIES),
    rnr_cnt: u32 = ATTRIBUTE.at(132).when(RETRIES),
    retry_limit: u32 = ATTRIBUTE,
    rnr_limit: u32 = ATTRIBUTE,
    err_cause: Cause = ATTRIBUTE.at(136).when(CAUSE),
    err_detail: Detail = ATTRIBUTE.at(360).when(ERR_DETAIL),
    err_rkey: Hex<u32> = ATTRIBUTE.at(364).when(ERR_RKEY),
    err_lkey: Hex<u32> = ATTRIBUTE.at(368).when(ERR_LKEY),
    err_va: Hex<u64> = ATTRIBUTE.at(248).when(ERR_VA),
    err_len: u64 = ATTRIBUTE.at(256).when(ERR_LEN),
    err_ms: u64 = ATTRIBUTE.at(264).when(ERR_TIME),
    err_order: u64 = ATTRIBUTE.at(272).when(ERR_TIME),
    sq_wait: SendWait = ATTRIBUTE.at(140).when(TRAFFIC),
    wait_detail: Detail = ATTRIBUTE.at(372).when(WAIT_DETAIL),
    idle_ms: u64 = ATTRIBUTE.at(144).when(TRAFFIC),
    wr_opcode: WrOpcode = ATTRIBUTE.at(376).when(WR),
    wr_len: u64 = ATTRIBUTE.at(280).when(WR),
    wr_id: Hex<u64> = ATTRIBUTE.at(288).when(WR_ID),
    heard_ms: u64 = ATTRIBUTE.at(296).when(HEARD),
    rtt_us: u32 = ATTRIBUTE.at(380).when(RTT),
    counts: QpCounts = ATTRIBUTE.when(TRAFFIC),
    drop_reason: DropReason = ATTRIBUTE.at(384).when(DROP_REASON),
    watched_ms: u64 = ATTRIBUTE.at(304).when(WATCHED),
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
    mrn: u32 = shown_as("drv_mrn").at(8),
    status: MrStatus = ATTRIBUTE.at(16),
    lkey: Hex<u32> = ATTRIBUTE.at(20),
    iova: Hex<u64> = ATTRIBUTE.at(48).when(IOVA),
    len: u64 = ATTRIBUTE.at(32),
    size: u64 = ATTRIBUTE.at(40),
    access: Access = ATTRIBUTE.at(24),
    mws: u32 = ATTRIBUTE.at(28),
}

report! {
    /// A CQ at one moment.
    struct CqReport: record type 3;
    valid bits { OVERFLOWS = 0, }
    cqn: u32 = ATTRIBUTE.at(8),
    cq: Ring = ATTRIBUTE.at(16),
    armed: u32 = ATTRIBUTE.at(32),
    overflows: u64 = ATTRIBUTE.at(40).when(OVERFLOWS),
}

report! {
    /// An SRQ at one moment.
    struct SrqReport: record type 4;
    valid bits {}
    srqn: u32 = ATTRIBUTE.at(8),
    srq: Ring = ATTRIBUTE.at(16),
    srq_limit: u32 = ATTRIBUTE.at(32),
}

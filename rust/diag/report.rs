// SPDX-License-Identifier: GPL-2.0

//! The tables of attributes. Documentation/attributes.md defines each.
//!
//! A row gives an attribute its name, its type and its place in the raw record. A driver sets the
//! fields that it knows. `make generate` derives the C header and the decoder's table from here.

use super::{
    cause::Cause,
    column::{Gid, Hex},
    counts::QpCounts,
    field::{shown_as, Report, Row, ValidBit, Visitor, ATTRIBUTE},
    ring::Ring,
    verbs::{Access, MrStatus, QpState, QpType},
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
        pub(crate) struct $report {
            $(pub(crate) $name: Option<$type>,)+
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
    max_inline: u32 = ATTRIBUTE,
    sq_max_sge: u32 = ATTRIBUTE,
    mtu: u32 = ATTRIBUTE.at(68).when(MTU),
    dest_qpn: u32 = shown_as("rqpn").at(72).when(PATH),
    vid: u32 = ATTRIBUTE,
    sgid_idx: u32 = ATTRIBUTE.at(80).when(PATH),
    sgid: Gid = ATTRIBUTE.at(84).when(PATH),
    dgid: Gid = ATTRIBUTE.at(100).when(PATH),
    resp_psn: u32 = ATTRIBUTE.at(76).when(PATH),
    req_psn: u32 = ATTRIBUTE.at(116).when(REQ_PSN),
    unacked_psn: u32 = ATTRIBUTE.at(120).when(RETRIES),
    ack_timeout: u32 = ATTRIBUTE.at(124).when(RETRIES),
    retry_cnt: u32 = ATTRIBUTE.at(128).when(RETRIES),
    rnr_cnt: u32 = ATTRIBUTE.at(132).when(RETRIES),
    err_cause: Cause = ATTRIBUTE.at(136).when(CAUSE),
    err_rkey: Hex<u32> = ATTRIBUTE,
    err_va: Hex<u64> = ATTRIBUTE,
    err_len: u64 = ATTRIBUTE,
    err_ms: u64 = ATTRIBUTE,
    err_order: u64 = ATTRIBUTE,
    sq_wait: SendWait = ATTRIBUTE.at(140).when(TRAFFIC),
    idle_ms: u64 = ATTRIBUTE.at(144).when(TRAFFIC),
    counts: QpCounts = ATTRIBUTE.when(TRAFFIC),
    watched_ms: u64 = ATTRIBUTE,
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

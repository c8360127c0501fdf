// SPDX-License-Identifier: GPL-2.0

//! Each kind of object at one moment: the source of both its attributes and its raw record.

use super::{cause::Cause, ring::Ring, wait::SendWait, words};

/// The peer of a connected QP.
#[derive(Clone, Copy, Default)]
pub(crate) struct Path {
    pub(crate) dest_qpn: u32,
    pub(crate) resp_psn: u32,
    pub(crate) sgid_idx: u8,
    pub(crate) sgid: [u8; 16],
    pub(crate) dgid: [u8; 16],
}

/// What only an RC requester has.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retries {
    pub(crate) unacked_psn: u32,
    pub(crate) ack_timeout: u8,
    pub(crate) retry_cnt: u32,
    pub(crate) rnr_cnt: u32,
}

/// What only the packet probes tell.
#[derive(Clone, Copy)]
pub(crate) struct Traffic {
    pub(crate) sq_wait: SendWait,
    pub(crate) idle_ms: u64,
    pub(crate) counts: [u64; 11],
}

#[derive(Clone, Copy, Default)]
pub(crate) struct QpSnapshot {
    pub(crate) number: u32,
    pub(crate) kind: u32,
    pub(crate) state: u32,
    pub(crate) tx_cqn: u32,
    pub(crate) rx_cqn: u32,
    pub(crate) sq: Ring,
    pub(crate) rq: Option<Ring>,
    pub(crate) srqn: Option<u32>,
    pub(crate) mtu: Option<u32>,
    pub(crate) path: Option<Path>,
    pub(crate) req_psn: Option<u32>,
    pub(crate) retries: Option<Retries>,
    pub(crate) cause: Option<Cause>,
    pub(crate) traffic: Option<Traffic>,
}

words! {
    /// `enum rdma_dfx_mr_status`.
    enum MrStatus {
        Invalid = 0 c"invalid",
        Free = 1 c"free",
        Valid = 2 c"valid",
    }
}

pub(crate) struct MrSnapshot {
    pub(crate) number: u32,
    pub(crate) status: MrStatus,
    pub(crate) lkey: u32,
    pub(crate) access: u32,
    pub(crate) windows: u32,
    pub(crate) len: u64,
    pub(crate) pages: u64,
    /// A kernel MR's is a kernel address, and is left out.
    pub(crate) iova: Option<u64>,
}

pub(crate) struct CqSnapshot {
    pub(crate) number: u32,
    pub(crate) ring: Ring,
    pub(crate) armed: bool,
    pub(crate) overflows: Option<u64>,
}

pub(crate) struct SrqSnapshot {
    pub(crate) number: u32,
    pub(crate) ring: Ring,
    pub(crate) limit: u32,
}

// SPDX-License-Identifier: GPL-2.0

//! The attributes and counters that have no row in `report.rs` or `counts.rs`.
//!
//! The module puts these by name, from the core's objects or from the hardware's contexts.
//! `tests/guest/docs` checks that it puts exactly these, with these types.

use super::note::{notes, Note};

/// A QP's attributes that are not in its report.
pub const QP: &[Note] = notes! {
    /// The owning context, as in `rdma res show ctx`. An XRC target counts under the one that has
    /// had it open longest.
    ctxn: Number => [All],
    /// KiB in all of its rings, in the send ring and in the receive ring, in whole pages.
    qp_buf_sz sq_buf_sz rq_buf_sz: Number => [Rxe, Hns, Mlx5],
    /// KiB for scatter entries that do not fit the send ring; part of `qp_buf_sz`.
    sge_buf_sz: Number => [Hns],
    /// The errno of a [failed query](hns.md#failed-queries).
    query_err: Number => [Hns],
    /// The hardware's status in the completion that failed it, like 21 (0x15) for the verbs' 12.
    err_status: Number => [Hns, Mlx5],
    /// What programs get as its `vendor_err`: SUB_STATUS, or mlx5's vendor syndrome. An event may
    /// have one too.
    err_substatus: Number => [Hns, Mlx5],
    /// 1 if a dump was the first to [find the failure](hns.md#why-a-qp-failed). Otherwise absent.
    err_by_dump: Number => [Hns, Mlx5],
    /// hip08: the source MAC's index, the high byte of GMV_IDX.
    mac_idx: Number => [Hns],
    /// hip09: the index in the table of GIDs, MACs and VLANs.
    gmv_idx: Number => [Hns],
    /// The context's CHECK_FLG, ERR_TYPE, SQ_FLUSH_IDX, SQ_MAX_IDX and RQ_CQE_IDX.
    chk_flg err_type flush_idx sq_maxidx rq_cqeidx: Number => [Hns],
    /// 1 while a doorbell of that ring is being handled.
    sq_db_doing rq_db_doing: Number => [Hns],
    /// The requester's and the responder's error flags, for sending, receiving and resending.
    sq_tx_err sq_rx_err sq_rty_tx_err rq_tx_err rq_rx_err rq_rty_tx_err: Number => [Hns],
    /// How far the device and software have come in each ring, modulo 2^16. The send ring counts
    /// blocks of 64 bytes.
    hw_sq_counter sw_sq_counter hw_rq_counter sw_rq_counter: Number => [Mlx5],
    /// The context's [fields of these names](mlx5.md#what-rests-on-the-model).
    last_acked_psn cur_retry_count cur_rnr_retry: Number => [Mlx5],
};

/// An MR's attributes that are not in its report.
pub const MR: &[Note] = notes! {
    /// The owning context.
    ctxn: Number => [All],
    /// 1 if it is of a dma-buf. Otherwise absent.
    dmabuf: Number => [Mlx5, Other],
    /// The errno of a [failed query](hns.md#failed-queries).
    query_err: Number => [Hns],
    /// The context's RA_EN, R_INV_EN and L_INV_EN. The last two allow remote and local
    /// invalidation.
    ra ri li: Number => [Hns],
    /// Its pages, which `size` counts, have 4 KiB × 2^value.
    pbl_buf_pgsz: Number => [Hns],
};

/// A CQ's attributes that are not in its report.
pub const CQ: &[Note] = notes! {
    /// KiB in its ring.
    cq_buf_sz: Number => [Rxe, Hns, Mlx5],
    /// The errno of a [failed query](hns.md#failed-queries).
    query_err: Number => [Hns],
};

/// An SRQ's attributes that are not in its report.
pub const SRQ: &[Note] = notes! {
    /// The owning context.
    ctxn: Number => [All],
    /// The errno of a [failed query](hns.md#failed-queries).
    query_err: Number => [Hns],
};

/// A PD's attributes.
pub const PD: &[Note] = notes! {
    /// The device's number for it, not the core's.
    pdn: Number => [Rxe, Hns],
    /// The objects under it.
    qps mrs srqs: Number => [All],
    /// The sum of its MRs' lengths.
    mr_bytes: Count => [All],
    /// What its MRs count against `ulimit -l`: whole pages, and nothing for a dma-buf or for paging
    /// on demand.
    pinned_bytes: Count => [All],
    /// Up to 16 processes that made it or an object under it, ascending and comma-separated. Those
    /// outside the reader's pid namespace are left out.
    pids: Text => [All],
    /// 1 if there are more. Otherwise absent.
    pids_truncated: Number => [All],
};

/// A context's attributes.
pub const CONTEXT: &[Note] = notes! {
    /// Its QPs.
    qps: Number => [All],
    /// KiB, summed over its QPs, and over its CQs.
    qp_buf_sz sq_buf_sz rq_buf_sz cq_buf_sz: Number => [Rxe, Hns, Mlx5],
    /// KiB, summed over its QPs. Absent while it has none.
    sge_buf_sz: Number => [Hns],
    /// The objects that it has made [through DEVX](mlx5.md#devx), which nothing lists.
    devx_objs: Number => [Mlx5],
    /// As for a PD.
    mr_bytes pinned_bytes: Count => [All],
};

/// A cm_id's attributes.
pub const CM_ID: &[Note] = notes! {
    /// The last event that rdma_cm gave to its program, like `route_resolved`. A process's own
    /// connect stays at `connect_response`, as librdmacm makes `established` up.
    last_event: Text => [All],
    /// [What it waits for](words.md#what-a-connection-waits-for), while it is being connected.
    cm_wait: Text => [All],
    /// Milliseconds since its last event or message.
    state_ms: Count => [All],
};

/// The port counters that only hns has.
pub const HNS_COUNTERS: &[Note] = notes! {
    /// Asynchronous events, mailbox completions included, and completion events.
    aeqe ceqe: Count => [Hns],
    /// Commands sent to the firmware, and those that failed.
    cmds cmds_err: Count => [Hns],
    /// Mailboxes posted, and those whose end was polled for or signalled by an event.
    posted_mbx polled_mbx mbx_event: Count => [Hns],
    /// Calls of that verb which the driver failed.
    qp_create_err qp_modify_err cq_create_err cq_modify_err srq_create_err srq_modify_err mr_reg_err
        mr_rereg_err xrcd_alloc_err ah_create_err mmap_err uctx_alloc_err: Count => [Hns],
    /// Events that fail a QP with that cause.
    ae_wq_catastrophic ae_invalid_request ae_access_violation ae_xrcd_violation ae_invalid_xrceth:
        Count => [Hns],
    /// A first packet in RTR, a drained send queue, and path migrations.
    ae_comm_est ae_sq_drained ae_path_mig ae_path_mig_failed: Count => [Hns],
    /// An SRQ below its limit, a failed QP's last receive from one, and a failed SRQ.
    ae_srq_limit ae_srq_last_wqe ae_srq_catastrophic: Count => [Hns],
    /// A CQ that could not be written, or was full.
    ae_cq_access_error ae_cq_overflow: Count => [Hns],
    /// Doorbell overflows, function-level resets, and any other event but a mailbox's.
    ae_db_overflow ae_function_reset ae_other: Count => [Hns],
};

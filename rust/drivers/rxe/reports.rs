// SPDX-License-Identifier: GPL-2.0

//! Filling in the reports of rxe's objects.

use kernel::page::PAGE_SIZE;

use super::{
    access::{
        driver::{rxe_dev_of, rxe_mr_of, Rxe},
        objects::{RxeCq, RxeSrq},
        path::Path,
        qp::RxeQp,
    },
    send_queue,
    state::{RxeWatch, QPS},
};
use crate::base::{live::read, rcu::Rcu};
use crate::diag::{
    column::Hex,
    counts::Sight,
    report::{CqReport, MrReport, QpReport, SrqReport},
    ring::Ring,
    verbs::{Access, MrStatus, QpState},
};
use crate::ib::{mr::Mrs, restrack::Listed};
use crate::sys;
use crate::tables::cqs;

/// The report of a QP.
pub(super) fn qp(qp: RxeQp<'_>, sight: Sight) -> QpReport {
    let (sq, rq) = (
        qp.send_queue().ring(),
        qp.receive_queue().map(|it| it.ring()),
    );
    let [tx_cqn, rx_cqn] = qp.cqs().map(|cq| Some(cq.number()));
    let [tx_cq_id, rx_cq_id, srq_id] = qp.0.queue_ids();
    let mut report = QpReport {
        qpn: Some(qp.0.number()),
        qp_type: Some(qp.0.transport()),
        state: Some(qp.state()),
        sq: Some(sq),
        sq_shift: Some(sq.shift()),
        rq,
        rq_shift: rq.map(|ring| ring.shift()),
        tx_cqn,
        rx_cqn,
        srq_en: Some(qp.srq().is_some().into()),
        srqn: qp.srq().map(|srq| read!(srq, srq_num)),
        tx_cq_id,
        rx_cq_id,
        srq_id,
        sq_size: Some(read!(qp, sq.max_wr).unsigned_abs()),
        rq_size: rq.map(|_| read!(qp, rq.max_wr).unsigned_abs()),
        max_inline: Some(read!(qp, sq.max_inline).unsigned_abs()),
        sq_max_sge: Some(read!(qp, sq.max_sge).unsigned_abs()),
        ..Default::default()
    };
    add_path(qp, &mut report);
    add_requester(qp, &mut report);
    add_responder(qp, &mut report);
    Rcu::read(|rcu| {
        if let Some(watch) = QPS.get(qp.0.address(), rcu) {
            watch.report(qp.0, sight, &mut report);
            // rxe has rounded these up to a power of two.
            let tracking = &watch.tracking;
            report.max_rd_atomic = report
                .max_rd_atomic
                .and(Some(tracking.max_rd_atomic.get().into()));
            report.max_dest_rd_atomic = report
                .max_dest_rd_atomic
                .and(Some(tracking.max_dest_rd_atomic.get().into()));
            if sight >= Sight::Packets {
                add_traffic(qp, watch, sq, &mut report);
            }
        }
    });
    report
}

fn add_path(qp: RxeQp<'_>, report: &mut QpReport) {
    if qp.0.transport().is_datagram() {
        report.mtu = Some(read!(rxe_dev_of(qp.0.device()), port.attr.active_mtu));
    } else if let Some(path) = Path::of_qp(qp) {
        report.mtu = Some(read!(qp, attr.path_mtu));
        report.dest_qpn = Some(read!(qp, attr.dest_qp_num));
        report.vid = qp.0.vlan_id(path.sgid_index).map(u32::from);
        report.sgid_idx = Some(path.sgid_index.into());
        report.sgid = Some(path.sgid);
        report.dgid = Some(path.dgid);
        report.resp_psn = Some(read!(qp, resp.psn));
    }
}

fn add_requester(qp: RxeQp<'_>, report: &mut QpReport) {
    if !qp.has_been_ready_to_send() {
        return;
    }
    report.req_psn = Some(read!(qp, req.psn));
    if qp.is_reliable() {
        report.unacked_psn = Some(read!(qp, comp.psn));
        report.max_rd_atomic = Some(read!(qp, attr.max_rd_atomic).into());
        report.ack_timeout = Some(read!(qp, attr.timeout).into());
        report.retry_cnt = Some(read!(qp, comp.retry_cnt));
        report.rnr_cnt = Some(read!(qp, comp.rnr_retry));
    }
}

fn add_responder(qp: RxeQp<'_>, report: &mut QpReport) {
    if !qp.0.transport().is_datagram() && qp.state() >= QpState::Init {
        report.access = Some(Hex(qp.access().0));
    }
    if qp.is_reliable() && report.dest_qpn.is_some() {
        report.max_dest_rd_atomic = Some(read!(qp, attr.max_dest_rd_atomic).into());
        report.min_rnr_timer = Some(read!(qp, attr.min_rnr_timer).into());
    }
}

fn add_traffic(qp: RxeQp<'_>, watch: &RxeWatch, sq: Ring, report: &mut QpReport) {
    let queue = send_queue::sample(qp, watch, sq);
    let waiting = queue.verdict();
    report.sq_wait = Some(waiting.wait);
    report.wait_detail = waiting.detail;
    report.idle_ms = Some(queue.idle_ms);
    // What a QP in ERR holds is only about to be flushed.
    if let Some(request) = waiting.request.filter(|_| !qp.is_in_error()) {
        report.set_request(request, qp.0.is_user());
    }
    report.heard_ms = watch.tracking.heard.latest().map(|tick| tick.elapsed_ms());
    report.rtt_us = watch.tracking.round_trip.smoothed_us();
    report.retrans_ms = watch.tracking.last_resend.elapsed_ms();
    report.seq_nak_ms = watch.tracking.last_sequence_nak.elapsed_ms();
}

/// The report of an MR.
pub(super) fn mr(listed: Listed<'_, Mrs, Rxe>) -> MrReport {
    const PAGE: u64 = PAGE_SIZE as u64;

    let mr = rxe_mr_of(listed.object().driver_part());
    let (iova, len) = (read!(mr, ibmr.iova), read!(mr, ibmr.length));
    let access = Access(read!(mr, access) as u32);
    // Any other MR's `iova` may be a kernel address.
    let is_user = listed.is_user() && read!(mr, ibmr.type_) == sys::IB_MR_TYPE_USER;
    MrReport {
        mrn: Some(read!(mr, elem.index)),
        status: Some(match read!(mr, state) {
            sys::RXE_MR_STATE_VALID => MrStatus::Valid,
            sys::RXE_MR_STATE_FREE => MrStatus::Free,
            _ => MrStatus::Invalid,
        }),
        lkey: Some(Hex(read!(mr, lkey))),
        iova: is_user.then_some(Hex(iova)),
        len: Some(len),
        // On-demand paging keeps no list of pages.
        size: Some(match access.contains(Access::ON_DEMAND) {
            true => len.saturating_add(iova % PAGE).div_ceil(PAGE),
            false => read!(mr, nbuf).into(),
        }),
        access: Some(access),
        mws: Some(read!(mr, num_mw.counter).unsigned_abs()),
    }
}

/// The report of a CQ.
pub(super) fn cq(cq: RxeCq<'_>) -> CqReport {
    let notify = u32::from(read!(cq, notify));
    CqReport {
        cqn: Some(cq.number()),
        cq: Some(cq.ring()),
        armed: Some((notify != 0).into()),
        solicited_only: (notify == sys::IB_CQ_SOLICITED).then_some(1),
        overflows: Rcu::read(|rcu| cqs::overflows(cq.0, rcu).map(|count| count.get())),
    }
}

/// The report of an SRQ.
pub(super) fn srq(srq: RxeSrq<'_>) -> SrqReport {
    SrqReport {
        srqn: Some(read!(srq, srq_num)),
        srq: Some(srq.ring()),
        srq_limit: Some(read!(srq, limit).unsigned_abs()),
    }
}

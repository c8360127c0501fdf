// SPDX-License-Identifier: GPL-2.0

//! Taking snapshots of rxe's objects.

use core::net::Ipv4Addr;

use kernel::page::PAGE_SIZE;

use super::{
    access::{Cq, Device, Mr, Qp, Srq},
    ledger::Ledger,
    model::{
        cause::Cause,
        ring::Ring,
        snapshot::*,
        wait::{NextRequest, Permit, SendQueue, SendWait, Sequence},
        wire::{access, Psn},
    },
    port::CQS,
};
use crate::bindings::*;
use crate::ib::{read, Rcu};

fn is_connected_kind(qp: Qp<'_>) -> bool {
    matches!(read!(qp, ibqp.qp_type), IB_QPT_RC | IB_QPT_UC)
}

fn is_reliable(qp: Qp<'_>) -> bool {
    read!(qp, ibqp.qp_type) == IB_QPT_RC
}

/// Whether the requester's settings mean anything. ERR can be reached without passing RTS, and
/// then they are all still zero.
pub(super) fn has_been_ready_to_send(qp: Qp<'_>) -> bool {
    match read!(qp, attr.qp_state) {
        IB_QPS_RTS | IB_QPS_SQD | IB_QPS_SQE => true,
        IB_QPS_ERR => {
            let limits = [
                read!(qp, attr.timeout),
                read!(qp, attr.retry_cnt),
                read!(qp, attr.rnr_retry),
            ];
            limits != [0; 3] || read!(qp, req.psn) != 0
        }
        _ => false,
    }
}

pub(super) fn path(qp: Qp<'_>) -> Option<Path> {
    // RESET leaves the old path behind.
    let connected = is_connected_kind(qp) && read!(qp, attr.qp_state) >= IB_QPS_RTR;
    let sgid = match read!(qp, pri_av.network_type).into() {
        _ if !connected => return None,
        RXE_NETWORK_TYPE_IPV4 => {
            let address = read!(qp, pri_av.sgid_addr._sockaddr_in.sin_addr.s_addr);
            Ipv4Addr::from(address.to_ne_bytes())
                .to_ipv6_mapped()
                .octets()
        }
        RXE_NETWORK_TYPE_IPV6 => read!(qp, pri_av.sgid_addr._sockaddr_in6.sin6_addr.in6_u.u6_addr8),
        _ => return None,
    };
    Some(Path {
        dest_qpn: read!(qp, attr.dest_qp_num),
        resp_psn: read!(qp, resp.psn),
        sgid_idx: read!(qp, pri_av.grh.sgid_index),
        sgid,
        dgid: read!(qp, pri_av.grh.dgid.raw),
    })
}

/// Works out the fence as `rxe_wqe_is_fenced` does, since `wait_fence` can be stale.
fn next_request(qp: Qp<'_>, ring: Ring) -> Option<NextRequest> {
    let index = read!(qp, req.wqe_index) as u32;
    let (request, _) = qp.send_slot(index);
    let reads_outstanding =
        read!(qp, req.rd_atomic.counter) != read!(qp, attr.max_rd_atomic).into();
    (index != ring.producer).then(|| NextRequest {
        fenced: match read!(request, wr.opcode) {
            IB_WR_LOCAL_INV => index != ring.consumer,
            _ => read!(request, wr.send_flags) & IB_SEND_FENCE as u32 != 0 && reads_outstanding,
        },
        lacks_rd_atomic: read!(qp, req.need_rd_atomic) != 0
            && read!(qp, req.rd_atomic.counter) <= 0,
    })
}

fn traffic(qp: Qp<'_>, ledger: &Ledger, state: ib_qp_state, ring: Ring) -> Traffic {
    let next = Psn::new(read!(qp, req.psn));
    let queue = SendQueue {
        permit: match state {
            IB_QPS_RTS => Permit::Send,
            IB_QPS_SQD => Permit::Drain,
            _ => Permit::Nothing,
        },
        used: ring.used(),
        next: next_request(qp, ring),
        sequence: is_reliable(qp).then(|| Sequence {
            unacked: Psn::new(read!(qp, comp.psn)),
            next,
            unsent: ledger.unsent.get().unwrap_or(next),
            window: RXE_MAX_UNACKED_PSNS as u32,
            not_ready: ledger.not_ready.get(),
            rnr_timer_runs: read!(qp, req.wait_for_rnr_timer) != 0,
        }),
        throttled: read!(qp, need_req_skb) != 0,
    };
    let mut progress = ledger.requester.latest(read!(qp, comp.psn));
    if queue.used == 0 {
        progress = progress.max(ledger.responder.latest(read!(qp, resp.psn)));
    }
    Traffic {
        sq_wait: SendWait::of(&queue),
        idle_ms: progress.elapsed_ms(),
        counts: ledger.shown_counts(),
    }
}

pub(super) fn qp(qp: Qp<'_>, ledger: Option<&Ledger>) -> QpSnapshot {
    let (state, sq, path) = (read!(qp, attr.qp_state), qp.send_queue().ring(), path(qp));
    let [tx_cqn, rx_cqn] = qp.cqs().map(|cq| read!(cq, elem.index));
    let sends = has_been_ready_to_send(qp);
    QpSnapshot {
        number: qp.core().number(),
        kind: read!(qp, ibqp.qp_type),
        state,
        tx_cqn,
        rx_cqn,
        sq,
        rq: qp.receive_queue().map(|queue| queue.ring()),
        srqn: qp.srq().map(|srq| read!(srq, srq_num)),
        mtu: match is_connected_kind(qp) {
            true => path.map(|_| read!(qp, attr.path_mtu)),
            false => Some(read!(
                Device::from(qp.core().device()),
                port.attr.active_mtu
            )),
        },
        path,
        req_psn: sends.then(|| read!(qp, req.psn)),
        retries: (sends && is_reliable(qp)).then(|| Retries {
            unacked_psn: read!(qp, comp.psn),
            ack_timeout: read!(qp, attr.timeout),
            retry_cnt: read!(qp, comp.retry_cnt),
            rnr_cnt: read!(qp, comp.rnr_retry),
        }),
        cause: ledger.map(|ledger| match ledger.failure.get() {
            Some(failure) => failure.cause,
            None if state == IB_QPS_ERR => Cause::Unknown,
            None => Cause::None,
        }),
        traffic: ledger
            .filter(|ledger| ledger.port.datapath)
            .map(|ledger| traffic(qp, ledger, state, sq)),
    }
}

pub(super) fn mr(mr: Mr<'_>) -> MrSnapshot {
    const PAGE: u64 = PAGE_SIZE as u64;

    let (iova, len, access) = (
        read!(mr, ibmr.iova),
        read!(mr, ibmr.length),
        read!(mr, access) as u32,
    );
    let is_user = read!(mr, ibmr.res.user) && read!(mr, ibmr.type_) == IB_MR_TYPE_USER;
    MrSnapshot {
        number: read!(mr, elem.index),
        status: match read!(mr, state) {
            RXE_MR_STATE_VALID => MrStatus::Valid,
            RXE_MR_STATE_FREE => MrStatus::Free,
            _ => MrStatus::Invalid,
        },
        lkey: read!(mr, lkey),
        access,
        windows: read!(mr, num_mw.counter).unsigned_abs(),
        len,
        // On-demand paging keeps no list of pages.
        pages: match access & access::ON_DEMAND {
            0 => read!(mr, nbuf).into(),
            _ => len.saturating_add(iova % PAGE).div_ceil(PAGE),
        },
        iova: is_user.then_some(iova),
    }
}

pub(super) fn cq(cq: Cq<'_>) -> CqSnapshot {
    CqSnapshot {
        number: read!(cq, elem.index),
        ring: cq.ring(),
        armed: read!(cq, notify) != 0,
        overflows: Rcu::read(|rcu| {
            CQS.get(cq.address(), rcu)
                .map(|watch| watch.overflows.get())
        }),
    }
}

pub(super) fn srq(srq: Srq<'_>) -> SrqSnapshot {
    SrqSnapshot {
        number: read!(srq, srq_num),
        ring: srq.ring(),
        limit: read!(srq, limit).unsigned_abs(),
    }
}

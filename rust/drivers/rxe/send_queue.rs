// SPDX-License-Identifier: GPL-2.0

//! Gathering what may hold a send queue up.

use super::{access::qp::RxeQp, tracking::Tracking};
use crate::base::live::read;
use crate::diag::{
    ring::Ring,
    wait::{NextRequest, SendQueue, Sequence},
};
use crate::sys;

/// The fence is worked out as `rxe_wqe_is_fenced` does it, since `wait_fence` can be stale.
fn next_request(qp: RxeQp<'_>, ring: Ring) -> Option<NextRequest> {
    let index = read!(qp, req.wqe_index) as u32;
    let slot = qp.send_slot(index);
    let credits = read!(qp, req.rd_atomic.counter);
    let reads_outstanding = credits != read!(qp, attr.max_rd_atomic).into();
    (index != ring.producer).then(|| NextRequest {
        fenced: match read!(slot, wr.opcode) {
            sys::IB_WR_LOCAL_INV => index != ring.consumer,
            _ => slot.has_flag(sys::IB_SEND_FENCE) && reads_outstanding,
        },
        lacks_rd_atomic: read!(qp, req.need_rd_atomic) != 0 && credits <= 0,
    })
}

/// The QP's send queue now, given the indices of its ring.
pub(super) fn sample(qp: RxeQp<'_>, tracking: &Tracking, ring: Ring) -> SendQueue {
    let next = qp.next_psn();
    SendQueue {
        permit: qp.state().into(),
        used: ring.used(),
        next: next_request(qp, ring),
        sequence: qp.is_reliable().then(|| Sequence {
            unacked: qp.unacked_psn(),
            next,
            unsent: tracking.unsent.get().unwrap_or(next),
            window: sys::RXE_MAX_UNACKED_PSNS as u32,
            not_ready: tracking.not_ready.get(),
            rnr_timer_runs: read!(qp, req.wait_for_rnr_timer) != 0,
        }),
        throttled: read!(qp, need_req_skb) != 0,
    }
}

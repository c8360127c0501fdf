// SPDX-License-Identifier: GPL-2.0

//! Gathering what may hold a send queue up.

use super::{access::qp::RxeQp, state::RxeWatch, tracking::Tracking};
use crate::base::{
    clock::{ticks_to_ms, Tick},
    live::read,
};
use crate::diag::{
    ring::Ring,
    sequence::Sequence,
    wait::{NextRequest, SendQueue},
    wire::Psn,
};
use crate::sys;

/// Set in `Tracking::stranded_at` when the owner itself has left the work there.
const BY_OWNER: u32 = 1 << 31;

/// Where the requester stands, as a number that is not 0 and changes when it moves.
fn position(qp: RxeQp<'_>) -> u32 {
    let mixed = (read!(qp, req.wqe_index) as u32).wrapping_shl(15) ^ qp.next_psn().get();
    (mixed | (1 << 30)) & !BY_OWNER
}

fn is_idle_with_work(qp: RxeQp<'_>, ring: Ring) -> bool {
    read!(qp, req.wqe_index) as u32 != ring.producer
        && read!(qp, send_task.state) == sys::TASK_STATE_IDLE as i32
}

/// The QP has entered RTS, for which rxe does not wake the requester.
pub(super) fn entered_ready_to_send(qp: RxeQp<'_>, tracking: &Tracking) {
    if read!(qp, req.wqe_index) as u32 != qp.send_queue().ring().producer {
        tracking.stranded_at.set(position(qp) | BY_OWNER);
    }
}

/// Whether the requester has been left idle with work to start.
///
/// Every post looks so until its doorbell. It counts if a `modify_qp` left the work there, or if an
/// earlier reader found the same a second ago.
fn is_stranded(qp: RxeQp<'_>, tracking: &Tracking, ring: Ring) -> bool {
    if !is_idle_with_work(qp, ring) {
        return false;
    }
    let (known, now) = (tracking.stranded_at.get(), Tick::now().0 as u32);
    if known & !BY_OWNER != position(qp) {
        tracking.stranded_since.set(now);
        tracking.stranded_at.set(position(qp));
        return false;
    }
    let ticks = now.wrapping_sub(tracking.stranded_since.get());
    known & BY_OWNER != 0 || ticks_to_ms(ticks.into()) >= 1_000
}

/// The fence is worked out as `rxe_wqe_is_fenced` does it, since `wait_fence` can be stale.
fn next_request(qp: RxeQp<'_>, tracking: &Tracking, ring: Ring) -> Option<NextRequest> {
    let index = read!(qp, req.wqe_index) as u32;
    let slot = qp.send_slot(index);
    let credits = read!(qp, req.rd_atomic.counter);
    let reads_outstanding = credits != read!(qp, attr.max_rd_atomic).into();
    (index != ring.producer).then(|| NextRequest {
        started: read!(slot, state) == sys::wqe_state_processing,
        fenced: match read!(slot, wr.opcode) {
            sys::IB_WR_LOCAL_INV => index != ring.consumer,
            _ => slot.has_flag(sys::IB_SEND_FENCE) && reads_outstanding,
        },
        lacks_rd_atomic: read!(qp, req.need_rd_atomic) != 0 && credits <= 0,
        stranded: is_stranded(qp, tracking, ring),
    })
}

/// What the QP has sent and heard, if it is an RC QP.
pub(super) fn sequence(qp: RxeQp<'_>, watch: &RxeWatch) -> Option<Sequence> {
    let tracking = &watch.tracking;
    let (unacked, next) = (qp.unacked_psn(), qp.next_psn());
    let timeout = read!(qp, qp_timeout_jiffies);
    let silent_since = tracking.heard.latest().unwrap_or(watch.since());
    qp.is_reliable().then(|| Sequence {
        first: Psn::new(read!(qp, attr.sq_psn)),
        unacked,
        next,
        unsent: tracking.unsent.get().unwrap_or(next),
        window: sys::RXE_MAX_UNACKED_PSNS as u32,
        not_ready: tracking.not_ready.get(),
        rnr_timer_runs: read!(qp, req.wait_for_rnr_timer) != 0,
        ack_timeout_ms: (timeout != 0).then(|| ticks_to_ms(timeout)),
        round_trip_ms: u64::from(tracking.round_trip.smoothed_us().unwrap_or(0) / 1000),
        seen_from_start: tracking.sees_packets && tracking.seen_from_start.get(),
        answer: tracking.heard.answer(),
        silent_ms: if tracking.sees_packets {
            silent_since.elapsed_ms()
        } else {
            0
        },
        is_longest_yet: tracking.lengths.was_longest(unacked),
    })
}

/// The QP's send queue now, given the indices of its ring.
pub(super) fn sample(qp: RxeQp<'_>, watch: &RxeWatch, ring: Ring) -> SendQueue {
    let tracking = &watch.tracking;
    let mut progress = tracking.requester.latest(read!(qp, comp.psn));
    if ring.used() == 0 {
        progress = progress.max(tracking.responder.latest(read!(qp, resp.psn)));
    }
    SendQueue {
        permit: qp.state().into(),
        used: ring.used(),
        oldest: qp.send_slot(ring.consumer).request(),
        next: next_request(qp, tracking, ring),
        sequence: sequence(qp, watch),
        // The flag stays until the next packet, though rxe goes on below this many.
        throttled: read!(qp, need_req_skb) != 0
            && read!(qp, skb_out.counter) >= sys::RXE_INFLIGHT_SKBS_PER_QP_LOW as i32,
        idle_ms: progress.elapsed_ms(),
    }
}

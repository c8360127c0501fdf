// SPDX-License-Identifier: GPL-2.0

//! Gathering the evidence of a failure while rxe still has it.

use super::{
    access::{
        keys::{region, Side},
        qp::RxeQp,
        queue::{ScatterList, SendSlot},
        task::{Responder, Task},
    },
    state::{RxeBackend, RxeWatch, QPS},
};
use crate::base::{live::read, rcu::Rcu};
use crate::diag::{
    evidence::{Evidence, FailedRequest},
    region::KeyFault,
    rejection::{Receive, Rejection},
    verbs::{Access, QpState, Status},
    wire::{Nak, Opcode, Target},
};
use crate::features::failure;
use crate::sys;

/// Hands the evidence of a failure on.
pub(super) fn submit(qp: RxeQp<'_>, watch: &RxeWatch, evidence: Evidence<'_>, rcu: Rcu<'_>) {
    failure::record::<RxeBackend>(qp.0, watch, &evidence, rcu);
}

/// `rxe_qp_error` has been called.
#[cold]
pub(super) fn entering_error(qp: RxeQp<'_>, rcu: Rcu<'_>) {
    let Some(watch) = QPS.get(qp.0.address(), rcu) else {
        return;
    };
    match Task::current(&QPS, rcu) {
        Some((Task::Requester(_), _)) => request_failed(qp, watch, rcu),
        // The rejected request is gone by now. The packet probes have taken all that they could.
        Some((Task::Responder(_), _)) => submit(qp, watch, Evidence::Nothing, rcu),
        // `modify_qp` sets the state first, and has a hook of its own.
        None if qp.state() == QpState::Error => {}
        // The only other caller is rxe's netdev notifier.
        None => submit(qp, watch, Evidence::LinkDown, rcu),
    }
}

/// The requester or the completer has failed a work request.
pub(super) fn request_failed(qp: RxeQp<'_>, watch: &RxeWatch, rcu: Rcu<'_>) {
    if watch.has_failed() {
        return;
    }
    // Each has stepped past it: the requester marks it, and the completer has consumed it. The
    // application may not reuse the slot behind the consumer.
    let attempted = qp.send_slot((read!(qp, req.wqe_index) as u32).wrapping_sub(1));
    let slot = match read!(attempted, state) {
        sys::wqe_state_error => attempted,
        _ => qp.send_slot(qp.send_queue().ring().consumer.wrapping_sub(1)),
    };
    submit(qp, watch, Evidence::Request(failed_request(qp, slot)), rcu);
}

/// The responder is completing a receive in error, or else sending a fatal NAK.
pub(super) fn request_rejected(
    responder: Responder<'_>,
    watch: &RxeWatch,
    completes_receive: bool,
    rcu: Rcu<'_>,
) {
    let qp = responder.qp();
    // UC and UD complete some receives in error and carry on.
    if read!(qp, resp.goto_error) == 0 || watch.has_failed() {
        return;
    }
    let Some(request) = responder.request() else {
        return;
    };
    let target = request.target().unwrap_or(Target {
        key: read!(qp, resp.rkey),
        address: read!(qp, resp.va),
        len: read!(qp, resp.resid),
    });
    let rejection = Rejection {
        request,
        nak: Nak::of(read!(qp, resp.aeth_syndrome)),
        mtu: read!(qp, mtu),
        previous: u8::try_from(read!(qp, resp.opcode)).ok().map(Opcode),
        target,
        region: region(qp, target.key, Side::Remote),
        receive: completes_receive.then(|| Receive {
            room: read!(qp, resp.srq_wqe.wqe.dma.resid),
            bad_buffer: has_bad_buffer(qp, qp.receive_buffers(), Access::LOCAL_WRITE),
        }),
    };
    submit(qp, watch, Evidence::Rejection(rejection), rcu);
}

/// Finds what is left in a QP that failed before we watched it.
///
/// RESET wipes the send ring, so a status there is from this failure. The responder's own
/// leftovers survive RESET, and prove nothing.
pub(super) fn recall(qp: RxeQp<'_>) -> Evidence<'static> {
    let mut slots = qp.send_queue().ring().slots().map(|at| qp.send_slot(at));
    match slots.find(|slot| !matches!(slot.status(), Status::SUCCESS | Status::FLUSHED)) {
        Some(slot) => Evidence::Request(FailedRequest {
            is_old: true,
            ..failed_request(qp, slot)
        }),
        None => Evidence::Nothing,
    }
}

fn failed_request(qp: RxeQp<'_>, slot: SendSlot<'_>) -> FailedRequest {
    FailedRequest {
        status: slot.status(),
        bad_buffer: read!(slot, mask) & sys::WR_WRITE_OR_SEND_MASK != 0
            && !slot.has_flag(sys::IB_SEND_INLINE)
            && has_bad_buffer(qp, slot.buffers, Access::NONE),
        is_old: false,
    }
}

fn has_bad_buffer(qp: RxeQp<'_>, buffers: ScatterList<'_>, needed: Access) -> bool {
    let mut buffers = buffers.entries().filter(|buffer| buffer.len > 0);
    buffers.any(|it| KeyFault::of(region(qp, it.key, Side::Local), it, needed).is_some())
}

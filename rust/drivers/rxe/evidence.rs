// SPDX-License-Identifier: GPL-2.0

//! Gathering the evidence of a failure while rxe still has it.

use super::{
    access::{
        keys::{look_up, Side},
        path::Path,
        qp::RxeQp,
        queue::{ScatterList, SendSlot},
        task::{Responder, Task},
    },
    send_queue,
    state::{RxeBackend, RxeWatch, QPS},
};
use crate::base::{live::read, rcu::Rcu};
use crate::diag::{
    evidence::Evidence,
    region::Buffer,
    rejection::{Receive, Rejection},
    request::FailedRequest,
    verbs::{QpState, Status, WorkRequest, WrOpcode},
    wire::{Nak, Target},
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
    // rxe moves on to the next PSN only once the network stack has taken the packet.
    let tracking = &watch.tracking;
    let was_handed_over = tracking.sees_packets
        && tracking
            .unsent
            .get()
            .is_some_and(|unsent| qp.next_psn().is_before(unsent));
    let path = Path::of_request(qp, slot);
    let request = FailedRequest {
        route: path.map(|path| qp.0.route(path.sgid_index, path.dgid)),
        packet_len: was_handed_over.then(|| tracking.lengths.latest.get().into()),
        sequence: send_queue::sequence(qp, watch),
        ..in_slot(qp, slot)
    };
    submit(qp, watch, Evidence::Request(request), rcu);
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
        previous: qp.previous_opcode(),
        qp_access: qp.access(),
        takes_reads: read!(qp, attr.max_dest_rd_atomic) > 0,
        buffer: look_up(qp, target, Side::Remote),
        offset: read!(qp, resp.offset),
        receive: completes_receive.then(|| Receive {
            request: WorkRequest {
                opcode: WrOpcode::Receive,
                len: qp.receive_buffers().len(),
                id: Some(read!(qp, resp.srq_wqe.wqe.wr_id)),
            },
            room: qp.receive_buffers().room(),
            buffer: current_buffer(qp, qp.receive_buffers()),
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
            ..in_slot(qp, slot)
        }),
        None => Evidence::Nothing,
    }
}

/// What a failed request's slot tells by itself.
fn in_slot(qp: RxeQp<'_>, slot: SendSlot<'_>) -> FailedRequest {
    // Inline data lies where the scatter list would.
    let buffers = (!slot.has_flag(sys::IB_SEND_INLINE)).then_some(slot.buffers);
    FailedRequest {
        status: slot.status(),
        request: slot.request(),
        buffer: buffers.and_then(|buffers| current_buffer(qp, buffers)),
        ..Default::default()
    }
}

fn current_buffer(qp: RxeQp<'_>, buffers: ScatterList<'_>) -> Option<Buffer> {
    Some(look_up(qp, buffers.current()?, Side::Local))
}

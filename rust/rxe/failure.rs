// SPDX-License-Identifier: GPL-2.0

//! Gathering the evidence of a failure while rxe still has it.

use super::{
    access::{Device, Keyed, Qp, Responder, ScatterList, Task},
    inspect,
    ledger::{Failure, Ledger},
    model::{
        cause::{self, status, Cause, Receive, Refusal, Region},
        wire::{access, Nak, Opcode, Target},
    },
    port::LEDGERS,
};
use crate::bindings;
use crate::ib::{read, trace, Rcu, Tick};

/// Records, counts and traces a failure, if it is the QP's first since RESET.
pub(super) fn note(qp: Qp<'_>, ledger: &Ledger, cause: Cause, target: Option<Target>) {
    ledger.failure.fill(|| {
        let rank = ledger.port.incidents.count_error(cause, target.is_some());
        let dest_qpn = inspect::path(qp).map_or(0, |path| path.dest_qpn);
        trace::qp_error(
            qp.core().device(),
            qp.core().number(),
            dest_qpn,
            cause.word(),
        );
        Failure {
            cause,
            target,
            seen: Some((Tick::now(), rank)),
        }
    });
}

/// `rxe_qp_error` has been called.
#[cold]
pub(super) fn entering_error(qp: Qp<'_>, rcu: Rcu<'_>) {
    let Some(ledger) = LEDGERS.get(qp.address(), rcu) else {
        return;
    };
    match Task::current(rcu) {
        Some(Task::Requester(_)) => request_failed(qp, ledger),
        // The refused request is gone by now. The packet probes have noted all that they could.
        Some(Task::Responder(_)) => note(qp, ledger, Cause::Unknown, None),
        // `modify_qp` sets the state first, and is noted by its own hook.
        None if read!(qp, attr.qp_state) == bindings::IB_QPS_ERR => {}
        // The only other caller is rxe's netdev notifier.
        None => note(qp, ledger, Cause::LinkDown, None),
    }
}

/// The requester or the completer has failed a work request.
pub(super) fn request_failed(qp: Qp<'_>, ledger: &Ledger) {
    if !ledger.failure.is_empty() {
        return;
    }
    // Each has stepped past it: the requester marks it, and the completer has consumed it. The
    // application may not reuse the slot behind the consumer.
    let attempted = (read!(qp, req.wqe_index) as u32).wrapping_sub(1);
    let index = match read!(qp.send_slot(attempted).0, state) {
        bindings::wqe_state_error => attempted,
        _ => qp.send_queue().ring().consumer.wrapping_sub(1),
    };
    let status = read!(qp.send_slot(index).0, status);
    if let Some(cause) = cause::of_request(status, || sends_from_bad_buffer(qp, index)) {
        note(qp, ledger, cause, None);
    }
}

/// The responder is completing a receive in error, or else sending a fatal NAK.
pub(super) fn request_refused(responder: Responder<'_>, ledger: &Ledger, completes_receive: bool) {
    let qp = responder.qp();
    // UC and UD complete some receives in error and carry on.
    if read!(qp, resp.goto_error) == 0 || !ledger.failure.is_empty() {
        return;
    }
    let Some(request) = responder.request() else {
        return;
    };
    let refusal = Refusal {
        request,
        nak: Nak::of(read!(qp, resp.aeth_syndrome)),
        mtu: read!(qp, mtu),
        previous: u8::try_from(read!(qp, resp.opcode)).ok().map(Opcode),
        remainder: Target {
            key: read!(qp, resp.rkey),
            address: read!(qp, resp.va),
            len: read!(qp, resp.resid),
        },
        receive: completes_receive.then(|| Receive {
            room: read!(qp, resp.srq_wqe.wqe.dma.resid),
            bad_buffer: has_bad_buffer(qp, qp.receive_buffers(), access::LOCAL_WRITE),
        }),
    };
    let target = (refusal.nak == Some(Nak::RemoteAccess)).then(|| refusal.target());
    note(
        qp,
        ledger,
        refusal.cause(|rkey| region(qp, rkey, true)),
        target,
    );
}

/// Finds what cause it can for a QP that failed before it had a ledger.
///
/// RESET wipes the send ring, so a status there is from this failure. The responder's own
/// leftovers survive RESET, and prove nothing.
pub(super) fn recall(qp: Qp<'_>, ledger: &Ledger) {
    if read!(qp, attr.qp_state) != bindings::IB_QPS_ERR {
        return;
    }
    let cause = qp.send_queue().ring().slots().find_map(|index| {
        match read!(qp.send_slot(index).0, status) {
            status::SUCCESS => None,
            // Its MR may have been deregistered since.
            status::LOCAL_OPERATION if sends_from_bad_buffer(qp, index) => Some(Cause::Unknown),
            status => cause::of_request(status, || false),
        }
    });
    ledger.failure.fill(|| Failure {
        cause: cause.unwrap_or(Cause::Unknown),
        target: None,
        seen: None,
    });
}

fn sends_from_bad_buffer(qp: Qp<'_>, index: u32) -> bool {
    let (request, buffers) = qp.send_slot(index);
    read!(request, mask) & bindings::WR_WRITE_OR_SEND_MASK != 0
        && read!(request, wr.send_flags) & bindings::IB_SEND_INLINE as u32 == 0
        && has_bad_buffer(qp, buffers, 0)
}

fn has_bad_buffer(qp: Qp<'_>, buffers: ScatterList<'_>, access: u32) -> bool {
    let mut buffers = buffers
        .entries()
        .into_iter()
        .flatten()
        .filter(|buffer| buffer.len > 0);
    buffers.any(|buffer| cause::key_fault(region(qp, buffer.key, false), buffer, access).is_some())
}

/// What a key gives this QP, by the rules of `lookup_mr` and `rxe_lookup_mw`.
fn region(qp: Qp<'_>, key: u32, remote: bool) -> Option<Region> {
    let pd = read!(qp, ibqp.pd);
    Device::from(qp.core().device()).with_keyed(key, |keyed| match keyed {
        Keyed::Mr(mr) => {
            let valid =
                key == if remote {
                    read!(mr, rkey)
                } else {
                    read!(mr, lkey)
                } && read!(mr, ibmr.pd) == pd
                    && read!(mr, state) == bindings::RXE_MR_STATE_VALID;
            let (start, len) = match read!(mr, ibmr.type_) {
                bindings::IB_MR_TYPE_DMA => (0, u64::MAX),
                _ => (read!(mr, ibmr.iova), read!(mr, ibmr.length)),
            };
            valid.then_some(Region {
                access: read!(mr, access) as u32,
                start,
                len,
            })
        }
        Keyed::Window(window) => {
            let (access, len) = (read!(window, access) as u32, read!(window, length));
            let valid = remote
                && key == read!(window, rkey)
                && read!(window, ibmw.pd) == pd
                && read!(window, state) == bindings::RXE_MW_STATE_VALID
                && (read!(window, ibmw.type_) != bindings::IB_MW_TYPE_2
                    || read!(window, qp) == qp.as_ptr())
                && len != 0;
            let start = if access & bindings::IB_ZERO_BASED != 0 {
                0
            } else {
                read!(window, addr)
            };
            valid.then_some(Region { access, start, len })
        }
    })
}

// SPDX-License-Identifier: GPL-2.0

//! What we do for each packet and completion. For healthy traffic it takes no lock, allocates
//! nothing, and writes only to the QP's ledger.
//!
//! The handlers are inlined into one callback, and what is rare is a tail call out of it. A call
//! that returned there would make every packet save registers.

use super::{
    access::{Cq, PacketInfo, Qp, Task},
    failure,
    ledger::Ledger,
    model::{
        cause::{status, Cause},
        wire::{Nak, Operation, Psn},
    },
    port::{CQS, LEDGERS},
};
use crate::bindings;
use crate::ib::{self, read, trace, Rcu};

/// Fires a packet's event, and then goes on with `rest`.
#[cold]
#[inline(never)]
fn trace_then(
    event: impl Fn(ib::Device<'_>, u32, u32, u32, u32),
    qp: Qp<'_>,
    info: PacketInfo<'_>,
    len: u32,
    ledger: &Ledger,
    rest: impl FnOnce(Qp<'_>, PacketInfo<'_>, u32, &Ledger),
) {
    let core = qp.core();
    event(
        core.device(),
        core.number(),
        info.opcode().0.into(),
        info.psn().get(),
        len,
    );
    rest(qp, info, len, ledger);
}

#[inline(always)]
pub(super) fn sent(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(ledger) = LEDGERS.get(qp.address(), rcu) else {
        return;
    };
    ledger.counts.tx_pkts.add(1);
    ledger.counts.tx_bytes.add(len.into());
    if trace::tx::is_on() {
        return trace_then(trace::tx, qp, info, len, ledger, |qp, info, len, ledger| {
            any_sent(qp, info, len, ledger, rcu)
        });
    }
    let (opcode, psn) = (info.opcode(), info.psn());
    if opcode.is_reliable_send_or_write() && ledger.unsent.is(psn) {
        first_sent(qp, ledger, psn, psn.plus(1));
    } else if !info.packet().is_ack() {
        any_sent(qp, info, len, ledger, rcu);
    }
}

/// Follows any packet that is sent. [`sent`] takes short cuts for the two commonest kinds.
#[inline(never)]
fn any_sent(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, ledger: &Ledger, rcu: Rcu<'_>) {
    let (opcode, psn) = (info.opcode(), info.psn());
    if !opcode.is_reliable() {
        ledger.requester.touch();
    } else if opcode.operation() == Operation::ReadResponse {
        // The expected PSN stands still until a long read is answered in full.
        ledger.responder.touch();
    } else if opcode.is_response() {
        if let Some(nak) = info.packet().nak() {
            nak_sent(qp, ledger, nak, psn, rcu);
        }
    } else if ledger
        .unsent
        .get()
        .is_some_and(|unsent| psn.is_before(unsent))
    {
        trace_then(
            trace::retransmit,
            qp,
            info,
            len,
            ledger,
            |qp, _, _, ledger| count_resent(qp, ledger),
        );
    } else {
        first_sent(qp, ledger, psn, info.packet().next_psn(|| read!(qp, mtu)));
    }
}

/// A request has been sent for the first time, and takes the PSNs before `next`.
#[inline(always)]
fn first_sent(qp: Qp<'_>, ledger: &Ledger, psn: Psn, next: Psn) {
    ledger.unsent.set(Some(next));
    if psn.get() == read!(qp, comp.psn) {
        // Nothing was outstanding, so any wait begins now.
        ledger.requester.touch();
    }
}

fn count_resent(qp: Qp<'_>, ledger: &Ledger) {
    ledger.counts.retrans_pkts.add(1);
    // The completer clears this flag when it next runs, which is after one packet.
    if read!(qp, comp.timeout_retry) != 0 {
        ledger.counts.ack_timeouts.add(1);
    }
}

#[cold]
fn nak_sent(qp: Qp<'_>, ledger: &Ledger, nak: Nak, psn: Psn, rcu: Rcu<'_>) {
    trace::nak(
        qp.core().device(),
        qp.core().number(),
        c"tx",
        nak.word(),
        psn.get(),
    );
    match (nak, Task::current(rcu)) {
        (Nak::Rnr, _) => ledger.counts.rnr_naks_sent.add(1),
        (Nak::Sequence, _) => ledger.counts.seq_naks_sent.add(1),
        (_, Some(Task::Responder(responder))) => failure::request_refused(responder, ledger, false),
        _ => {}
    }
}

/// Counts and traces a packet that has arrived, and then goes on with `rest`.
#[inline(always)]
fn received(
    qp: Qp<'_>,
    info: PacketInfo<'_>,
    len: u32,
    rcu: Rcu<'_>,
    rest: impl FnOnce(Qp<'_>, PacketInfo<'_>, u32, &Ledger),
) {
    let Some(ledger) = LEDGERS.get(qp.address(), rcu) else {
        return;
    };
    ledger.counts.rx_pkts.add(1);
    ledger.counts.rx_bytes.add(len.into());
    if trace::rx::is_on() {
        return trace_then(trace::rx, qp, info, len, ledger, rest);
    }
    rest(qp, info, len, ledger);
}

#[inline(always)]
pub(super) fn request_received(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    received(
        qp,
        info,
        len,
        rcu,
        #[inline(always)]
        |qp, info, _, ledger| {
            if info.opcode().is_reliable() {
                ledger.responder.observe(read!(qp, resp.psn));
            } else {
                ledger.responder.touch();
            }
        },
    );
}

/// Only RC has responses.
#[inline(always)]
pub(super) fn response_received(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    received(
        qp,
        info,
        len,
        rcu,
        #[inline(always)]
        |qp, info, _, ledger| {
            ledger.requester.observe(read!(qp, comp.psn));
            if !info.packet().is_ack() || ledger.not_ready.get().is_some() {
                any_response_received(qp, info, ledger);
            }
        },
    );
}

#[inline(never)]
fn any_response_received(qp: Qp<'_>, info: PacketInfo<'_>, ledger: &Ledger) {
    if let Some(nak) = info.packet().nak() {
        nak_received(qp, ledger, nak, info.psn());
    } else if ledger
        .not_ready
        .get()
        .is_some_and(|psn| !info.psn().is_before(psn))
    {
        ledger.not_ready.set(None);
    }
}

#[cold]
fn nak_received(qp: Qp<'_>, ledger: &Ledger, nak: Nak, psn: Psn) {
    trace::nak(
        qp.core().device(),
        qp.core().number(),
        c"rx",
        nak.word(),
        psn.get(),
    );
    match nak {
        Nak::Rnr => {
            ledger.counts.rnr_naks_rcvd.add(1);
            if !psn.is_before(Psn::new(read!(qp, comp.psn))) {
                ledger.not_ready.set(Some(psn));
            }
        }
        Nak::Sequence => ledger.counts.seq_naks_rcvd.add(1),
        _ => {}
    }
}

#[inline(always)]
pub(super) fn completed(cq: Cq<'_>, status: u32, rcu: Rcu<'_>) {
    // With a handler, rxe itself tells us of an overflow.
    if status != status::SUCCESS || read!(cq, ibcq.event_handler).is_none() {
        any_completed(cq, status, rcu);
    }
}

#[inline(never)]
fn any_completed(cq: Cq<'_>, status: u32, rcu: Rcu<'_>) {
    if status != status::SUCCESS {
        completed_in_error(status, rcu);
    }
    if read!(cq, ibcq.event_handler).is_none()
        && cq.kernel_ring().is_some_and(|ring| ring.is_full())
    {
        overflowed(cq, rcu);
    }
}

/// A completion in error does not say which queue it is from; the task that posts it does.
///
/// The cause is noted here, ahead of `rxe_qp_error`, or an application that sees the completion
/// and moves the QP to ERR could get in first.
#[cold]
fn completed_in_error(status: u32, rcu: Rcu<'_>) {
    let Some(task) = Task::current(rcu) else {
        return;
    };
    let qp = task.qp();
    let Some(ledger @ Ledger { counts, .. }) = LEDGERS.get(qp.address(), rcu) else {
        return;
    };
    let (queue, flushes, errors) = match task {
        Task::Requester(_) => (c"send", &counts.send_flushes, &counts.send_errors),
        Task::Responder(_) => (c"recv", &counts.receive_flushes, &counts.receive_errors),
    };
    trace::cqe_error(qp.core().device(), qp.core().number(), queue, status);
    if status == status::FLUSHED {
        return flushes.add(1);
    }
    errors.add(1);
    match task {
        Task::Requester(_) => failure::request_failed(qp, ledger),
        Task::Responder(responder) => failure::request_refused(responder, ledger, true),
    }
}

#[cold]
pub(super) fn overflowed(cq: Cq<'_>, rcu: Rcu<'_>) {
    if let Some(watch) = CQS.get(cq.address(), rcu) {
        watch.overflows.add(1);
        watch.port.incidents.overflows.add(1);
    }
    let Some(task) = Task::current(rcu) else {
        return;
    };
    let qp = task.qp();
    trace::cq_overflow(
        qp.core().device(),
        qp.core().number(),
        read!(cq, elem.index),
    );
    // rxe fails a QP for a lost receive completion, but not for a lost send completion.
    if let (Task::Responder(_), Some(ledger)) = (task, LEDGERS.get(qp.address(), rcu)) {
        if read!(qp, attr.qp_state) != bindings::IB_QPS_ERR {
            failure::note(qp, ledger, Cause::CqOverflow, None);
        }
    }
}

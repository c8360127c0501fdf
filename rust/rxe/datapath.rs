// SPDX-License-Identifier: GPL-2.0

//! What we do for each packet. For healthy traffic it takes no lock, allocates nothing, and writes
//! only to the QP's ledger.
//!
//! The handlers are inlined into one callback, and what is rare is a tail call out of it. A call
//! that returned there would make every packet save registers.

use super::{
    access::{PacketInfo, Qp, Task},
    failure,
    ledger::Ledger,
    model::wire::{Nak, Operation, Psn},
    port::LEDGERS,
};
use crate::ib::{self, read, trace, Rcu};

fn trace_packet(
    event: impl Fn(ib::Device<'_>, u32, u32, u32, u32),
    qp: Qp<'_>,
    info: PacketInfo<'_>,
    len: u32,
) {
    let (core, opcode) = (qp.core(), info.opcode().0.into());
    event(core.device(), core.number(), opcode, info.psn().get(), len);
}

#[inline(always)]
pub(super) fn sent(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(ledger) = LEDGERS.get(qp.address(), rcu) else {
        return;
    };
    ledger.counts.tx_pkts.add(1);
    ledger.counts.tx_bytes.add(len.into());
    let (opcode, psn) = (info.opcode(), info.psn());
    if trace::tx::is_on() {
        any_sent(qp, info, len, ledger, rcu);
    } else if opcode.is_reliable_send_or_write() && ledger.unsent.is(psn) {
        first_sent(qp, ledger, psn, psn.plus(1));
    } else if !info.packet().is_ack() {
        any_sent(qp, info, len, ledger, rcu);
    }
}

/// Follows any packet that is sent. [`sent`] takes short cuts for the two commonest kinds.
#[inline(never)]
fn any_sent(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, ledger: &Ledger, rcu: Rcu<'_>) {
    trace_packet(trace::tx, qp, info, len);
    let (opcode, psn) = (info.opcode(), info.psn());
    let is_resent = || ledger.unsent.get().is_some_and(|next| psn.is_before(next));
    if !opcode.is_reliable() {
        ledger.requester.touch();
    } else if opcode.operation() == Operation::ReadResponse {
        // The expected PSN stands still until a long read is answered in full.
        ledger.responder.touch();
    } else if let Some(nak) = info.packet().nak() {
        nak_sent(qp, ledger, nak, psn, rcu);
    } else if opcode.is_response() {
        // An acknowledgement follows a request, whose arrival was noted.
    } else if is_resent() {
        trace_packet(trace::retransmit, qp, info, len);
        count_resent(qp, ledger);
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

#[inline(always)]
fn count_received<'a>(qp: Qp<'_>, len: u32, rcu: Rcu<'a>) -> Option<&'a Ledger> {
    let ledger = LEDGERS.get(qp.address(), rcu)?;
    ledger.counts.rx_pkts.add(1);
    ledger.counts.rx_bytes.add(len.into());
    Some(ledger)
}

#[inline(always)]
pub(super) fn request_received(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(ledger) = count_received(qp, len, rcu) else {
        return;
    };
    if info.opcode().is_reliable() {
        ledger.responder.observe(read!(qp, resp.psn));
    } else {
        ledger.responder.touch();
    }
    if trace::rx::is_on() {
        trace_received(qp, info, len);
    }
}

#[inline(never)]
fn trace_received(qp: Qp<'_>, info: PacketInfo<'_>, len: u32) {
    trace_packet(trace::rx, qp, info, len);
}

/// Only RC has responses.
#[inline(always)]
pub(super) fn response_received(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(ledger) = count_received(qp, len, rcu) else {
        return;
    };
    ledger.requester.observe(read!(qp, comp.psn));
    if trace::rx::is_on() || !info.packet().is_ack() || ledger.not_ready.get().is_some() {
        any_response_received(qp, info, len, ledger);
    }
}

#[inline(never)]
fn any_response_received(qp: Qp<'_>, info: PacketInfo<'_>, len: u32, ledger: &Ledger) {
    trace_received(qp, info, len);
    let psn = info.psn();
    if let Some(nak) = info.packet().nak() {
        nak_received(qp, ledger, nak, psn);
    } else if ledger
        .not_ready
        .get()
        .is_some_and(|refused| !psn.is_before(refused))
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

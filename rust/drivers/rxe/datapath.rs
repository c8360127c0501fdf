// SPDX-License-Identifier: GPL-2.0

//! What we do for each packet. For healthy traffic it takes no lock, allocates nothing, and writes
//! only to the QP's watch.
//!
//! The handlers are inlined into one callback, and what is rare is a tail call out of it. A call
//! that returned there would make every packet save registers.

use super::{
    access::{driver::Rxe, packet::PacketInfo, qp::RxeQp, task::Task},
    evidence,
    state::{RxeWatch, QPS},
};
use crate::base::{live::read, rcu::Rcu};
use crate::diag::{
    counts::Count,
    wire::{Nak, Opcode, Operation, Psn},
};
use crate::ib::{device::Device, trace};

fn trace_packet(
    event: impl Fn(Device<'_, Rxe>, u32, Opcode, Psn, u32),
    qp: RxeQp<'_>,
    info: PacketInfo<'_>,
    len: u32,
) {
    event(qp.0.device(), qp.0.number(), info.opcode(), info.psn(), len);
}

/// A packet of `len` bytes is about to leave.
#[inline(always)]
pub(super) fn sent(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(watch) = QPS.get(qp.0.address(), rcu) else {
        return;
    };
    watch.count(Count::TxPackets, 1);
    watch.count(Count::TxBytes, len.into());
    let (opcode, psn) = (info.opcode(), info.psn());
    if trace::tx::is_on() {
        any_sent(qp, info, len, watch, rcu);
    } else if opcode.is_reliable_send_or_write() && watch.tracking.unsent.is(psn) {
        first_sent(qp, watch, psn, psn.plus(1));
    } else if !info.packet().is_ack() {
        any_sent(qp, info, len, watch, rcu);
    }
}

/// Follows any packet that is sent. [`sent`] takes short cuts for the two commonest kinds.
#[inline(never)]
fn any_sent(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, watch: &RxeWatch, rcu: Rcu<'_>) {
    trace_packet(trace::tx, qp, info, len);
    let (opcode, psn) = (info.opcode(), info.psn());
    let is_resent = || {
        watch
            .tracking
            .unsent
            .get()
            .is_some_and(|next| psn.is_before(next))
    };
    if !opcode.is_reliable() {
        watch.tracking.requester.touch();
    } else if opcode.operation() == Operation::ReadResponse {
        // The expected PSN stands still until a long read is answered in full.
        watch.tracking.responder.touch();
    } else if let Some(nak) = info.packet().nak() {
        nak_sent(qp, watch, nak, psn, rcu);
    } else if opcode.is_response() {
        // An acknowledgement follows a request, whose arrival was noted.
    } else if is_resent() {
        trace_packet(trace::retransmit, qp, info, len);
        count_resent(qp, watch);
    } else {
        first_sent(qp, watch, psn, info.packet().next_psn(|| read!(qp, mtu)));
    }
}

/// A request has been sent for the first time, and takes the PSNs before `next`.
#[inline(always)]
fn first_sent(qp: RxeQp<'_>, watch: &RxeWatch, psn: Psn, next: Psn) {
    watch.tracking.unsent.set(Some(next));
    if psn.get() == read!(qp, comp.psn) {
        // Nothing was outstanding, so any wait begins now.
        watch.tracking.requester.touch();
    }
}

fn count_resent(qp: RxeQp<'_>, watch: &RxeWatch) {
    watch.count(Count::Resends, 1);
    // The completer clears this flag when it next runs, which is after one packet.
    if read!(qp, comp.timeout_retry) != 0 {
        watch.count(Count::AckTimeouts, 1);
    }
}

#[cold]
fn nak_sent(qp: RxeQp<'_>, watch: &RxeWatch, nak: Nak, psn: Psn, rcu: Rcu<'_>) {
    trace::nak(qp.0.device(), qp.0.number(), "tx", nak, psn);
    match (nak, Task::current(&QPS, rcu)) {
        (Nak::Rnr, _) => watch.count(Count::RnrNaksSent, 1),
        (Nak::Sequence, _) => watch.count(Count::SequenceNaksSent, 1),
        (_, Some((Task::Responder(responder), _))) => {
            evidence::request_rejected(responder, watch, false, rcu);
        }
        _ => {}
    }
}

#[inline(always)]
fn count_received<'a>(qp: RxeQp<'_>, len: u32, rcu: Rcu<'a>) -> Option<&'a RxeWatch> {
    let watch = QPS.get(qp.0.address(), rcu)?;
    watch.count(Count::RxPackets, 1);
    watch.count(Count::RxBytes, len.into());
    Some(watch)
}

/// A request of `len` bytes has passed rxe's first checks.
#[inline(always)]
pub(super) fn request_received(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(watch) = count_received(qp, len, rcu) else {
        return;
    };
    if info.opcode().is_reliable() {
        watch.tracking.responder.observe(read!(qp, resp.psn));
    } else {
        watch.tracking.responder.touch();
    }
    if trace::rx::is_on() {
        trace_received(qp, info, len);
    }
}

#[inline(never)]
fn trace_received(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32) {
    trace_packet(trace::rx, qp, info, len);
}

/// A response of `len` bytes has passed rxe's first checks. Only RC has responses.
#[inline(always)]
pub(super) fn response_received(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(watch) = count_received(qp, len, rcu) else {
        return;
    };
    watch.tracking.requester.observe(read!(qp, comp.psn));
    if trace::rx::is_on() || !info.packet().is_ack() || watch.tracking.not_ready.get().is_some() {
        any_response_received(qp, info, len, watch);
    }
}

#[inline(never)]
fn any_response_received(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, watch: &RxeWatch) {
    trace_received(qp, info, len);
    let psn = info.psn();
    if let Some(nak) = info.packet().nak() {
        nak_received(qp, watch, nak, psn);
    } else if watch
        .tracking
        .not_ready
        .get()
        .is_some_and(|refused| !psn.is_before(refused))
    {
        watch.tracking.not_ready.set(None);
    }
}

#[cold]
fn nak_received(qp: RxeQp<'_>, watch: &RxeWatch, nak: Nak, psn: Psn) {
    trace::nak(qp.0.device(), qp.0.number(), "rx", nak, psn);
    match nak {
        Nak::Rnr => {
            watch.count(Count::RnrNaksReceived, 1);
            if !psn.is_before(qp.unacked_psn()) {
                watch.tracking.not_ready.set(Some(psn));
            }
        }
        Nak::Sequence => watch.count(Count::SequenceNaksReceived, 1),
        _ => {}
    }
}

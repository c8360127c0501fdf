// SPDX-License-Identifier: GPL-2.0

//! What we do for each packet. For healthy traffic it takes no lock, allocates nothing, and writes
//! only to the QP's watch.
//!
//! The handlers are inlined into one callback, and what is rare is a tail call out of it. A call
//! that returned there would make every packet save registers.

use super::{
    access::{
        driver::Rxe,
        packet::{PacketInfo, Received},
        qp::RxeQp,
        task::Task,
    },
    dropped, evidence,
    state::{RxeBackend, RxeWatch, QPS},
    unreliable,
};
use crate::base::{clock::Tick, live::read, rcu::Rcu};
use crate::diag::{
    counts::Count,
    wire::{Nak, Opcode, Operation, Psn},
};
use crate::features::monitor::Monitor;
use crate::ib::{device::Device, trace};

fn trace_packet(
    event: impl Fn(Device<'_, Rxe>, u32, Opcode, Psn, u32),
    qp: RxeQp<'_>,
    info: PacketInfo<'_>,
    len: u32,
) {
    event(qp.0.device(), qp.0.number(), info.opcode(), info.psn(), len);
}

fn count_mishap(qp: RxeQp<'_>, watch: &RxeWatch, count: Count, rcu: Rcu<'_>) {
    Monitor::<RxeBackend>::count_mishap(qp.0.device(), watch, count, rcu);
}

fn count_for_device(qp: RxeQp<'_>, count: Count, rcu: Rcu<'_>) {
    Monitor::<RxeBackend>::of(qp.0.device(), rcu).inspect(|it| it.count(count, 1));
}

/// A packet of `len` bytes is about to leave.
#[inline(always)]
pub(super) fn sent(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, rcu: Rcu<'_>) {
    let Some(watch) = QPS.get(qp.0.address(), rcu) else {
        return;
    };
    watch.count_sent(len);
    let (tracking, psn) = (&watch.tracking, info.psn());
    if trace::tx::is_on() {
        any_sent(qp, info, len, watch, rcu);
    } else if info.opcode().is_reliable_send_or_write()
        && tracking.unsent.is(psn)
        && !tracking.lengths.is_longest(len)
    {
        tracking.lengths.latest.set(len as u16);
        first_sent(qp, watch, psn, psn.plus(1));
        if info.packet().wants_answer() && tracking.round_trip.take_turn() {
            offer_for_timing(qp, watch, psn);
        }
    } else if !info.packet().is_ack() {
        any_sent(qp, info, len, watch, rcu);
    }
}

/// A packet that will be answered is sent for the first time, and it is its turn to be timed.
#[inline(never)]
fn offer_for_timing(qp: RxeQp<'_>, watch: &RxeWatch, psn: Psn) {
    let unacked = qp.unacked_psn();
    watch.tracking.lengths.forget_before(unacked);
    watch.tracking.round_trip.offer(psn, unacked);
}

/// Follows any packet that is sent. [`sent`] takes short cuts for the two commonest kinds.
#[inline(never)]
fn any_sent(qp: RxeQp<'_>, info: PacketInfo<'_>, len: u32, watch: &RxeWatch, rcu: Rcu<'_>) {
    trace_packet(trace::tx, qp, info, len);
    let (tracking, packet) = (&watch.tracking, info.packet());
    if packet.opcode.operation() == Operation::ReadResponse {
        // The expected PSN stands still until a long read is answered in full.
        return tracking.responder.touch();
    }
    if packet.opcode.is_response() {
        return packet
            .nak()
            .map_or((), |nak| nak_sent(qp, watch, nak, packet.psn, rcu));
    }
    tracking.lengths.latest.set(len as u16);
    if !packet.opcode.is_reliable() {
        unreliable::count_unsent(qp, tracking, packet.psn);
        tracking.unsent.set(Some(packet.psn.plus(1)));
        tracking.requester.touch();
    } else if tracking
        .unsent
        .get()
        .is_some_and(|it| packet.psn.is_before(it))
    {
        trace_packet(trace::retransmit, qp, info, len);
        resent(qp, watch, rcu);
    } else {
        let unacked = qp.unacked_psn();
        tracking.lengths.forget_before(unacked);
        if tracking.lengths.is_longest(len) {
            tracking.lengths.note_longest(len, packet.psn, unacked);
        }
        if packet.wants_answer() && tracking.round_trip.take_turn() {
            tracking.round_trip.offer(packet.psn, unacked);
        }
        first_sent(qp, watch, packet.psn, packet.next_psn(|| read!(qp, mtu)));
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

fn resent(qp: RxeQp<'_>, watch: &RxeWatch, rcu: Rcu<'_>) {
    count_mishap(qp, watch, Count::Resends, rcu);
    watch.tracking.last_resend.touch();
    watch.tracking.round_trip.cancel();
    // The completer clears this flag when it next runs, which is after one packet.
    if read!(qp, comp.timeout_retry) != 0 {
        count_mishap(qp, watch, Count::AckTimeouts, rcu);
    }
}

#[cold]
fn nak_sent(qp: RxeQp<'_>, watch: &RxeWatch, nak: Nak, psn: Psn, rcu: Rcu<'_>) {
    trace::nak(qp.0.device(), qp.0.number(), "tx", nak, psn);
    match (nak, Task::current(&QPS, rcu)) {
        (Nak::Rnr, _) => {
            count_mishap(qp, watch, Count::RnrNaksSent, rcu);
            // With a read in progress, it is the response that could not be sent.
            if read!(qp, resp.res).is_null() {
                count_for_device(qp, Count::OutOfBuffer, rcu);
            }
        }
        (Nak::Sequence, _) => count_mishap(qp, watch, Count::SequenceNaksSent, rcu),
        (_, Some((Task::Responder(responder), _))) => {
            evidence::request_rejected(responder, watch, false, rcu);
        }
        _ => {}
    }
}

/// Counts a packet for an RC QP, and gives the QP's watch unless the packet goes no further.
#[inline(always)]
fn accept<'a>(qp: RxeQp<'_>, received: Received<'_>, rcu: Rcu<'a>) -> Option<&'a RxeWatch> {
    let watch = QPS.get(qp.0.address(), rcu)?;
    if qp.is_in_error() {
        dropped::after_failure(qp, watch, received, rcu);
        return None;
    }
    watch.count_received(received.network_len());
    Some(watch)
}

/// An RC request has passed rxe's first checks.
#[inline(always)]
pub(super) fn request_received(qp: RxeQp<'_>, received: Received<'_>, rcu: Rcu<'_>) {
    let Some(watch) = accept(qp, received, rcu) else {
        return;
    };
    let now = Tick::now();
    watch.tracking.responder.observe(read!(qp, resp.psn), now);
    watch.tracking.heard.note_request(now);
    if trace::rx::is_on() {
        trace_received(qp, received);
    }
}

#[inline(never)]
fn trace_received(qp: RxeQp<'_>, received: Received<'_>) {
    let (packet, len) = (received.packet(), received.network_len());
    trace::rx(qp.0.device(), qp.0.number(), packet.opcode, packet.psn, len);
}

/// A response has passed rxe's first checks. Only RC has responses.
#[inline(always)]
pub(super) fn response_received(
    qp: RxeQp<'_>,
    info: PacketInfo<'_>,
    received: Received<'_>,
    rcu: Rcu<'_>,
) {
    let Some(watch) = accept(qp, received, rcu) else {
        return;
    };
    let (tracking, now) = (&watch.tracking, Tick::now());
    tracking.requester.observe(read!(qp, comp.psn), now);
    if trace::rx::is_on() || !info.packet().is_ack() || tracking.not_ready.get().is_some() {
        any_response_received(qp, info, received, watch, rcu);
    } else {
        tracking.heard.note_response(info.psn(), false, now);
        if tracking.round_trip.is_timing(info.psn()) {
            tracking.round_trip.answered(info.psn());
        }
    }
}

#[inline(never)]
fn any_response_received(
    qp: RxeQp<'_>,
    info: PacketInfo<'_>,
    received: Received<'_>,
    watch: &RxeWatch,
    rcu: Rcu<'_>,
) {
    if trace::rx::is_on() {
        trace_received(qp, received);
    }
    let (tracking, psn, nak) = (&watch.tracking, info.psn(), info.packet().nak());
    let due = tracking.heard.next_answer();
    tracking
        .heard
        .note_response(psn, nak == Some(Nak::Sequence), Tick::now());
    if let Some(nak) = nak {
        return nak_received(qp, watch, nak, psn, rcu);
    }
    tracking.round_trip.answered(psn);
    if tracking
        .not_ready
        .get()
        .is_some_and(|it| !psn.is_before(it))
    {
        tracking.not_ready.set(None);
    }
    // The peer answers in order, so what should have come before this was lost on the way back.
    let is_after_gap = due.is_some_and(|due| due.is_before(psn)) && qp.unacked_psn().is_before(psn);
    if is_after_gap && info.opcode().operation() == Operation::ReadResponse {
        count_for_device(qp, Count::LostReadResponses, rcu);
    }
}

#[cold]
fn nak_received(qp: RxeQp<'_>, watch: &RxeWatch, nak: Nak, psn: Psn, rcu: Rcu<'_>) {
    trace::nak(qp.0.device(), qp.0.number(), "rx", nak, psn);
    watch.tracking.round_trip.cancel();
    match nak {
        Nak::Rnr => {
            count_mishap(qp, watch, Count::RnrNaksReceived, rcu);
            if !psn.is_before(qp.unacked_psn()) {
                watch.tracking.not_ready.set(Some(psn));
            }
        }
        Nak::Sequence => {
            count_mishap(qp, watch, Count::SequenceNaksReceived, rcu);
            watch.tracking.last_sequence_nak.touch();
        }
        _ => {}
    }
}

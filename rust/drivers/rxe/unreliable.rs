// SPDX-License-Identifier: GPL-2.0

//! UC and UD, which drop packets even after they have taken them, and tell no one.
//!
//! So such a packet is counted only when the responder frees it, and its fate is known.

use super::{
    access::{packet::Received, qp::RxeQp},
    dropped,
    state::{RxeBackend, RxeWatch},
    tracking::Tracking,
};
use crate::base::{clock::Tick, live::read, rcu::Rcu};
use crate::diag::{
    counts::Count,
    drops::{DropReason, Unexecuted},
    verbs::{QpState, QpType},
    wire::{Packet, Psn},
    words::Word,
};
use crate::features::monitor::Monitor;
use crate::ib::trace;

/// Whether the responder has carried out the packet that it has just had.
fn was_executed(qp: RxeQp<'_>, tracking: &Tracking, packet: Packet<'_>) -> bool {
    if tracking.is_datagram {
        // Datagrams from several senders can have one PSN, but each is a message.
        let (before, now) = (tracking.messages.get(), read!(qp, resp.msn) as u16);
        tracking.messages.set(now);
        return now != before;
    }
    read!(qp, resp.drop_msg) == 0
        && read!(qp, resp.psn) == packet.psn.plus(1).get()
        && qp
            .previous_opcode()
            .is_some_and(|it| it.0 == packet.opcode.0)
}

/// The QP's responder is done with a packet.
pub(super) fn handled(qp: RxeQp<'_>, watch: &RxeWatch, received: Received<'_>, rcu: Rcu<'_>) {
    let (tracking, packet) = (&watch.tracking, received.packet());
    let spent_receive = tracking.spent_receive.get();
    tracking.spent_receive.set(false);
    // A packet that fails its QP is not lost in silence.
    let is_accepted = was_executed(qp, tracking, packet) || read!(qp, resp.goto_error) != 0;
    if is_accepted || !tracking.is_datagram {
        tracking.heard.note_request(Tick::now());
    }
    if is_accepted {
        let len = received.network_len();
        watch.count_received(len);
        tracking.responder.touch();
        tracking.dropping.set(0);
        return trace::rx(qp.0.device(), qp.0.number(), packet.opcode, packet.psn, len);
    }
    let unexecuted = Unexecuted {
        packet,
        had_receive: spent_receive || !read!(qp, resp.wqe).is_null(),
        expected: Psn::new(read!(qp, resp.psn)),
        previous: qp.previous_opcode(),
        dropping: DropReason::from_number(tracking.dropping.get().into()),
        drops_message: read!(qp, resp.drop_msg) != 0,
        qp_access: qp.access(),
        mtu: read!(qp, mtu),
    };
    let reason = match qp.state() {
        QpState::Reset | QpState::Error => DropReason::QpState,
        _ => unexecuted.reason(),
    };
    // What follows the last packet of a message cannot belong to it.
    let goes_on = !packet.opcode.ends_message();
    tracking
        .dropping
        .set(if goes_on { reason.number() as u8 } else { 0 });
    dropped::count(qp, &received.arrival(), reason, rcu);
}

/// Counts the UD sends before this PSN that were never sent.
///
/// rxe gives a send that is over the MTU a PSN and a completion, and no packet. So each leaves a
/// gap, which the next packet or a reader finds.
pub(super) fn count_unsent(qp: RxeQp<'_>, tracking: &Tracking, psn: Psn) {
    let Some(unsent) = tracking.unsent.get().filter(|unsent| unsent.is_before(psn)) else {
        return;
    };
    if qp.0.transport() == QpType::Ud && tracking.unsent.replace(Some(unsent), psn) {
        Rcu::read(|rcu| {
            let monitor = Monitor::<RxeBackend>::of(qp.0.device(), rcu);
            monitor.inspect(|it| it.count(Count::NotSentTooLong, psn.since(unsent).into()));
        });
    }
}

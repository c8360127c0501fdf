// SPDX-License-Identifier: GPL-2.0

//! Gathering the evidence on packets that never reach a QP's responder or completer.

use super::{
    access::{
        driver::{qp_address, Rxe},
        multicast::Groups,
        packet::Received,
        path::Path,
        qp::RxeQp,
    },
    state::{RxeBackend, RxeWatch, QPS},
};
use crate::base::{clock::Tick, live::read, rcu::Rcu};
use crate::diag::{
    drops::{Addressee, Arrival, DropReason},
    wire::MULTICAST_QPN,
};
use crate::features::{drops, failure};
use crate::ib::device::Device;
use crate::sys;

/// Counts a drop for this QP.
pub(super) fn count(qp: RxeQp<'_>, arrival: &Arrival<'_>, reason: DropReason, rcu: Rcu<'_>) {
    let addressee = (qp.0.number(), QPS.get(qp.0.address(), rcu));
    drops::record::<RxeBackend>(qp.0.device(), addressee, arrival, reason, rcu);
}

/// Counts a drop for the port alone.
fn count_for_port(
    device: Device<'_, Rxe>,
    arrival: &Arrival<'_>,
    reason: DropReason,
    rcu: Rcu<'_>,
) {
    let qpn = arrival.packet.dest_qpn().unwrap_or(0);
    drops::record::<RxeBackend>(device, (qpn, None), arrival, reason, rcu);
}

fn addressee(qp: RxeQp<'_>) -> Addressee {
    Addressee {
        transport: qp.0.transport(),
        state: qp.state(),
        addresses: Path::of_qp(qp).map(|path| (path.sgid, path.dgid)),
        qkey: match qp.0.number() {
            1 => sys::GSI_QKEY,
            _ => read!(qp, attr.qkey),
        },
    }
}

/// `rxe_rcv` has rejected a packet.
#[cold]
pub(super) fn rejected(device: Device<'_, Rxe>, received: Received<'_>, rcu: Rcu<'_>) {
    let arrival = received.arrival();
    let qpn = arrival.packet.dest_qpn();
    // Only the checksum is checked after the packet has been given its QP.
    let early = match received.qp_address() {
        Some(_) => Some(DropReason::Icrc),
        None => arrival.fault(),
    };
    if qpn == Some(MULTICAST_QPN) && early.is_none() {
        return Groups::with(device, |groups| {
            not_for_group(device, groups, &arrival, rcu)
        });
    }
    let Some(address) = qpn.and_then(|qpn| qp_address(device, qpn)) else {
        return count_for_port(device, &arrival, early.unwrap_or(DropReason::NoQp), rcu);
    };
    // If the QP would take the packet now, or is not whole, it has just been changed.
    let counted = QPS.with_qp(address, rcu, |qp, _| {
        let reason = early.or_else(|| arrival.fault_for(&addressee(RxeQp(qp))));
        count(
            RxeQp(qp),
            &arrival,
            reason.unwrap_or(DropReason::QpState),
            rcu,
        );
    });
    if counted.is_none() {
        count_for_port(device, &arrival, early.unwrap_or(DropReason::QpState), rcu);
    }
}

/// rxe has freed a sound multicast packet that the group's last member did not get.
fn not_for_group(device: Device<'_, Rxe>, groups: Groups<'_>, arrival: &Arrival<'_>, rcu: Rcu<'_>) {
    match groups.members(arrival.destination).last() {
        None => count_for_port(device, arrival, DropReason::NoQp, rcu),
        // The checksum is all that is left to be wrong, and then no member got the packet.
        Some(last) if arrival.fault_for(&addressee(last)).is_none() => {
            for member in groups.members(arrival.destination) {
                count(member, arrival, DropReason::Icrc, rcu);
            }
        }
        Some(_) => count_passed_over(groups, arrival, rcu),
    }
}

/// A member of a group gets a packet. rxe leaves no trace of those that it passes over, so they are
/// counted when the last member is served.
pub(super) fn member_served(
    qp: RxeQp<'_>,
    groups: Groups<'_>,
    received: Received<'_>,
    rcu: Rcu<'_>,
) {
    let arrival = received.arrival();
    let last = groups.members(arrival.destination).last();
    if last.is_some_and(|last| last.0.address() == qp.0.address()) {
        count_passed_over(groups, &arrival, rcu);
    }
}

fn count_passed_over(groups: Groups<'_>, arrival: &Arrival<'_>, rcu: Rcu<'_>) {
    for member in groups.members(arrival.destination) {
        if let Some(reason) = arrival.fault_for(&addressee(member)) {
            count(member, arrival, reason, rcu);
        }
    }
}

/// A packet has come for an RC QP in ERR, which rxe accepts and then throws away.
#[cold]
pub(super) fn after_failure(qp: RxeQp<'_>, watch: &RxeWatch, received: Received<'_>, rcu: Rcu<'_>) {
    let arrival = received.arrival();
    watch.tracking.heard.note_request(Tick::now());
    if arrival.packet.opcode.is_response() && !arrival.packet.psn.is_before(qp.unacked_psn()) {
        failure::answered_late(watch);
    }
    count(qp, &arrival, DropReason::QpState, rcu);
}

/// A UC or UD packet is freed outside its QP's responder, as the QP is reset or destroyed.
#[cold]
pub(super) fn drained(device: Device<'_, Rxe>, received: Received<'_>, rcu: Rcu<'_>) {
    // The responder of a QP without a watch ends up here too, and its packets may be fine.
    let watch = received
        .qp_address()
        .and_then(|address| QPS.get(address, rcu));
    if watch.is_none() {
        return;
    }
    let arrival = received.arrival();
    let qpn = arrival.packet.dest_qpn().unwrap_or(0);
    drops::record::<RxeBackend>(device, (qpn, watch), &arrival, DropReason::QpState, rcu);
}

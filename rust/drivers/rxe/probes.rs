// SPDX-License-Identifier: GPL-2.0

//! The functions of rxe's that we probe, and what their arguments mean.
//!
//! Each is called from another file of rxe's, so the compiler keeps it whole and out of line.
//!
//! rxe has no hook on its packet path, so a packet costs two hits: one as it leaves and one as it
//! arrives. About half of what a packet costs is ftrace's trampoline, our C callback and the
//! `kfree_skb` tracepoint. Counting requests as they are freed would save a hit, but the counts
//! could then lag behind a completion.

use core::mem::offset_of;

use kernel::prelude::*;

use super::{
    access::{
        driver::Rxe,
        multicast::Groups,
        objects::RxeCq,
        packet::{PacketInfo, Received},
        qp::RxeQp,
        task::Task,
    },
    completions, datapath, dropped, evidence,
    state::{RxeBackend, QPS},
    unreliable,
};
use crate::base::rcu::Rcu;
use crate::diag::{verbs::Status, wire::MULTICAST_QPN};
use crate::features::monitor::Monitor;
use crate::ib::{cq::Cq, device::Device, driver::Driver};
use crate::probe::{
    freed_packets::FreeListener,
    on_entry::{probe_list, Function, Hit, Probe},
};
use crate::sys::{ib_uverbs_wc, ib_wc, rxe_cq, rxe_pkt_info, sk_buff};
use crate::tables::attachment::observer_at;

probe_list! {
    /// Every probe.
    pub(super) struct AllProbes(Transmit, Request, Response, Completion, QpError);
}

probe_list! {
    /// The probes of `datapath=0`.
    pub(super) struct FailureProbes(QpError);
}

const fn in_rxe(name: &'static str) -> Function {
    Function::new(Rxe::MODULE, cfg!(CONFIG_RDMA_RXE = "y"), name)
}

/// The probe that sees each packet leave.
enum Transmit {}

// SAFETY: The function takes (skb, pkt), and rxe calls it once for each packet that it sends.
unsafe impl Probe for Transmit {
    const FUNCTION: Function = in_rxe("rxe_icrc_generate");

    #[inline(always)]
    unsafe fn handle(hit: Hit<'_>) {
        let (skb, info) = (
            hit.first as *const sk_buff,
            hit.second as *const rxe_pkt_info,
        );
        // SAFETY: The sending task owns the finished packet, and holds its QP.
        let (qp, info, len) = unsafe {
            (
                RxeQp::from_raw((*info).qp),
                PacketInfo::from_raw(info),
                (*skb).len,
            )
        };
        datapath::sent(qp, info, len, hit.rcu);
    }
}

/// # Safety
///
/// The arguments must be a QP and a packet that `rxe_rcv` is handing to it.
#[inline(always)]
unsafe fn arrival(hit: Hit<'_>) -> (RxeQp<'_>, PacketInfo<'_>, Received<'_>) {
    let (qp, skb) = (hit.first as *const _, hit.second as *const sk_buff);
    // SAFETY: The caller has accepted the packet, still owns it, and holds the QP.
    unsafe {
        (
            RxeQp::from_raw(qp),
            PacketInfo::of_received(skb),
            Received::from_raw(skb),
        )
    }
}

/// The probe that sees each request arrive.
enum Request {}

// SAFETY: The function takes (qp, skb), and only `rxe_rcv` calls it.
unsafe impl Probe for Request {
    const FUNCTION: Function = in_rxe("rxe_resp_queue_pkt");

    #[inline(always)]
    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: Those are its arguments.
        let (qp, info, received) = unsafe { arrival(hit) };
        if info.opcode().is_reliable() {
            datapath::request_received(qp, received, hit.rcu);
        } else {
            // SAFETY: We are in that call.
            unsafe { unreliable_request(qp, received, hit.rcu) };
        }
    }
}

/// # Safety
///
/// `rxe_rcv` must be handing this packet to this QP.
#[inline(never)]
unsafe fn unreliable_request(qp: RxeQp<'_>, received: Received<'_>, rcu: Rcu<'_>) {
    if received.packet().dest_qpn() == Some(MULTICAST_QPN) {
        // SAFETY: rxe hands a packet with that QPN to each member while it holds the lock.
        let groups = unsafe { Groups::already_locked(qp.0.device()) };
        dropped::member_served(qp, groups, received, rcu);
    }
}

/// The probe that sees each response arrive.
enum Response {}

// SAFETY: The function takes (qp, skb), and only `rxe_rcv` calls it.
unsafe impl Probe for Response {
    const FUNCTION: Function = in_rxe("rxe_comp_queue_pkt");

    #[inline(always)]
    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: Those are its arguments.
        let (qp, info, received) = unsafe { arrival(hit) };
        datapath::response_received(qp, info, received, hit.rcu);
    }
}

/// The probe that sees each completion.
enum Completion {}

// So the status can be read without knowing which of the two a completion is.
static_assert!(offset_of!(ib_wc, status) == offset_of!(ib_uverbs_wc, status));

// SAFETY: The function takes (cq, cqe, solicited).
unsafe impl Probe for Completion {
    const FUNCTION: Function = in_rxe("rxe_cq_post");

    #[inline(always)]
    unsafe fn handle(hit: Hit<'_>) {
        let (cq, completion) = (
            hit.first as *const rxe_cq,
            hit.second as *const ib_uverbs_wc,
        );
        // SAFETY: The caller's QP holds the CQ, and the completion is on the caller's stack.
        let (cq, status) = unsafe { (Cq::from_raw(&raw const (*cq).ibcq), (*completion).status) };
        completions::completed(RxeCq(cq), Status(status), hit.rcu);
    }
}

/// The probe that sees each QP leave for ERR.
enum QpError {}

// SAFETY: The function takes (qp).
unsafe impl Probe for QpError {
    const FUNCTION: Function = in_rxe("rxe_qp_error");

    #[inline(always)]
    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: The caller holds the QP.
        evidence::entering_error(unsafe { RxeQp::from_raw(hit.first as *const _) }, hit.rcu);
    }
}

/// The listener that sees the end of each packet that rxe has received.
pub(super) enum Freed {}

// SAFETY: It goes no further with a packet that is not one of those.
unsafe impl FreeListener for Freed {
    #[inline(always)]
    unsafe fn freed(skb: *const sk_buff, in_softirq: bool) {
        // SAFETY: By the contract.
        let Some(received) = (unsafe { Received::recognise(skb) }) else {
            return;
        };
        // Packets from the network meet `rxe_rcv` in a softirq, and those that it accepts are freed
        // in a task. One that loops back meets it in a task, but never has a wrong checksum.
        let is_rejected = in_softirq || received.qp_address().is_none();
        if is_rejected || !received.opcode().is_reliable() {
            // SAFETY: It is being freed.
            unsafe { freed_unanswered(received, is_rejected) };
        }
    }
}

/// # Safety
///
/// The packet must be on its way to being freed.
#[inline(never)]
unsafe fn freed_unanswered(received: Received<'_>, is_rejected: bool) {
    Rcu::read(|rcu| {
        let address = received.device_address();
        if observer_at::<Monitor<RxeBackend>>(address, rcu).is_none() {
            return;
        }
        // SAFETY: We have identified the device, and rxe holds it until the packet is freed.
        let device = unsafe { Device::from_raw(address as *const _) };
        if is_rejected {
            return dropped::rejected(device, received, rcu);
        }
        match Task::current(&QPS, rcu) {
            Some((Task::Responder(it), watch)) => {
                unreliable::handled(it.qp(), watch, received, rcu)
            }
            _ => dropped::drained(device, received, rcu),
        }
    });
}

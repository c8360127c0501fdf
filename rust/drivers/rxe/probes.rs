// SPDX-License-Identifier: GPL-2.0

//! The functions of rxe's that we probe, and what their arguments mean.
//!
//! Each is called from another file of rxe's, so the compiler keeps it whole and out of line.

use core::mem::offset_of;

use kernel::prelude::*;

use super::{
    access::{
        driver::Rxe,
        objects::RxeCq,
        packet::{network_len, PacketInfo},
        qp::RxeQp,
    },
    completions, datapath, evidence,
};
use crate::attach::probe::{probe_list, Function, Hit, Probe};
use crate::diag::verbs::Status;
use crate::ib::{cq::Cq, driver::Driver};
use crate::sys::{ib_uverbs_wc, ib_wc, rxe_cq, rxe_pkt_info, sk_buff};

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
unsafe fn arrival(hit: Hit<'_>) -> (RxeQp<'_>, PacketInfo<'_>, u32) {
    let (qp, skb) = (hit.first as *const _, hit.second as *const sk_buff);
    // SAFETY: The caller has accepted the packet, still owns it, and holds the QP.
    unsafe {
        (
            RxeQp::from_raw(qp),
            PacketInfo::of_received(skb),
            network_len(skb),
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
        let (qp, info, len) = unsafe { arrival(hit) };
        datapath::request_received(qp, info, len, hit.rcu);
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
        let (qp, info, len) = unsafe { arrival(hit) };
        datapath::response_received(qp, info, len, hit.rcu);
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

// SPDX-License-Identifier: GPL-2.0

//! The functions of rxe's that we probe, and what their arguments mean.

use kernel::prelude::*;

use super::{Cq, PacketInfo, Qp};
use crate::bindings::*;
use crate::ib::{Hit, Options, Probe, ProbeList, ProbeSet};
use crate::rxe::{completions, datapath, failure};

/// # Safety
///
/// For `rxe_icrc_generate(skb, pkt)`, which rxe calls once for each packet that it sends.
#[inline(always)]
unsafe fn on_send(hit: Hit<'_>) {
    let (skb, info) = (
        hit.first as *const sk_buff,
        hit.second as *const rxe_pkt_info,
    );
    // SAFETY: The sending task owns the finished packet, and holds its QP.
    let (qp, info, len) = unsafe { (Qp::new((*info).qp), PacketInfo(&*info), (*skb).len) };
    datapath::sent(qp, info, len, hit.rcu);
}

/// `skb->len - skb_network_offset(skb)`, which is how rxe counts a received packet.
///
/// # Safety
///
/// No one may write or free `skb` meanwhile.
unsafe fn network_len(skb: *const sk_buff) -> u32 {
    // SAFETY: By the contract, and `network_header` is a `u16` at that offset.
    unsafe {
        let header: u16 = skb
            .byte_add(RDMA_DFX_SKB_NETWORK_HEADER as usize)
            .cast::<u16>()
            .read();
        let headroom = (*skb).data.addr().wrapping_sub((*skb).head.addr()) as u32;
        (*skb)
            .len
            .wrapping_add(headroom)
            .wrapping_sub(header.into())
    }
}

/// # Safety
///
/// The arguments must be a QP and a packet that `rxe_rcv` is handing to it.
#[inline(always)]
unsafe fn arrival(hit: Hit<'_>) -> (Qp<'_>, PacketInfo<'_>, u32) {
    let skb = hit.second as *const sk_buff;
    // SAFETY: The caller has accepted the packet, still owns it, and holds the QP.
    unsafe {
        (
            Qp::new(hit.first as *const rxe_qp),
            PacketInfo::of_received(skb),
            network_len(skb),
        )
    }
}

/// # Safety
///
/// For `rxe_resp_queue_pkt(qp, skb)`.
#[inline(always)]
unsafe fn on_request(hit: Hit<'_>) {
    // SAFETY: By the contract.
    let (qp, info, len) = unsafe { arrival(hit) };
    datapath::request_received(qp, info, len, hit.rcu);
}

/// # Safety
///
/// For `rxe_comp_queue_pkt(qp, skb)`.
#[inline(always)]
unsafe fn on_response(hit: Hit<'_>) {
    // SAFETY: By the contract.
    let (qp, info, len) = unsafe { arrival(hit) };
    datapath::response_received(qp, info, len, hit.rcu);
}

// So that the status can be read without knowing which of the two a completion is.
static_assert!(core::mem::offset_of!(ib_wc, status) == core::mem::offset_of!(ib_uverbs_wc, status));

/// # Safety
///
/// For `rxe_cq_post(cq, cqe, solicited)`.
#[inline(always)]
unsafe fn on_completion(hit: Hit<'_>) {
    // SAFETY: The caller holds the CQ, and has the completion on its stack.
    let (cq, status) = unsafe {
        (
            Cq::new(hit.first as *const rxe_cq),
            (*(hit.second as *const ib_uverbs_wc)).status,
        )
    };
    completions::completed(cq, status, hit.rcu);
}

/// # Safety
///
/// For `rxe_qp_error(qp)`.
#[inline(always)]
unsafe fn on_error(hit: Hit<'_>) {
    // SAFETY: The caller holds the QP.
    failure::entering_error(unsafe { Qp::new(hit.first as *const rxe_qp) }, hit.rcu);
}

// SAFETY: Each handler is written for its function, and calls nothing of rxe's.
const ALL: [Probe; 5] = unsafe {
    [
        Probe::new("rxe_icrc_generate", on_send),
        Probe::new("rxe_resp_queue_pkt", on_request),
        Probe::new("rxe_comp_queue_pkt", on_response),
        Probe::new("rxe_cq_post", on_completion),
        ERROR,
    ]
};

// SAFETY: As above.
const ERROR: Probe = unsafe { Probe::new("rxe_qp_error", on_error) };

struct WithDatapath;

impl ProbeList for WithDatapath {
    const PROBES: &'static [Probe] = &ALL;
}

struct WithoutDatapath;

impl ProbeList for WithoutDatapath {
    const PROBES: &'static [Probe] = &[ERROR];
}

pub(in crate::rxe) fn probes(options: Options) -> ProbeSet {
    if options.datapath {
        ProbeSet::of::<WithDatapath>()
    } else {
        ProbeSet::of::<WithoutDatapath>()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The two work items of each QP, which tell what a probed function was called for.

use core::mem::offset_of;

use super::{driver::Rxe, packet::PacketInfo, qp::RxeQp};
use crate::base::{live::part, rcu::Rcu};
use crate::diag::wire::Packet;
use crate::sys::{self, rxe_qp};
use crate::tables::qps::{QpTable, Watch};

/// The half of a QP that this CPU is running.
#[derive(Clone, Copy)]
pub(crate) enum Task<'a> {
    /// This one runs the completer too.
    Requester(RxeQp<'a>),
    Responder(Responder<'a>),
}

/// A QP's responder, seen from within.
///
/// # Invariants
///
/// We are called from the QP's `recv_task`, which does not go on during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Responder<'a>(RxeQp<'a>);

impl<'a> Responder<'a> {
    /// The QP that it belongs to.
    pub(crate) fn qp(self) -> RxeQp<'a> {
        self.0
    }

    /// The request that it is working on.
    pub(crate) fn request(self) -> Option<Packet<'a>> {
        let list = part!(self.0, req_pkts).as_ptr();
        // SAFETY: Others only append to the list. Only this task removes and frees its head.
        unsafe {
            let skb = sys::rdma_dfx_skb_peek(list);
            (!skb.is_null()).then(|| PacketInfo::of_received(skb).packet())
        }
    }
}

impl<'a> Task<'a> {
    /// The task and its QP's watch, if we are in the work item of a watched QP.
    pub(crate) fn current<W: Watch>(qps: &QpTable<Rxe, W>, rcu: Rcu<'a>) -> Option<(Self, &'a W)> {
        // SAFETY: It can be called anywhere, and gives null outside a worker's own context.
        let work = unsafe { sys::current_work() }.addr();
        let owner = |offset| {
            let address = work.wrapping_sub(offset);
            let watch = qps.get(address, rcu)?;
            // SAFETY: A QP is watched at this address, so the work item is its own. The item holds
            // a reference on the QP, and cannot end within our critical section.
            Some((unsafe { RxeQp::from_raw(address as *const rxe_qp) }, watch))
        };
        if let Some((qp, watch)) = owner(offset_of!(rxe_qp, send_task.work)) {
            return Some((Self::Requester(qp), watch));
        }
        let (qp, watch) = owner(offset_of!(rxe_qp, recv_task.work))?;
        Some((Self::Responder(Responder(qp)), watch))
    }

    /// The QP that it belongs to.
    pub(crate) fn qp(self) -> RxeQp<'a> {
        let (Self::Requester(qp) | Self::Responder(Responder(qp))) = self;
        qp
    }
}

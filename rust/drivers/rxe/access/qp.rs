// SPDX-License-Identifier: GPL-2.0

//! rxe's QPs.

use super::{
    driver::{rxe_qp_of, state_of, Rxe},
    objects::{RxeCq, RxeSrq},
    queue::{Queue, ScatterList, SendSlot},
};
use crate::base::live::{part, read, Live};
use crate::diag::{
    verbs::{Access, QpState, QpType},
    wire::{Opcode, Psn},
};
use crate::ib::{cq::Cq, qp::Qp, srq::Srq};
use crate::sys::{self, rxe_qp};

/// One of rxe's QPs.
#[derive(Clone, Copy)]
pub(crate) struct RxeQp<'a>(pub(in crate::drivers::rxe) Qp<'a, Rxe>);

impl<'a> RxeQp<'a> {
    /// # Safety
    ///
    /// rxe must hold a reference on the QP for `'a`. Its destroy op waits for those before it frees
    /// anything.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: *const rxe_qp) -> Self {
        // SAFETY: By the contract. We probe rxe only once one of its devices is identified.
        Self(unsafe { Qp::from_raw(raw.cast()) })
    }

    /// rxe's structure, for `read!`.
    #[inline(always)]
    pub(crate) fn fields(self) -> Live<'a, rxe_qp> {
        rxe_qp_of(self.0)
    }

    /// Its state.
    pub(crate) fn state(self) -> QpState {
        state_of(self.0)
    }

    /// Whether it is in ERR. This is cheaper than [`RxeQp::state`].
    #[inline(always)]
    pub(crate) fn is_in_error(self) -> bool {
        read!(self, attr.qp_state) == sys::IB_QPS_ERR
    }

    /// Whether it is an RC QP.
    pub(crate) fn is_reliable(self) -> bool {
        self.0.transport() == QpType::Rc
    }

    /// The PSN of its next request packet.
    pub(crate) fn next_psn(self) -> Psn {
        Psn::new(read!(self, req.psn))
    }

    /// The oldest of its PSNs that is not acknowledged.
    pub(crate) fn unacked_psn(self) -> Psn {
        Psn::new(read!(self, comp.psn))
    }

    /// Whether the requester's settings mean anything.
    ///
    /// ERR can be reached without passing RTS, and then they are all still zero.
    pub(crate) fn has_been_ready_to_send(self) -> bool {
        match self.state() {
            QpState::ReadyToSend | QpState::Draining | QpState::SendError => true,
            QpState::Error => {
                let limits = [
                    read!(self, attr.timeout),
                    read!(self, attr.retry_cnt),
                    read!(self, attr.rnr_retry),
                ];
                limits != [0; 3] || read!(self, req.psn) != 0
            }
            _ => false,
        }
    }

    /// What it lets its peer do.
    pub(crate) fn access(self) -> Access {
        Access(read!(self, attr.qp_access_flags) as u32)
    }

    /// The opcode of the last request packet that its responder carried out, if it keeps one.
    pub(crate) fn previous_opcode(self) -> Option<Opcode> {
        u8::try_from(read!(self, resp.opcode)).ok().map(Opcode)
    }

    /// Its send ring.
    pub(crate) fn send_queue(self) -> Queue<'a> {
        // SAFETY: Every QP has one from creation to destruction, and it is never resized.
        unsafe { Queue::from_raw(read!(self, sq.queue)) }
    }

    /// Its receive ring. A QP on an SRQ has none.
    pub(crate) fn receive_queue(self) -> Option<Queue<'a>> {
        let queue = read!(self, rq.queue);
        // SAFETY: It stays from creation to destruction, and is never resized.
        (!queue.is_null()).then(|| unsafe { Queue::from_raw(queue) })
    }

    /// Its send CQ and its receive CQ.
    pub(crate) fn cqs(self) -> [RxeCq<'a>; 2] {
        [read!(self, scq), read!(self, rcq)]
            // SAFETY: Every QP has both, on its own device, and holds a reference on them.
            .map(|cq| RxeCq(unsafe { Cq::from_raw(&raw const (*cq).ibcq) }))
    }

    /// The SRQ that it receives through, if any.
    pub(crate) fn srq(self) -> Option<RxeSrq<'a>> {
        let srq = read!(self, srq);
        // SAFETY: A QP holds a reference on its SRQ, which is on its own device.
        (!srq.is_null()).then(|| RxeSrq(unsafe { Srq::from_raw(&raw const (*srq).ibsrq) }))
    }

    /// The slot of its send ring at any index.
    pub(crate) fn send_slot(self, index: u32) -> SendSlot<'a> {
        let max_sge = read!(self, sq.max_sge).unsigned_abs();
        // SAFETY: rxe sizes the slots by that number.
        unsafe { self.send_queue().send_slot(index, max_sge) }
    }

    /// The scatter list of the responder's private copy of its latest receive.
    pub(crate) fn receive_buffers(self) -> ScatterList<'a> {
        // SAFETY: The copy is followed by that many entries.
        unsafe { ScatterList::new(part!(self, resp.srq_wqe.wqe.dma), sys::RXE_MAX_SGE as u32) }
    }
}

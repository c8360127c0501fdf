// SPDX-License-Identifier: GPL-2.0

//! rxe's CQs and SRQs, whose rings can be resized at any time.

use kernel::container_of;

use super::{
    driver::Rxe,
    queue::{self, Queue},
};
use crate::base::live::{part, read, Live};
use crate::diag::ring::Ring;
use crate::ib::{cq::Cq, srq::Srq};
use crate::sys::{rxe_cq, rxe_srq};

/// One of rxe's CQs.
#[derive(Clone, Copy)]
pub(crate) struct RxeCq<'a>(pub(in crate::drivers::rxe) Cq<'a, Rxe>);

impl<'a> RxeCq<'a> {
    /// rxe's structure, for `read!`.
    pub(crate) fn fields(self) -> Live<'a, rxe_cq> {
        // SAFETY: By its brand, it lies in such a structure.
        unsafe { Live::new(container_of!(self.0.as_ptr(), rxe_cq, ibcq)) }
    }

    /// The device's number for it.
    pub(crate) fn number(self) -> u32 {
        read!(self, elem.index)
    }

    /// The KiB in its ring.
    pub(crate) fn kib(self) -> u64 {
        // SAFETY: A resize changes what is in the queue's structure, which itself stays.
        queue::kib(unsafe { Live::new(read!(self, queue)) })
    }

    /// Its indices. This takes the lock that `rxe_cq_post` takes.
    pub(crate) fn ring(self) -> Ring {
        // SAFETY: rxe initialises the lock with the CQ, and a resize takes it to swap buffers.
        unsafe { part!(self, cq_lock).with_irqsave(|| Queue::from_raw(read!(self, queue)).ring()) }
    }

    /// Its indices without a lock, if it is a CQ of the kernel's.
    pub(crate) fn kernel_ring(self) -> Option<Ring> {
        // SAFETY: Only user CQs can be resized.
        (!read!(self, is_user)).then(|| unsafe { Queue::from_raw(read!(self, queue)) }.ring())
    }
}

/// One of rxe's SRQs.
#[derive(Clone, Copy)]
pub(crate) struct RxeSrq<'a>(pub(in crate::drivers::rxe) Srq<'a, Rxe>);

impl<'a> RxeSrq<'a> {
    /// rxe's structure, for `read!`.
    pub(crate) fn fields(self) -> Live<'a, rxe_srq> {
        // SAFETY: By its brand, it lies in such a structure.
        unsafe { Live::new(container_of!(self.0.as_ptr(), rxe_srq, ibsrq)) }
    }

    /// Its indices. This takes the lock with which the responder takes a receive.
    pub(crate) fn ring(self) -> Ring {
        let lock = part!(self, rq.consumer_lock);
        // SAFETY: rxe initialises the lock with the SRQ, and a resize takes it to swap buffers.
        unsafe { lock.with_irqsave(|| Queue::from_raw(read!(self, rq.queue)).ring()) }
    }
}

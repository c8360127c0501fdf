// SPDX-License-Identifier: GPL-2.0

//! The rings of QPs, CQs and SRQs: their sizes, their record doorbells and their entries.

use super::{
    driver::{hns_cq, hns_qp, hns_srq, Hns},
    memory::RingMemory,
};
use crate::base::live::{part, read, Live};
use crate::diag::{
    hns::{
        decode::{Doorbell, QpShape},
        entries::{self, Completion},
        unpolled::CqShape,
    },
    verbs::{QpType, WorkRequest},
};
use crate::features::backend::Buffers;
use crate::ib::{cq::Cq, qp::Qp, srq::Srq};
use crate::sys::{self, hns_roce_db};

/// What the QP consists of.
pub(crate) fn qp_shape(qp: Qp<'_, Hns>) -> QpShape {
    let [send_cq, receive_cq] = qp.cqs().map(|cq| cq.is_some());
    QpShape {
        connected: !qp.transport().is_datagram(),
        send_ring: qp.transport() != QpType::XrcTarget,
        receive_ring: read!(hns_qp(qp), rq.wqe_cnt) != 0,
        send_cq,
        receive_cq,
    }
}

/// The sizes of the QP's rings, which lie one after the other in whole pages of the hardware.
pub(crate) fn qp_buffers(qp: Qp<'_, Hns>) -> Buffers {
    let (shape, qp) = (qp_shape(qp), hns_qp(qp));
    let (sge, receive, end) = (
        read!(qp, sge.offset),
        read!(qp, rq.offset),
        read!(qp, buff_size),
    );
    let kib = |from: u32, to: u32| u64::from(to.saturating_sub(from) / 1024);
    // The receiving end of XRC never sends, but the driver gives it a send buffer too.
    Buffers {
        send: Some(kib(0, sge)),
        sge: Some(kib(sge, receive)),
        receive: shape.receive_ring.then(|| kib(receive, end)),
    }
}

/// The KiB in the CQ's ring.
pub(crate) fn cq_buffer(cq: Cq<'_, Hns>) -> u64 {
    let cq = hns_cq(cq);
    let bytes = u64::from(read!(cq, cq_depth)) * u64::from(read!(cq, cqe_size).unsigned_abs());
    bytes.next_multiple_of(sys::HNS_HW_PAGE_SIZE.into()) / 1024
}

/// # Safety
///
/// `doorbell` must be part of an object that is between its create op and its destroy op.
unsafe fn last_written(doorbell: Live<'_, hns_roce_db>) -> Doorbell {
    let kernel = read!(doorbell, db_record);
    let word = if kernel.is_null() {
        read!(doorbell, virt_addr).cast()
    } else {
        kernel
    };
    // A process chooses the offset, and the driver does not check that the word fits the page.
    if !word.is_aligned() {
        return None;
    }
    // SAFETY: Both pointers are null, unless the create op has set one to a word in a page that
    // stays allocated and mapped until the destroy op.
    unsafe { Live::nullable(word) }.map(|word| u32::from_le(word.get()))
}

/// The record doorbell of the QP's receive ring.
pub(crate) fn rq_doorbell(qp: Qp<'_, Hns>) -> Doorbell {
    // SAFETY: By the invariant of `Qp`.
    unsafe { last_written(part!(hns_qp(qp), rdb)) }
}

/// The record doorbell of the CQ.
pub(crate) fn cq_doorbell(cq: Cq<'_, Hns>) -> Doorbell {
    // SAFETY: By the invariant of `Cq`.
    unsafe { last_written(part!(hns_cq(cq), db)) }
}

/// The record doorbell of the SRQ.
pub(crate) fn srq_doorbell(srq: Srq<'_, Hns>) -> Doorbell {
    // SAFETY: By the invariant of `Srq`.
    unsafe { last_written(part!(hns_srq(srq), rdb)) }
}

/// The size of the CQ's ring and of its entries.
pub(crate) fn cq_shape(cq: Cq<'_, Hns>) -> CqShape {
    CqShape {
        depth: read!(hns_cq(cq), cq_depth),
        entry_size: read!(hns_cq(cq), cqe_size).unsigned_abs() as usize,
    }
}

/// Copies a part of the CQ's ring. It works in any context.
pub(crate) fn read_cq(cq: Cq<'_, Hns>, offset: usize, out: &mut [u8]) -> Option<()> {
    // SAFETY: By the invariant of `Cq`.
    unsafe { RingMemory::new(part!(hns_cq(cq), mtr)) }.read(offset, out)
}

/// The position of the completion that the driver has polled last, if it is a kernel CQ.
pub(crate) fn last_polled(cq: Cq<'_, Hns>) -> u32 {
    read!(hns_cq(cq), cons_index).wrapping_sub(1)
}

/// A ring of work requests, whose entries have `1 << shift` bytes.
struct WorkRing<'a> {
    memory: RingMemory<'a>,
    offset: u32,
    depth: u32,
    shift: u32,
}

impl WorkRing<'_> {
    fn read<const N: usize>(&self, index: u16, within: usize) -> Option<[u8; N]> {
        let size = 1usize.checked_shl(self.shift)?;
        let slot = u32::from(index).checked_rem(self.depth)? as usize;
        let offset = slot.checked_mul(size)?.checked_add(self.offset as usize)?;
        let mut bytes = [0; N];
        (within.checked_add(N)? <= size).then_some(())?;
        self.memory.read(offset.checked_add(within)?, &mut bytes)?;
        Some(bytes)
    }
}

/// The request of the QP that a completion is for, as its ring has it now. It works in any context.
pub(crate) fn request(qp: Qp<'_, Hns>, completion: Completion) -> Option<WorkRequest> {
    let own = |queue: Live<'_, sys::hns_roce_wq>| WorkRing {
        // SAFETY: By the invariant of `Qp`.
        memory: unsafe { RingMemory::new(part!(hns_qp(qp), mtr)) },
        offset: read!(queue, offset),
        depth: read!(queue, wqe_cnt),
        shift: read!(queue, wqe_shift),
    };
    if !completion.is_receive {
        let head = own(part!(hns_qp(qp), sq)).read(completion.index, 0)?;
        return entries::send_request(&head, qp.transport().is_datagram());
    }
    let ring = match qp.srq().map(hns_srq) {
        None => own(part!(hns_qp(qp), rq)),
        Some(srq) => WorkRing {
            // SAFETY: By the invariant of `Srq`.
            memory: unsafe { RingMemory::new(part!(srq, buf_mtr)) },
            offset: 0,
            depth: read!(srq, wqe_cnt),
            shift: read!(srq, wqe_shift),
        },
    };
    entries::receive_request(|within| ring.read(completion.index, within))
}

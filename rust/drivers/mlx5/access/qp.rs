// SPDX-License-Identifier: GPL-2.0

//! A QP's state, its rings, and the requests in them.

use core::mem::offset_of;

use kernel::{error::to_result, prelude::*};

use super::{
    driver::{mlx5_qp, mlx5_srq, Mlx5},
    memory,
};
use crate::base::live::{part, read, Live};
use crate::diag::{
    mlx5::{
        completion::{ErrorCompletion, Queue},
        request::{self, Segment},
    },
    verbs::{QpState, QpType, WorkRequest},
};
use crate::features::backend::Buffers;
use crate::ib::{device::Registered, modify::state_from_raw, qp::Qp};
use crate::sys::{self, mlx5_ib_wq};

const SEGMENT: usize = size_of::<Segment>();

/// The address of the QP that has its `struct mlx5_core_qp` at this one, if it [`is_ordinary`].
pub(crate) fn address_around(core_qp: usize) -> usize {
    const OFFSET: usize = offset_of!(sys::mlx5_ib_qp, __bindgen_anon_1.trans_qp.base.mqp);
    core_qp.wrapping_sub(OFFSET)
}

/// Whether the device has one context and one buffer for the QP.
///
/// QP 1 stands for several others, and a raw Ethernet QP for separate queues.
pub(crate) fn is_ordinary(qp: Qp<'_, Mlx5>) -> bool {
    /// The driver's own QP for registrations, and DC's sending end.
    const PRIVATE: [sys::ib_qp_type; 2] = [sys::IB_QPT_RESERVED1, sys::IB_QPT_RESERVED3];

    let is_known = match qp.transport() {
        QpType::Rc | QpType::Uc | QpType::Ud | QpType::XrcInitiator | QpType::XrcTarget => true,
        _ => PRIVATE.contains(&read!(mlx5_qp(qp), type_)),
    };
    is_known && read!(mlx5_qp(qp), flags) & sys::IB_QP_CREATE_SOURCE_QPN as u32 == 0
}

/// The state that the driver has last set, or was last told by the firmware.
pub(crate) fn state(qp: Qp<'_, Mlx5>) -> Option<QpState> {
    (qp.transport() != QpType::Gsi).then(|| state_from_raw(read!(mlx5_qp(qp), state).into()))
}

/// Has the driver ask the firmware for the QP's state, as each dump does. It may sleep.
pub(crate) fn query(_: Registered<'_, Mlx5>, qp: Qp<'_, Mlx5>) -> Result {
    let (mut attr, mut init) = Default::default();
    // SAFETY: The QP is whole and its device registered. The driver only fills the two structures.
    to_result(unsafe { sys::ib_query_qp(qp.as_ptr(), &mut attr, 0, &mut init) })
}

/// The size of an entry of a ring, and of the whole ring.
fn sizes(ring: Live<'_, mlx5_ib_wq>) -> Option<(usize, usize)> {
    let entry = 1usize.checked_shl(read!(ring, wqe_shift).unsigned_abs())?;
    let count = usize::try_from(read!(ring, wqe_cnt)).ok()?;
    Some((entry, entry.checked_mul(count)?))
}

/// The sizes of the QP's rings.
pub(crate) fn buffers(qp: Qp<'_, Mlx5>) -> Buffers {
    let kib = |ring| sizes(ring).map(|(_, bytes)| bytes.div_ceil(1024) as u64);
    if !is_ordinary(qp) && qp.transport() != QpType::Gsi {
        return Buffers::default();
    }
    Buffers {
        send: kib(part!(mlx5_qp(qp), sq)),
        receive: kib(part!(mlx5_qp(qp), rq)).filter(|&kib| kib > 0),
        sge: None,
    }
}

/// A segment of the request at an index of one of the QP's rings, around whose end a send may wrap.
fn segment(qp: Qp<'_, Mlx5>, queue: Queue, index: u16, number: usize) -> Option<Segment> {
    let own = is_ordinary(qp).then(|| mlx5_qp(qp))?;
    let ring = match queue {
        Queue::Send => part!(own, sq),
        Queue::Receive => part!(own, rq),
    };
    let (entry, whole) = sizes(ring)?;
    let within = number.checked_mul(SEGMENT)?;
    (queue == Queue::Send || within < entry).then_some(())?;
    let offset = entry.checked_mul(index.into())?.checked_add(within)?;
    let start = usize::try_from(read!(ring, offset)).ok()?;
    let offset = start.checked_add(offset.checked_rem(whole)?)?;
    let mut segment = Segment::default();
    // SAFETY: An ordinary QP has this member of the union, and its buffer until its destroy op.
    unsafe {
        let pinned = read!(own, __bindgen_anon_1.trans_qp.base.ubuffer.umem);
        memory::read((pinned, part!(own, buf)), offset, &mut segment)?;
    }
    Some(segment)
}

/// The request of the QP that a completion is for, as its ring has it now. It works in any context.
pub(crate) fn request(qp: Qp<'_, Mlx5>, completion: ErrorCompletion) -> Option<WorkRequest> {
    let ErrorCompletion { queue, index, .. } = completion;
    let own = |number| segment(qp, queue, index, number);
    let srq = match (queue, qp.srq()) {
        (Queue::Send, _) => return request::send(index, qp.transport(), own),
        (Queue::Receive, None) => return request::receive(own),
        (Queue::Receive, Some(srq)) => mlx5_srq(srq),
    };
    let entry = 1usize.checked_shl(read!(srq, msrq.wqe_shift).unsigned_abs())?;
    request::receive(|number| {
        // An entry of an SRQ begins with the link to the next.
        let within = Some((number + 1) * SEGMENT).filter(|&within| within < entry)?;
        let offset = entry.checked_mul(index.into())?.checked_add(within)?;
        let mut segment = Segment::default();
        // SAFETY: An SRQ has its buffer until its destroy op.
        unsafe { memory::read((read!(srq, umem), part!(srq, buf)), offset, &mut segment) }?;
        Some(segment)
    })
}

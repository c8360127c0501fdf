// SPDX-License-Identifier: GPL-2.0

//! What an lkey or an rkey gives a QP, by the rules of rxe's `lookup_mr` and `rxe_lookup_mw`.

use kernel::bindings::{xa_load, xa_lock, xa_unlock};

use super::{driver::rxe_dev_of, qp::RxeQp};
use crate::base::live::{part, read, Live};
use crate::diag::{region::Region, verbs::Access};
use crate::sys::{self, rxe_mr, rxe_mw, rxe_pool, rxe_pool_elem};

/// Who presents a key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Local,
    Remote,
}

/// Looks at the object with this index. `look` must not sleep.
///
/// # Safety
///
/// The pool must be initialised, and hold objects of type `T`.
unsafe fn with_pooled<T, R>(
    pool: Live<'_, rxe_pool>,
    index: usize,
    look: impl FnOnce(Live<'_, T>) -> Option<R>,
) -> Option<R> {
    let table = part!(pool, xa).as_ptr().cast();
    // SAFETY: An entry is the pool element of a finished object. rxe takes this lock to remove it,
    // before the object is freed.
    unsafe {
        xa_lock(table);
        let element = Live::<rxe_pool_elem>::nullable(xa_load(table, index).cast());
        let found = element.and_then(|element| look(Live::new(read!(element, obj).cast())));
        xa_unlock(table);
        found
    }
}

/// The valid MR or window of the QP's PD that has this key.
///
/// It is for task context, as rxe takes its pools' locks with softirqs on.
pub(crate) fn region(qp: RxeQp<'_>, key: u32, side: Side) -> Option<Region> {
    let (device, index) = (rxe_dev_of(qp.0.device()), (key >> 8) as usize);
    if (sys::RXE_MIN_MW_INDEX..=sys::RXE_MAX_MW_INDEX).contains(&index) {
        let look =
            |window: Live<'_, _>| of_window(window, qp, key).filter(|_| side == Side::Remote);
        // SAFETY: rxe initialises its pools before it registers the device. This one has windows.
        unsafe { with_pooled(part!(device, mw_pool), index, look) }
    } else {
        // SAFETY: As above, and this one has MRs.
        unsafe { with_pooled(part!(device, mr_pool), index, |mr| of_mr(mr, qp, key, side)) }
    }
}

fn of_mr(mr: Live<'_, rxe_mr>, qp: RxeQp<'_>, key: u32, side: Side) -> Option<Region> {
    let own_key = match side {
        Side::Local => read!(mr, lkey),
        Side::Remote => read!(mr, rkey),
    };
    let valid = key == own_key
        && read!(mr, ibmr.pd) == read!(qp, ibqp.pd)
        && read!(mr, state) == sys::RXE_MR_STATE_VALID;
    let (start, len) = match read!(mr, ibmr.type_) {
        sys::IB_MR_TYPE_DMA => (0, u64::MAX),
        _ => (read!(mr, ibmr.iova), read!(mr, ibmr.length)),
    };
    let access = Access(read!(mr, access) as u32);
    valid.then_some(Region { access, start, len })
}

fn of_window(window: Live<'_, rxe_mw>, qp: RxeQp<'_>, key: u32) -> Option<Region> {
    let (access, len) = (Access(read!(window, access) as u32), read!(window, length));
    let is_for_another_qp =
        read!(window, ibmw.type_) == sys::IB_MW_TYPE_2 && read!(window, qp) != qp.fields().as_ptr();
    let valid = key == read!(window, rkey)
        && read!(window, ibmw.pd) == read!(qp, ibqp.pd)
        && read!(window, state) == sys::RXE_MW_STATE_VALID
        && !is_for_another_qp
        && len != 0;
    let start = match access.contains(Access::ZERO_BASED) {
        true => 0,
        false => read!(window, addr),
    };
    valid.then_some(Region { access, start, len })
}

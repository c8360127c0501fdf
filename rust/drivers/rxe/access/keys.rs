// SPDX-License-Identifier: GPL-2.0

//! What an lkey or an rkey gives a QP, by the rules of rxe's `lookup_mr` and `rxe_lookup_mw`.

use super::{driver::rxe_dev_of, pool::with_pooled, qp::RxeQp};
use crate::base::live::{part, read, Live};
use crate::diag::{
    region::{Buffer, Region},
    verbs::Access,
    wire::Target,
};
use crate::sys::{self, rxe_mr, rxe_mw};

/// Who presents a key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Local,
    Remote,
}

/// Looks up the key of some memory, in task context.
pub(crate) fn look_up(qp: RxeQp<'_>, target: Target, side: Side) -> Buffer {
    let region = region(qp, target.key, side);
    Buffer { target, region }
}

/// The valid MR or window that has this key.
fn region(qp: RxeQp<'_>, key: u32, side: Side) -> Option<Region> {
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
    let valid = key == own_key && read!(mr, state) == sys::RXE_MR_STATE_VALID;
    let (start, len) = match read!(mr, ibmr.type_) {
        sys::IB_MR_TYPE_DMA => (0, u64::MAX),
        _ => (read!(mr, ibmr.iova), read!(mr, ibmr.length)),
    };
    let access = Access(read!(mr, access) as u32);
    let in_own_pd = read!(mr, ibmr.pd) == read!(qp, ibqp.pd);
    valid.then_some(Region {
        access,
        start,
        len,
        in_own_pd,
    })
}

fn of_window(window: Live<'_, rxe_mw>, qp: RxeQp<'_>, key: u32) -> Option<Region> {
    let (access, len) = (Access(read!(window, access) as u32), read!(window, length));
    let is_for_another_qp =
        read!(window, ibmw.type_) == sys::IB_MW_TYPE_2 && read!(window, qp) != qp.fields().as_ptr();
    let valid = key == read!(window, rkey)
        && read!(window, state) == sys::RXE_MW_STATE_VALID
        && !is_for_another_qp
        && len != 0;
    let start = match access.contains(Access::ZERO_BASED) {
        true => 0,
        false => read!(window, addr),
    };
    let in_own_pd = read!(window, ibmw.pd) == read!(qp, ibqp.pd);
    valid.then_some(Region {
        access,
        start,
        len,
        in_own_pd,
    })
}

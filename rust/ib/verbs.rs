// SPDX-License-Identifier: GPL-2.0

//! Hooks around the driver's verbs, for lifecycle events and counters.
//!
//! Each passes its arguments and the driver's result through untouched. The core holds the objects
//! that it passes for the length of the call, and frees a QP, CQ or PD only after it.

use kernel::{error::from_err_ptr, prelude::*};

use super::{attachment::Call, read, stats::Tally, trace, Modification, Mr, Pd};
use crate::bindings::{self, ib_cq, ib_device_ops, ib_mr, ib_pd, ib_qp, ib_udata};

pub(super) fn hook(ops: &mut ib_device_ops) {
    macro_rules! wrap {
        ($($op:ident)+) => {$(
            if ops.$op.is_some() {
                ops.$op = Some($op);
            }
        )+};
    }
    wrap!(create_qp modify_qp destroy_qp create_cq destroy_cq alloc_pd dealloc_pd);
    wrap!(reg_user_mr alloc_mr rereg_user_mr dereg_mr);
}

/// What an op returns.
trait Outcome {
    fn unsupported() -> Self;
}

impl Outcome for c_int {
    fn unsupported() -> Self {
        crate::compat::unsupported().to_errno()
    }
}

impl Outcome for *mut ib_mr {
    fn unsupported() -> Self {
        crate::compat::unsupported().to_ptr()
    }
}

/// Defines a hook. The first argument is an object, which the body gets as a `Live`; `$driver()`
/// calls the driver's op.
macro_rules! hook {
    (
        fn $op:ident($object:ident: $kind:ident $(, $argument:ident: $type:ty)*) -> $outcome:ty,
        |$call:ident, $driver:ident| $body:block
    ) => {
        /// # Safety
        ///
        /// Only for the core to call, as the op of this name.
        unsafe extern "C" fn $op(raw: *mut $kind $(, $argument: $type)*) -> $outcome {
            // SAFETY: The core has set the object's device, and holds both.
            let $object = unsafe { super::Live::new(raw) };
            let $call = Call::enter($object.device());
            let $driver = || match read!($call.driver_ops(), $op) {
                // SAFETY: This is the call that the core meant to make. Each body makes it once.
                Some(op) => unsafe { op(raw $(, $argument)*) },
                None => <$outcome>::unsupported(),
            };
            $body
        }
    };
}

hook! {
    fn create_qp(qp: ib_qp, init: *mut bindings::ib_qp_init_attr, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        let ret = driver();
        if let (0, Some(backend)) = (ret, call.backend()) {
            backend.qp_added(qp);
            call.count(Tally::QpCreated);
            let pdn = qp.pd().map_or(0, |pd| backend.pd_number(pd));
            trace::qp_create(call.device, qp.number(), read!(qp, qp_type), pdn);
        }
        ret
    }
}

hook! {
    fn modify_qp(qp: ib_qp, attr: *mut bindings::ib_qp_attr, mask: c_int, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        let Some(backend) = call.backend() else {
            return driver();
        };
        // In case its creation raced with our attaching, or found no memory.
        backend.qp_added(qp);
        let (from, mask) = (backend.qp_state(qp), mask as u32);
        // SAFETY: The core passes attributes that only it writes.
        let asked = unsafe { (*attr).qp_state };
        let to = if mask & bindings::IB_QP_STATE != 0 { asked } else { from };
        let ret = driver();
        trace::qp_modify(call.device, qp.number(), from, to, mask, ret.unsigned_abs());
        if ret == 0 {
            // SAFETY: As above.
            let dest_qpn = unsafe { (*attr).dest_qp_num };
            let dest_qpn = (mask & bindings::IB_QP_DEST_QPN != 0).then_some(dest_qpn);
            backend.qp_modified(qp, &Modification { from, to, mask, dest_qpn });
        }
        ret
    }
}

hook! {
    fn destroy_qp(qp: ib_qp, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        let number = qp.number();
        let ret = driver();
        if let (0, Some(backend)) = (ret, call.backend()) {
            backend.qp_removed(qp.address());
            call.count(Tally::QpDestroyed);
            trace::qp_destroy(call.device, number);
        }
        ret
    }
}

hook! {
    fn create_cq(cq: ib_cq, init: *const bindings::ib_cq_init_attr, attrs: *mut bindings::uverbs_attr_bundle) -> c_int,
    |call, driver| {
        let ret = driver();
        if let (0, Some(backend)) = (ret, call.backend()) {
            backend.cq_added(cq);
        }
        ret
    }
}

hook! {
    fn destroy_cq(cq: ib_cq, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        // First, because `ib_free_cq` frees the CQ even if the driver fails.
        call.backend().inspect(|backend| backend.cq_removed(cq.address()));
        driver()
    }
}

hook! {
    fn alloc_pd(pd: ib_pd, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        let ret = driver();
        if let (0, Some(backend)) = (ret, call.backend()) {
            trace::pd_alloc(call.device, backend.pd_number(pd));
        }
        ret
    }
}

hook! {
    fn dealloc_pd(pd: ib_pd, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        let number = call.backend().map(|backend| backend.pd_number(pd));
        let ret = driver();
        if let (0, Some(number)) = (ret, number) {
            trace::pd_dealloc(call.device, number);
        }
        ret
    }
}

/// # Safety
///
/// `outcome` must be what the driver's op for a new MR has just returned.
unsafe fn mr_registered(call: &Call<'_>, pd: Pd<'_>, outcome: *mut ib_mr, len: u64, access: u32) {
    if let (Ok(mr), Some(backend)) = (from_err_ptr(outcome), call.backend()) {
        // SAFETY: No one can free the MR before the core has it.
        let number = backend.mr_number(unsafe { Mr::new(mr) });
        call.count(Tally::MrRegistered);
        trace::mr_reg(call.device, number, backend.pd_number(pd), len, access);
    }
}

hook! {
    fn reg_user_mr(
        pd: ib_pd, start: u64, len: u64, iova: u64, access: c_int,
        dmah: *mut bindings::ib_dmah, udata: *mut ib_udata
    ) -> *mut ib_mr,
    |call, driver| {
        let mr = driver();
        // SAFETY: The driver has just returned it.
        unsafe { mr_registered(&call, pd, mr, len, access as u32) };
        mr
    }
}

hook! {
    fn alloc_mr(pd: ib_pd, kind: bindings::ib_mr_type, max_pages: u32) -> *mut ib_mr,
    |call, driver| {
        let mr = driver();
        // SAFETY: The driver has just returned it.
        unsafe { mr_registered(&call, pd, mr, 0, 0) };
        mr
    }
}

hook! {
    fn rereg_user_mr(
        mr: ib_mr, changed: c_int, start: u64, len: u64, iova: u64, access: c_int,
        pd: *mut ib_pd, udata: *mut ib_udata
    ) -> *mut ib_mr,
    |call, driver| {
        let replacement = driver();
        // SAFETY: The core holds the PD that the MR is to have, whether or not it changes.
        let pd = unsafe { Pd::new(pd) };
        let changed = changed as u32;
        let len = if changed & bindings::IB_MR_REREG_TRANS != 0 { len } else { read!(mr, length) };
        if !replacement.is_null() {
            // SAFETY: The driver has just returned it. The core will deregister the old one.
            unsafe { mr_registered(&call, pd, replacement, len, access as u32) };
        } else if let Some(backend) = call.backend() {
            trace::mr_rereg(call.device, backend.mr_number(mr), backend.pd_number(pd), len, changed);
        }
        replacement
    }
}

hook! {
    fn dereg_mr(mr: ib_mr, udata: *mut ib_udata) -> c_int,
    |call, driver| {
        // Read first, as the driver frees the MR. A PD's internal MR was never counted.
        let counted = call.backend().filter(|_| read!(mr, type_) != bindings::IB_MR_TYPE_DMA);
        let facts = counted.map(|backend| (backend.mr_number(mr), read!(mr, length)));
        let ret = driver();
        if let (0, Some((number, len))) = (ret, facts) {
            call.count(Tally::MrDeregistered);
            trace::mr_dereg(call.device, number, len);
        }
        ret
    }
}

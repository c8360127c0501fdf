// SPDX-License-Identifier: GPL-2.0

//! Hooks around the driver's verbs.
//!
//! Each passes its arguments and the driver's result through untouched. The core holds the objects
//! that it passes for the length of the call, and has set the device of each. It frees a QP, CQ or
//! PD only after the call.

use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
};

use crate::attach::{
    call::Call,
    observer::{MrFacts, NewQp, Observer, Verb},
};
use crate::base::{
    compat::unsupported,
    live::{read, Live},
};
use crate::diag::verbs::Access;
use crate::ib::{
    cq::Cq,
    driver::Driver,
    mr::{DriverMr, Mr},
    pd::Pd,
    qp::{Modification, Qp},
};
use crate::sys::{self, ib_cq, ib_device_ops, ib_mr, ib_pd, ib_qp, ib_udata};

/// The core tests some ops to see what a device supports, so only those that exist are wrapped.
fn wrap<F>(op: &mut Option<F>, hook: F) {
    if op.is_some() {
        *op = Some(hook);
    }
}

/// Hooks the verbs that end an object. They go in first, so that we see the end of whatever we see.
pub(in crate::attach) fn hook_ends<O: Observer>(ops: &mut ib_device_ops) {
    wrap(&mut ops.destroy_qp, destroy_qp::<O>);
    wrap(&mut ops.destroy_cq, destroy_cq::<O>);
    wrap(&mut ops.dealloc_pd, dealloc_pd::<O>);
    wrap(&mut ops.dereg_mr, dereg_mr::<O>);
}

/// Hooks every verb that we follow.
pub(in crate::attach) fn hook<O: Observer>(ops: &mut ib_device_ops) {
    hook_ends::<O>(ops);
    wrap(&mut ops.create_qp, create_qp::<O>);
    wrap(&mut ops.modify_qp, modify_qp::<O>);
    wrap(&mut ops.create_cq, create_cq::<O>);
    wrap(&mut ops.alloc_pd, alloc_pd::<O>);
    wrap(&mut ops.reg_user_mr, reg_user_mr::<O>);
    wrap(&mut ops.reg_user_mr_dmabuf, reg_user_mr_dmabuf::<O>);
    wrap(&mut ops.alloc_mr, alloc_mr::<O>);
    wrap(&mut ops.rereg_user_mr, rereg_user_mr::<O>);
}

/// Calls the driver's op. A hook is only installed over one, but the type cannot say so.
fn forward<F>(op: Option<F>, call: impl FnOnce(F) -> c_int) -> c_int {
    op.map_or(unsupported().to_errno(), call)
}

/// As [`forward`], for an op that returns an MR.
fn forward_mr<F>(op: Option<F>, call: impl FnOnce(F) -> *mut ib_mr) -> *mut ib_mr {
    op.map_or(unsupported().to_ptr(), call)
}

/// # Safety
///
/// Only the core may call it, as the op of this name. The same goes for each hook below.
unsafe extern "C" fn create_qp<O: Observer>(
    raw: *mut ib_qp,
    init: *mut sys::ib_qp_init_attr,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the QP and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let op = read!(call.driver_ops(), create_qp);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, init, udata) });
    call.report(Verb::CreateQp(to_result(ret).map(|()| {
        // SAFETY: The driver has made it, and no one can destroy it before the core has it.
        let qp = unsafe { Qp::from_raw(raw) };
        call.attachment().inspect(|it| it.watch_qp(qp));
        NewQp {
            qpn: qp.number(),
            transport: qp.transport(),
            pdn: qp.pd().map_or(0, O::Driver::pd_number),
        }
    })));
    ret
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn modify_qp<O: Observer>(
    raw: *mut ib_qp,
    attr: *mut sys::ib_qp_attr,
    mask: c_int,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the QP, its device and the attributes.
    let (call, qp, asked) = unsafe {
        (
            Call::<O>::enter((*raw).device),
            Qp::from_raw(raw),
            Live::new(attr),
        )
    };
    call.attachment().inspect(|it| it.begin_modify(qp));
    let change = Modification::new(O::Driver::qp_state(qp), asked, mask as u32);
    let op = read!(call.driver_ops(), modify_qp);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, attr, mask, udata) });
    if let Some(attachment) = call.attachment() {
        attachment
            .observer
            .modify_returned(qp, &change, to_result(ret));
    }
    ret
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn destroy_qp<O: Observer>(raw: *mut ib_qp, udata: *mut ib_udata) -> c_int {
    // SAFETY: The core holds the QP and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let qpn = {
        // SAFETY: The driver has not begun to destroy it yet.
        let qp = unsafe { Qp::from_raw(raw) };
        if let Some(attachment) = call.attachment() {
            attachment.observer.destroying(qp);
            attachment.qps.dying(qp);
        }
        qp.number()
    };
    let op = read!(call.driver_ops(), destroy_qp);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    if ret == 0 {
        call.attachment().inspect(|it| it.qps.remove(raw.addr()));
        call.report(Verb::DestroyQp { qpn });
    }
    ret
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn create_cq<O: Observer>(
    raw: *mut ib_cq,
    init: *const sys::ib_cq_init_attr,
    attrs: *mut sys::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: The core holds the CQ and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let op = read!(call.driver_ops(), create_cq);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, init, attrs) });
    if let (0, Some(attachment)) = (ret, call.attachment()) {
        // SAFETY: The driver has made it, and no one can destroy it before the core has it.
        attachment.watch_cq(unsafe { Cq::from_raw(raw) });
    }
    ret
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn destroy_cq<O: Observer>(raw: *mut ib_cq, udata: *mut ib_udata) -> c_int {
    // SAFETY: The core holds the CQ and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    // This comes first, because `ib_free_cq` frees the CQ even if the driver fails.
    if let Some(attachment) = call.attachment() {
        // SAFETY: The driver has not begun to destroy it yet.
        let cq = unsafe { Cq::<O::Driver>::from_raw(raw) };
        attachment.cqs.remove(cq);
    }
    let op = read!(call.driver_ops(), destroy_cq);
    // SAFETY: This is the call that the core meant to make.
    forward(op, |op| unsafe { op(raw, udata) })
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn alloc_pd<O: Observer>(raw: *mut ib_pd, udata: *mut ib_udata) -> c_int {
    // SAFETY: The core holds the PD and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let op = read!(call.driver_ops(), alloc_pd);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    // SAFETY: The driver has made it, and no one can destroy it before the core has it.
    let pdn = to_result(ret).map(|()| O::Driver::pd_number(unsafe { Pd::from_raw(raw) }));
    call.report(Verb::AllocPd { pdn });
    ret
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn dealloc_pd<O: Observer>(raw: *mut ib_pd, udata: *mut ib_udata) -> c_int {
    // SAFETY: The core holds the PD and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    // SAFETY: The driver has not begun to destroy it yet.
    let pdn = O::Driver::pd_number(unsafe { Pd::from_raw(raw) });
    let op = read!(call.driver_ops(), dealloc_pd);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    if ret == 0 {
        call.report(Verb::DeallocPd { pdn });
    }
    ret
}

/// # Safety
///
/// `mr` must be an error, or an MR that the driver has made and that no one can free yet. `pd` must
/// be held likewise.
unsafe fn mr_facts<D: Driver>(mr: *mut ib_mr, pd: *mut ib_pd, len: u64) -> Result<MrFacts> {
    let mr = from_err_ptr(mr)?;
    // SAFETY: By the contract.
    let (mr, pd) = unsafe { (DriverMr::from_raw(mr), Pd::from_raw(pd)) };
    Ok(MrFacts {
        mrn: D::mr_number(mr),
        pdn: D::pd_number(pd),
        len,
    })
}

/// Makes a call for a new MR, and reports it.
///
/// # Safety
///
/// `pd` must be an argument of a running hook, and `create` must return what the driver's op did.
unsafe fn register<O: Observer>(
    pd: *mut ib_pd,
    len: u64,
    access: c_int,
    create: impl FnOnce(Live<'_, ib_device_ops>) -> *mut ib_mr,
) -> *mut ib_mr {
    // SAFETY: The core holds the PD and its device.
    let call = unsafe { Call::<O>::enter((*pd).device) };
    let mr = create(call.driver_ops());
    // SAFETY: No one can free the MR before the core has it.
    let facts = unsafe { mr_facts::<O::Driver>(mr, pd, len) };
    call.report(Verb::RegisterMr(facts, Access(access as u32)));
    mr
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn reg_user_mr<O: Observer>(
    pd: *mut ib_pd,
    start: u64,
    len: u64,
    iova: u64,
    access: c_int,
    dmah: *mut sys::ib_dmah,
    udata: *mut ib_udata,
) -> *mut ib_mr {
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        register::<O>(pd, len, access, |ops| {
            forward_mr(read!(ops, reg_user_mr), |op| {
                op(pd, start, len, iova, access, dmah, udata)
            })
        })
    }
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn reg_user_mr_dmabuf<O: Observer>(
    pd: *mut ib_pd,
    offset: u64,
    len: u64,
    iova: u64,
    fd: c_int,
    access: c_int,
    dmah: *mut sys::ib_dmah,
    attrs: *mut sys::uverbs_attr_bundle,
) -> *mut ib_mr {
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        register::<O>(pd, len, access, |ops| {
            let op = read!(ops, reg_user_mr_dmabuf);
            forward_mr(op, |op| op(pd, offset, len, iova, fd, access, dmah, attrs))
        })
    }
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn alloc_mr<O: Observer>(
    pd: *mut ib_pd,
    kind: sys::ib_mr_type,
    max_pages: u32,
) -> *mut ib_mr {
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        register::<O>(pd, 0, 0, |ops| {
            forward_mr(read!(ops, alloc_mr), |op| op(pd, kind, max_pages))
        })
    }
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn rereg_user_mr<O: Observer>(
    raw: *mut ib_mr,
    changed: c_int,
    start: u64,
    len: u64,
    iova: u64,
    access: c_int,
    pd: *mut ib_pd,
    udata: *mut ib_udata,
) -> *mut ib_mr {
    // SAFETY: The core holds the MR and its device, and changes the MR's PD only afterwards.
    let (call, mr) = unsafe {
        (
            Call::<O>::enter((*raw).device),
            Mr::<O::Driver>::from_raw(raw),
        )
    };
    let op = read!(call.driver_ops(), rereg_user_mr);
    // SAFETY: This is the call that the core meant to make.
    let other = forward_mr(op, |op| unsafe {
        op(raw, changed, start, len, iova, access, pd, udata)
    });
    let changed = changed as u32;
    let len = match changed & sys::IB_MR_REREG_TRANS {
        0 => mr.length(),
        _ => len,
    };
    // The driver returns null if it has changed the MR in place. Otherwise it returns an error, or
    // a new MR, and then the core deregisters the old one.
    let result = if other.is_null() { raw } else { other };
    // SAFETY: The core holds either MR, and the PD that it is to have.
    match unsafe { mr_facts::<O::Driver>(result, pd, len) } {
        Ok(facts) if other.is_null() => call.report(Verb::ReregisterMr(facts, changed)),
        facts => call.report(Verb::RegisterMr(facts, Access(access as u32))),
    }
    other
}

/// # Safety
///
/// As for [`create_qp`].
unsafe extern "C" fn dereg_mr<O: Observer>(raw: *mut ib_mr, udata: *mut ib_udata) -> c_int {
    // SAFETY: The core holds the MR and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let verb = {
        // SAFETY: The driver has not begun to free it yet.
        let mr = unsafe { Mr::from_raw(raw) };
        (!mr.is_internal()).then(|| Verb::DeregisterMr {
            mrn: O::Driver::mr_number(mr.driver_part()),
            len: mr.length(),
        })
    };
    let op = read!(call.driver_ops(), dereg_mr);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    if let (0, Some(verb)) = (ret, verb) {
        call.report(verb);
    }
    ret
}

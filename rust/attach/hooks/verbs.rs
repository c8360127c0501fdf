// SPDX-License-Identifier: GPL-2.0

//! Hooks around the driver's verbs for QPs, CQs and PDs, and the list of all that are hooked.
//!
//! Each passes its arguments and the driver's result through untouched. The core holds the objects
//! that it passes for the length of the call, and has set the device of each. It frees one only
//! after the call.

use kernel::{error::to_result, prelude::*};

use super::mr;
use crate::attach::{
    call::{forward, Call},
    observer::{NewQp, Observer, Verb},
};
use crate::base::live::{read, Live};
use crate::ib::{
    cq::Cq,
    driver::Driver,
    pd::Pd,
    qp::{Modification, Qp},
};
use crate::sys::{self, ib_cq, ib_device_ops, ib_pd, ib_qp, ib_udata};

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
    wrap(&mut ops.dereg_mr, mr::dereg_mr::<O>);
}

/// Hooks every verb that we follow.
pub(in crate::attach) fn hook<O: Observer>(ops: &mut ib_device_ops) {
    hook_ends::<O>(ops);
    wrap(&mut ops.create_qp, create_qp::<O>);
    wrap(&mut ops.modify_qp, modify_qp::<O>);
    wrap(&mut ops.create_cq, create_cq::<O>);
    wrap(&mut ops.alloc_pd, alloc_pd::<O>);
    wrap(&mut ops.reg_user_mr, mr::reg_user_mr::<O>);
    wrap(&mut ops.reg_user_mr_dmabuf, mr::reg_user_mr_dmabuf::<O>);
    wrap(&mut ops.alloc_mr, mr::alloc_mr::<O>);
    wrap(&mut ops.rereg_user_mr, mr::rereg_user_mr::<O>);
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

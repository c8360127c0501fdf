// SPDX-License-Identifier: GPL-2.0

//! Hooks around the verbs of CQs and SRQs.

use kernel::{error::to_result, prelude::*};

use crate::base::{
    live::{part, read, Live},
    process,
};
use crate::diag::refusal::{rings::Ring, sizes::QueueSize, VerbName};
use crate::hooks::call::{asker, forward, Call};
use crate::ib::{
    context::context_id, cq::Cq, driver::Driver, requests, restrack::user_of, srq::Srq,
};
use crate::sys::{self, ib_cq, ib_srq, ib_udata};
use crate::tables::observer::Observer;

/// Makes a call for a new CQ, and reports it.
///
/// # Safety
///
/// These must be the arguments of a running hook, and `create` must return what the driver's op did.
unsafe fn make_cq<O: Observer>(
    raw: *mut ib_cq,
    init: *const sys::ib_cq_init_attr,
    create: impl FnOnce(Live<'_, sys::ib_device_ops>) -> c_int,
) -> c_int {
    // SAFETY: The core holds the CQ and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let ret = create(call.driver_ops());
    if let Err(error) = to_result(ret) {
        // SAFETY: The core holds the CQ, whose owner it has set, and the attributes.
        let (cq, asked) = unsafe { (Live::new(raw), Live::new(init)) };
        call.refused(
            (VerbName::CreateCq, error, user_of(part!(cq, res))),
            |it, limits| {
                let entries = read!(asked, cqe);
                it.check_cq_size(entries, Some(read!(asked, comp_vector)), limits);
                it.check_rings(
                    [Ring::of_completions(entries)],
                    limits,
                    process::allowance(),
                );
            },
        );
    } else if let Some(attachment) = call.attachment() {
        static_assert!(core::mem::offset_of!(sys::ib_ucq_object, uevent.uobject) == 0);
        // SAFETY: The driver has made it, and no one can destroy it before the core has it. Its
        // uobject, if it has one, is the one that uverbs is setting up.
        let (cq, context) = unsafe { (Cq::from_raw(raw), context_id((*raw).uobject.cast())) };
        attachment.owners.add_cq(cq, context);
        attachment.watch_cq(cq);
    }
    ret
}

/// # Safety
///
/// Only the core may call it, as the op of this name. The same goes for each hook below.
pub(super) unsafe extern "C" fn create_cq<O: Observer>(
    raw: *mut ib_cq,
    init: *const sys::ib_cq_init_attr,
    attrs: *mut sys::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        make_cq::<O>(raw, init, |ops| {
            forward(read!(ops, create_cq), |op| op(raw, init, attrs))
        })
    }
}

/// # Safety
///
/// As for [`create_cq`].
pub(super) unsafe extern "C" fn create_user_cq<O: Observer>(
    raw: *mut ib_cq,
    init: *const sys::ib_cq_init_attr,
    attrs: *mut sys::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        make_cq::<O>(raw, init, |ops| {
            forward(read!(ops, create_user_cq), |op| op(raw, init, attrs))
        })
    }
}

/// # Safety
///
/// As for [`create_cq`].
pub(super) unsafe extern "C" fn destroy_cq<O: Observer>(
    raw: *mut ib_cq,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the CQ and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    // This comes first, because `ib_free_cq` frees the CQ even if the driver fails.
    if let Some(attachment) = call.attachment() {
        // SAFETY: The driver has not begun to destroy it yet.
        let cq = unsafe { Cq::<O::Driver>::from_raw(raw) };
        attachment.cqs.remove(cq);
        attachment.owners.remove(cq.address());
    }
    let op = read!(call.driver_ops(), destroy_cq);
    // SAFETY: This is the call that the core meant to make.
    forward(op, |op| unsafe { op(raw, udata) })
}

/// # Safety
///
/// As for [`create_cq`].
pub(super) unsafe extern "C" fn create_srq<O: Observer>(
    raw: *mut ib_srq,
    init: *mut sys::ib_srq_init_attr,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the SRQ, its device and the attributes.
    let (call, asked) = unsafe { (Call::<O>::enter((*raw).device), Live::new(init)) };
    let size = requests::srq_size(part!(asked, attr));
    let op = read!(call.driver_ops(), create_srq);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, init, udata) });
    if let Err(error) = to_result(ret) {
        // SAFETY: The core holds the SRQ and its PD.
        let user = unsafe { asker(udata, (*raw).pd) };
        call.refused((VerbName::CreateSrq, error, user), |it, limits| {
            it.check_srq_size(size, limits);
            it.check_rings([Ring::of_receives(size)], limits, process::allowance());
        });
    }
    ret
}

/// # Safety
///
/// As for [`create_cq`].
pub(super) unsafe extern "C" fn modify_srq<O: Observer>(
    raw: *mut ib_srq,
    attr: *mut sys::ib_srq_attr,
    mask: sys::ib_srq_attr_mask,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the SRQ, its device and the attributes.
    let (call, asked) = unsafe { (Call::<O>::enter((*raw).device), Live::new(attr)) };
    let requests = (mask & sys::IB_SRQ_MAX_WR != 0).then(|| read!(asked, max_wr));
    let mark = (mask & sys::IB_SRQ_LIMIT != 0).then(|| read!(asked, srq_limit));
    let op = read!(call.driver_ops(), modify_srq);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, attr, mask, udata) });
    if let Err(error) = to_result(ret) {
        // SAFETY: The core holds the SRQ and its PD.
        let (srq, user) = unsafe { (Srq::from_raw(raw), asker(udata, (*raw).pd)) };
        call.refused((VerbName::ModifySrq, error, user), |it, limits| {
            it.name_object(srq.id());
            requests.inspect(|&requests| it.check_srq_size(QueueSize { requests, sge: 0 }, limits));
            mark.inspect(|&mark| it.check_srq_limit(mark, O::Driver::srq_capacity(srq)));
        });
    }
    ret
}

// SPDX-License-Identifier: GPL-2.0

//! A process's verb that is refused where no hook of ours sees it: by uverbs, or by the core.
//!
//! uverbs takes the address of each of these functions, so their arguments are as declared.

use crate::base::{
    live::{part, read, Live},
    process,
};
use crate::diag::refusal::{Refusal, VerbName};
use crate::ib::{
    requests::errno,
    restrack::id_of,
    uverbs::{Case, Request},
};
use crate::probe::{
    on_entry::Function,
    on_return::{Arguments, Failed, ReturnProbe},
};
use crate::sys;
use crate::tables::attachment;

/// The module that holds the functions.
pub(crate) const MODULE: &str = "ib_uverbs";

/// A function of ib_uverbs.
pub(crate) const fn function(name: &'static str) -> Function {
    Function::new(MODULE, cfg!(CONFIG_INFINIBAND_USER_ACCESS = "y"), name)
}

/// A probe on a handler of a command or a method, whose one argument is the request.
macro_rules! handler {
    ($name:literal, $verb:ident, $check:expr) => {
        // SAFETY: It is a call of that handler.
        ReturnProbe::new(function($name), |call| unsafe {
            explain(call, call.arguments[0], VerbName::$verb, $check)
        })
    };
}

/// The object of the uobject at this address.
///
/// # Safety
///
/// The uobject must be locked and have a `T` for the lifetime of the result.
pub(super) unsafe fn object_of<'a, T>(uobject: usize) -> Live<'a, T> {
    // SAFETY: By the contract.
    unsafe { Live::new(read!(Live::new(uobject as *const sys::ib_uobject), object).cast()) }
}

/// When a file is closed, uverbs tries its objects over and over until all are gone. Those tries are
/// no faults, so only a destruction that the process has asked for is followed.
pub(super) fn is_asked_for([_, why, _]: Arguments) -> Option<u32> {
    (why as u32 == sys::RDMA_REMOVE_DESTROY).then_some(0)
}

/// A probe on a function that destroys an object, whose arguments are (uobject, why, request).
macro_rules! destructor {
    ($name:literal, $verb:ident, $object:ident) => {
        ReturnProbe {
            begin: is_asked_for,
            // SAFETY: It is a call of that function. It has failed, so the uobject still has its
            // object, which is of that type, and the caller has locked both.
            ..ReturnProbe::new(function($name), |call| unsafe {
                let object = object_of::<sys::$object>(call.arguments[0]);
                let users = read!(object, usecnt.counter);
                explain_busy(call, VerbName::$verb, part!(object, res), users)
            })
        }
    };
}

/// The probes on uverbs' handlers and destructors.
#[rustfmt::skip]
pub(crate) static PROBES: &[ReturnProbe] = &[
    handler!("ib_uverbs_reg_mr", RegisterMr, |case| case.register()),
    handler!("ib_uverbs_handler_UVERBS_METHOD_REG_MR", RegisterMr, |case| case.register_by_method()),
    handler!("ib_uverbs_rereg_mr", ReregisterMr, |case| case.reregister()),
    handler!("ib_uverbs_create_qp", CreateQp, |_| None),
    handler!("ib_uverbs_ex_create_qp", CreateQp, |_| None),
    handler!("ib_uverbs_modify_qp", ModifyQp, |case| case.modify_qp()),
    handler!("ib_uverbs_ex_modify_qp", ModifyQp, |case| case.modify_qp()),
    handler!("ib_uverbs_create_cq", CreateCq, |case| case.create_cq()),
    handler!("ib_uverbs_ex_create_cq", CreateCq, |case| case.create_cq_extended()),
    handler!("ib_uverbs_handler_UVERBS_METHOD_CQ_CREATE", CreateCq, |case| case.create_cq_by_method()),
    handler!("ib_uverbs_resize_cq", ResizeCq, |case| case.resize_cq()),
    handler!("ib_uverbs_create_srq", CreateSrq, |_| None),
    handler!("ib_uverbs_handler_UVERBS_METHOD_SRQ_CREATE", CreateSrq, |_| None),
    handler!("ib_uverbs_create_ah", CreateAh, |case| case.create_ah()),
    destructor!("uverbs_free_pd", DeallocPd, ib_pd),
    destructor!("uverbs_free_cq", DestroyCq, ib_cq),
    destructor!("uverbs_free_srq", DestroySrq, ib_srq),
];

/// Reports that an object with this entry and so many users was not destroyed.
///
/// # Safety
///
/// The third argument of the call must be the request that it was serving.
pub(super) unsafe fn explain_busy(
    call: Failed<'_>,
    verb: VerbName,
    entry: Live<'_, sys::rdma_restrack_entry>,
    users: i32,
) {
    // SAFETY: By the contract.
    unsafe {
        explain(call, call.arguments[2], verb, |case| {
            case.refusal.name_object(id_of(entry));
            case.refusal.check_unused(users.unsigned_abs());
            Some(())
        });
    }
}

/// Reports the refusal, with whatever reason `check` can find.
///
/// # Safety
///
/// `request` must be the address of the request that the failed call was serving.
pub(super) unsafe fn explain(
    call: Failed<'_>,
    request: usize,
    verb: VerbName,
    check: impl FnOnce(&mut Case<'_>) -> Option<()>,
) {
    // SAFETY: By the contract, and uverbs holds the device for the whole of a request.
    let request = unsafe { Request::from_raw(request as *const _) };
    let Some(device) = request.device() else {
        return;
    };
    let Some(attachment) = attachment::find(device, call.rcu) else {
        return;
    };
    let mut case = Case {
        request,
        device,
        limits: attachment.limits(),
        qpn_at: &|address| attachment.qpn_at(address, call.rcu),
        refusal: Refusal::new(verb, errno(call.error), process::current()),
    };
    check(&mut case);
    if let Some(fault) = case.refusal.into_fault() {
        attachment.fault(device, &fault);
    }
}

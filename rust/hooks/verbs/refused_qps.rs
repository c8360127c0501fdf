// SPDX-License-Identifier: GPL-2.0

//! A QP that uverbs or the core refuses to make or to destroy.
//!
//! Every QP passes these two functions, and return probes there would add half to what it costs us.
//! So each has a detour, which makes the call itself and hears the result.

use core::mem::transmute;

use kernel::{error::to_result, prelude::*};

use super::refused_requests::{explain, explain_busy, function, is_asked_for, object_of};
use crate::base::{
    live::{part, read},
    rcu::Rcu,
    shared::Shared,
};
use crate::diag::refusal::VerbName;
use crate::probe::{
    error::AttachError,
    group::{ProbeChoice, ProbeGroup},
    in_module::InModule,
    on_entry::{probe_list, Function, Hit, Probe},
    on_return::{Arguments, Failed, EXPLAINED},
    symbols,
};
use crate::sys::{self, ib_uobject, uverbs_attr_bundle};

/// Where the two functions start. A call of either keeps ib_uverbs loaded, and so these true.
static STARTS: [Shared<u64>; 2] = [const { Shared::new(0) }; 2];

/// Makes a call, and hands it to `failed` if it fails and nothing further in has reported that.
fn follow(
    arguments: Arguments,
    call: impl FnOnce() -> Option<c_int>,
    failed: impl FnOnce(Failed<'_>),
) -> c_int {
    let _in_module = InModule::enter();
    EXPLAINED.set(false);
    let ret = call().unwrap_or(EINVAL.to_errno());
    if let Some(error) = to_result(ret).err().filter(|_| !EXPLAINED.is_set()) {
        Rcu::read(|rcu| {
            failed(Failed {
                arguments,
                memo: 0,
                error,
                rcu,
            })
        });
    }
    ret
}

/// The probe on the method that makes a QP.
enum Creating {}

type Create = unsafe extern "C" fn(*mut uverbs_attr_bundle) -> c_int;

// SAFETY: The function is a `Create`, and uverbs calls it where it may sleep.
unsafe impl Probe for Creating {
    const FUNCTION: Function = function("ib_uverbs_handler_UVERBS_METHOD_QP_CREATE");

    unsafe fn handle(hit: Hit<'_>) {
        if !hit.is_our_own() {
            // SAFETY: It has the function's type, and stays until the probe is gone and drained.
            unsafe { hit.divert(create as Create as usize) };
        }
    }
}

/// # Safety
///
/// It must be given a call of that method.
unsafe extern "C" fn create(request: *mut uverbs_attr_bundle) -> c_int {
    // SAFETY: `set` has stored the method's start, and this is the call that uverbs meant to make.
    let call = || unsafe { Some(transmute::<u64, Option<Create>>(STARTS[0].get())?(request)) };
    follow([request as usize, 0, 0], call, |failed| {
        // SAFETY: The call was serving that request.
        unsafe { explain(failed, request as usize, VerbName::CreateQp, |_| None) }
    })
}

/// The probe on the function that destroys a QP. A driver's refusal is seen by its hook.
enum Freeing {}

type Free = unsafe extern "C" fn(
    *mut ib_uobject,
    sys::rdma_remove_reason,
    *mut uverbs_attr_bundle,
) -> c_int;

// SAFETY: The function is a `Free`, and uverbs calls it where it may sleep.
unsafe impl Probe for Freeing {
    const FUNCTION: Function = function("uverbs_free_qp");

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: uverbs makes the call only for a uobject that it has locked and that has its QP.
        let qp = unsafe { object_of::<sys::ib_qp>(hit.first) };
        // A multicast group and a flow both count as users.
        let is_busy = read!(qp, usecnt.counter) != 0;
        if is_busy && is_asked_for([hit.first, hit.second, 0]).is_some() && !hit.is_our_own() {
            // SAFETY: It has the function's type, and stays until the probe is gone and drained.
            unsafe { hit.divert(free as Free as usize) };
        }
    }
}

/// # Safety
///
/// It must be given a call of that function.
unsafe extern "C" fn free(
    uobject: *mut ib_uobject,
    why: sys::rdma_remove_reason,
    request: *mut uverbs_attr_bundle,
) -> c_int {
    // SAFETY: As in `create`.
    let call = || unsafe {
        Some(transmute::<u64, Option<Free>>(STARTS[1].get())?(
            uobject, why, request,
        ))
    };
    follow(
        [uobject as usize, why as usize, request as usize],
        call,
        |failed| {
            // SAFETY: The call has failed, so the uobject still has its QP. The caller has locked both.
            unsafe {
                let qp = object_of::<sys::ib_qp>(uobject as usize);
                explain_busy(
                    failed,
                    VerbName::DestroyQp,
                    part!(qp, res),
                    read!(qp, usecnt.counter),
                );
            }
        },
    )
}

probe_list! {
    /// Both probes.
    struct Detours(Creating, Freeing);
}

/// The function that shows whether ib_uverbs is loaded.
pub(crate) const FIRST: Function = Creating::FUNCTION;

/// Sets the probes.
///
/// # Safety
///
/// As for [`ProbeChoice::set`]. `InModule::drain` must follow the drop before our module goes.
pub(crate) unsafe fn set() -> Result<ProbeGroup, AttachError> {
    let starts = symbols::starts(&[Creating::FUNCTION, Freeing::FUNCTION])?;
    for (kept, start) in STARTS.iter().zip(starts) {
        kept.set(start as u64);
    }
    // SAFETY: By the contract.
    unsafe { ProbeChoice::diverting::<Detours>().set() }
}

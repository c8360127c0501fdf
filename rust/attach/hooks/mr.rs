// SPDX-License-Identifier: GPL-2.0

//! Hooks around the verbs of MRs, which the driver allocates and frees itself.

use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
};

use crate::attach::{
    call::{forward, Call},
    observer::{MrFacts, Observer, Verb},
};
use crate::base::{
    compat::unsupported,
    live::{read, Live},
    process,
};
use crate::diag::{
    refusal::{memory::Registration, VerbName},
    verbs::Access,
};
use crate::ib::{
    driver::Driver,
    mr::{DriverMr, Mr},
    pd::Pd,
    requests::registration,
};
use crate::sys::{self, ib_device_ops, ib_mr, ib_pd, ib_udata};

/// As [`forward`], for an op that returns an MR.
fn forward_mr<F>(op: Option<F>, call: impl FnOnce(F) -> *mut ib_mr) -> *mut ib_mr {
    op.map_or(unsupported().to_ptr(), call)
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

/// Reports that the driver has refused to register the current process's memory.
fn refused<O: Observer>(call: &Call<'_, O>, verb: VerbName, error: Error, asked: Registration) {
    call.refused((verb, error, process::current()), |refusal, limits| {
        refusal.check_registration(asked, limits);
        refusal.check_pinning(asked, process::allowance(), process::mapping_at);
    });
}

/// Makes a call for a new MR, and reports it. `span` is that of [`registration`].
///
/// # Safety
///
/// `pd` must be an argument of a running hook, and `create` must return what the driver's op did.
unsafe fn register<O: Observer>(
    pd: *mut ib_pd,
    (len, span): (u64, Option<[u64; 3]>),
    access: c_int,
    create: impl FnOnce(Live<'_, ib_device_ops>) -> *mut ib_mr,
) -> *mut ib_mr {
    // SAFETY: The core holds the PD and its device.
    let call = unsafe { Call::<O>::enter((*pd).device) };
    let mr = create(call.driver_ops());
    // SAFETY: No one can free the MR before the core has it.
    let (facts, pd) = unsafe {
        (
            mr_facts::<O::Driver>(mr, pd, len),
            Pd::<O::Driver>::from_raw(pd),
        )
    };
    match facts {
        Ok(facts) => call.report(Verb::RegisterMr(facts, Access(access as u32))),
        Err(error) if pd.is_user() => {
            refused(
                &call,
                VerbName::RegisterMr,
                error,
                registration(span, Some(access as u32)),
            );
        }
        Err(error) => call.refused((VerbName::AllocMr, error, pd.user()), |_, _| {}),
    }
    mr
}

/// # Safety
///
/// Only the core may call it, as the op of this name. The same goes for each hook below.
pub(super) unsafe extern "C" fn reg_user_mr<O: Observer>(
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
        register::<O>(pd, (len, Some([start, len, iova])), access, |ops| {
            forward_mr(read!(ops, reg_user_mr), |op| {
                op(pd, start, len, iova, access, dmah, udata)
            })
        })
    }
}

/// # Safety
///
/// As for [`reg_user_mr`].
pub(super) unsafe extern "C" fn reg_user_mr_dmabuf<O: Observer>(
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
        register::<O>(pd, (len, None), access, |ops| {
            let op = read!(ops, reg_user_mr_dmabuf);
            forward_mr(op, |op| op(pd, offset, len, iova, fd, access, dmah, attrs))
        })
    }
}

/// # Safety
///
/// As for [`reg_user_mr`].
pub(super) unsafe extern "C" fn alloc_mr<O: Observer>(
    pd: *mut ib_pd,
    kind: sys::ib_mr_type,
    max_pages: u32,
) -> *mut ib_mr {
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        register::<O>(pd, (0, None), 0, |ops| {
            forward_mr(read!(ops, alloc_mr), |op| op(pd, kind, max_pages))
        })
    }
}

/// # Safety
///
/// As for [`reg_user_mr`].
pub(super) unsafe extern "C" fn rereg_user_mr<O: Observer>(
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
    let span = (changed & sys::IB_MR_REREG_TRANS != 0).then_some([start, len, iova]);
    let len = span.map_or_else(|| mr.length(), |_| len);
    // The driver returns null if it has changed the MR in place. Otherwise it returns an error, or
    // a new MR, and then the core deregisters the old one.
    let result = if other.is_null() { raw } else { other };
    // SAFETY: The core holds either MR, and the PD that it is to have.
    match unsafe { mr_facts::<O::Driver>(result, pd, len) } {
        Ok(facts) if other.is_null() => call.report(Verb::ReregisterMr(facts, changed)),
        Ok(facts) => call.report(Verb::RegisterMr(facts, Access(access as u32))),
        Err(error) => {
            let access = (changed & sys::IB_MR_REREG_ACCESS != 0).then_some(access as u32);
            refused(
                &call,
                VerbName::ReregisterMr,
                error,
                registration(span, access),
            );
        }
    }
    other
}

/// # Safety
///
/// As for [`reg_user_mr`].
pub(super) unsafe extern "C" fn dereg_mr<O: Observer>(
    raw: *mut ib_mr,
    udata: *mut ib_udata,
) -> c_int {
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
    match (to_result(ret), verb) {
        (Ok(()), Some(verb)) => call.report(verb),
        // SAFETY: The MR is still whole, since the driver has refused.
        (Err(error), _) => unsafe { still_in_use(&call, Mr::from_raw(raw), udata, error) },
        _ => {}
    }
    ret
}

/// Reports that the driver has refused to deregister an MR, if a process has asked for that.
///
/// # Safety
///
/// `udata` must be the argument of the running hook.
unsafe fn still_in_use<O: Observer>(
    call: &Call<'_, O>,
    mr: Mr<'_, O::Driver>,
    udata: *mut ib_udata,
    error: Error,
) {
    // SAFETY: A driver's `udata` lies in the request that uverbs is serving.
    if !udata.is_null() && unsafe { sys::rdma_dfx_is_from_a_process(udata) } {
        call.refused(
            (VerbName::DeregisterMr, error, process::current()),
            |refusal, _| {
                refusal.check_unused(O::Driver::bound_windows(mr.driver_part()));
            },
        );
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Hooks around the verbs of MRs, which the driver allocates and frees itself.

use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
};

use crate::base::{
    compat::unsupported,
    live::{read, Live},
    process,
};
use crate::diag::{
    mr_settings::{Backing, MrSettings},
    refusal::{memory::Registration, VerbName},
    verbs::Access,
};
use crate::hooks::call::{forward, Call};
use crate::ib::{
    driver::{mr_name, pd_name, Driver},
    mr::{DriverMr, Mr},
    pd::Pd,
    requests::registration,
};
use crate::sys::{self, ib_device_ops, ib_mr, ib_pd, ib_udata};
use crate::tables::observer::{MrFacts, Observer, Verb};

/// As [`forward`], for an op that returns an MR.
fn forward_mr<F>(op: Option<F>, call: impl FnOnce(F) -> *mut ib_mr) -> *mut ib_mr {
    op.map_or(unsupported().to_ptr(), call)
}

/// Notes a new MR. If its driver gives it no number, `listing` reports it later.
///
/// # Safety
///
/// The driver must have made `mr` in `pd`, and no one may be able to free either yet.
unsafe fn made<O: Observer>(
    call: &Call<'_, O>,
    mr: *mut ib_mr,
    pd: *mut ib_pd,
    settings: MrSettings,
) {
    // SAFETY: By the contract.
    let (mrn, pd) = unsafe {
        (
            O::Driver::mr_number(DriverMr::from_raw(mr)),
            Pd::from_raw(pd),
        )
    };
    call.keep_mr_settings(mr.addr(), Some(settings));
    if let Some(mrn) = mrn {
        let (pdn, len) = (pd_name::<O::Driver>(pd), settings.len.unwrap_or(0));
        let access = settings.access.unwrap_or_default();
        call.report(Verb::RegisterMr(MrFacts { mrn, pdn, len }, access));
    }
}

/// Where the memory of a new MR comes from.
#[derive(Clone, Copy)]
enum Source {
    /// It begins at this address of the current process.
    Process(u64),
    /// It is the dma-buf with this file descriptor.
    DmaBuf(c_int),
    /// The kernel's user maps it later.
    Kernel,
}

/// Reports that the driver has refused to register the current process's memory.
fn refused<O: Observer>(call: &Call<'_, O>, verb: VerbName, error: Error, asked: Registration) {
    call.refused((verb, error, process::current()), |refusal, limits| {
        refusal.check_registration(asked, limits);
        refusal.check_pinning(asked, process::allowance(), process::mapping_at);
    });
}

/// Makes a call for a new MR, and reports it.
///
/// # Safety
///
/// `pd` must be an argument of a running hook, and `create` must return what the driver's op did.
unsafe fn register<O: Observer>(
    raw_pd: *mut ib_pd,
    source: Source,
    settings: MrSettings,
    create: impl FnOnce(Live<'_, ib_device_ops>) -> *mut ib_mr,
) -> *mut ib_mr {
    // SAFETY: The core holds the PD and its device.
    let (call, pd) = unsafe {
        (
            Call::<O>::enter((*raw_pd).device),
            Pd::<O::Driver>::from_raw(raw_pd),
        )
    };
    let mr = create(call.driver_ops());
    let span = || match source {
        Source::Process(start) => Some([start, settings.len?, settings.iova?]),
        Source::DmaBuf(_) | Source::Kernel => None,
    };
    match from_err_ptr(mr) {
        // SAFETY: No one can free the MR before the core has it.
        Ok(mr) => unsafe { made(&call, mr, raw_pd, settings) },
        // NCCL, UCX and libfabric pass -1, to learn from the errno whether dma-bufs are supported.
        Err(error) if matches!(source, Source::DmaBuf(..0)) => {
            let asked = (VerbName::RegisterMr, error, process::current());
            call.refused(asked, |refusal, _| refusal.excuse(true));
        }
        Err(error) if pd.is_user() => {
            refused(
                &call,
                VerbName::RegisterMr,
                error,
                registration(span(), Some(settings.access.unwrap_or_default().0)),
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
    let rights = Access(access as u32);
    let settings = MrSettings::new(iova, len, rights, Backing::of(rights));
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        register::<O>(pd, Source::Process(start), settings, |ops| {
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
    let settings = MrSettings::new(iova, len, Access(access as u32), Backing::DmaBuf);
    // SAFETY: This is the call that the core meant to make.
    unsafe {
        register::<O>(pd, Source::DmaBuf(fd), settings, |ops| {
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
        register::<O>(pd, Source::Kernel, MrSettings::default(), |ops| {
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
    let before = call
        .attachment()
        .map(|it| it.mr_settings(mr))
        .unwrap_or_default();
    let op = read!(call.driver_ops(), rereg_user_mr);
    // SAFETY: This is the call that the core meant to make.
    let other = forward_mr(op, |op| unsafe {
        op(raw, changed, start, len, iova, access, pd, udata)
    });
    let changed = changed as u32;
    let span = (changed & sys::IB_MR_REREG_TRANS != 0).then_some([start, len, iova]);
    let access = (changed & sys::IB_MR_REREG_ACCESS != 0).then_some(access as u32);
    let settings = before.changed(span.map(|_| (iova, len)), access.map(Access));
    match from_err_ptr(other) {
        // The driver has changed the MR in place.
        Ok(other) if other.is_null() => {
            call.keep_mr_settings(raw.addr(), Some(settings));
            // SAFETY: The core holds the PD that it is to have.
            let pdn = pd_name::<O::Driver>(unsafe { Pd::from_raw(pd) });
            if let Some(mrn) = mr_name(mr) {
                let len = settings.len.unwrap_or(0);
                call.report(Verb::ReregisterMr(MrFacts { mrn, pdn, len }, changed));
            }
        }
        // SAFETY: The driver has made a new one, for which the core will deregister the old.
        Ok(other) => unsafe { made(&call, other, pd, settings) },
        Err(error) => {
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
        let len = O::Driver::extent(mr).length.unwrap_or(0);
        let mrn = mr_name::<O::Driver>(mr).filter(|_| !mr.is_internal());
        mrn.map(|mrn| Verb::DeregisterMr { mrn, len })
    };
    // Afterwards the address may be another MR's. The core has unlisted this one for good.
    call.keep_mr_settings(raw.addr(), None);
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

// SPDX-License-Identifier: GPL-2.0

//! A verb that the rdma cgroup refuses. uverbs charges an object before any handler sees the verb.
//!
//! Every new object is charged, and a return probe costs five times as much as this detour. All that
//! the core's function does is to call the cgroup's.

use kernel::{container_of, error::to_result, prelude::*};

use crate::base::{
    live::{read, Live},
    process,
};
use crate::diag::refusal::{Refusal, VerbName};
use crate::ib::{device::Device, requests::errno};
use crate::probe::{
    in_module::InModule,
    on_entry::{Function, Hit, Probe},
    on_return::EXPLAINED,
};
use crate::sys;
use crate::tables::attachment;

/// The probe that sends each charge to [`try_charge`].
pub(crate) enum Charging {}

// SAFETY: The function has the type of `try_charge`, and is called where it may sleep.
unsafe impl Probe for Charging {
    const FUNCTION: Function = Function::in_core("ib_rdmacg_try_charge");

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: It has the function's type, and stays until the probe is gone and drained.
        unsafe { hit.divert(try_charge as *const () as usize) };
    }
}

/// # Safety
///
/// It must be given a call of `ib_rdmacg_try_charge`.
unsafe extern "C" fn try_charge(
    charge: *mut sys::ib_rdmacg_object,
    device: *mut sys::ib_device,
    resource: sys::rdmacg_resource_type,
) -> c_int {
    let _in_module = InModule::enter();
    // SAFETY: This is the call that the core's function makes.
    let ret = unsafe {
        sys::rdmacg_try_charge(
            &raw mut (*charge).cg,
            &raw mut (*device).cg_device,
            resource,
        )
    };
    if let Err(error) = to_result(ret) {
        // SAFETY: Only uverbs calls the function, and it holds the device for the whole of a request.
        unsafe { refused(charge, Device::from_raw(device), resource, error) };
        EXPLAINED.set(true);
    }
    ret
}

/// The verb that makes the object whose charge this is.
///
/// # Safety
///
/// `charge` must lie in a uobject that the current request is making.
unsafe fn verb_of(charge: *mut sys::ib_rdmacg_object) -> VerbName {
    // SAFETY: By the contract. uverbs has set the uobject's type, and keeps its table of types for
    // as long as a request runs.
    let kind = unsafe {
        let uobject = Live::new(container_of!(charge, sys::ib_uobject, cg_obj));
        Live::new(read!(uobject, uapi_object))
    };
    match read!(kind, id) {
        sys::UVERBS_OBJECT_PD => VerbName::AllocPd,
        sys::UVERBS_OBJECT_MR => VerbName::RegisterMr,
        sys::UVERBS_OBJECT_QP => VerbName::CreateQp,
        sys::UVERBS_OBJECT_CQ => VerbName::CreateCq,
        sys::UVERBS_OBJECT_SRQ => VerbName::CreateSrq,
        sys::UVERBS_OBJECT_AH => VerbName::CreateAh,
        _ => VerbName::CreateObject,
    }
}

/// # Safety
///
/// The first three must be the arguments of the call that has failed.
#[cold]
unsafe fn refused(
    charge: *mut sys::ib_rdmacg_object,
    device: Device<'_>,
    resource: sys::rdmacg_resource_type,
    error: Error,
) {
    let Some(attachment) = attachment::of(device) else {
        return;
    };
    let (verb, field) = match resource {
        sys::RDMACG_RESOURCE_HCA_HANDLE => (VerbName::OpenDevice, "hca_handle"),
        // SAFETY: uverbs charges this resource only for a new uobject, which it frees afterwards.
        sys::RDMACG_RESOURCE_HCA_OBJECT => (unsafe { verb_of(charge) }, "hca_object"),
        _ => return,
    };
    // SAFETY: The helper only compares the device's address, and reads nothing that can fault.
    let limit = unsafe { sys::rdma_dfx_cgroup_limit(device.as_ptr(), resource) };
    let mut refusal = Refusal::new(verb, errno(error), process::current());
    refusal.check_cgroup(field, limit.try_into().ok());
    if let Some(fault) = refusal.into_fault() {
        attachment.fault(device, &fault);
    }
}

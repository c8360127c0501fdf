// SPDX-License-Identifier: GPL-2.0

//! A verb that the rdma cgroup refuses. uverbs charges an object before any handler sees the verb.

use kernel::container_of;

use crate::base::{
    live::{read, Live},
    process,
};
use crate::diag::refusal::{Refusal, VerbName};
use crate::ib::{device::Device, requests::errno};
use crate::probe::{
    on_entry::Function,
    on_return::{Failed, ReturnProbe},
};
use crate::sys;
use crate::tables::attachment;

/// The function's arguments are (what is charged, device, resource).
pub(super) const PROBE: ReturnProbe =
    ReturnProbe::new(Function::in_core("ib_rdmacg_try_charge"), failed);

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
/// It must be a call of `ib_rdmacg_try_charge`.
unsafe fn failed(call: Failed<'_>) {
    let [charge, device, resource] = call.arguments;
    // SAFETY: Only uverbs calls the function, and it holds the device for the whole of a request.
    let device: Device<'_> = unsafe { Device::from_raw(device as *const _) };
    let Some(attachment) = attachment::find(device, call.rcu) else {
        return;
    };
    let resource = resource as u32;
    let (verb, field) = match resource {
        sys::RDMACG_RESOURCE_HCA_HANDLE => (VerbName::OpenDevice, "hca_handle"),
        // SAFETY: uverbs charges this resource only for a new uobject, which it frees afterwards.
        sys::RDMACG_RESOURCE_HCA_OBJECT => (unsafe { verb_of(charge as *mut _) }, "hca_object"),
        _ => return,
    };
    // SAFETY: The helper only compares the device's address, and reads nothing that can fault.
    let limit = unsafe { sys::rdma_dfx_cgroup_limit(device.as_ptr(), resource) };
    let mut refusal = Refusal::new(verb, errno(call.error), process::current());
    refusal.check_cgroup(field, limit.try_into().ok());
    if let Some(fault) = refusal.into_fault() {
        attachment.fault(device, &fault);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! New PDs and MRs of a foreign driver. We know them by the core's ids, which they get only when
//! the core adds them to its resource tracker.
//!
//! Every QP and CQ passes that function too, and a return probe would cost those as well.

use crate::base::{
    live::{read, Live},
    rcu::Rcu,
};
use crate::ib::{
    device::{AnyDriver, Device},
    mr::Mrs,
    pd::Pds,
    restrack::{Kind, Listed},
};
use crate::probe::{
    in_module::InModule,
    on_entry::{Function, Hit, Probe},
};
use crate::sys::{self, rdma_restrack_entry};
use crate::tables::attachment::{self, NewObject};

/// The object of an entry with its device, if it is a PD or an MR.
///
/// # Safety
///
/// The entry must be that of a call of `rdma_restrack_add`, whose caller does not go on during `'a`.
unsafe fn object_of<'a>(entry: *const rdma_restrack_entry) -> Option<(NewObject<'a>, Device<'a>)> {
    // SAFETY: The object is complete and of its entry's kind, and its maker has given it to no one yet.
    unsafe {
        match read!(Live::new(entry), type_) {
            Pds::TYPE => {
                let pd = Listed::<Pds, AnyDriver>::from_entry(entry);
                Some((NewObject::Pd(pd), pd.registered().device()))
            }
            Mrs::TYPE => {
                let mr = Listed::<Mrs, AnyDriver>::from_entry(entry);
                Some((NewObject::Mr(mr), mr.registered().device()))
            }
            _ => None,
        }
    }
}

/// The probe that sends a foreign driver's PDs and MRs to [`list`].
pub(crate) enum Listing {}

// SAFETY: The function has the type of `list`, and is called where it may sleep.
unsafe impl Probe for Listing {
    const FUNCTION: Function = Function::in_core("rdma_restrack_add");

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: That is its argument.
        let object = unsafe { object_of(hit.first as *const _) };
        let attachment = object.and_then(|(_, device)| attachment::find(device, hit.rcu));
        if attachment.is_some_and(|it| it.is_foreign()) && !hit.is_our_own() {
            // SAFETY: It has the function's type, and stays until the probe is gone and drained.
            unsafe { hit.divert(list as *const () as usize) };
        }
    }
}

/// # Safety
///
/// It must be given a call of `rdma_restrack_add`.
unsafe extern "C" fn list(entry: *mut rdma_restrack_entry) {
    let _in_module = InModule::enter();
    // SAFETY: This is the call that the core meant to make.
    unsafe { sys::rdma_restrack_add(entry) };
    Rcu::read(|rcu| {
        // SAFETY: The caller is still waiting, and the attachment is that of the object's device.
        unsafe {
            let (object, device) = object_of(entry)?;
            attachment::find(device, rcu)?.listed(object);
        }
        Some(())
    });
}

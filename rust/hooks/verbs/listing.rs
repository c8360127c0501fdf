// SPDX-License-Identifier: GPL-2.0

//! New PDs and MRs of a foreign driver. We know them by the core's ids, which they get only when
//! the core adds them to its resource tracker.

use crate::base::live::{read, Live};
use crate::diag::verbs::Access;
use crate::ib::{
    device::AnyDriver,
    driver::pd_name,
    mr::Mrs,
    pd::{Pd, Pds},
    restrack::{Kind, Listed},
};
use crate::probe::{
    on_entry::Function,
    on_return::{Arguments, End, ReturnProbe, Succeeded},
};
use crate::sys;
use crate::tables::{
    attachment::{attachment_at, Attachment},
    observer::{MrFacts, Observer, Verb},
};

/// The probe on the function that lists an object, whose argument is the object's entry.
pub(crate) const fn probe<O: Observer>() -> ReturnProbe {
    ReturnProbe {
        function: Function::in_core("rdma_restrack_add"),
        begin,
        end: End::Returned(listed::<O>),
    }
}

/// Notes the kind of the object.
///
/// # Safety
///
/// The arguments must be those of such a call.
unsafe fn begin([entry, ..]: Arguments) -> Option<u32> {
    // SAFETY: The caller holds the entry.
    let entry = unsafe { Live::new(entry as *const sys::rdma_restrack_entry) };
    Some(read!(entry, type_)).filter(|kind| [Pds::TYPE, Mrs::TYPE].contains(kind))
}

type Found<'a, O, K> = (Listed<'a, K, <O as Observer>::Driver>, &'a Attachment<O>);

/// The object of a call, if its device is `O`'s.
///
/// # Safety
///
/// It must be such a call, with the memo of [`begin`].
unsafe fn object<'a, O: Observer, K: Kind>(call: Succeeded<'a>) -> Option<Found<'a, O, K>> {
    let entry = (call.memo == K::TYPE).then_some(call.arguments[0] as *const _)?;
    // SAFETY: The object is complete and of this kind, and its maker has given it to no one yet.
    let device = unsafe { Listed::<K, AnyDriver>::from_entry(entry) }
        .registered()
        .device();
    let attachment = attachment_at::<O>(device.address(), call.rcu)?;
    // SAFETY: Likewise, and its device is `O`'s.
    Some((unsafe { Listed::from_entry(entry) }, attachment))
}

/// # Safety
///
/// As for [`object`].
unsafe fn listed<O: Observer>(call: Succeeded<'_>) {
    // SAFETY: By the contract.
    let (pd, mr) = unsafe { (object::<O, Pds>(call), object::<O, Mrs>(call)) };
    if let Some((pd, attachment)) = pd {
        let verb = Verb::AllocPd { pdn: pd.id() };
        attachment
            .observer
            .verb_returned(pd.registered().device(), verb);
    }
    if let Some((listed, attachment)) = mr {
        let mr = listed.object();
        let settings = attachment.mrs.get(mr.address()).unwrap_or_default();
        // A process's MR that came by no hook, like one of the device's memory, has unknown rights.
        if let Some(access) = settings
            .access
            .or((!listed.is_user()).then_some(Access::NONE))
        {
            // SAFETY: Whoever has asked for the MR still holds its PD.
            let pd = unsafe { Pd::<O::Driver>::nullable((*listed.as_ptr()).pd) };
            let facts = MrFacts {
                mrn: listed.id(),
                pdn: pd.map_or(0, pd_name),
                len: settings.len.unwrap_or(0),
            };
            attachment
                .observer
                .verb_returned(mr.device(), Verb::RegisterMr(facts, access));
        }
    }
}

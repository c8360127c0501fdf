// SPDX-License-Identifier: GPL-2.0

//! Hooks around the verbs of PDs.

use kernel::{error::to_result, prelude::*};

use crate::base::live::read;
use crate::diag::refusal::VerbName;
use crate::hooks::call::{asker, forward, Call};
use crate::ib::{
    context::context_id,
    driver::{pd_name, Driver},
    pd::Pd,
};
use crate::sys::{ib_pd, ib_udata};
use crate::tables::observer::{Observer, Verb};

/// # Safety
///
/// Only the core may call it, as the op of this name. The same goes for each hook below.
pub(super) unsafe extern "C" fn alloc_pd<O: Observer>(
    raw: *mut ib_pd,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the PD and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let op = read!(call.driver_ops(), alloc_pd);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    match to_result(ret) {
        Ok(()) => {
            // SAFETY: The driver has made it, and no one can destroy it before the core has it. Its
            // uobject, if it has one, is the one that uverbs is setting up.
            let (pd, context) = unsafe { (Pd::from_raw(raw), context_id((*raw).uobject)) };
            call.attachment()
                .inspect(|it| it.owners.add_pd(pd, context));
            let pdn = O::Driver::pd_number(pd);
            pdn.inspect(|&pdn| call.report(Verb::AllocPd { pdn }));
        }
        Err(error) => {
            // SAFETY: The core holds the PD, whose owner it has set.
            let user = unsafe { asker(udata, raw) };
            call.refused((VerbName::AllocPd, error, user), |_, _| {});
        }
    }
    ret
}

/// # Safety
///
/// As for [`alloc_pd`].
pub(super) unsafe extern "C" fn dealloc_pd<O: Observer>(
    raw: *mut ib_pd,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the PD and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    // SAFETY: The driver has not begun to destroy it yet.
    let pdn = pd_name::<O::Driver>(unsafe { Pd::from_raw(raw) });
    let op = read!(call.driver_ops(), dealloc_pd);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    if ret == 0 {
        call.attachment().inspect(|it| it.owners.remove(raw.addr()));
        call.report(Verb::DeallocPd { pdn });
    }
    ret
}

// SPDX-License-Identifier: GPL-2.0

//! The attributes of PDs and contexts, for which the core has no op.

use core::marker::PhantomData;

use kernel::prelude::*;

use super::fill_function;
use crate::hooks::nldev::{admin_check::Answered, details};
use crate::ib::{
    attributes::Attributes, context::Contexts, device::AnyDriver, pd::Pds, reply::Reply,
    restrack::Listed,
};
use crate::probe::{
    in_module::InModule,
    on_entry::{Function, Hit, Probe},
};
use crate::sys;
use crate::tables::{attachment, observer::Owner};

/// A kind of object that owns others.
pub(super) trait Owning: Answered {
    /// The object as an owner, if it has an entry.
    fn as_owner(object: Listed<'_, Self, AnyDriver>) -> Option<Owner<'_, AnyDriver>>;
}

impl Owning for Pds {
    fn as_owner(pd: Listed<'_, Self, AnyDriver>) -> Option<Owner<'_, AnyDriver>> {
        Some(Owner::Pd(pd))
    }
}

impl Owning for Contexts {
    fn as_owner(context: Listed<'_, Self, AnyDriver>) -> Option<Owner<'_, AnyDriver>> {
        context.is_user().then_some(Owner::Context(context))
    }
}

/// The probe on a kind's fill function, which sends an administrator to [`fill`].
pub(super) struct FillingOwner<K>(PhantomData<K>);

// SAFETY: The function is a `FillFunction`, like `fill`, and nldev calls it where it may sleep.
unsafe impl<K: Owning> Probe for FillingOwner<K> {
    const FUNCTION: Function = Function::in_core(K::FILL);

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: nldev is about to fill the message.
        let reply = unsafe { Reply::new(hit.first as *mut _) };
        // A `bool` argument is the low byte of its register. `fill` marks the reply with a verdict
        // before it calls the real function, so that the probe lets that call pass.
        if hit.second as u8 != 0 && !reply.has_verdict() && details::are_wanted(&reply) {
            // SAFETY: It has the function's type, and stays until the probe is gone and drained.
            unsafe { hit.divert(fill::<K> as *const () as usize) };
        }
    }
}

/// # Safety
///
/// It must be given a call of `K::FILL`.
unsafe extern "C" fn fill<K: Owning>(
    message: *mut sys::sk_buff,
    is_admin: bool,
    entry: *mut sys::rdma_restrack_entry,
    port: u32,
) -> c_int {
    let _in_module = InModule::enter();
    // SAFETY: nldev holds the device and the entry, which is of this kind. The verdict is the
    // core's, and this is the call that it meant to make.
    let (reply, object, result) = unsafe {
        Reply::new(message).record_verdict(is_admin);
        let result = fill_function::<K>().map_or(EINVAL.to_errno(), |core| {
            core(message, is_admin, entry, port)
        });
        let object = Listed::<K, AnyDriver>::from_entry(entry);
        (Reply::new(message), object, result)
    };
    let began = reply.dump().map(|dump| dump.cursor(|it| it.began()));
    let attachment = attachment::of(object.registered().device());
    let (Some(reply), Some(attachment), Some(owner), 0) =
        (reply.for_admin(), attachment, K::as_owner(object), result)
    else {
        return result;
    };
    let start = reply.len();
    // SAFETY: The attachment is that of the owner's device.
    let nested = Attributes::nest(reply, start, |out| unsafe {
        attachment.describe_owner(owner, began, out)
    });
    nested.map_or(EMSGSIZE.to_errno(), |()| 0)
}

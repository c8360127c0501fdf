// SPDX-License-Identifier: GPL-2.0

//! A call of one of our hooks.
//!
//! An op can run during and after a client's `remove`, so each hook holds a reference on its
//! attachment, and still reaches the driver if there is none.

use core::ptr::NonNull;

use kernel::{prelude::*, sync::Arc};

use crate::base::{
    compat::unsupported,
    live::{part, Live},
    process,
};
use crate::diag::{
    fault::{Fault, User},
    mr_settings::MrSettings,
    refusal::{sizes::Limits, Refusal, VerbName},
};
use crate::ib::{
    device::{Device, Registered},
    driver::Driver,
    qp::Qp,
    requests::errno,
    restrack::user_of,
};
use crate::probe::{in_module::InModule, on_return::EXPLAINED};
use crate::sys::{ib_device, ib_device_ops, ib_pd, ib_udata};
use crate::tables::{
    attachment::{self, AnyAttachment, Attachment},
    observer::{Observer, Parting, Verb},
};

/// Calls the driver's op. It is never `None`, as only ops that exist are hooked.
pub(super) fn forward<F>(op: Option<F>, call: impl FnOnce(F) -> c_int) -> c_int {
    op.map_or(unsupported().to_errno(), call)
}

/// Who has asked for a verb: the current process if it came with `udata`, else the owner of a PD.
///
/// # Safety
///
/// `pd` must be null, or held by the core.
pub(super) unsafe fn asker(udata: *mut ib_udata, pd: *mut ib_pd) -> User {
    // SAFETY: By the contract.
    match unsafe { Live::nullable(pd) } {
        Some(pd) if udata.is_null() => user_of(part!(pd, res)),
        _ => process::current(),
    }
}

/// What a hook needs for as long as it runs.
///
/// # Invariants
///
/// `attachment` points into `_reference`.
pub(super) struct Call<'a, O: Observer> {
    pub(super) device: Device<'a, O::Driver>,
    attachment: Option<NonNull<Attachment<O>>>,
    _reference: Option<Arc<dyn AnyAttachment>>,
    _in_module: InModule,
}

impl<O: Observer> Call<'_, O> {
    /// # Safety
    ///
    /// `device` must have been given `O`'s hooks, and must outlive the result.
    pub(super) unsafe fn enter(device: *const ib_device) -> Self {
        let _in_module = InModule::enter();
        // SAFETY: It was identified before it got the hooks.
        let device = unsafe { Device::from_raw(device) };
        let _reference = attachment::of(device);
        let attachment = _reference
            .as_ref()
            .and_then(|it| it.as_any().downcast_ref());
        Self {
            device,
            attachment: attachment.map(NonNull::from),
            _reference,
            _in_module,
        }
    }

    /// The device's attachment. It is `None` if we detached after the core had loaded the op.
    pub(super) fn attachment(&self) -> Option<&Attachment<O>> {
        // SAFETY: By the type invariant.
        Some(unsafe { self.attachment?.as_ref() })
    }

    /// The ops to pass the call on to.
    pub(super) fn driver_ops(&self) -> Live<'_, ib_device_ops> {
        match self.attachment() {
            // SAFETY: A reference is valid for its lifetime.
            Some(attachment) => unsafe { Live::new(&raw const *attachment.driver_ops) },
            // `detach` put them back before it removed the attachment.
            None => self.device.ops(),
        }
    }

    /// Tells the observer of a verb, if there still is one.
    pub(super) fn report(&self, verb: Verb) {
        if let Some(attachment) = self.attachment() {
            attachment.observer.verb_returned(self.device, verb);
        }
    }

    /// Keeps or forgets what the MR at this address was registered with, if its driver is foreign.
    pub(super) fn keep_mr_settings(&self, address: usize, settings: Option<MrSettings>) {
        if let Some(attachment) = self.attachment().filter(|_| O::Driver::IS_FOREIGN) {
            attachment.mrs.set(address, settings);
        }
    }

    /// Gives the observer a last look at a QP. Returns its `qp_abandoned` fault, if its work is
    /// stuck, for the caller to report once the verb has succeeded.
    pub(super) fn parting(&self, qp: Qp<'_, O::Driver>, how: Parting) -> Option<Fault> {
        let observer = &self.attachment()?.observer;
        // SAFETY: Only the core's clients reach our hooks. They have their QPs from after
        // `ib_register_device` was called, and destroy them before `ib_unregister_device` returns.
        observer.parting(unsafe { Registered::new(qp.device()) }, qp, how);
        observer.abandonment(qp)
    }

    /// Tells the observer of a fault, if there is one.
    pub(super) fn report_fault(&self, fault: Option<Fault>) {
        if let Some((attachment, fault)) = self.attachment().zip(fault.as_ref()) {
            attachment.observer.fault(self.device.any(), fault);
        }
    }

    /// Reports a verb that the driver has refused, and keeps the probes on its callers from
    /// reporting it again.
    pub(super) fn report_refusal(&self, refusal: Refusal) {
        self.report_fault(refusal.into_fault());
        EXPLAINED.set(true);
    }

    /// Likewise, with whatever reason `check` can find.
    #[cold]
    pub(super) fn refused(
        &self,
        (verb, error, user): (VerbName, Error, User),
        check: impl FnOnce(&mut Refusal, &Limits),
    ) {
        let mut refusal = Refusal::new(verb, errno(error), user);
        self.attachment()
            .inspect(|it| check(&mut refusal, &it.limits));
        self.report_refusal(refusal);
    }
}

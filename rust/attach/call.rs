// SPDX-License-Identifier: GPL-2.0

//! A call of one of our hooks.
//!
//! An op can run during and after a client's `remove`, so each hook holds a reference on its
//! attachment, and still reaches the driver if there is none.

use core::ptr::NonNull;

use kernel::{prelude::*, sync::Arc};

use super::{
    attachment::{self, AnyAttachment, Attachment},
    in_module::InModule,
    observer::{Observer, Verb},
};
use crate::base::{compat::unsupported, live::Live};
use crate::ib::device::Device;
use crate::sys::{ib_device, ib_device_ops};

/// Calls the driver's op. A hook is only installed over one, but the type cannot say so.
pub(super) fn forward<F>(op: Option<F>, call: impl FnOnce(F) -> c_int) -> c_int {
    op.map_or(unsupported().to_errno(), call)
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
}

// SPDX-License-Identifier: GPL-2.0

//! A tracefs instance that belongs to the module.

use core::ptr::NonNull;

use kernel::{error::to_result, page::PAGE_SIZE, prelude::*};

use super::shared::Shared;
use crate::sys;

/// An instance for our events, which lasts until this is dropped.
///
/// # Invariants
///
/// We hold a reference on the instance.
pub(crate) struct TraceInstance {
    raw: NonNull<sys::trace_array>,
    /// The tracing core's stamp of its last emptying, as we last saw it.
    emptied: Shared<u64>,
}

// SAFETY: The tracing core has its own locks, and takes calls from any thread.
unsafe impl Send for TraceInstance {}
// SAFETY: Several threads may write to its rings at once.
unsafe impl Sync for TraceInstance {}

impl TraceInstance {
    /// Makes or takes over the instance with this name, which offers the events of one system.
    ///
    /// The pages of each CPU's ring come to at most `bytes`.
    pub(crate) fn open(name: &CStr, system: &CStr, bytes: usize) -> Result<Self> {
        /// This is more than the header of a page takes.
        const HEADER: usize = 32;

        // SAFETY: Both strings are copied.
        let raw = unsafe { sys::trace_array_get_by_name(name.as_char_ptr(), system.as_char_ptr()) };
        let instance = Self {
            raw: NonNull::new(raw).ok_or(ENOMEM)?,
            emptied: Shared::default(),
        };
        // A ring has one more page, for its reader.
        let payload = (bytes / PAGE_SIZE).saturating_sub(1) * (PAGE_SIZE - HEADER);
        // SAFETY: We hold the instance, and may sleep.
        to_result(unsafe { sys::rdma_dfx_resize_instance(raw, payload) })?;
        instance.was_emptied();
        Ok(instance)
    }

    /// Whether someone has emptied it since the last call, as `trace-cmd clear` does. Reading
    /// lines out of it does not count. It works in any context.
    pub(crate) fn was_emptied(&self) -> bool {
        // SAFETY: We hold the instance.
        let stamp = unsafe { sys::rdma_dfx_instance_emptied_at(self.raw.as_ptr()) };
        let seen = self.emptied.get();
        self.emptied.set(stamp);
        stamp != seen
    }

    /// Adds a line of text, unless it is empty or too long for the ring. It works in any context.
    pub(crate) fn write_line(&self, line: &CStr) {
        if let Ok(len @ 1..) = i16::try_from(line.to_bytes().len()) {
            // SAFETY: We hold the instance, and the `len` bytes are copied. It looks at the last
            // of them, so there must be one.
            unsafe {
                sys::__trace_array_puts(self.raw.as_ptr(), 0, line.as_char_ptr(), len.into())
            };
        }
    }
}

impl Drop for TraceInstance {
    fn drop(&mut self) {
        // SAFETY: This is our reference. The second call uses the pointer only if it is still that
        // of an instance, and leaves one alone that somebody is reading.
        unsafe {
            sys::trace_array_put(self.raw.as_ptr());
            sys::trace_array_destroy(self.raw.as_ptr());
        }
    }
}

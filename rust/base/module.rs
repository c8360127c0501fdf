// SPDX-License-Identifier: GPL-2.0

//! Other modules of the running kernel.

use core::marker::PhantomData;

use kernel::prelude::*;

use super::live::Live;
use crate::sys;

/// A `struct module`.
///
/// # Invariants
///
/// The loader has laid the module out, and does not free it during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Module<'a>(*const sys::module, PhantomData<&'a ()>);

impl<'a> Module<'a> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::module) -> Self {
        Self(raw, PhantomData)
    }

    /// Looks at the module with this name, if it is loaded. It may sleep.
    pub(crate) fn with_named<R>(name: &CStr, look: impl FnOnce(Module<'_>) -> R) -> Option<R> {
        // SAFETY: The name is only compared.
        let raw = unsafe { sys::rdma_dfx_hold_module(name.as_char_ptr()) };
        (!raw.is_null()).then(|| {
            // SAFETY: The loader frees a module only after it has been let go of here.
            unsafe {
                let found = look(Module::from_raw(raw));
                sys::rdma_dfx_let_go_of_module(raw);
                found
            }
        })
    }

    /// Its name.
    pub(crate) fn name(self) -> &'a CStr {
        // SAFETY: By the type invariant, and nothing changes a module's name.
        unsafe { CStr::from_char_ptr(sys::rdma_dfx_module_name(self.0)) }
    }

    /// Whether its build ID is this one, which is in hex.
    pub(crate) fn has_build_id(self, hex: &str) -> bool {
        type BuildId = [u8; sys::RDMA_DFX_BUILD_ID_SIZE as usize];

        // SAFETY: By the type invariant. The helper returns null or the place of a whole ID in the
        // module's memory.
        let running = unsafe { Live::<BuildId>::nullable(sys::rdma_dfx_build_id(self.0).cast()) };
        running.is_some_and(|running| {
            let bytes = running.get().into_iter();
            let digits = bytes.flat_map(|byte| [byte >> 4, byte & 0xf]);
            let digits = digits.map(|digit| char::from_digit(digit.into(), 16));
            digits.eq(hex.chars().map(Some))
        })
    }
}

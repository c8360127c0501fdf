// SPDX-License-Identifier: GPL-2.0

//! Reading C structures that their owners keep changing.

use core::{marker::PhantomData, ptr::NonNull};

use crate::bindings;

/// A C structure that others may write at any time, so that no reference to it may exist.
///
/// # Invariants
///
/// The pointer is to an initialised `T` that stays allocated for `'a`.
pub(crate) struct Live<'a, T>(NonNull<T>, PhantomData<&'a ()>);

impl<T> Clone for Live<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Live<'_, T> {}

impl<'a, T> Live<'a, T> {
    /// # Safety
    ///
    /// `raw` must point to an initialised `T` that stays allocated for `'a`.
    pub(crate) unsafe fn new(raw: *const T) -> Self {
        // SAFETY: A pointer to a `T` is not null.
        let raw = unsafe { NonNull::new_unchecked(raw.cast_mut()) };
        Self(raw, PhantomData)
    }

    /// # Safety
    ///
    /// As for [`Live::new`], unless `raw` is null.
    pub(crate) unsafe fn nullable(raw: *const T) -> Option<Self> {
        NonNull::new(raw.cast_mut()).map(|raw| Self(raw, PhantomData))
    }

    pub(crate) fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    pub(crate) fn address(self) -> usize {
        self.as_ptr().addr()
    }

    /// For [`part!`].
    ///
    /// # Safety
    ///
    /// `field` must point to a field of `self`.
    pub(crate) unsafe fn with_field<F>(self, field: *const F) -> Live<'a, F> {
        // SAFETY: A field lives as long as its structure.
        unsafe { Live::new(field) }
    }
}

impl<T: Copy> Live<'_, T> {
    /// `READ_ONCE`. What is wider than a word may be torn.
    pub(crate) fn get(self) -> T {
        // SAFETY: By the type invariant. The kernel's memory model allows a volatile read to race.
        unsafe { self.as_ptr().read_volatile() }
    }
}

impl Live<'_, bindings::spinlock_t> {
    /// Runs `critical` with the lock held and interrupts off.
    ///
    /// # Safety
    ///
    /// The lock must have been through `spin_lock_init`.
    pub(crate) unsafe fn with_irqsave<R>(self, critical: impl FnOnce() -> R) -> R {
        // SAFETY: The lock is allocated and initialised.
        let flags = unsafe { bindings::rdma_dfx_spin_lock_irqsave(self.as_ptr()) };
        let result = critical();
        // SAFETY: We took it above, with these flags.
        unsafe { bindings::rdma_dfx_spin_unlock_irqrestore(self.as_ptr(), flags) };
        result
    }
}

/// `part!(qp, req.psn)` is a field of a [`Live`] structure, itself [`Live`].
macro_rules! part {
    ($whole:expr, $($field:ident).+) => {{
        let whole: $crate::ib::Live<'_, _> = $whole;
        #[allow(unused_unsafe, reason = "the caller may be in an unsafe block")]
        // SAFETY: A path of names alone follows no pointer, so it ends inside `whole`.
        let part = unsafe { whole.with_field(&raw const (*whole.as_ptr()).$($field).+) };
        part
    }};
}
pub(crate) use part;

/// `read!(qp, req.psn)` is the present value of a field of a [`Live`] structure.
macro_rules! read {
    ($whole:expr, $($field:ident).+) => {
        $crate::ib::part!($whole, $($field).+).get()
    };
}
pub(crate) use read;

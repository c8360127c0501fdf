// SPDX-License-Identifier: GPL-2.0

//! Reading C structures that their owners keep changing.

use core::{marker::PhantomData, ptr::NonNull};

use kernel::{
    prelude::*,
    sync::atomic::{atomic_store, Release},
};

use crate::sys;

/// A C structure that others may write at any time, so that no reference to it may exist.
///
/// # Invariants
///
/// The pointer is to a `T` that stays allocated for `'a`. Each of its fields that is not in a
/// union has a valid value throughout.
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

    /// The pointer, for a call into C.
    pub(crate) fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    /// What [`part!`] and [`read!`] start from. A wrapper lends its fields by this name too.
    pub(crate) fn fields(self) -> Self {
        self
    }

    /// The field that [`part!`] names.
    ///
    /// `_path` is never called. It is there for the compiler to reject a path through a union,
    /// unless the caller of the macro vouches for it in an `unsafe` block.
    pub(crate) fn check_path<F>(self, _path: fn(&T) -> &F) -> PhantomData<Live<'a, F>> {
        PhantomData
    }

    /// Narrows the structure to one of its fields, for [`part!`].
    ///
    /// # Safety
    ///
    /// `field` must point to the field that [`Live::check_path`] has accepted.
    pub(crate) unsafe fn narrow<F>(_: PhantomData<Live<'a, F>>, field: *const F) -> Live<'a, F> {
        // SAFETY: A field lives as long as its structure.
        unsafe { Live::new(field) }
    }
}

/// A value that can be loaded while someone else stores it.
///
/// # Safety
///
/// It must either fit one load, or be valid in any mixture of two of its values.
pub(crate) unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($scalar:ty),+; $(($($argument:ident),+))+) => {
        // SAFETY: It fits one load.
        $(unsafe impl Plain for $scalar {})+
        // SAFETY: It is one pointer.
        $(unsafe impl<R, $($argument),+> Plain for Option<unsafe extern "C" fn($($argument),+) -> R> {})+
    };
}
plain! {
    bool, u8, u16, u32, u64, usize, i32, i64, isize;
    (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E, F, G) (A, B, C, D, E, F, G, H)
}

// SAFETY: It fits one load.
unsafe impl<T> Plain for *const T {}
// SAFETY: It fits one load.
unsafe impl<T> Plain for *mut T {}
// SAFETY: Any mixture of bytes is valid.
unsafe impl<const N: usize> Plain for [u8; N] {}

impl<T: Plain> Live<'_, T> {
    /// The present value, as `READ_ONCE` gives it.
    pub(crate) fn get(self) -> T {
        // SAFETY: By the type invariant. The kernel's memory model allows a volatile read to race.
        unsafe { self.as_ptr().read_volatile() }
    }
}

impl<F> Live<'_, Option<F>>
where
    Option<F>: Plain,
{
    /// Writes a function pointer that other CPUs may be loading.
    ///
    /// # Safety
    ///
    /// The function must be fit to be called through this field for as long as it stays there.
    pub(crate) unsafe fn store_function(self, function: Option<F>) {
        // SAFETY: The only options that are `Plain` are nullable pointers, and the field is there.
        unsafe {
            let function: *mut c_void = core::mem::transmute_copy(&function);
            atomic_store(self.as_ptr().cast(), function, Release);
        }
    }
}

impl Live<'_, sys::spinlock_t> {
    /// Runs `critical` with the lock held and interrupts off.
    ///
    /// # Safety
    ///
    /// The lock must have been through `spin_lock_init`.
    pub(crate) unsafe fn with_irqsave<R>(self, critical: impl FnOnce() -> R) -> R {
        // SAFETY: The lock is allocated and initialised.
        let flags = unsafe { sys::rdma_dfx_spin_lock_irqsave(self.as_ptr()) };
        let result = critical();
        // SAFETY: We took it above, with these flags.
        unsafe { sys::rdma_dfx_spin_unlock_irqrestore(self.as_ptr(), flags) };
        result
    }
}

/// `part!(qp, req.psn)` is a field of a [`Live`] structure, itself [`Live`].
macro_rules! part {
    ($whole:expr, $($field:ident).+) => {{
        let whole: $crate::base::live::Live<'_, _> = $whole.fields();
        let path = whole.check_path(|whole| &whole.$($field).+);
        #[allow(unused_unsafe, reason = "the caller may be in an unsafe block")]
        // SAFETY: It is the same path. As it has only names, it ends inside `whole`.
        let part = unsafe {
            $crate::base::live::Live::<()>::narrow(path, &raw const (*whole.as_ptr()).$($field).+)
        };
        part
    }};
}
pub(crate) use part;

/// `read!(qp, req.psn)` is the present value of a field of a [`Live`] structure.
macro_rules! read {
    ($whole:expr, $($field:ident).+) => {
        $crate::base::live::part!($whole, $($field).+).get()
    };
}
pub(crate) use read;

// SPDX-License-Identifier: GPL-2.0

//! Numbers that several CPUs read and write without a lock.
//!
//! The kernel's `Atomic` calls into C even for a load, which the packet path cannot afford.

use core::{
    cell::UnsafeCell,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

/// A type that is loaded and stored with one instruction.
///
/// # Safety
///
/// It must be no wider than a word, and aligned to its size.
pub(crate) unsafe trait Scalar: Copy + Send {}

// SAFETY: It is a primitive type of at most 64 bits, like each of those below.
unsafe impl Scalar for bool {}
// SAFETY: As above.
unsafe impl Scalar for u8 {}
// SAFETY: As above.
unsafe impl Scalar for u16 {}
// SAFETY: As above.
unsafe impl Scalar for u32 {}
// SAFETY: As above.
unsafe impl Scalar for u64 {}

/// A value whose every access is atomic and orders nothing. Such an access means the same in Rust's
/// memory model as in the kernel's.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Shared<T: Scalar>(UnsafeCell<T>);

// SAFETY: Every access is atomic.
unsafe impl<T: Scalar> Sync for Shared<T> {}

impl<T: Scalar> Shared<T> {
    /// Starts with this value.
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// This is `READ_ONCE`.
    pub(crate) fn get(&self) -> T {
        // SAFETY: The pointer is valid, and a volatile read of a `Scalar` is atomic.
        unsafe { self.0.get().read_volatile() }
    }

    /// This is `WRITE_ONCE`.
    pub(crate) fn set(&self, value: T) {
        // SAFETY: The pointer is valid, and a volatile write of a `Scalar` is atomic.
        unsafe { self.0.get().write_volatile(value) }
    }
}

impl Shared<u32> {
    /// Stores `new` if the value is still `old`, and says whether it was.
    pub(crate) fn replace(&self, old: u32, new: u32) -> bool {
        // SAFETY: The pointer is valid and aligned, and every access to it is atomic.
        let atomic = unsafe { AtomicU32::from_ptr(self.0.get()) };
        atomic.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
    }
}

impl Shared<u64> {
    /// Adds to it, modulo 2^64.
    pub(crate) fn add(&self, amount: u64) {
        self.fetch_add(amount);
    }

    /// Adds to it, and returns what it was before.
    pub(crate) fn fetch_add(&self, amount: u64) -> u64 {
        // SAFETY: The pointer is valid and aligned, and every access to it is atomic.
        unsafe { AtomicU64::from_ptr(self.0.get()) }.fetch_add(amount, Relaxed)
    }
}

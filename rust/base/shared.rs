// SPDX-License-Identifier: GPL-2.0

//! Numbers that several CPUs read and write without a lock.

use core::{
    ops::Deref,
    sync::atomic::{AtomicU64, Ordering},
};

use kernel::sync::atomic::{Atomic, AtomicType};

/// An [`Atomic`] that starts at zero, and whose own methods order nothing.
#[repr(transparent)]
pub(crate) struct Shared<T: AtomicType>(Atomic<T>);

macro_rules! shared {
    ($($number:ty),+) => {$(
        impl Default for Shared<$number> {
            fn default() -> Self {
                Self::new(0)
            }
        }

        impl Deref for Shared<$number> {
            type Target = Atomic<$number>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl Shared<$number> {
            /// Starts with this value.
            pub(crate) const fn new(value: $number) -> Self {
                Self(Atomic::new(value))
            }

            /// This is `READ_ONCE`, inline. `Atomic` would call into C, which the packet path
            /// cannot afford.
            pub(crate) fn get(&self) -> $number {
                // SAFETY: The pointer is valid, and an aligned volatile read is atomic.
                unsafe { self.0.as_ptr().read_volatile() }
            }

            /// This is `WRITE_ONCE`, inline.
            pub(crate) fn set(&self, value: $number) {
                // SAFETY: The pointer is valid, and an aligned volatile write is atomic.
                unsafe { self.0.as_ptr().write_volatile(value) }
            }
        }
    )+};
}
shared!(u32, u64);

impl Shared<u64> {
    /// This is `atomic64_add`, inline, as a call would cost a packet a fifth more. It orders
    /// nothing, so it means the same in Rust's memory model as in the kernel's.
    pub(crate) fn add(&self, amount: u64) {
        // SAFETY: The pointer is valid and aligned, and every access to it is atomic.
        unsafe { AtomicU64::from_ptr(self.0.as_ptr()) }.fetch_add(amount, Ordering::Relaxed);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A value that any context can find, from when it is published until it is withdrawn.

use core::ptr;

use kernel::sync::{
    atomic::{Acquire, Atomic, Release},
    Arc,
};

use super::rcu::Rcu;
use crate::sys;

/// The place for such a value. It is meant to be a static.
///
/// # Invariants
///
/// The pointer is null, or to a `T` that stays until a grace period after it has left here.
pub(crate) struct Global<T>(Atomic<*mut T>);

impl<T: Send + Sync> Global<T> {
    /// An empty place.
    pub(crate) const fn new() -> Self {
        Self(Atomic::new(ptr::null_mut()))
    }

    /// Puts a value here, until the result is dropped.
    pub(crate) fn publish(&'static self, value: Arc<T>) -> Published<T> {
        self.0.store(Arc::as_ptr(&value).cast_mut(), Release);
        Published {
            place: self,
            _value: value,
        }
    }

    /// The value, if there is one.
    pub(crate) fn get<'a>(&self, _: Rcu<'a>) -> Option<&'a T> {
        // SAFETY: By the type invariant, it outlives our critical section.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

/// Withdraws a value when dropped, and waits for those who have found it.
pub(crate) struct Published<T: 'static> {
    place: &'static Global<T>,
    _value: Arc<T>,
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        self.place.0.store(ptr::null_mut(), Release);
        // SAFETY: It can be called wherever we can sleep.
        unsafe { sys::synchronize_rcu() };
    }
}

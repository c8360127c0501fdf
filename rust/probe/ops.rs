// SPDX-License-Identifier: GPL-2.0

//! Swapping a device's ops for our hooks, and back.
//!
//! `ib_set_device_ops` would not do, as it only fills empty slots.

use core::ops::{Deref, DerefMut};

use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Release},
};

use crate::ib::device::{Brand, Device};
use crate::sys::ib_device_ops;

const WORDS: usize = size_of::<ib_device_ops>() / size_of::<usize>();
static_assert!(align_of::<ib_device_ops>() == align_of::<usize>());

/// A copy of a device's ops. Two copies are compared word by word, so no op has to be listed.
///
/// # Invariants
///
/// The words are a valid `ib_device_ops`.
pub(crate) struct OpsCopy(KBox<[usize; WORDS]>);

impl OpsCopy {
    /// Copies the ops that the device has now.
    pub(crate) fn of<D: Brand>(device: Device<'_, D>) -> Result<Self> {
        let mut copy: KBox<[usize; WORDS]> = KBox::init(pin_init::init_zeroed(), GFP_KERNEL)?;
        let words: *const usize = device.ops().as_ptr().cast();
        for (index, word) in copy.iter_mut().enumerate() {
            // SAFETY: The word is inside the ops. A device starts zeroed, so padding is set too.
            *word = unsafe { words.add(index).read_volatile() };
        }
        Ok(Self(copy))
    }

    /// Copies this copy. A second look at the device could find ops that its driver set meanwhile.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        let mut copy: KBox<[usize; WORDS]> = KBox::init(pin_init::init_zeroed(), GFP_KERNEL)?;
        copy.copy_from_slice(&*self.0);
        Ok(Self(copy))
    }

    /// Gives the device each op of this copy that differs in `old`, unless its driver has changed it.
    ///
    /// # Safety
    ///
    /// Each such op must be the driver's own for this device, or a hook that is ready to run.
    pub(crate) unsafe fn publish<D: Brand>(&self, old: &Self, device: Device<'_, D>) {
        let words: *mut usize = device.ops().as_ptr().cast();
        for (index, (&new, &old)) in self.0.iter().zip(old.0.iter()).enumerate() {
            if new != old {
                // SAFETY: The word is inside the ops, and the contract covers its value.
                let _ = unsafe { Atomic::from_ptr(words.add(index)) }.cmpxchg(old, new, Release);
            }
        }
    }
}

impl Deref for OpsCopy {
    type Target = ib_device_ops;

    fn deref(&self) -> &ib_device_ops {
        // SAFETY: By the type invariant.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl DerefMut for OpsCopy {
    fn deref_mut(&mut self) -> &mut ib_device_ops {
        // SAFETY: By the type invariant. The hooks set single fields, which leaves padding alone.
        unsafe { &mut *self.0.as_mut_ptr().cast() }
    }
}

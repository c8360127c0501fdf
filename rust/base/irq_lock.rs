// SPDX-License-Identifier: GPL-2.0

//! A spinlock that can be taken in any context. Linux 7.2 has no `SpinLockIrq`.

use kernel::{
    bindings,
    prelude::*,
    sync::lock::{spinlock::SpinLockBackend, Backend, Lock},
};

use crate::sys;

/// A spinlock that keeps interrupts off while it is held. [`new_irq_lock!`] makes one.
pub(crate) type IrqLock<T> = Lock<T, IrqSave>;

/// Initialises an [`IrqLock`], with a lock class for each place where it is used.
macro_rules! new_irq_lock {
    ($inner:expr) => {
        $crate::base::irq_lock::IrqLock::new(
            $inner,
            kernel::optional_name!(),
            kernel::static_lock_class!(),
        )
    };
}
pub(crate) use new_irq_lock;

/// Locks with `spin_lock_irqsave`.
pub(crate) struct IrqSave;

// SAFETY: A `spinlock_t` gives mutual exclusion, and `relock` is the default, which calls `lock`.
unsafe impl Backend for IrqSave {
    type State = bindings::spinlock_t;
    type GuardState = c_ulong;

    unsafe fn init(
        lock: *mut Self::State,
        name: *const c_char,
        key: *mut bindings::lock_class_key,
    ) {
        // SAFETY: It has the same contract.
        unsafe { SpinLockBackend::init(lock, name, key) }
    }

    unsafe fn lock(lock: *mut Self::State) -> c_ulong {
        // SAFETY: By the contract, the lock is initialised.
        unsafe { sys::rdma_dfx_spin_lock_irqsave(lock.cast()) }
    }

    unsafe fn try_lock(lock: *mut Self::State) -> Option<c_ulong> {
        let mut flags = 0;
        // SAFETY: By the contract, the lock is initialised.
        unsafe { sys::rdma_dfx_spin_trylock_irqsave(lock.cast(), &mut flags) }.then_some(flags)
    }

    unsafe fn unlock(lock: *mut Self::State, flags: &c_ulong) {
        // SAFETY: By the contract, we hold the lock, and took it with these flags.
        unsafe { sys::rdma_dfx_spin_unlock_irqrestore(lock.cast(), *flags) }
    }

    unsafe fn assert_is_held(lock: *mut Self::State) {
        // SAFETY: It has the same contract.
        unsafe { SpinLockBackend::assert_is_held(lock) }
    }
}

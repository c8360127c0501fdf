// SPDX-License-Identifier: GPL-2.0

//! RCU's read side, as a lifetime.

use core::marker::PhantomData;

use kernel::sync::rcu;

/// Proof that no RCU grace period can end during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Rcu<'a>(PhantomData<&'a rcu::Guard>);

impl Rcu<'_> {
    /// Runs `reader`, which must not sleep, in a read-side critical section.
    pub(crate) fn read<R>(reader: impl FnOnce(Rcu<'_>) -> R) -> R {
        let _guard = rcu::read_lock();
        reader(Rcu(PhantomData))
    }

    /// # Safety
    ///
    /// Preemption must stay off for the lifetime of the result.
    pub(crate) unsafe fn not_preemptible() -> Self {
        Self(PhantomData)
    }
}

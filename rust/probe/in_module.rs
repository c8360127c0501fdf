// SPDX-License-Identifier: GPL-2.0

//! Keeping the module's text in place while the core may still run it.

use kernel::{
    sync::atomic::{Acquire, Atomic, Full},
    time::{delay::fsleep, Delta},
};

use crate::sys;

/// How many hooks are running. They may be asleep in a driver.
static CALLS: Atomic<isize> = Atomic::new(0);

/// Keeps the module from unloading while a hook sleeps.
pub(crate) struct InModule(());

impl InModule {
    /// It must come before anything that can sleep.
    pub(crate) fn enter() -> Self {
        CALLS.fetch_add(1, Full);
        Self(())
    }

    /// Waits for every hook to return, once none can be called any more.
    pub(crate) fn drain() {
        wait_out(|| CALLS.load(Acquire) != 0);
    }
}

impl Drop for InModule {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, Full);
    }
}

/// Waits for the tasks that have loaded a pointer which no new task can find.
///
/// Such a task must make `in_use` true before it first sleeps, and must not use the pointer after
/// the first sleep that follows making it false. Tasks-RCU covers the two stretches in between.
pub(crate) fn wait_out(in_use: impl Fn() -> bool) {
    // SAFETY: It can be called wherever we can sleep.
    let each_task_has_slept = || unsafe { sys::synchronize_rcu_tasks() };
    // After this, whoever has loaded the pointer shows in `in_use`.
    each_task_has_slept();
    while in_use() {
        fsleep(Delta::from_millis(1));
    }
    // After this, they have run the last instruction that needs it.
    each_task_has_slept();
}

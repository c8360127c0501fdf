// SPDX-License-Identifier: GPL-2.0

//! The rejected connections whose faults wait to see whether they were simultaneous connects.

use kernel::{prelude::*, sync::Arc};

use super::attachment::with_attached;
use crate::base::{
    clock,
    global::{Global, Published},
    irq_lock::{new_irq_lock, IrqLock},
    rcu::Rcu,
};
use crate::diag::{
    connection::{Attempt, Ends},
    fault::{Fault, User},
    simultaneous::{self, Held, Tally},
};
use crate::sys;

/// How often the faults that are held are looked at.
const PERIOD_MS: u32 = 250;

type Rejects = IrqLock<simultaneous::Rejects<KVVec<Tally>, KVVec<Option<Held>>>>;

static REJECTS: Global<Rejects> = Global::new();

/// Hands a fault to the device at an address, if we are still attached to it.
fn reporter(rcu: Rcu<'_>) -> impl Fn(usize, &Fault) + '_ {
    move |address, fault| {
        with_attached(address, rcu, |device, attachment| {
            attachment.fault(device, fault)
        })
    }
}

/// Notes an owner to which requests can come.
pub(crate) fn note_listener(user: &User, rcu: Rcu<'_>) {
    if let Some(rejects) = REJECTS.get(rcu) {
        rejects.lock().note_listener(user);
    }
}

/// Follows an attempt on the device at this address, and reports its fault now or later.
pub(crate) fn take(attempt: (Attempt, &Ends), fault: (usize, Option<&Fault>), rcu: Rcu<'_>) {
    let now_ms = clock::milliseconds();
    let take = |rejects: &Rejects| rejects.lock().take(attempt, fault, now_ms, &reporter(rcu));
    if REJECTS.get(rcu).is_some_and(take) {
        expire_later();
    }
}

/// Reports what is overdue at this time. Returns whether any fault is still held.
fn expire(now_ms: u64) -> bool {
    Rcu::read(|rcu| {
        let rejects = REJECTS.get(rcu);
        rejects.is_some_and(|rejects| rejects.lock().expire(now_ms, &reporter(rcu)))
    })
}

fn expire_later() {
    extern "C" fn run() {
        if expire(clock::milliseconds()) {
            expire_later();
        }
    }
    // SAFETY: We come here only while a `Judging` exists, or from the work item itself. Dropping
    // the `Judging` disables the item and waits for it, so `run` is not called after our module goes.
    unsafe { sys::rdma_dfx_run_later(Some(run), PERIOD_MS) };
}

/// Keeps the table until it is dropped, which reports the faults that are still held.
pub(crate) struct Judging {
    _published: Published<Rejects>,
}

impl Judging {
    /// # Safety
    ///
    /// The result must be dropped before our module goes.
    pub(crate) unsafe fn start() -> Result<Self> {
        let rejects = simultaneous::Rejects::new(
            KVVec::from_elem(Tally::default(), 2039, GFP_KERNEL)?,
            KVVec::from_elem(None, 128, GFP_KERNEL)?,
        );
        let rejects = Arc::pin_init(new_irq_lock!(rejects), GFP_KERNEL)?;
        Ok(Self {
            _published: REJECTS.publish(rejects),
        })
    }
}

impl Drop for Judging {
    fn drop(&mut self) {
        // SAFETY: It can be called wherever we can sleep.
        unsafe { sys::rdma_dfx_stop_running_later() };
        expire(u64::MAX);
    }
}

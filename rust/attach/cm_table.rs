// SPDX-License-Identifier: GPL-2.0

//! What we keep for each of rdma_cm's identifiers, from its first event to its destruction.

use kernel::{alloc::flags::__GFP_NOWARN, prelude::*};

use crate::base::{
    clock,
    irq_lock::{new_irq_lock, IrqLock},
    map::AddressMap,
    rcu::Rcu,
};
use crate::diag::{
    connection::{Progress, Step},
    fault::Fault,
    value::Put,
};
use crate::ib::cm_id::CmId;

/// The progress of each cm_id, by its address.
static PROGRESS: AddressMap<IrqLock<Progress>, 4096> = AddressMap::new();

/// Takes a step of a cm_id, and gives the fault that it is, if any. It is for task context only.
pub(super) fn take(id: CmId<'_>, step: Step, rcu: Rcu<'_>) -> Option<Fault> {
    let (address, now_ms) = (id.address(), clock::milliseconds());
    // Only these come under the cm_id's own lock, and never after its end.
    if matches!(step, Step::Event(..) | Step::Asks) && PROGRESS.get(address, rcu).is_none() {
        let progress = new_irq_lock!(Progress::new(now_ms));
        let _ = PROGRESS.insert_with(address, progress, GFP_NOWAIT | __GFP_NOWARN);
    }
    let Some(progress) = PROGRESS.get(address, rcu) else {
        return Progress::new(now_ms).take(step, now_ms, || id.ends());
    };
    if step.is_last() {
        PROGRESS.remove(address);
    }
    progress.lock().take(step, now_ms, || id.ends())
}

/// Puts the attributes of a cm_id, if we have seen anything happen to it.
pub(super) fn describe(id: CmId<'_>, put: Put<'_>) {
    let progress = Rcu::read(|rcu| Some(*PROGRESS.get(id.address(), rcu)?.lock()));
    progress.inspect(|it| it.show(clock::milliseconds(), put));
}

/// Forgets every cm_id when it is dropped.
pub(super) struct Forget;

impl Drop for Forget {
    fn drop(&mut self) {
        Rcu::read(|rcu| {
            PROGRESS
                .iter(rcu)
                .for_each(|(address, _)| PROGRESS.remove(address))
        });
    }
}

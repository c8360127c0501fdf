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
    connection::{CmState, Step},
    fault::Fault,
    value::Put,
};
use crate::ib::cm_id::CmId;

/// The state of each cm_id, by its address.
static STATES: AddressMap<IrqLock<CmState>, 4096> = AddressMap::new();

/// Takes a step of a cm_id, and gives the fault that it is, if any. It is for task context only.
pub(crate) fn take(id: CmId<'_>, step: Step, rcu: Rcu<'_>) -> Option<Fault> {
    let (address, now_ms) = (id.address(), clock::milliseconds());
    // Only these come under the cm_id's own lock, and never after its end.
    if matches!(step, Step::Event(..) | Step::Asks) && STATES.get(address, rcu).is_none() {
        let state = new_irq_lock!(CmState::new(now_ms));
        let _ = STATES.insert_with(address, state, GFP_NOWAIT | __GFP_NOWARN);
    }
    let Some(state) = STATES.get(address, rcu) else {
        return CmState::new(now_ms).take(step, now_ms, || id.ends());
    };
    if step.is_last() {
        STATES.remove(address);
    }
    state.lock().take(step, now_ms, || id.ends())
}

/// Puts the attributes of a cm_id, if we have seen anything happen to it.
pub(crate) fn describe(id: CmId<'_>, put: Put<'_>) {
    let state = Rcu::read(|rcu| Some(*STATES.get(id.address(), rcu)?.lock()));
    state.inspect(|it| it.show(clock::milliseconds(), put));
}

/// Forgets every cm_id when it is dropped.
pub(crate) struct Forget;

impl Drop for Forget {
    fn drop(&mut self) {
        Rcu::read(|rcu| {
            STATES
                .iter(rcu)
                .for_each(|(address, _)| STATES.remove(address))
        });
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What we keep for each of rdma_cm's identifiers, from its first event to its destruction.

use kernel::{alloc::flags::__GFP_NOWARN, prelude::*, sync::SetOnce};

use super::{attachment::with_attached, rejects};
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

/// Takes the faults of cm_ids that have no device.
pub(crate) static STRAY_FAULT: SetOnce<fn(&Fault)> = SetOnce::new();

/// Reports a fault of the device at this address, or of no device.
pub(crate) fn report(device: Option<usize>, fault: &Fault, rcu: Rcu<'_>) {
    match (device, STRAY_FAULT.as_ref()) {
        (Some(address), _) => with_attached(address, rcu, |device, attachment| {
            attachment.fault(device, fault)
        }),
        (None, Some(take)) => take(fault),
        (None, None) => {}
    }
}

/// Takes a step of a cm_id, and reports the fault that it is, if any. It is for task context only.
pub(crate) fn take(id: CmId<'_>, step: Step, rcu: Rcu<'_>) {
    let (address, now_ms) = (id.address(), clock::milliseconds());
    // Only these steps may add an entry. rdma_cm takes them under the cm_id's own lock and before
    // its destruction, so no entry is added twice, or after the step that removes it.
    if matches!(step, Step::Event(..) | Step::Asks) && STATES.get(address, rcu).is_none() {
        let state = new_irq_lock!(CmState::new(now_ms));
        let _ = STATES.insert_with(address, state, GFP_NOWAIT | __GFP_NOWARN);
    }
    let advance = |state: &mut CmState| {
        let before = *state;
        let fault = state.take(step, now_ms, || id.ends());
        (fault, state.attempt(&before, step))
    };
    let (fault, attempt) = match STATES.get(address, rcu) {
        Some(state) => {
            if step.is_last() {
                STATES.remove(address);
            }
            advance(&mut state.lock())
        }
        None => advance(&mut CmState::new(now_ms)),
    };
    match (attempt, id.device_address(), &fault) {
        (Some(attempt), Some(device), _) => {
            rejects::take((attempt, &id.ends()), (device, fault.as_ref()), rcu)
        }
        (_, device, Some(fault)) => report(device, fault, rcu),
        (_, _, None) => {}
    }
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

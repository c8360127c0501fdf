// SPDX-License-Identifier: GPL-2.0

//! The driver's queue of asynchronous events, and the objects that an event names by number.

use super::{
    driver::{hns_device, Hns},
    memory::RingMemory,
};
use crate::base::live::{part, read, Live};
use crate::diag::hns::entries::AsyncEvent;
use crate::ib::{cq::Cq, device::Device};

/// The event that the driver's interrupt handler is dealing with.
///
/// # Safety
///
/// The caller must be inside that handler, for this device.
pub(crate) unsafe fn being_handled(device: Device<'_, Hns>) -> Option<AsyncEvent> {
    let hns = hns_device(device);
    let completion_queues = read!(hns, caps.num_comp_vectors).unsigned_abs() as usize;
    // SAFETY: This queue follows those for completions. The driver frees it after its interrupt.
    let (queue, memory) = unsafe {
        let queue = Live::new(read!(hns, eq_table.eq).add(completion_queues));
        (queue, RingMemory::new(part!(queue, mtr)))
    };
    let slot = read!(queue, cons_index).checked_rem(read!(queue, entries))? as usize;
    let size = read!(queue, eqe_size).unsigned_abs() as usize;
    let mut head = [0; 8];
    memory.read(slot.checked_mul(size)?, &mut head)?;
    Some(AsyncEvent::parse(&head))
}

/// The address of the QP with this number, which nothing keeps alive.
pub(crate) fn qp_address(device: Device<'_, Hns>, qpn: u32) -> usize {
    let table = part!(hns_device(device), qp_table_xa).as_ptr();
    // SAFETY: The table is initialised before the device registers, and a look-up needs no lock.
    unsafe { kernel::bindings::xa_load(table.cast(), qpn as usize) }.addr()
}

/// Looks at the CQ with this number, if there is one. `look` runs with interrupts off.
pub(crate) fn with_cq(device: Device<'_, Hns>, cqn: u32, look: impl FnOnce(Cq<'_, Hns>)) {
    let table = part!(hns_device(device), cq_table.array);
    // SAFETY: The table is initialised before the device registers. The driver enters a CQ once its
    // ring and doorbell are set up, and removes it under this lock before it frees any part.
    unsafe {
        part!(table, xa_lock).with_irqsave(|| {
            let cq = kernel::bindings::xa_load(table.as_ptr().cast(), cqn as usize);
            if !cq.is_null() {
                look(Cq::from_raw(cq.cast()));
            }
        });
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The hooks that give a port its counters.

use core::ptr;

use kernel::prelude::*;

use crate::base::live::read;
use crate::hooks::call::Call;
use crate::ib::device::Registered;
use crate::sys::{ib_device, ib_device_ops, rdma_hw_stats};
use crate::tables::{counters::CounterTable, observer::Observer};

/// Hooks the ops of the port counters.
pub(crate) fn hook<O: Observer>(ops: &mut ib_device_ops) {
    ops.alloc_hw_port_stats = Some(alloc_hw_port_stats::<O>);
    ops.get_hw_stats = Some(get_hw_stats::<O>);
}

/// # Safety
///
/// Only the core may call it, as the op of this name.
unsafe extern "C" fn alloc_hw_port_stats<O: Observer>(
    device: *mut ib_device,
    port: u32,
) -> *mut rdma_hw_stats {
    // SAFETY: The core holds the device.
    let call = unsafe { Call::<O>::enter(device) };
    match call.attachment().and_then(|it| it.counter_table(port)) {
        // SAFETY: An attachment with counters stays until the core is done with them.
        Some(table) => unsafe { table.alloc(0..table.port_range().end) },
        None => ptr::null_mut(),
    }
}

/// # Safety
///
/// Only the core may call it, as the op of this name.
unsafe extern "C" fn get_hw_stats<O: Observer>(
    device: *mut ib_device,
    stats: *mut rdma_hw_stats,
    port: u32,
    index: c_int,
) -> c_int {
    // SAFETY: The core holds the device.
    let call = unsafe { Call::<O>::enter(device) };
    let op = read!(call.driver_ops(), get_hw_stats);
    // SAFETY: The table is the driver's own, or begins like it. The driver writes no further.
    let filled = op.map_or(0, |op| unsafe { op(device, stats, port, index) });
    let Some(attachment) = call.attachment() else {
        return filled;
    };
    // A table for the whole device comes with port 0, and remains the driver's alone.
    // SAFETY: The core passes a table that one of the device's ops has allocated.
    let is_ours = |table: &&CounterTable| unsafe { table.describes(stats) };
    let Some(table) = attachment.counter_table(port).filter(is_ours) else {
        return filled;
    };
    let is_registering = usize::try_from(index) == Ok(table.set_range().end);
    let is_usable = match usize::try_from(filled) {
        // The result is one count. If the driver has filled only some of its counters, to count
        // ours too would pass the rest of the driver's off as filled.
        Ok(filled) => filled >= table.port_range().start,
        // Ours are needed most when the firmware fails, so they are shown beside the driver's last
        // values. While the device registers there are no such values, and the error stands.
        Err(_) => !is_registering,
    };
    if !is_usable {
        return filled;
    }
    // SAFETY: The core reads counters only while the device is registering or registered.
    let device = unsafe { Registered::new(call.device) };
    // SAFETY: The table describes `stats`, so it has allocated it.
    unsafe {
        table.store(stats, table.port_range(), |report| {
            attachment
                .observer
                .port_counters(device, &attachment.qps, report);
        });
    }
    table.set_range().end as c_int
}

// SPDX-License-Identifier: GPL-2.0

//! A port's table of counters: the driver's, the lifecycle's, the backend's, and a set's.
//!
//! The core needs a set's table to have the port's layout, and adds every set into the port's
//! values, at times twice. So a set's counters are hidden in the port's table, and all the others
//! are zero and hidden in a set's.

use core::{ops::Range, ptr};

use kernel::prelude::*;

use super::{attachment::Call, read, Backend, Device, Live, Shared};
use crate::bindings::{self, ib_device, ib_device_ops, rdma_hw_stats, rdma_stat_desc};

#[derive(Clone, Copy)]
pub(super) enum Tally {
    QpCreated,
    QpDestroyed,
    MrRegistered,
    MrDeregistered,
    BindRefused,
}

#[derive(Default)]
struct Tallies {
    qps_created: Shared<u64>,
    qps_destroyed: Shared<u64>,
    mrs_registered: Shared<u64>,
    mrs_deregistered: Shared<u64>,
    binds_refused: Shared<u64>,
}

impl Call<'_> {
    pub(super) fn table(&self) -> Option<&CounterTable> {
        self.attachment.as_ref()?.counters.as_ref()
    }

    pub(super) fn count(&self, tally: Tally) {
        let Some(CounterTable { tallies, .. }) = self.table() else {
            return;
        };
        let counter = match tally {
            Tally::QpCreated => &tallies.qps_created,
            Tally::QpDestroyed => &tallies.qps_destroyed,
            Tally::MrRegistered => &tallies.mrs_registered,
            Tally::MrDeregistered => &tallies.mrs_deregistered,
            Tally::BindRefused => &tallies.binds_refused,
        };
        counter.add(1);
    }
}

impl Tallies {
    /// Reports every port counter of ours.
    fn report(
        &self,
        device: Device<'_>,
        backend: &dyn Backend,
        report: &mut dyn FnMut(&'static CStr, u64),
    ) {
        report(c"qps_created", self.qps_created.get());
        report(c"qps_destroyed", self.qps_destroyed.get());
        report(c"mrs_registered", self.mrs_registered.get());
        report(c"mrs_deregistered", self.mrs_deregistered.get());
        backend.counters(device, report);
        if backend.set_counters().is_some() {
            report(c"counter_binds_refused", self.binds_refused.get());
        }
    }
}

pub(super) struct CounterTable {
    descs: KVec<rdma_stat_desc>,
    /// Where the port counters of ours are. The driver's come before, and a set's after.
    ours: Range<usize>,
    tallies: Tallies,
}

impl CounterTable {
    pub(super) fn new(
        device: Device<'_>,
        ops: &ib_device_ops,
        backend: &dyn Backend,
    ) -> Result<Self> {
        let mut descs = KVec::new();
        if let Some(alloc) = ops.alloc_hw_port_stats {
            // SAFETY: The core is about to make this call itself. The table is ours to free, and
            // has `num_counters` descriptions, whose names live as long as the driver.
            unsafe {
                let stats = Live::nullable(alloc(device.as_ptr(), 1)).ok_or(ENOMEM)?;
                let count = read!(stats, num_counters).unsigned_abs() as usize;
                let theirs = core::slice::from_raw_parts(read!(stats, descs), count);
                let copied = descs.extend_from_slice(theirs, GFP_KERNEL);
                bindings::rdma_free_hw_stats_struct(stats.as_ptr());
                copied?;
            }
        }
        let desc = |name: &'static CStr, flags| rdma_stat_desc {
            name: name.as_char_ptr(),
            flags,
            priv_: ptr::null(),
        };

        let (tallies, start, mut pushed) = (Tallies::default(), descs.len(), Ok(()));
        tallies.report(device, backend, &mut |name, _| {
            pushed = pushed.and_then(|()| descs.push(desc(name, 0), GFP_KERNEL));
        });
        pushed?;
        let ours = start..descs.len();
        for name in backend.set_counters().into_iter().flatten() {
            // sysfs leaves out what is optional.
            descs.push(desc(name, bindings::IB_STAT_FLAG_OPTIONAL), GFP_KERNEL)?;
        }
        Ok(Self {
            descs,
            ours,
            tallies,
        })
    }

    pub(super) fn set_counters(&self) -> Range<usize> {
        self.ours.end..self.descs.len()
    }

    /// A table for the core to own, in which only `shown` is enabled.
    pub(super) fn alloc(&self, shown: Range<usize>) -> *mut rdma_hw_stats {
        let count = self.descs.len();
        // SAFETY: The descriptions stay in place until the core is done with the device's tables.
        let stats = unsafe {
            bindings::rdma_alloc_hw_stats_struct(
                self.descs.as_ptr(),
                count as c_int,
                bindings::RDMA_HW_STATS_DEFAULT_LIFESPAN as c_ulong,
            )
        };
        if !stats.is_null() {
            for index in (0..count).filter(|index| !shown.contains(index)) {
                // SAFETY: The bitmap has a bit for each counter, and no one else has it yet.
                unsafe { kernel::bindings::__set_bit(index, (*stats).is_disabled) };
            }
        }
        stats
    }

    /// # Safety
    ///
    /// `stats` must be from [`CounterTable::alloc`]. Whoever else uses its values during `'a` may
    /// only read them.
    pub(super) unsafe fn values<'a>(&self, stats: *mut rdma_hw_stats) -> &'a [Shared<u64>] {
        // SAFETY: It has a value for each description, and `Shared<u64>` is laid out as `u64`.
        unsafe { core::slice::from_raw_parts((&raw const (*stats).value).cast(), self.descs.len()) }
    }
}

pub(super) fn hook(ops: &mut ib_device_ops) {
    ops.alloc_hw_port_stats = Some(alloc_hw_port_stats);
    ops.get_hw_stats = Some(get_hw_stats);
}

/// # Safety
///
/// Only for the core to call, as the op of this name.
unsafe extern "C" fn alloc_hw_port_stats(device: *mut ib_device, _port: u32) -> *mut rdma_hw_stats {
    // SAFETY: The core holds the device.
    let call = Call::enter(unsafe { Device::new(device) });
    call.table()
        .map_or(ptr::null_mut(), |table| table.alloc(0..table.ours.end))
}

/// # Safety
///
/// Only for the core to call, as the op of this name.
unsafe extern "C" fn get_hw_stats(
    device: *mut ib_device,
    stats: *mut rdma_hw_stats,
    port: u32,
    index: c_int,
) -> c_int {
    // SAFETY: The core holds the device.
    let call = Call::enter(unsafe { Device::new(device) });
    let (Some(table), Some(backend)) = (call.table(), call.backend()) else {
        return ENODEV.to_errno();
    };
    if let Some(op) = read!(call.driver_ops(), get_hw_stats) {
        // SAFETY: The table begins with the driver's own counters, which is all that it writes.
        let ret = unsafe { op(device, stats, port, index) };
        match usize::try_from(ret) {
            Ok(filled) if filled >= table.ours.start => {}
            // An error, or a short count: what follows the gap would be taken for the driver's.
            _ => return ret,
        }
    }
    // SAFETY: With no table for the whole device, the core passes only what our op allocated.
    let mut values = unsafe { table.values(stats) }.iter().skip(table.ours.start);
    table.tallies.report(call.device, backend, &mut |_, value| {
        values.next().inspect(|slot| slot.set(value));
    });
    table.descs.len() as c_int
}

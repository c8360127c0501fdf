// SPDX-License-Identifier: GPL-2.0

//! The layout of a port's counters: the driver's, then the observer's, then those of a set.
//!
//! The core needs a set's table to have the port's layout, and adds every set into the port's
//! values, at times twice. So a set's counters are hidden in the port's table, and all the others
//! are zero and hidden in a set's.

use core::{ops::Range, ptr, slice};

use kernel::prelude::*;

use super::observer::Counters;
use crate::base::{
    live::{read, Live},
    shared::Shared,
    text::Text,
};
use crate::diag::value::Name;
use crate::ib::device::{Brand, Registered};
use crate::sys::{self, ib_device_ops, rdma_hw_stats, rdma_stat_desc};

/// The descriptions of one port's counters.
///
/// # Invariants
///
/// The name in each of `descs` is the driver's, or lies in `_names`.
pub(crate) struct CounterTable {
    pub(crate) port: u32,
    descs: KVec<rdma_stat_desc>,
    _names: KVec<Text<40>>,
    /// Where the observer's port counters are.
    ours: Range<usize>,
}

// SAFETY: The pointers in `descs` lead to constant data.
unsafe impl Send for CounterTable {}
// SAFETY: As above.
unsafe impl Sync for CounterTable {}

/// Appends the name of each counter that `source` reports.
fn collect_names(names: &mut KVec<Text<40>>, source: impl FnOnce(Counters<'_>)) -> Result {
    let mut outcome = Ok(());
    source(&mut |Name(start, end), _| {
        outcome = outcome.and_then(|()| {
            let name = Text::new(format_args!("{start}{end}")).ok_or(E2BIG)?;
            Ok(names.push(name, GFP_KERNEL)?)
        });
    });
    outcome
}

impl CounterTable {
    /// # Safety
    ///
    /// `ops` must be the driver's own, and the core must be about to allocate this port's table.
    pub(crate) unsafe fn new<D: Brand>(
        device: Registered<'_, D>,
        port: u32,
        ops: &ib_device_ops,
        port_counters: impl FnOnce(Counters<'_>),
        set_counters: impl FnOnce(Counters<'_>),
    ) -> Result<Self> {
        let mut descs = KVec::new();
        if let Some(alloc) = ops.alloc_hw_port_stats {
            // SAFETY: The core is about to make this call itself. The table is ours to free, and
            // has `num_counters` descriptions, whose names live as long as the driver.
            unsafe {
                let stats = Live::nullable(alloc(device.device().as_ptr(), port)).ok_or(ENOMEM)?;
                let count = read!(stats, num_counters).unsigned_abs() as usize;
                let theirs = slice::from_raw_parts(read!(stats, descs), count);
                let copied = descs.extend_from_slice(theirs, GFP_KERNEL);
                sys::rdma_free_hw_stats_struct(stats.as_ptr());
                copied?;
            }
        }
        let mut names = KVec::new();
        collect_names(&mut names, port_counters)?;
        let ours = descs.len()..descs.len() + names.len();
        collect_names(&mut names, set_counters)?;

        descs.reserve(names.len(), GFP_KERNEL)?;
        for name in &names {
            // Marking a set's counters as optional keeps them out of the port's folder in sysfs.
            let is_in_set = descs.len() >= ours.end;
            let desc = rdma_stat_desc {
                name: name.as_c_str().as_char_ptr(),
                flags: if is_in_set {
                    sys::IB_STAT_FLAG_OPTIONAL
                } else {
                    0
                },
                priv_: ptr::null(),
            };
            descs.push(desc, GFP_KERNEL)?;
        }
        Ok(Self {
            port,
            descs,
            _names: names,
            ours,
        })
    }

    /// Where the observer's port counters are. The driver's come before.
    pub(crate) fn port_range(&self) -> Range<usize> {
        self.ours.clone()
    }

    /// Where the counters of a set are, which is at the end.
    pub(crate) fn set_range(&self) -> Range<usize> {
        self.ours.end..self.descs.len()
    }

    /// Whether `stats` is from [`CounterTable::alloc`] of this table.
    ///
    /// # Safety
    ///
    /// `stats` must be from `rdma_alloc_hw_stats_struct`.
    pub(crate) unsafe fn describes(&self, stats: *const rdma_hw_stats) -> bool {
        // SAFETY: By the contract. Nothing changes the field.
        unsafe { (*stats).descs == self.descs.as_ptr() }
    }

    /// Allocates values for the core to own, of which only `shown` are enabled.
    ///
    /// # Safety
    ///
    /// `self` must outlive the result.
    pub(crate) unsafe fn alloc(&self, shown: Range<usize>) -> *mut rdma_hw_stats {
        let (count, lifespan) = (self.descs.len(), sys::RDMA_HW_STATS_DEFAULT_LIFESPAN);
        // SAFETY: By the contract, the descriptions stay in place.
        let stats = unsafe {
            sys::rdma_alloc_hw_stats_struct(
                self.descs.as_ptr(),
                count as c_int,
                lifespan as c_ulong,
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

    /// Stores what `source` reports in the values of `range`.
    ///
    /// # Safety
    ///
    /// `stats` must be from [`CounterTable::alloc`] of this table.
    pub(crate) unsafe fn store(
        &self,
        stats: *mut rdma_hw_stats,
        range: Range<usize>,
        source: impl FnOnce(Counters<'_>),
    ) {
        // SAFETY: It has a value for each description, and `Shared<u64>` is laid out as `u64`.
        let values: &[Shared<u64>] =
            unsafe { slice::from_raw_parts((&raw const (*stats).value).cast(), self.descs.len()) };
        let mut slots = values.get(range).unwrap_or_default().iter();
        source(&mut |_, value| _ = slots.next().inspect(|slot| slot.set(value)));
    }
}

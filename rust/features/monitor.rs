// SPDX-License-Identifier: GPL-2.0

//! What we keep for one device, and its counters.

use kernel::prelude::*;

use super::{backend::Backend, history::journal, totals::Censuses, watch::QpWatch};
use crate::base::{rcu::Rcu, shared::Shared};
use crate::diag::{
    counts::{Count, QpCounts, Sight, DEVICE_SLOTS},
    fault::Fault,
    value::Name,
};
use crate::ib::device::Device;
use crate::tables::{
    attachment::observer_at,
    observer::{Counters, Options},
};

/// The observer of one device, with `B` for its driver.
#[pin_data]
pub(crate) struct Monitor<B> {
    pub(crate) backend: B,
    counts: [Shared<u64>; DEVICE_SLOTS],
    /// How many QPs we have seen enter ERR.
    errors: Shared<u64>,
    #[pin]
    pub(super) censuses: Censuses,
}

impl<B: Backend> Monitor<B> {
    /// Starts every count at zero.
    pub(super) fn start(options: Options) -> impl PinInit<Self> {
        pin_init!(Self {
            backend: B::new(options),
            counts: [const { Shared::new(0) }; DEVICE_SLOTS],
            errors: Shared::default(),
            censuses <- Censuses::new(),
        })
    }

    /// The monitor of a device, for a probe that has nothing but the device.
    pub(crate) fn of<'a>(device: Device<'_, B::Driver>, rcu: Rcu<'a>) -> Option<&'a Self> {
        observer_at(device.address(), rcu)
    }

    /// Adds to a count that is kept for the device. It works in any context.
    pub(crate) fn count(&self, count: Count, amount: u64) {
        self.counts
            .get(count as usize)
            .inspect(|slot| slot.add(amount));
    }

    /// Counts something that healthy traffic does not do, for a QP and for its port.
    pub(crate) fn count_mishap(
        device: Device<'_, B::Driver>,
        watch: &QpWatch<B::Tracking>,
        count: Count,
        rcu: Rcu<'_>,
    ) {
        Self::of(device, rcu).inspect(|monitor| monitor.count(count, 1));
        watch.count(count, 1);
    }

    /// Counts and records a fault of the device. It works in any context.
    pub(crate) fn record_fault(&self, device: Device<'_>, fault: &Fault) {
        Count::of_fault(fault.kind).for_each(|count| self.count(count, 1));
        if !journal::submit(Some(device), fault) {
            self.count(Count::FaultsSuppressed, 1);
        }
    }

    /// The rank of a QP that enters ERR now, among those of the device.
    pub(super) fn next_rank(&self) -> u64 {
        self.errors.fetch_add(1).wrapping_add(1)
    }

    /// Reports the port counters that every driver with this sight has.
    pub(super) fn report_port(&self, report: Counters<'_>) {
        let kept = |count| self.counts.get(count as usize).map(Shared::get);
        for (count, name) in Count::counters(self.backend.sight()) {
            report(name.into(), count.value(kept).unwrap_or(0));
        }
    }

    /// Reports the counters of a set, which are a QP's counts under another name.
    pub(super) fn report_set(&self, sums: &QpCounts, report: Counters<'_>) {
        if self.backend.sight() >= Sight::Packets {
            for (count, name) in Count::attributes() {
                report(Name("qp_", name), sums.get(count).unwrap_or(0));
            }
        }
    }
}

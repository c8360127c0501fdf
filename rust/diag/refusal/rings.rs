// SPDX-License-Identifier: GPL-2.0

//! Queues whose rings are more than their process may pin.

use super::{
    memory::Allowance,
    sizes::{Limits, QpSize, QueueSize},
    Refusal,
};

/// The ring of a queue, with about the largest entries that a driver gives it.
///
/// Only the driver knows the true size, so a smaller guess would miss the ring that just fails.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    entries: u32,
    entry_bytes: u64,
}

impl Ring {
    const SGE_BYTES: u64 = 16;

    /// The ring of a CQ.
    pub fn of_completions(entries: u32) -> Self {
        Self {
            entries: entries.saturating_add(1),
            entry_bytes: 64,
        }
    }

    /// The ring of a receive queue, shared or not.
    pub fn of_receives(size: QueueSize) -> Self {
        Self {
            entries: size.requests.saturating_add(1),
            entry_bytes: Self::SGE_BYTES * (u64::from(size.sge) + 1),
        }
    }

    /// The rings of a QP.
    pub fn of_qp(size: QpSize) -> impl Iterator<Item = Self> {
        let data_bytes =
            u64::from(size.inline_data).max(Self::SGE_BYTES * u64::from(size.send.sge));
        let sends = Self {
            entries: size.send.requests,
            entry_bytes: 128 + data_bytes,
        };
        size.receive
            .map(Self::of_receives)
            .into_iter()
            .chain([sends])
    }

    /// Drivers round both numbers up to a power of two, and pin a page for a doorbell too.
    fn bytes(self, page_size: u64) -> u64 {
        let entries = u64::from(self.entries).next_power_of_two();
        let bytes = entries.saturating_mul(self.entry_bytes.next_power_of_two());
        bytes.max(page_size).saturating_add(page_size)
    }
}

impl Refusal {
    /// Checks that a process may pin these rings. `allowance` is `None` if it has no limit.
    pub fn check_rings(
        &mut self,
        rings: impl IntoIterator<Item = Ring>,
        limits: &Limits,
        allowance: Option<Allowance>,
    ) {
        let is_process = self.fault.user.pid.is_some();
        if let Some(page_size) = limits.ring_page_size.filter(|_| is_process) {
            let sizes = rings.into_iter().map(|ring| ring.bytes(page_size));
            self.check_memlock(sizes.fold(0, u64::saturating_add), allowance);
        }
    }
}

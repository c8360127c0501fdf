// SPDX-License-Identifier: GPL-2.0

//! Not waiting again and again for a mailbox that does not answer.
//!
//! The driver waits 10 s for each, and no signal ends that.

use kernel::prelude::*;

use super::access::driver::{self, Hns};
use crate::base::{clock::Tick, process, shared::Shared};
use crate::ib::device::Registered;
use crate::sys;

/// A query that has failed after this long has met one of the driver's timeouts.
const TIMED_OUT_MS: u64 = 5_000;

/// We then ask nothing for this long, unless somebody else gets an answer.
const PAUSE_MS: u64 = 30_000;

/// What we know of one device's mailbox.
#[derive(Default)]
pub(super) struct Mailbox {
    /// The tick at which a query last timed out, or 0.
    timed_out: Shared<u64>,
    /// How many mailboxes had been answered by then.
    answered: Shared<u64>,
}

fn answered(device: Registered<'_, Hns>) -> u64 {
    const INDEX: usize = sys::HNS_ROCE_DFX_MBX_EVENT_CNT as usize;

    driver::software_counts(device)
        .get(INDEX)
        .copied()
        .unwrap_or(0)
}

impl Mailbox {
    /// Makes a query, unless that would only wait, or nobody is left to read its answer.
    pub(super) fn ask<T>(
        &self,
        device: Registered<'_, Hns>,
        query: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let timed_out = self.timed_out.get();
        let is_recent = timed_out != 0 && Tick(timed_out).elapsed_ms() < PAUSE_MS;
        if is_recent && answered(device) == self.answered.get() {
            return Err(ETIMEDOUT);
        }
        if process::is_being_killed() {
            return Err(EINTR);
        }
        let began = Tick::now();
        query().inspect_err(|_| {
            if began.elapsed_ms() >= TIMED_OUT_MS {
                self.answered.set(answered(device));
                self.timed_out.set(Tick::now().0);
            }
        })
    }
}

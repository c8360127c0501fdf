// SPDX-License-Identifier: GPL-2.0

//! Timing the way from a request to its answer, for one packet at a time and one in each tick.

use crate::base::{
    clock::{self, Tick},
    shared::Shared,
};
use crate::diag::wire::Psn;

/// No PSN is this large.
const NOTHING: u32 = u32::MAX;

/// A QP's round trip. The requester starts a sample, and the CPU that takes the answer ends it.
pub(super) struct RoundTrip {
    /// The PSN of the packet that is being timed, or [`NOTHING`].
    psn: Shared<u32>,
    /// When that was sent, in microseconds modulo 2^32.
    sent_us: Shared<u32>,
    /// The low half of the tick in which a packet was last offered.
    offered: Shared<u32>,
    /// It is 0 before the first sample.
    smoothed_us: Shared<u32>,
}

fn now_us() -> u32 {
    (clock::nanoseconds() / 1000) as u32
}

impl RoundTrip {
    /// Starts without a sample.
    pub(super) fn new() -> Self {
        Self {
            psn: Shared::new(NOTHING),
            sent_us: Shared::default(),
            offered: Shared::default(),
            smoothed_us: Shared::default(),
        }
    }

    /// Whether it has yet to be offered a packet in this tick.
    #[inline(always)]
    pub(super) fn wants_offer(&self) -> bool {
        self.offered.get() != Tick::now().0 as u32
    }

    /// A packet that will be answered is sent for the first time.
    pub(super) fn offer(&self, psn: Psn, unacked: Psn) {
        self.offered.set(Tick::now().0 as u32);
        let timed = self.psn.get();
        // A later answer can cover the packet that is being timed, and then its own never comes.
        if timed == NOTHING || Psn::new(timed).is_before(unacked) {
            self.sent_us.set(now_us());
            self.psn.set(psn.get());
        }
    }

    /// Whether this is the packet that is being timed.
    #[inline(always)]
    pub(super) fn is_timing(&self, psn: Psn) -> bool {
        self.psn.get() == psn.get()
    }

    /// Gives up the sample, since an answer could now be to either of two packets.
    pub(super) fn cancel(&self) {
        self.psn.set(NOTHING);
    }

    /// A packet has been answered.
    #[inline(never)]
    pub(super) fn answered(&self, psn: Psn) {
        let sent_us = self.sent_us.get();
        if self.psn.replace(psn.get(), NOTHING) {
            let sample = now_us().wrapping_sub(sent_us).max(1);
            // The new sample weighs a quarter.
            let old = self.smoothed_us().unwrap_or(sample);
            self.smoothed_us
                .set((old - old / 4).saturating_add(sample / 4));
        }
    }

    /// The smoothed time, once there has been a sample.
    pub(super) fn smoothed_us(&self) -> Option<u32> {
        Some(self.smoothed_us.get()).filter(|&time| time != 0)
    }

    /// Forgets all, for a new connection.
    pub(super) fn clear(&self) {
        self.cancel();
        self.offered.set(0);
        self.smoothed_us.set(0);
    }
}

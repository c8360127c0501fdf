// SPDX-License-Identifier: GPL-2.0

//! Timing the way from a request to its answer, for one packet of a QP at a time.
//!
//! A sample costs more than all else that we do for a packet. So on a busy machine only a share of
//! the requests is timed, however many QPs they are spread over.

use crate::base::{
    clock::{self, Tick},
    shared::Shared,
};
use crate::diag::wire::Psn;

/// No PSN is this large.
const NOTHING: u32 = u32::MAX;

/// A QP passes over this many requests, unless one is the machine's first in its tick.
const PASSED_OVER: u32 = 31;

/// After this many samples in a row were given up, the earlier ones say nothing of the path.
const MOST_CANCELLED: u32 = 3;

/// The tick in which a packet of any QP was last offered.
static LATEST_OFFER: Shared<u64> = Shared::new(0);

/// A QP's round trip. The requester starts a sample, and the CPU that takes the answer ends it.
pub(super) struct RoundTrip {
    /// The PSN of the packet that is being timed, or [`NOTHING`].
    psn: Shared<u32>,
    /// When that was sent, in microseconds modulo 2^32.
    sent_us: Shared<u32>,
    /// How many more requests are to be passed over.
    to_pass: Shared<u32>,
    /// How many samples were given up since the last that was taken.
    cancelled: Shared<u32>,
    /// It is 0 before the first sample, and while every request is sent again.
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
            to_pass: Shared::default(),
            cancelled: Shared::default(),
            smoothed_us: Shared::default(),
        }
    }

    /// A packet that will be answered is sent for the first time. Says whether to offer it.
    #[inline(always)]
    pub(super) fn take_turn(&self) -> bool {
        let Some(to_pass) = self.to_pass.get().checked_sub(1) else {
            return true;
        };
        self.to_pass.set(to_pass);
        LATEST_OFFER.get() != Tick::now().0
    }

    /// Times such a packet, unless another is still being timed.
    pub(super) fn offer(&self, psn: Psn, unacked: Psn) {
        self.to_pass.set(PASSED_OVER);
        let now = Tick::now().0;
        // Every CPU reads this, so it is not written more often than it changes.
        if LATEST_OFFER.get() != now {
            LATEST_OFFER.set(now);
        }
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

    /// Gives up the sample, since an answer could now be to either of two packets. A QP in trouble
    /// is the one that people look at, so its next request is timed.
    pub(super) fn cancel(&self) {
        if self.psn.get() != NOTHING {
            let cancelled = self.cancelled.get().saturating_add(1);
            self.cancelled.set(cancelled);
            if cancelled >= MOST_CANCELLED {
                self.smoothed_us.set(0);
            }
        }
        self.psn.set(NOTHING);
        self.to_pass.set(0);
    }

    /// A packet has been answered.
    #[inline(never)]
    pub(super) fn answered(&self, psn: Psn) {
        let sent_us = self.sent_us.get();
        if self.psn.replace(psn.get(), NOTHING) {
            self.cancelled.set(0);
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
        self.smoothed_us.set(0);
    }
}

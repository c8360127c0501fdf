// SPDX-License-Identifier: GPL-2.0

//! What an rxe QP's packets have told us, and rxe does not keep.
//!
//! The requester, the responder and any CPU that receives a packet write here at once, and without
//! a lock, so each field is an atomic of its own.

use crate::base::{clock::Tick, shared::Shared};
use crate::diag::wire::Psn;

/// An `Option<Psn>` that needs no lock.
pub(super) struct OptionalPsn(Shared<u32>);

impl OptionalPsn {
    const NONE: u32 = u32::MAX;

    fn new(psn: Option<Psn>) -> Self {
        Self(Shared::<u32>::new(psn.map_or(Self::NONE, Psn::get)))
    }

    /// Its value.
    pub(super) fn get(&self) -> Option<Psn> {
        Some(self.0.get())
            .filter(|&raw| raw != Self::NONE)
            .map(Psn::new)
    }

    /// Whether its value is this PSN.
    pub(super) fn is(&self, psn: Psn) -> bool {
        self.0.get() == psn.get()
    }

    /// Replaces its value.
    pub(super) fn set(&self, psn: Option<Psn>) {
        self.0.set(psn.map_or(Self::NONE, Psn::get));
    }
}

/// When one of rxe's PSNs last moved.
///
/// We see a packet before rxe has judged it. So whether it moved the PSN is found out later, by the
/// next packet or by a reader, and its time is kept until then.
pub(super) struct Progress {
    psn: Shared<u32>,
    moved: Shared<u64>,
    last_packet: Shared<u64>,
}

impl Progress {
    fn new(now: Tick) -> Self {
        Self {
            psn: Shared::default(),
            moved: Shared::<u64>::new(now.0),
            last_packet: Shared::<u64>::new(now.0),
        }
    }

    /// A packet has come while rxe's PSN is `psn`.
    pub(super) fn observe(&self, psn: u32) {
        if self.psn.get() != psn {
            self.moved.set(self.last_packet.get());
            self.psn.set(psn);
        }
        self.last_packet.set(Tick::now().0);
    }

    /// There is progress now, whatever the PSN does.
    pub(super) fn touch(&self) {
        let now = Tick::now().0;
        self.moved.set(now);
        self.last_packet.set(now);
    }

    /// When there last was progress, given that rxe's PSN is `psn` now.
    pub(super) fn latest(&self, psn: u32) -> Tick {
        match self.psn.get() == psn {
            true => Tick(self.moved.get()),
            false => Tick(self.last_packet.get()),
        }
    }
}

/// What we track for one rxe QP.
pub(crate) struct Tracking {
    /// This follows `comp.psn`, the oldest PSN that is not acknowledged.
    pub(super) requester: Progress,
    /// This follows `resp.psn`, the PSN that is expected next.
    pub(super) responder: Progress,
    /// The first PSN that was never sent. It is `None` until a packet tells.
    pub(super) unsent: OptionalPsn,
    /// The PSN that the latest RNR NAK named, until that is acknowledged.
    pub(super) not_ready: OptionalPsn,
}

impl Tracking {
    /// Starts both clocks now.
    pub(super) fn new(unsent: Option<Psn>) -> Self {
        let now = Tick::now();
        Self {
            requester: Progress::new(now),
            responder: Progress::new(now),
            unsent: OptionalPsn::new(unsent),
            not_ready: OptionalPsn::new(None),
        }
    }
}

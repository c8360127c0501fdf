// SPDX-License-Identifier: GPL-2.0

//! What we remember about one QP. Attributes, counters and events all come from here.
//!
//! The requester, the responder and any CPU that receives a packet write it at once, and without a
//! lock, so each field is an atomic of its own.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Release},
        Arc,
    },
};

use super::{
    model::{
        cause::Cause,
        counts::Counts,
        wire::{Psn, Target},
    },
    port::Port,
};
use crate::ib::{Shared, Tick};

pub(super) struct OptionalPsn(Shared<u32>);

impl OptionalPsn {
    const NONE: u32 = u32::MAX;

    fn new(psn: Option<Psn>) -> Self {
        Self(Shared::<u32>::new(psn.map_or(Self::NONE, Psn::get)))
    }

    pub(super) fn get(&self) -> Option<Psn> {
        Some(self.0.get())
            .filter(|&raw| raw != Self::NONE)
            .map(Psn::new)
    }

    pub(super) fn is(&self, psn: Psn) -> bool {
        self.0.get() == psn.get()
    }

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

    /// A packet has come, with the PSN at `psn`.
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

    pub(super) fn latest(&self, psn: u32) -> Tick {
        let moved_since = self.psn.get() != psn;
        Tick(
            if moved_since {
                &self.last_packet
            } else {
                &self.moved
            }
            .get(),
        )
    }
}

/// A QP's first failure.
#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub(super) cause: Cause,
    /// What a refused remote access was aimed at.
    pub(super) target: Option<Target>,
    /// When, and its rank among the device's failures. `None` if it came before we did.
    pub(super) seen: Option<(Tick, u64)>,
}

/// Takes one [`Failure`], from whoever comes first.
#[derive(Default)]
pub(super) struct FailureSlot {
    /// The cause and two flags. Written last, so whoever sees a cause sees the rest.
    state: Shared<u32>,
    key: Shared<u32>,
    len: Shared<u32>,
    address: Shared<u64>,
    tick: Shared<u64>,
    /// 0 if it was not seen.
    rank: Shared<u64>,
}

impl FailureSlot {
    const CLAIMED: u32 = 1 << 8;
    const HAS_TARGET: u32 = 1 << 9;

    pub(super) fn is_empty(&self) -> bool {
        self.state.get() == 0
    }

    /// Calls `failure` and keeps its result, if the slot is empty.
    pub(super) fn fill(&self, failure: impl FnOnce() -> Failure) {
        if self.state.cmpxchg(0, Self::CLAIMED, Acquire).is_err() {
            return;
        }
        let Failure {
            cause,
            target,
            seen,
        } = failure();
        let flags = Self::CLAIMED | target.map_or(0, |_| Self::HAS_TARGET);
        let (target, (tick, rank)) = (target.unwrap_or_default(), seen.unwrap_or((Tick(0), 0)));
        self.key.set(target.key);
        self.len.set(target.len);
        self.address.set(target.address);
        self.tick.set(tick.0);
        self.rank.set(rank);
        self.state.store(flags | cause as u32, Release);
    }

    pub(super) fn get(&self) -> Option<Failure> {
        let state = self.state.load(Acquire);
        let cause = Cause::try_from(state % Self::CLAIMED)
            .ok()
            .filter(|&cause| cause != Cause::None)?;
        let rank = self.rank.get();
        Some(Failure {
            cause,
            target: (state & Self::HAS_TARGET != 0).then(|| Target {
                key: self.key.get(),
                address: self.address.get(),
                len: self.len.get(),
            }),
            seen: (rank != 0).then(|| (Tick(self.tick.get()), rank)),
        })
    }

    pub(super) fn clear(&self) {
        self.state.store(0, Release);
    }
}

#[repr(C)]
pub(super) struct Ledger {
    pub(super) port: Arc<Port>,
    pub(super) since: Tick,
    pub(super) failure: FailureSlot,
    pub(super) counts: Counts<Shared<u64>>,
    /// Of `comp.psn`, the oldest PSN that is not acknowledged.
    pub(super) requester: Progress,
    /// Of `resp.psn`, the PSN that is expected next.
    pub(super) responder: Progress,
    /// The first PSN that was never sent; `None` until a packet tells.
    pub(super) unsent: OptionalPsn,
    /// What the latest RNR NAK named, until that is acknowledged.
    pub(super) not_ready: OptionalPsn,
}

// With its place in the map, a ledger fills one 256-byte slab object. Healthy traffic stays in the
// second half, which is two cache lines that no other QP writes.
static_assert!(size_of::<Ledger>() <= 224);
static_assert!(core::mem::offset_of!(Ledger, counts.tx_pkts) >= 128);

impl Ledger {
    pub(super) fn new(port: Arc<Port>, unsent: Option<Psn>) -> Self {
        let since = Tick::now();
        Self {
            port,
            since,
            counts: Counts::default(),
            requester: Progress::new(since),
            responder: Progress::new(since),
            unsent: OptionalPsn::new(unsent),
            not_ready: OptionalPsn::new(None),
            failure: FailureSlot::default(),
        }
    }

    pub(super) fn add_to(&self, sum: &mut Counts<u64>) {
        sum.add(&self.counts, Shared::<u64>::get);
    }

    pub(super) fn shown_counts(&self) -> [u64; 11] {
        let mut counts = Counts::default();
        self.add_to(&mut counts);
        counts.shown()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What we remember about one QP. Its attributes, and the sums in counters, all come from here.

use core::ops::DerefMut;

use kernel::prelude::*;

use crate::base::{
    clock::{LastTime, Tick},
    irq_lock::{new_irq_lock, IrqLock},
    shared::Shared,
};
use crate::diag::{
    cause::{Cause, Detail, Memory, Verdict},
    column::Hex,
    counts::{Count, QpCounts, Sight, QP_SLOTS},
    drops::DropReason,
    report::QpReport,
    verbs::QpState,
    words::Word,
};
use crate::ib::{driver::Driver, qp::Qp};
use crate::tables::qps::Watch;

/// When we saw a failure happen.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub(super) tick: Tick,
    /// It is 1 for the first QP of the device that we saw enter ERR.
    pub(super) rank: u64,
}

/// A QP's first failure since RESET.
#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub(super) verdict: Verdict,
    /// It is `None` if the failure came before we did.
    pub(super) seen: Option<Sighting>,
}

impl Failure {
    fn report(self, is_user: bool, report: &mut QpReport) {
        let Self { verdict, seen } = self;
        report.err_cause = Some(verdict.cause);
        report.err_detail = verdict.detail;
        report.err_ms = seen.map(|seen| seen.tick.elapsed_ms());
        report.err_order = seen.map(|seen| seen.rank);
        if let Some(request) = verdict.request {
            report.set_request(request, is_user);
        }
        let (target, key) = match verdict.memory {
            Some(Memory::Local(target)) => (target, &mut report.err_lkey),
            Some(Memory::Remote(target)) => (target, &mut report.err_rkey),
            None => return,
        };
        *key = Some(Hex(target.key));
        // The kernel's own users work with kernel addresses, and give their peers such addresses.
        report.err_va = is_user.then_some(Hex(target.address));
        report.err_len = Some(target.len.into());
    }
}

/// Our memory of one QP, with `T` for whatever its backend tracks.
///
/// Every CPU that handles one of the QP's packets writes here, so only the failure has a lock.
#[pin_data]
pub(crate) struct QpWatch<T> {
    #[pin]
    pub(crate) tracking: T,
    counts: [Shared<u64>; QP_SLOTS],
    since: Tick,
    /// The number of the latest [`DropReason`], or 0.
    drop_reason: Shared<u32>,
    last_drop: LastTime,
    /// The number of the [`Detail`] with which rdma_cm has ended its connection, or 0.
    ending: Shared<u32>,
    #[pin]
    failure: IrqLock<Option<Failure>>,
}

impl<T> QpWatch<T> {
    /// Begins to watch a QP, which may have failed already, as `recall` tells.
    pub(super) fn new(
        tracking: impl PinInit<T>,
        recall: impl FnOnce() -> Option<Failure>,
    ) -> impl PinInit<Self> {
        pin_init!(Self {
            tracking <- tracking,
            counts: [const { Shared::new(0) }; QP_SLOTS],
            since: Tick::now(),
            drop_reason: Shared::default(),
            last_drop: LastTime::default(),
            ending: Shared::default(),
            failure <- new_irq_lock!(recall()),
        })
    }

    /// The milliseconds since it left for ERR, if we saw that.
    pub(crate) fn err_ms(&self) -> Option<u64> {
        let seen = self.failure().as_ref()?.seen?;
        Some(seen.tick.elapsed_ms())
    }

    /// Counts a packet that leaves. It works in any context.
    #[inline(always)]
    pub(crate) fn count_sent(&self, len: u32) {
        self.count(Count::TxPackets, 1);
        self.count(Count::TxBytes, len.into());
    }

    /// Counts a packet that is accepted, likewise.
    #[inline(always)]
    pub(crate) fn count_received(&self, len: u32) {
        self.count(Count::RxPackets, 1);
        self.count(Count::RxBytes, len.into());
    }

    /// Adds to one of the counts that are kept for each QP, and leaves the port's as it is.
    #[inline(always)]
    pub(super) fn count(&self, count: Count, amount: u64) {
        if let Some(slot) = count.qp_slot().and_then(|slot| self.counts.get(slot)) {
            slot.add(amount);
        }
    }

    /// Counts a packet for this QP that was thrown away.
    pub(super) fn count_drop(&self, reason: DropReason) {
        self.drop_reason.set(reason.number());
        self.last_drop.touch();
        self.count(Count::RxDropped, 1);
    }

    /// Why the latest such packet was thrown away.
    pub(crate) fn drop_reason(&self) -> Option<DropReason> {
        DropReason::from_number(self.drop_reason.get())
    }

    /// How rdma_cm has ended the QP's connection, if it has since RESET.
    pub(super) fn ending(&self) -> Option<Detail> {
        Detail::from_number(self.ending.get())
    }

    /// Notes that, or forgets it.
    pub(super) fn set_ending(&self, how: Option<Detail>) {
        self.ending.set(how.map_or(0, Word::number));
    }

    /// When we began to watch.
    pub(crate) fn since(&self) -> Tick {
        self.since
    }

    /// Locks the QP's failure.
    pub(super) fn failure(&self) -> impl DerefMut<Target = Option<Failure>> + '_ {
        self.failure.lock()
    }

    /// The device's own numbers for the QP's failure.
    #[cfg(any(hns, mlx5))]
    pub(crate) fn device_codes(&self) -> Option<crate::diag::cause::DeviceCodes> {
        self.failure().and_then(|failure| failure.verdict.codes)
    }

    /// Whether the QP has a failure on record, so that more evidence would be of no use.
    pub(crate) fn has_failed(&self) -> bool {
        self.failure().is_some()
    }
}

impl<T: Send + Sync + 'static> QpWatch<T> {
    /// Fills in the part of a QP's report that comes from here.
    pub(crate) fn report<D: Driver>(&self, qp: Qp<'_, D>, sight: Sight, report: &mut QpReport) {
        report.watched_ms = Some(self.since().elapsed_ms());
        report.counts = (sight >= Sight::Packets).then(|| self.counts());
        report.drop_reason = self.drop_reason();
        report.drop_ms = self.last_drop.elapsed_ms();

        let failure = *self.failure();
        match failure {
            Some(failure) => failure.report(qp.is_user(), report),
            None if matches!(D::qp_state(qp), Some(QpState::Error | QpState::SendError)) => {
                report.err_cause = Some(Cause::Unknown)
            }
            None => report.err_cause = Some(Cause::None),
        }
    }
}

impl<T: Send + Sync + 'static> Watch for QpWatch<T> {
    fn counts(&self) -> QpCounts {
        QpCounts(self.counts.each_ref().map(Shared::get))
    }
}

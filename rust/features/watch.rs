// SPDX-License-Identifier: GPL-2.0

//! What we remember about one QP. Its attributes, and the sums in counters, all come from here.

use kernel::prelude::*;

use crate::attach::qp_table::Watch;
use crate::base::{
    clock::Tick,
    irq_lock::{new_irq_lock, IrqLock},
    shared::Shared,
};
use crate::diag::{
    cause::{Cause, Verdict},
    column::Hex,
    counts::{Count, QpCounts, Sight, QP_SLOTS},
    report::QpReport,
    verbs::QpState,
};
use crate::ib::{driver::Driver, qp::Qp};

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

/// Our memory of one QP, with `T` for whatever its backend tracks.
///
/// Every CPU that handles one of the QP's packets writes here, so the counts take no lock.
#[repr(C)]
pub(crate) struct QpWatch<T> {
    pub(crate) tracking: T,
    counts: [Shared<u64>; QP_SLOTS],
    since: Tick,
    /// It is kept apart, so that a larger verdict does not spread out what packets touch.
    pub(super) failure: Pin<KBox<IrqLock<Option<Failure>>>>,
}

impl<T> QpWatch<T> {
    /// Begins to watch a QP, which may have failed already.
    pub(super) fn new(tracking: T, failure: Option<Failure>) -> Result<Self> {
        Ok(Self {
            tracking,
            counts: [const { Shared::<u64>::new(0) }; QP_SLOTS],
            since: Tick::now(),
            failure: KBox::pin_init(new_irq_lock!(failure), GFP_KERNEL)?,
        })
    }

    /// Adds to one of the counts that are kept for each QP. It works in any context.
    #[inline(always)]
    pub(crate) fn count(&self, count: Count, amount: u64) {
        if let Some(slot) = count.qp_slot().and_then(|slot| self.counts.get(slot)) {
            slot.add(amount);
        }
    }

    /// Whether the QP has a failure on record, so that more evidence would be of no use.
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }
}

impl<T: Send + Sync + 'static> QpWatch<T> {
    /// Fills in the part of a QP's report that comes from here.
    pub(crate) fn report<D: Driver>(&self, qp: Qp<'_, D>, sight: Sight, report: &mut QpReport) {
        report.watched_ms = Some(self.since.elapsed_ms());
        report.counts = (sight >= Sight::Packets).then(|| self.counts());

        let Some(Failure { verdict, seen }) = *self.failure.lock() else {
            report.err_cause = Some(match D::qp_state(qp) {
                QpState::Error => Cause::Unknown,
                _ => Cause::None,
            });
            return;
        };
        report.err_cause = Some(verdict.cause);
        report.err_ms = seen.map(|seen| seen.tick.elapsed_ms());
        report.err_order = seen.map(|seen| seen.rank);
        if let Some(target) = verdict.remote_target {
            report.err_rkey = Some(Hex(target.key));
            // The kernel's own users give their peers kernel addresses to aim at.
            report.err_va = qp.is_user().then_some(Hex(target.address));
            report.err_len = Some(target.len.into());
        }
    }
}

impl<T: Send + Sync + 'static> Watch for QpWatch<T> {
    fn counts(&self) -> QpCounts {
        QpCounts(self.counts.each_ref().map(Shared::<u64>::get))
    }
}

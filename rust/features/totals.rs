// SPDX-License-Identifier: GPL-2.0

//! What lies under each PD and each context.
//!
//! One walk over the device's objects, a census, serves a whole dump. Nothing is kept up to date
//! between dumps, so nothing can drift. It can be preempted between any two objects.

use core::fmt;

use kernel::{new_spinlock, prelude::*, rbtree::RBTree, sync::SpinLock};

use super::backend::{Backend, Buffers};
use crate::base::clock;
use crate::diag::mr_settings::Extent;
use crate::ib::{
    context::Contexts,
    cq::Cqs,
    device::{Brand, Registered},
    driver::Driver,
    mr::Mrs,
    pd::Pds,
    qp::Qps,
    restrack::{Kind, Listed},
    srq::Srqs,
};
use crate::tables::owners;

/// The lowest process ids that were seen, ascending.
#[derive(Clone, Copy, Default)]
pub(super) struct Pids {
    /// A slot that is not in use has 0.
    lowest: [u32; 16],
    pub(super) truncated: bool,
}

impl Pids {
    fn add(&mut self, pid: Option<u32>) {
        let mut pid = pid.unwrap_or(0);
        for slot in &mut self.lowest {
            if pid == 0 || pid == *slot {
                return;
            }
            if *slot == 0 || pid < *slot {
                core::mem::swap(slot, &mut pid);
            }
        }
        self.truncated |= pid != 0;
    }

    /// Whether no process was seen.
    pub(super) fn is_empty(&self) -> bool {
        self.lowest.first() == Some(&0)
    }
}

impl fmt::Display for Pids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for pid in self.lowest.iter().take_while(|&&pid| pid != 0) {
            write!(f, "{separator}{pid}")?;
            separator = ",";
        }
        Ok(())
    }
}

/// What lies under one PD.
#[derive(Clone, Copy, Default)]
pub(super) struct PdTotals {
    pub(super) qps: u64,
    pub(super) mrs: u64,
    pub(super) srqs: u64,
    pub(super) memory: Extent,
    pub(super) pids: Pids,
}

impl PdTotals {
    fn count<D: Driver>(device: Registered<'_, D>, all: &mut RBTree<u32, Self>) {
        // An object's PD may have been freed, so it is only compared with those that are listed.
        let mut ids = RBTree::new();
        device.for_each::<Pds>(|pd| {
            if let Some(totals) = all.get_mut(&pd.id()) {
                totals.pids.add(pd.owner_pid());
                if ids
                    .try_create_and_insert(pd.object().address(), pd.id(), GFP_KERNEL)
                    .is_err()
                {
                    all.remove(&pd.id());
                }
            }
        });
        device.for_each::<Qps>(|qp| {
            if let Some(totals) = ids
                .get(&qp.object().pd_address())
                .and_then(|id| all.get_mut(id))
            {
                totals.pids.add(qp.owner_pid());
                totals.qps += 1;
            }
        });
        device.for_each::<Srqs>(|srq| {
            if let Some(totals) = ids
                .get(&srq.object().pd_address())
                .and_then(|id| all.get_mut(id))
            {
                totals.pids.add(srq.owner_pid());
                totals.srqs += 1;
            }
        });
        device.for_each::<Mrs>(|mr| {
            if let Some(totals) = ids
                .get(&mr.object().pd_address())
                .and_then(|id| all.get_mut(id))
            {
                totals.pids.add(mr.owner_pid());
                totals.mrs += 1;
                totals.memory.add(D::extent(mr.object()));
            }
        });
    }
}

/// What lies under one context.
#[derive(Clone, Copy, Default)]
pub(super) struct ContextTotals {
    pub(super) qps: u64,
    pub(super) qp_buffers: Buffers,
    pub(super) cq_buffers: Option<u64>,
    pub(super) memory: Extent,
}

impl ContextTotals {
    fn count<B: Backend>(device: Registered<'_, B::Driver>, all: &mut RBTree<u32, Self>) {
        fn add(sum: &mut Option<u64>, size: Option<u64>) {
            if let Some(size) = size {
                *sum = Some(size.saturating_add(sum.unwrap_or(0)));
            }
        }

        device.for_each::<Qps>(|qp| {
            if let Some(totals) = owners::context_of_qp(qp).and_then(|id| all.get_mut(&id)) {
                let buffers = B::qp_buffers(qp.object());
                totals.qps += 1;
                add(&mut totals.qp_buffers.send, buffers.send);
                add(&mut totals.qp_buffers.receive, buffers.receive);
                add(&mut totals.qp_buffers.sge, buffers.sge);
            }
        });
        device.for_each::<Cqs>(|cq| {
            if let Some(totals) = owners::context_of_cq(cq.object()).and_then(|id| all.get_mut(&id))
            {
                add(&mut totals.cq_buffers, B::cq_buffer(cq.object()));
            }
        });
        device.for_each::<Mrs>(|mr| {
            if let Some(totals) = owners::context_of_mr(mr.object()).and_then(|id| all.get_mut(&id))
            {
                totals.memory.add(B::Driver::extent(mr.object()));
            }
        });
    }
}

/// The totals of each owner, by its id.
struct Census<T> {
    began: i64,
    /// The address of the pid namespace that it was taken for.
    reader: usize,
    totals: RBTree<u32, T>,
}

/// A device's latest censuses.
#[pin_data]
pub(super) struct Censuses {
    #[pin]
    pds: SpinLock<Option<Census<PdTotals>>>,
    #[pin]
    contexts: SpinLock<Option<Census<ContextTotals>>>,
}

impl Censuses {
    /// Starts with none.
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            pds <- new_spinlock!(None),
            contexts <- new_spinlock!(None),
        })
    }

    /// The totals of a PD, as [`totals`] finds them.
    pub(super) fn of_pd<D: Driver>(
        &self,
        pd: Listed<'_, Pds, D>,
        dump_began: Option<i64>,
    ) -> Option<PdTotals> {
        totals(pd, dump_began, &self.pds, PdTotals::count)
    }

    /// The totals of a context, as [`totals`] finds them.
    pub(super) fn of_context<B: Backend>(
        &self,
        context: Listed<'_, Contexts, B::Driver>,
        dump_began: Option<i64>,
    ) -> Option<ContextTotals> {
        totals(
            context,
            dump_began,
            &self.contexts,
            ContextTotals::count::<B>,
        )
    }
}

/// The totals of `owner`, from a census no older than the dump, or from one of its own.
///
/// It is `None` for an owner that is newer than the census, or when memory is short.
fn totals<K: Kind, D: Brand, T: Copy + Default + Unpin>(
    owner: Listed<'_, K, D>,
    dump_began: Option<i64>,
    latest: &SpinLock<Option<Census<T>>>,
    count: impl FnOnce(Registered<'_, D>, &mut RBTree<u32, T>),
) -> Option<T> {
    let (id, device) = (owner.id(), owner.registered());
    let mut totals = RBTree::new();
    let mut enrol = |id| totals.try_create_and_insert(id, T::default(), GFP_KERNEL);
    let Some(dump_began) = dump_began else {
        enrol(id).ok()?;
        count(device, &mut totals);
        return totals.get(&id).copied();
    };

    let reader = current!()
        .active_pid_ns()
        .map_or(0, |namespace| namespace.as_ptr().addr());
    if let Some(census) = &*latest.lock() {
        if census.began >= dump_began && census.reader == reader {
            return census.totals.get(&id).copied();
        }
    }
    let began = clock::nanoseconds();
    device.for_each::<K>(|each| _ = enrol(each.id()));
    count(device, &mut totals);
    let found = totals.get(&id).copied();
    // The older census is freed only after the lock is dropped.
    let _older = latest.lock().replace(Census {
        began,
        reader,
        totals,
    });
    found
}

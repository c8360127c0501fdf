// SPDX-License-Identifier: GPL-2.0

//! What lies under each PD and each context.
//!
//! One walk over the device's objects, a census, serves a whole dump. Nothing is kept up to date
//! between dumps, so nothing can drift. All of it runs in a probe and must not sleep.

use core::fmt;

use kernel::{new_spinlock, prelude::*, rbtree::RBTree, sync::SpinLock};

use super::{
    attachment::Attachment,
    clock,
    object::{owning_context, Context, Tracked},
    read, Attributes, Backend, Buffers, Count, Cq, Device, Live, Mr, Pd, Qp, Srq,
};
use crate::bindings::{self, ib_pd, ib_ucontext};

/// The lowest process ids that were seen, ascending.
#[derive(Clone, Copy, Default)]
struct Pids {
    /// Zero where unused.
    lowest: [i32; 16],
    truncated: bool,
}

impl Pids {
    fn add_owner_of<T: Tracked>(&mut self, object: Live<'_, T>) {
        let task = read!(T::resource(object), task);
        if task.is_null() {
            return;
        }
        // SAFETY: A restrack entry holds a reference on its task. The result is 0 for one that
        // has exited, or that the reader's pid namespace cannot see.
        let mut pid = unsafe { bindings::rdma_dfx_task_tgid_vnr(task) };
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

#[derive(Clone, Copy, Default)]
pub(super) struct PdTotals {
    qps: u64,
    mrs: u64,
    srqs: u64,
    mr_bytes: u64,
    pids: Pids,
}

impl PdTotals {
    pub(super) fn fill(&self, out: &mut Attributes<'_>) {
        out.put(c"qps", self.qps);
        out.put(c"mrs", self.mrs);
        out.put(c"srqs", self.srqs);
        out.put(c"mr_bytes", Count(self.mr_bytes));
        if self.pids.lowest.first() != Some(&0) {
            out.put(c"pids", format_args!("{}", self.pids));
        }
        out.put(c"pids_truncated", self.pids.truncated.then_some(true));
    }

    fn count(device: Device<'_>, all: &mut RBTree<u32, Self>) {
        fn under<'a, T: Tracked>(
            all: &'a mut RBTree<u32, PdTotals>,
            pd: Option<Pd<'_>>,
            object: Live<'_, T>,
        ) -> Option<&'a mut PdTotals> {
            let totals = all.get_mut(&pd?.id()?)?;
            totals.pids.add_owner_of(object);
            Some(totals)
        }

        device.for_each(|pd: Pd<'_>| _ = under(all, Some(pd), pd));
        device.for_each(|qp: Qp<'_>| {
            if let Some(totals) = under(all, qp.pd(), qp) {
                totals.qps += 1;
            }
        });
        device.for_each(|srq: Srq<'_>| {
            // SAFETY: An SRQ holds a use count on its PD.
            if let Some(totals) = under(all, unsafe { Live::nullable(read!(srq, pd)) }, srq) {
                totals.srqs += 1;
            }
        });
        device.for_each(|mr: Mr<'_>| {
            // SAFETY: A rereg lets go of the old PD only after we let go of the MR's entry.
            if let Some(totals) = under(all, unsafe { Live::nullable(read!(mr, pd)) }, mr) {
                totals.mrs += 1;
                totals.mr_bytes = totals.mr_bytes.saturating_add(read!(mr, length));
            }
        });
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct ContextTotals {
    qps: u64,
    qp_buffers: Buffers,
    cq_buffers: u64,
    mr_bytes: u64,
}

impl ContextTotals {
    pub(super) fn fill(&self, out: &mut Attributes<'_>) {
        out.put(c"qps", self.qps);
        let Buffers { send, receive, sge } = self.qp_buffers;
        // Every driver has these two rings, so a sum over none of them is a true 0.
        Buffers {
            send: send.or(Some(0)),
            receive: receive.or(Some(0)),
            sge,
        }
        .fill(out);
        out.put(c"cq_buf_sz", self.cq_buffers);
        out.put(c"mr_bytes", Count(self.mr_bytes));
    }

    fn count(device: Device<'_>, backend: &dyn Backend, all: &mut RBTree<u32, Self>) {
        fn add(sum: &mut Option<u64>, size: Option<u64>) {
            if let Some(size) = size {
                *sum = Some(size.saturating_add(sum.unwrap_or(0)));
            }
        }

        device.for_each(|qp: Qp<'_>| {
            if let Some(totals) = owning_context(qp).and_then(|id| all.get_mut(&id)) {
                let buffers = backend.qp_buffers(qp);
                totals.qps += 1;
                add(&mut totals.qp_buffers.send, buffers.send);
                add(&mut totals.qp_buffers.receive, buffers.receive);
                add(&mut totals.qp_buffers.sge, buffers.sge);
            }
        });
        device.for_each(|cq: Cq<'_>| {
            if let Some(totals) = owning_context(cq).and_then(|id| all.get_mut(&id)) {
                totals.cq_buffers = totals.cq_buffers.saturating_add(backend.cq_buffer(cq));
            }
        });
        device.for_each(|mr: Mr<'_>| {
            if let Some(totals) = owning_context(mr).and_then(|id| all.get_mut(&id)) {
                totals.mr_bytes = totals.mr_bytes.saturating_add(read!(mr, length));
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
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            pds <- new_spinlock!(None),
            contexts <- new_spinlock!(None),
        })
    }
}

/// The totals of `owner`, from a census no older than the dump, or from one of its own.
///
/// `None` for an owner that is newer than the census, or when memory is short.
fn totals<O: Tracked, T: Copy + Default + Unpin>(
    owner: Live<'_, O>,
    dump_began: Option<i64>,
    latest: &SpinLock<Option<Census<T>>>,
    count: impl FnOnce(&mut RBTree<u32, T>),
) -> Option<T> {
    let id = owner.id()?;
    let mut totals = RBTree::new();
    let mut enrol = |id| totals.try_create_and_insert(id, T::default(), GFP_NOWAIT | __GFP_NOWARN);
    let Some(dump_began) = dump_began else {
        enrol(id).ok()?;
        count(&mut totals);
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
    owner
        .device()
        .for_each(|each: Live<'_, O>| _ = each.id().map(&mut enrol));
    count(&mut totals);
    let found = totals.get(&id).copied();
    // Freed once the lock is dropped.
    let _older = latest.lock().replace(Census {
        began,
        reader,
        totals,
    });
    found
}

impl Attachment {
    pub(super) fn pd_totals(&self, pd: Pd<'_>, dump_began: Option<i64>) -> Option<PdTotals> {
        totals::<ib_pd, _>(pd, dump_began, &self.censuses.pds, |all| {
            PdTotals::count(pd.device(), all)
        })
    }

    pub(super) fn context_totals(
        &self,
        context: Context<'_>,
        dump_began: Option<i64>,
    ) -> Option<ContextTotals> {
        totals::<ib_ucontext, _>(context, dump_began, &self.censuses.contexts, |all| {
            ContextTotals::count(context.device(), &*self.backend, all);
        })
    }
}

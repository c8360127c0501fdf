// SPDX-License-Identifier: GPL-2.0

//! Remembering who had each connected QP that has gone.
//!
//! A process that is killed while all is well has no fault, and its peers know only a QPN. These
//! notes are kept apart from the faults, so that healthy programs push none of those out.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex, MutexGuard},
};

use super::closed_qps::{ClosedQps, Note};
use crate::base::{
    clock,
    global::{Global, Published},
    rcu::Rcu,
    text::Text,
    trace_instance::TraceInstance,
};
use crate::diag::closing::{ClosedQp, Closer, Closing};
use crate::features::backend::Backend;
use crate::ib::qp::Qp;
use crate::tables::owners::user_of_qp;

/// The most that the copy in tracefs takes on each CPU.
const INSTANCE_BYTES: usize = 128 * 1024;

#[pin_data]
struct Keeper {
    #[pin]
    kept: Mutex<ClosedQps>,
    instance: Option<TraceInstance>,
}

impl Keeper {
    /// The notes, without those that someone has erased by emptying the instance.
    fn lock(&self) -> MutexGuard<'_, ClosedQps> {
        let mut kept = self.kept.lock();
        if self
            .instance
            .as_ref()
            .is_some_and(TraceInstance::was_emptied)
        {
            kept.empty();
        }
        kept
    }
}

/// It holds an `Arc`, which a user clones so as to sleep.
static KEEPER: Global<Arc<Keeper>> = Global::new();

fn keeper() -> Option<Arc<Keeper>> {
    Rcu::read(|rcu| KEEPER.get(rcu).cloned())
}

/// Keeps the notes until it is dropped.
pub(crate) struct Closings {
    _published: Published<Arc<Keeper>>,
}

impl Closings {
    /// The module can do without the copy in tracefs, so a failure of that is only logged.
    pub(crate) fn open() -> Result<Self> {
        let instance = TraceInstance::open(c"rdma_dfx_closed", c"", INSTANCE_BYTES)
            .inspect_err(|error| pr_err!("trace-cmd will show no closed QPs ({error:?})\n"));
        let keeper = pin_init!(Keeper {
            kept <- new_mutex!(ClosedQps::default()),
            instance: instance.ok(),
        });
        let keeper = Arc::new(Arc::pin_init(keeper, GFP_KERNEL)?, GFP_KERNEL)?;
        Ok(Self {
            _published: KEEPER.publish(keeper),
        })
    }
}

/// A copy of the notes. It may sleep.
pub(super) fn snapshot() -> Result<ClosedQps> {
    keeper().ok_or(ENOENT)?.lock().try_clone()
}

fn describe<B: Backend>(qp: Qp<'_, B::Driver>, rcu: Rcu<'_>) -> Option<ClosedQp> {
    let watch = B::qps().get(qp.address(), rcu)?;
    let peer = B::peer(qp, &watch.tracking);
    (peer.address.is_some() || peer.lid.is_some()).then(|| ClosedQp {
        time_ms: clock::wall_milliseconds(),
        qpn: qp.number(),
        peer: peer.address,
        dlid: peer.lid,
        peer_qpn: peer.qpn,
        err_ms: watch.err_ms(),
        lived_ms: watch.since().elapsed_ms(),
    })
}

/// Notes a QP that is about to be destroyed or reset, if it has a peer. It may sleep.
pub(crate) fn note<B: Backend>(qp: Qp<'_, B::Driver>) {
    let Some(closed) = Rcu::read(|rcu| describe::<B>(qp, rcu)) else {
        return;
    };
    let Some(keeper) = keeper() else {
        return;
    };
    let closer = Closer {
        user: user_of_qp(qp),
        signal: qp.owners_deadly_signal(),
        device: qp.device().name(),
    };
    let at_ms = clock::boot_milliseconds();
    keeper.lock().add(closer, Note { at_ms, qp: closed });

    let line = Text::<{ Closing::LONGEST }>::new(format_args!("{}", Closing(&closer, &closed)));
    if let (Some(instance), Some(line)) = (&keeper.instance, &line) {
        instance.write_line(line.as_c_str());
    }
}

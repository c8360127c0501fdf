// SPDX-License-Identifier: GPL-2.0

//! Remembering who had each connected QP that has gone.
//!
//! A process that is killed while all is well has no fault, and its peers know only a QPN. These
//! notes have a ring of their own, so that healthy programs push no fault out of the history.

use kernel::{prelude::*, sync::Arc};

use super::backend::Backend;
use crate::base::{
    clock,
    global::{Global, Published},
    rcu::Rcu,
    text::Text,
    trace_instance::TraceInstance,
};
use crate::diag::closing::Closing;
use crate::ib::qp::Qp;
use crate::tables::owners::user_of_qp;

/// The most that the notes take on each CPU.
const BYTES: usize = 128 * 1024;

static INSTANCE: Global<TraceInstance> = Global::new();

/// Keeps the notes until it is dropped.
pub(crate) struct Closings {
    _published: Published<TraceInstance>,
}

impl Closings {
    /// Makes their tracefs instance. The module can do without, so a failure is only logged.
    pub(crate) fn open() -> Option<Self> {
        let instance = TraceInstance::open(c"rdma_dfx_closed", c"", BYTES)
            .and_then(|instance| Ok(Arc::new(instance, GFP_KERNEL)?))
            .inspect_err(|error| {
                pr_err!("no history of closed QPs: cannot set up its instance ({error:?})\n")
            });
        Some(Self {
            _published: INSTANCE.publish(instance.ok()?),
        })
    }
}

/// Notes a QP that is about to be destroyed or reset, if it has a peer.
pub(super) fn note<B: Backend>(qp: Qp<'_, B::Driver>) {
    Rcu::read(|rcu| {
        let watch = B::qps().get(qp.address(), rcu)?;
        let peer = B::peer(qp, &watch.tracking);
        let (address, instance) = (peer.address?, INSTANCE.get(rcu)?);
        let closing = Closing {
            time_ms: clock::wall_milliseconds(),
            device: qp.device().name(),
            user: user_of_qp(qp),
            qpn: qp.number(),
            peer: address,
            peer_qpn: peer.qpn,
            signal: qp.owners_deadly_signal(),
            err_ms: watch.err_ms(),
        };
        let line = Text::<{ Closing::LONGEST }>::new(format_args!("{closing}"))?;
        instance.write_line(line.as_c_str());
        Some(())
    });
}

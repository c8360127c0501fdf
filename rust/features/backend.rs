// SPDX-License-Identifier: GPL-2.0

//! What a folder of `drivers` provides for the devices of its driver.

use kernel::prelude::*;

use super::watch::QpWatch;
use crate::base::rcu::Rcu;
use crate::diag::{
    column::Gid, counts::Sight, evidence::Evidence, record::Record, refusal::sizes::QpSize,
    value::Put, verbs::QpState, wait::SendQueue,
};
use crate::ib::{
    context::Contexts, cq::Cq, device::Registered, driver::Driver, modify::Modification, qp::Qp,
    restrack::Listed,
};
use crate::probe::{group::ProbeChoice, on_return::ReturnProbe};
use crate::tables::{
    observer::{Counters, Dumped, Options, Parting},
    qps::QpTable,
};

/// The KiB in each ring of a QP. A ring that it does not have is `None`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Buffers {
    pub(crate) send: Option<u64>,
    pub(crate) receive: Option<u64>,
    /// This one holds the scatter entries that do not fit the send ring.
    pub(crate) sge: Option<u64>,
}

/// What is known of the other end of a QP.
#[derive(Clone, Copy, Default)]
pub(crate) struct Peer {
    pub(crate) address: Option<Gid>,
    /// Its address on InfiniBand.
    pub(crate) lid: Option<u16>,
    pub(crate) qpn: Option<u32>,
    /// The milliseconds since its last packet.
    pub(crate) heard_ms: Option<u64>,
}

/// Gathers evidence from one device. Judging and showing it is done elsewhere.
///
/// Methods may run at once on several CPUs, even for one object. Only
/// [`Backend::recall`], [`Backend::parting`], [`Backend::queried`], [`Backend::counters`] and, unless
/// the driver is foreign, [`Backend::describe`] may sleep. A backend is dropped in softirq context.
pub(crate) trait Backend: Sized + Send + Sync + 'static {
    /// The driver whose devices it serves.
    type Driver: Driver;

    /// What it tracks for each QP, beyond counts and the failure.
    type Tracking: Send + Sync + 'static;

    /// The functions of the driver whose results it needs.
    const RETURN_PROBES: &'static [ReturnProbe] = &[];

    /// Whether it needs [`Backend::queried`].
    const FOLLOWS_QUERIES: bool = false;

    /// The static that holds the watches of this driver's QPs.
    fn qps() -> &'static QpTable<Self::Driver, QpWatch<Self::Tracking>>;

    /// What to probe in the driver while we are attached to any of its devices.
    fn probes(options: Options) -> Option<ProbeChoice>;

    /// Makes the backend for a new device.
    fn new(options: Options) -> Self;

    /// How much it sees, which decides the counters that the device gets.
    fn sight(&self) -> Sight;

    /// Begins to track a new QP of this size, or one that was there before us.
    fn track(&self, qp: Qp<'_, Self::Driver>, size: Option<QpSize>)
        -> impl PinInit<Self::Tracking>;

    /// Finds what evidence is left in a QP that failed before we watched it.
    fn recall(_qp: Qp<'_, Self::Driver>) -> Evidence<'static> {
        Evidence::Nothing
    }

    /// The last chance to find a failure that no probe has seen.
    fn parting(&self, _: Registered<'_, Self::Driver>, _: Qp<'_, Self::Driver>, _: Parting) {}

    /// A `query_qp` has succeeded. A dump makes one for each QP, before it asks for attributes.
    fn queried(&self, _qp: Qp<'_, Self::Driver>) {}

    /// The other end of a QP.
    fn peer(qp: Qp<'_, Self::Driver>, tracking: &Self::Tracking) -> Peer;

    /// A QP's send queue now, if it holds work and the backend can tell what that waits for.
    fn send_queue(_qp: Qp<'_, Self::Driver>, _: &QpWatch<Self::Tracking>) -> Option<SendQueue> {
        None
    }

    /// A `modify_qp` has succeeded.
    fn qp_modified(qp: Qp<'_, Self::Driver>, tracking: &Self::Tracking, change: &Modification);

    /// iWARP has connected a QP to this address.
    fn connected(_tracking: &Self::Tracking, _peer: Gid) {}

    /// A foreign driver has told the core a QP's state.
    fn state_shown(_tracking: &Self::Tracking, _state: QpState) {}

    /// A foreign driver has raised an event which says that a QP has failed.
    fn failed_by_event(
        _qp: Qp<'_, Self::Driver>,
        _watch: &QpWatch<Self::Tracking>,
        _event: Evidence<'_>,
        _rcu: Rcu<'_>,
    ) {
    }

    /// Whether a QP can do something that no probe sees, and so needs [`Backend::catch_up`].
    fn may_lag(_tracking: &Self::Tracking) -> bool {
        false
    }

    /// Counts what such a QP has done unseen. It is called at its end, and in turn for a few such
    /// QPs before counters are read.
    fn catch_up(_qp: Qp<'_, Self::Driver>, _tracking: &Self::Tracking) {}

    /// The driver has reported an error on a CQ. Only a backend that sees packets, or whose driver is
    /// foreign, hears of it.
    fn cq_overflowed(_cq: Cq<'_, Self::Driver>, _rcu: Rcu<'_>) {}

    /// The sizes of a QP's rings, if it can tell.
    fn qp_buffers(_qp: Qp<'_, Self::Driver>) -> Buffers {
        Buffers::default()
    }

    /// The KiB in a CQ's ring, likewise.
    fn cq_buffer(_cq: Cq<'_, Self::Driver>) -> Option<u64> {
        None
    }

    /// Puts an object's attributes, other than `mrn`, the core's ids and the buffer sizes.
    ///
    /// An error takes back what was put, and shows as `query_err`. An entry that does not fit its
    /// message is filled again, so a second call must do no harm.
    fn describe(&self, object: Dumped<'_, Self::Driver>, put: Put<'_>) -> Result;

    /// Puts those of a QP's attributes that stay when [`Backend::describe`] has failed.
    fn describe_from_memory(&self, _qp: Qp<'_, Self::Driver>, _put: Put<'_>) {}

    /// Puts those of a context's attributes that only this driver has.
    fn describe_context(_context: Listed<'_, Contexts, Self::Driver>, _put: Put<'_>) {}

    /// An object's raw record. It is asked for only where the driver has no raw dump of its own.
    fn record(&self, _object: Dumped<'_, Self::Driver>) -> Option<Record> {
        None
    }

    /// Reports the port counters that only this driver has, in the same order every time.
    fn counters(&self, _device: Registered<'_, Self::Driver>, _report: Counters<'_>) {}
}

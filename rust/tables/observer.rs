// SPDX-License-Identifier: GPL-2.0

//! What the layers above implement, to hear from a device and to answer for it.

use kernel::prelude::*;

use super::qps::{DeviceQps, QpTable, Watch};
use crate::base::rcu::Rcu;
use crate::diag::{
    connection::Outcome,
    counts::QpCounts,
    fault::Fault,
    refusal::sizes::QpSize,
    value::Name,
    verbs::{Access, QpState, QpType},
};
use crate::ib::{
    attributes::Attributes,
    context::Contexts,
    cq::{Cq, Cqs},
    device::{Device, Registered},
    driver::Driver,
    modify::Modification,
    mr::Mrs,
    pd::Pds,
    qp::{Qp, Qps},
    reply::RawReply,
    restrack::Listed,
    srq::Srqs,
};
use crate::probe::{group::ProbeChoice, on_return::ReturnProbe};

/// The devices that get the generic driver.
#[derive(Clone, Copy)]
pub(crate) enum GenericFor {
    Nobody,
    /// Those whose driver we do not know.
    Others,
    All,
}

/// The module's parameters.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) hw_counters: bool,
    pub(crate) datapath: bool,
    pub(crate) generic: GenericFor,
}

/// A verb other than `modify_qp` that has succeeded.
///
/// It has only numbers, since the objects may be unfinished or gone by then. They are the device's,
/// or on a generic device the core's.
pub(crate) enum Verb {
    CreateQp(NewQp),
    DestroyQp {
        qpn: u32,
    },
    AllocPd {
        pdn: u32,
    },
    DeallocPd {
        pdn: u32,
    },
    RegisterMr(MrFacts, Access),
    /// The number is an `enum ib_mr_rereg_flags`.
    ReregisterMr(MrFacts, u32),
    DeregisterMr {
        mrn: u32,
        len: u64,
    },
}

/// A QP that has just been made.
pub(crate) struct NewQp {
    pub(crate) qpn: u32,
    pub(crate) transport: QpType,
    pub(crate) pdn: u32,
}

/// An MR that has just been made or changed.
pub(crate) struct MrFacts {
    pub(crate) mrn: u32,
    pub(crate) pdn: u32,
    pub(crate) len: u64,
}

/// A verb after which a QP's work and its completions are gone.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parting {
    ToError,
    ToReset,
    Destroy,
}

/// An object for which nldev calls an op of the driver's.
pub(crate) enum Dumped<'a, D> {
    Qp(Listed<'a, Qps, D>),
    Mr(Listed<'a, Mrs, D>),
    Cq(Listed<'a, Cqs, D>),
    Srq(Listed<'a, Srqs, D>),
}

/// An object that owns others, and shows their totals. nldev has no op for these.
pub(crate) enum Owner<'a, D> {
    Pd(Listed<'a, Pds, D>),
    Context(Listed<'a, Contexts, D>),
}

/// Takes the name and the value of each counter in turn.
pub(crate) type Counters<'a> = &'a mut dyn FnMut(Name, u64);

/// What hears of everything that happens on one device, and answers for its objects.
///
/// Methods may sleep unless they say otherwise, and may run at once on several CPUs, even for one
/// object. An observer is dropped in softirq context.
pub(crate) trait Observer: Sized + Send + Sync + 'static {
    /// The driver whose devices it serves.
    type Driver: Driver;

    /// What it keeps for each QP.
    type Watch: Watch;

    /// The functions of the driver whose results it needs.
    const RETURN_PROBES: &'static [ReturnProbe];

    /// Whether it needs [`Observer::queried`].
    const FOLLOWS_QUERIES: bool;

    /// Where those are kept.
    fn qps() -> &'static QpTable<Self::Driver, Self::Watch>;

    /// What to probe in the driver while we are attached to any of its devices.
    fn probes(options: Options) -> Option<ProbeChoice>;

    /// Makes the observer for a new device.
    fn new(options: Options) -> impl PinInit<Self>;

    /// Makes the watch for a new QP of this size, or for one that was there before us.
    fn new_watch(
        &self,
        qp: Qp<'_, Self::Driver>,
        size: Option<QpSize>,
    ) -> impl PinInit<Self::Watch>;

    /// Whether no probe sees a QP's work, so that [`DeviceQps::visit_lagging`] must count it.
    fn may_lag(watch: &Self::Watch) -> bool;

    /// Whether it wants [`Observer::cq_overflowed`] for the device's CQs.
    fn watches_cqs(&self) -> bool;

    /// The driver reports an error on a CQ, as it does when that is full. This must not sleep.
    fn cq_overflowed(cq: Cq<'_, Self::Driver>, rcu: Rcu<'_>);

    /// Something has gone wrong on the device. It works in any context.
    fn fault(&self, device: Device<'_>, fault: &Fault);

    /// The `qp_abandoned` fault to record if the QP is stopped now. A QP that is not stuck has none.
    fn abandonment(&self, qp: Qp<'_, Self::Driver>) -> Option<Fault>;

    /// rdma_cm has made or ended a QP's connection. This must not sleep.
    fn connection_changed(&self, qp: Qp<'_, Self::Driver>, outcome: Outcome);

    /// A foreign driver has told the core a QP's state, for a dump. This must not sleep.
    fn state_shown(&self, qp: Qp<'_, Self::Driver>, state: QpState);

    /// A verb has succeeded. This must not sleep.
    fn verb_returned(&self, device: Device<'_, Self::Driver>, verb: Verb);

    /// A QP is about to be moved to ERR or RESET, or destroyed. This is the last look at its work.
    fn parting(&self, device: Registered<'_, Self::Driver>, qp: Qp<'_, Self::Driver>, how: Parting);

    /// A `query_qp` has succeeded.
    fn queried(&self, qp: Qp<'_, Self::Driver>);

    /// A foreign driver has raised an `enum ib_event_type` about a QP. This must not sleep.
    fn qp_event(&self, qp: Qp<'_, Self::Driver>, event: u32, rcu: Rcu<'_>);

    /// A `modify_qp` has returned. This must not sleep.
    fn modify_returned(&self, qp: Qp<'_, Self::Driver>, change: &Modification, result: Result);

    /// Adds an object's attributes. An entry that does not fit its message is filled again, so a
    /// second call must do no harm. On a foreign device it must not sleep.
    fn describe(&self, object: Dumped<'_, Self::Driver>, out: &mut Attributes<'_>);

    /// Adds an owner's attributes. `dump_began` tells one dump from the next.
    fn describe_owner(
        &self,
        owner: Owner<'_, Self::Driver>,
        dump_began: Option<i64>,
        out: &mut Attributes<'_>,
    );

    /// Adds an object's raw record, where the driver has no raw dump of its own.
    fn record(&self, object: Dumped<'_, Self::Driver>, out: RawReply<'_>) -> Result;

    /// Reports each port counter. The names and their order must be the same every time.
    fn port_counters(
        &self,
        device: Registered<'_, Self::Driver>,
        qps: &DeviceQps<Self::Driver, Self::Watch>,
        report: Counters<'_>,
    );

    /// Reports each counter of a set whose QPs have these sums, again always in the same order. If
    /// it reports none, the device offers no sets.
    fn set_counters(&self, sums: &QpCounts, report: Counters<'_>);

    /// A QP was not bound to a counter set, because the set was full.
    fn bind_refused(&self);
}

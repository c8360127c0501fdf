// SPDX-License-Identifier: GPL-2.0

//! Hands each call from the core to the feature that deals with it.

use kernel::prelude::*;

use super::{
    attributes, backend::Backend, events, failure, history::closings, lifecycle, monitor::Monitor,
    qp_faults, watch::QpWatch,
};
use crate::base::rcu::Rcu;
use crate::diag::{
    connection::Outcome,
    counts::{Count, QpCounts, Sight},
    fault::Fault,
    refusal::sizes::QpSize,
    verbs::QpState,
};
use crate::ib::{
    attributes::Attributes,
    cq::Cq,
    device::{Device, Registered},
    driver::Driver,
    modify::Modification,
    qp::Qp,
    reply::RawReply,
};
use crate::probe::{group::ProbeChoice, on_return::ReturnProbe};
use crate::tables::{
    observer::{Counters, Dumped, Observer, Options, Owner, Parting, Verb},
    qps::{DeviceQps, QpTable},
};

impl<B: Backend> Observer for Monitor<B> {
    type Driver = B::Driver;
    type Watch = QpWatch<B::Tracking>;

    const RETURN_PROBES: &'static [ReturnProbe] = B::RETURN_PROBES;
    const FOLLOWS_QUERIES: bool = B::FOLLOWS_QUERIES;

    fn qps() -> &'static QpTable<B::Driver, Self::Watch> {
        B::qps()
    }

    fn probes(options: Options) -> Option<ProbeChoice> {
        B::probes(options)
    }

    fn new(options: Options) -> impl PinInit<Self> {
        Self::start(options)
    }

    fn new_watch(&self, qp: Qp<'_, B::Driver>, size: Option<QpSize>) -> impl PinInit<Self::Watch> {
        // Only a QP that was there before us can have failed already.
        let recall = move || size.is_none().then(|| failure::recall::<B>(qp))?;
        QpWatch::new(self.backend.track(qp, size), recall)
    }

    fn may_lag(watch: &Self::Watch) -> bool {
        B::may_lag(&watch.tracking)
    }

    fn watches_cqs(&self) -> bool {
        self.backend.sight() >= Sight::Packets || B::Driver::IS_FOREIGN
    }

    fn cq_overflowed(cq: Cq<'_, B::Driver>, rcu: Rcu<'_>) {
        B::cq_overflowed(cq, rcu);
    }

    fn fault(&self, device: Device<'_>, fault: &Fault) {
        self.record_fault(device, fault);
    }

    fn abandonment(&self, qp: Qp<'_, B::Driver>) -> Option<Fault> {
        Rcu::read(|rcu| qp_faults::abandoned::<B>(qp, B::qps().get(qp.address(), rcu)?))
    }

    fn connection_changed(&self, qp: Qp<'_, B::Driver>, outcome: Outcome) {
        Rcu::read(|rcu| {
            B::qps()
                .get(qp.address(), rcu)
                .inspect(|watch| match outcome {
                    Outcome::Made(peer) => B::connected(&watch.tracking, peer),
                    Outcome::Ended(how) => failure::connection_ended(watch, how),
                });
        });
    }

    fn state_shown(&self, qp: Qp<'_, B::Driver>, state: QpState) {
        Rcu::read(|rcu| {
            let watch = B::qps().get(qp.address(), rcu);
            watch.inspect(|watch| B::state_shown(&watch.tracking, state));
        });
    }

    fn verb_returned(&self, device: Device<'_, B::Driver>, verb: Verb) {
        lifecycle::verb(self, device, verb);
    }

    fn parting(&self, device: Registered<'_, B::Driver>, qp: Qp<'_, B::Driver>, how: Parting) {
        self.backend.parting(device, qp, how);
        if how != Parting::ToError {
            closings::note::<B>(qp);
        }
        if how == Parting::Destroy {
            lifecycle::destroying::<B>(qp);
        }
    }

    fn queried(&self, qp: Qp<'_, B::Driver>) {
        self.backend.queried(qp);
    }

    fn qp_event(&self, qp: Qp<'_, B::Driver>, event: u32, rcu: Rcu<'_>) {
        let evidence = events::evidence(qp.device().driver_id(), event);
        if let Some((watch, evidence)) = B::qps().get(qp.address(), rcu).zip(evidence) {
            B::failed_by_event(qp, watch, evidence, rcu);
        }
    }

    fn modify_returned(&self, qp: Qp<'_, B::Driver>, change: &Modification, result: Result) {
        lifecycle::modify::<B>(qp, change, result);
    }

    fn describe(&self, object: Dumped<'_, B::Driver>, out: &mut Attributes<'_>) {
        attributes::object(&self.backend, object, out);
    }

    fn describe_owner(
        &self,
        owner: Owner<'_, B::Driver>,
        dump_began: Option<i64>,
        out: &mut Attributes<'_>,
    ) {
        attributes::owner(self, owner, dump_began, out);
    }

    fn record(&self, object: Dumped<'_, B::Driver>, out: RawReply<'_>) -> Result {
        out.put(self.backend.record(object).ok_or(EINVAL)?.bytes())
    }

    fn port_counters(
        &self,
        device: Registered<'_, B::Driver>,
        qps: &DeviceQps<B::Driver, Self::Watch>,
        report: Counters<'_>,
    ) {
        qps.visit_lagging(|qp, watch| B::catch_up(qp, &watch.tracking));
        self.report_port(report);
        self.backend.counters(device, report);
    }

    fn set_counters(&self, sums: &QpCounts, report: Counters<'_>) {
        self.report_set(sums, report);
    }

    fn bind_refused(&self) {
        self.count(Count::BindsRefused, 1);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The core's answers to the questions of [`Driver`] and [`Backend`].

use kernel::prelude::*;

use super::state::{Generic, GenericBackend, Tracking, QPS};
use crate::base::rcu::Rcu;
use crate::diag::{
    column::Gid, counts::Sight, evidence::Evidence, field::Report, mr_settings::Extent,
    refusal::sizes::QpSize, value::Put, verbs::QpState,
};
use crate::features::{
    backend::{Backend, Peer},
    failure, foreign,
    monitor::Monitor,
    overflow,
    watch::QpWatch,
};
use crate::ib::{
    cq::Cq,
    driver::{Build, Driver},
    modify::{Modification, QpAttribute},
    mr::{DriverMr, Mr},
    pd::Pd,
    qp::Qp,
    srq::Srq,
};
use crate::probe::{group::ProbeChoice, on_entry::probe_list};
use crate::tables::{
    observer::{Dumped, Options},
    qp_events::QpEvent,
    qps::QpTable,
};

probe_list! {
    /// Every probe. None of them is on the data path.
    struct AllProbes(QpEvent<Monitor<GenericBackend>, false>, QpEvent<Monitor<GenericBackend>, true>);
}

impl Driver for Generic {
    const MODULE: &'static str = "its driver";
    const IS_FOREIGN: bool = true;
    const BUILD: Option<Build> = None;

    fn pd_number(_: Pd<'_, Self>) -> Option<u32> {
        None
    }

    fn mr_number(_: DriverMr<'_, Self>) -> Option<u32> {
        None
    }

    fn extent(mr: Mr<'_, Self>) -> Extent {
        foreign::extent::<GenericBackend>(mr)
    }

    fn qp_state(qp: Qp<'_, Self>) -> Option<QpState> {
        Rcu::read(|rcu| QPS.get(qp.address(), rcu)?.tracking.state())
    }

    fn srq_capacity(_: Srq<'_, Self>) -> Option<u32> {
        None
    }
}

impl Backend for GenericBackend {
    type Driver = Generic;
    type Tracking = Tracking;

    fn qps() -> &'static QpTable<Generic, QpWatch<Tracking>> {
        &QPS
    }

    fn probes(_: Options) -> Option<ProbeChoice> {
        Some(ProbeChoice::of::<AllProbes>())
    }

    fn new(_: Options) -> Self {
        Self
    }

    fn sight(&self) -> Sight {
        Sight::Verbs
    }

    fn track(&self, _: Qp<'_, Generic>, size: Option<QpSize>) -> impl PinInit<Tracking> {
        Tracking::new(size)
    }

    fn peer(_: Qp<'_, Generic>, tracking: &Tracking) -> Peer {
        tracking.settings.peer()
    }

    fn qp_modified(qp: Qp<'_, Generic>, tracking: &Tracking, change: &Modification) {
        tracking.settings.follow(qp, change);
        if let Some(state) = change
            .to
            .filter(|_| change.mask.contains(QpAttribute::State))
        {
            tracking.set_state(state);
        }
    }

    fn connected(tracking: &Tracking, peer: Gid) {
        tracking.settings.set_peer(peer);
        // iWARP's drivers take this step by themselves, and the QP may have failed since.
        if tracking.state() != Some(QpState::Error) {
            tracking.set_state(QpState::ReadyToSend);
        }
    }

    fn state_shown(tracking: &Tracking, shown: QpState) {
        // Between healthy states we know better, as a `modify_qp` may have overtaken the dump.
        let is_healthy = |state| !matches!(state, QpState::Error | QpState::SendError);
        if !(is_healthy(shown) && tracking.state().is_some_and(is_healthy)) {
            tracking.set_state(shown);
        }
    }

    fn failed_by_event(
        qp: Qp<'_, Generic>,
        watch: &QpWatch<Tracking>,
        event: Evidence<'_>,
        rcu: Rcu<'_>,
    ) {
        failure::record::<Self>(qp, watch, &event, rcu);
        watch.tracking.set_state(QpState::Error);
    }

    fn cq_overflowed(cq: Cq<'_, Generic>, rcu: Rcu<'_>) {
        overflow::record_error::<Self>(cq, rcu);
    }

    fn describe(&self, object: Dumped<'_, Generic>, put: Put<'_>) -> Result {
        match object {
            Dumped::Qp(qp) => Rcu::read(|rcu| {
                let qp = qp.object();
                if let Some(watch) = QPS.get(qp.address(), rcu) {
                    let mut report = foreign::qp_report(qp, &watch.tracking.settings);
                    watch.report(qp, self.sight(), &mut report);
                    report.show(put);
                }
            }),
            Dumped::Mr(mr) => foreign::describe_mr::<Self>(mr, put),
            Dumped::Cq(_) | Dumped::Srq(_) => {}
        }
        Ok(())
    }
}

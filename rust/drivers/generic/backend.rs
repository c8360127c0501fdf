// SPDX-License-Identifier: GPL-2.0

//! The core's answers to the questions of [`Driver`] and [`Backend`].

use kernel::{page::PAGE_SIZE, prelude::*};

use super::{
    probes::AllProbes,
    state::{Generic, GenericBackend, Tracking, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::{
    column::Gid, counts::Sight, field::Report, mr_settings::Extent, refusal::sizes::QpSize,
    report::QpReport, value::Put, verbs::QpState,
};
use crate::features::{
    backend::{Backend, Peer},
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
use crate::probe::group::ProbeChoice;
use crate::tables::{
    attachment::mr_settings_of,
    observer::{Dumped, Options},
    qps::QpTable,
};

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
        match mr.is_user_memory() {
            true => mr_settings_of::<Monitor<GenericBackend>>(mr).extent(PAGE_SIZE as u64),
            false => mr.extent(false),
        }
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

    fn track(&self, _: Qp<'_, Generic>, size: Option<QpSize>) -> Result<Tracking> {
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

    fn cq_overflowed(cq: Cq<'_, Generic>, rcu: Rcu<'_>) {
        overflow::record_error::<Self>(cq, rcu);
    }

    fn describe(&self, object: Dumped<'_, Generic>, put: Put<'_>) -> Result {
        match object {
            Dumped::Qp(qp) => self.report(qp.object()).show(put),
            // The kernel's own MRs may have kernel addresses, and change with each work request.
            Dumped::Mr(mr) if mr.is_user() => {
                mr_settings_of::<Monitor<Self>>(mr.object()).show(put)
            }
            Dumped::Mr(_) | Dumped::Cq(_) | Dumped::Srq(_) => {}
        }
        Ok(())
    }
}

impl GenericBackend {
    fn report(&self, qp: Qp<'_, Generic>) -> QpReport {
        let mut report = QpReport {
            srq_en: (!qp.transport().is_xrc()).then(|| qp.srq().is_some().into()),
            ..Default::default()
        };
        Rcu::read(|rcu| {
            let Some(watch) = QPS.get(qp.address(), rcu) else {
                return;
            };
            let (kept, settings) = (&watch.tracking.settings, watch.tracking.settings.get());
            kept.report(qp.transport(), &mut report);
            settings.report_path(&mut report);
            let gid_index = settings.destination.and_then(|it| it.sgid_index);
            report.vid = gid_index.and_then(|index| qp.vlan_id(index)).map(u32::from);
            watch.report(qp, self.sight(), &mut report);
        });
        report
    }
}

// SPDX-License-Identifier: GPL-2.0

//! mlx5's answers to the questions of [`Driver`] and [`Backend`].

use kernel::prelude::*;

use super::{
    access::{
        self,
        driver::{Mlx5, BUILD},
    },
    find_failure,
    probes::{AllProbes, MODULE, RETURN_PROBES},
    state::{Learnt, Mlx5Backend, Tracking, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::{
    cause::DeviceCodes,
    counts::Sight,
    evidence::Evidence,
    field::Report,
    mr_settings::Extent,
    refusal::sizes::QpSize,
    value::{Put, Value},
    verbs::QpState,
};
use crate::features::{
    backend::{Backend, Buffers, Peer},
    failure, foreign, overflow,
    watch::QpWatch,
};
use crate::ib::{
    context::Contexts,
    cq::Cq,
    device::Registered,
    driver::{Build, Driver},
    modify::Modification,
    mr::{DriverMr, Mr},
    pd::Pd,
    qp::Qp,
    restrack::Listed,
    srq::Srq,
};
use crate::probe::{group::ProbeChoice, on_return::ReturnProbe};
use crate::sys;
use crate::tables::{
    observer::{Dumped, Options, Parting},
    qps::QpTable,
};

/// The core queries a QP just before it is described. An older context means a missed probe.
const FRESH_MS: u64 = 1_000;

impl Driver for Mlx5 {
    const MODULE: &'static str = MODULE;
    const IS_FOREIGN: bool = true;
    const BUILD: Option<Build> = Some(BUILD);

    fn pd_number(_: Pd<'_, Self>) -> Option<u32> {
        None
    }

    fn mr_number(_: DriverMr<'_, Self>) -> Option<u32> {
        None
    }

    fn extent(mr: Mr<'_, Self>) -> Extent {
        foreign::extent::<Mlx5Backend>(mr)
    }

    fn qp_state(qp: Qp<'_, Self>) -> Option<QpState> {
        access::qp::state(qp)
    }

    fn srq_capacity(_: Srq<'_, Self>) -> Option<u32> {
        None
    }
}

impl Backend for Mlx5Backend {
    type Driver = Mlx5;
    type Tracking = Tracking;

    const RETURN_PROBES: &'static [ReturnProbe] = RETURN_PROBES;
    const FOLLOWS_QUERIES: bool = true;

    fn qps() -> &'static QpTable<Mlx5, QpWatch<Tracking>> {
        &QPS
    }

    fn probes(_: Options) -> Option<ProbeChoice> {
        Some(ProbeChoice::of::<AllProbes>())
    }

    fn new(_: Options) -> Self {
        Self::default()
    }

    fn sight(&self) -> Sight {
        Sight::Failures
    }

    fn track(&self, _: Qp<'_, Mlx5>, size: Option<QpSize>) -> impl PinInit<Tracking> {
        Tracking::new(size)
    }

    fn recall(qp: Qp<'_, Mlx5>) -> Evidence<'static> {
        find_failure::recall(qp)
    }

    fn parting(&self, device: Registered<'_, Mlx5>, qp: Qp<'_, Mlx5>, _: Parting) {
        find_failure::before_parting(self, device, qp);
    }

    fn queried(&self, qp: Qp<'_, Mlx5>) {
        self.is_silent.set(false);
        find_failure::after_query(qp);
    }

    fn peer(_: Qp<'_, Mlx5>, tracking: &Tracking) -> Peer {
        tracking.settings.peer()
    }

    fn qp_modified(qp: Qp<'_, Mlx5>, tracking: &Tracking, change: &Modification) {
        tracking.settings.follow(qp, change);
        // By now its owner has polled or dropped the completions of earlier QPs of this number.
        if (change.from, change.to) == (Some(QpState::Reset), Some(QpState::Init)) {
            let fences = qp.cqs().map(|cq| access::cq::consumer(cq?));
            tracking.learnt.lock().fences = fences;
        } else if change.to == Some(QpState::Reset) {
            *tracking.learnt.lock() = Learnt::default();
        }
    }

    fn failed_by_event(
        qp: Qp<'_, Mlx5>,
        watch: &QpWatch<Tracking>,
        event: Evidence<'_>,
        rcu: Rcu<'_>,
    ) {
        let vendor = watch.tracking.learnt.lock().syndromes.map(|it| it.vendor);
        let evidence = match event {
            Evidence::Event(event, _) => Evidence::Event(event, vendor),
            other => other,
        };
        failure::record::<Self>(qp, watch, &evidence, rcu);
    }

    fn cq_overflowed(cq: Cq<'_, Mlx5>, rcu: Rcu<'_>) {
        overflow::record_error::<Self>(cq, rcu);
    }

    fn qp_buffers(qp: Qp<'_, Mlx5>) -> Buffers {
        access::qp::buffers(qp)
    }

    fn cq_buffer(cq: Cq<'_, Mlx5>) -> Option<u64> {
        Some(access::cq::buffer(cq))
    }

    fn describe(&self, object: Dumped<'_, Mlx5>, put: Put<'_>) -> Result {
        match object {
            Dumped::Qp(qp) => self.describe_qp(qp.object(), put),
            Dumped::Mr(mr) => foreign::describe_mr::<Self>(mr, put),
            Dumped::Cq(_) | Dumped::Srq(_) => {}
        }
        Ok(())
    }

    fn describe_context(context: Listed<'_, Contexts, Mlx5>, put: Put<'_>) {
        let count = context.count_handles(sys::MLX5_IB_OBJECT_DEVX_OBJ);
        put("devx_objs".into(), Value::Number(count));
    }
}

impl Mlx5Backend {
    fn describe_qp(&self, qp: Qp<'_, Mlx5>, put: Put<'_>) {
        Rcu::read(|rcu| {
            let Some(watch) = QPS.get(qp.address(), rcu) else {
                return;
            };
            let learnt = *watch.tracking.learnt.lock();
            let context = match &learnt.context {
                Some((context, fetched)) if fetched.elapsed_ms() < FRESH_MS => Some(context),
                _ => None,
            };

            let mut report = foreign::qp_report(qp, &watch.tracking.settings);
            [report.tx_cqn, report.rx_cqn] = qp.cqs().map(|cq| cq.map(access::cq::number));
            context.inspect(|context| context.report(qp.transport(), &mut report));
            watch.report(qp, self.sight(), &mut report);
            report.show(put);
            context.inspect(|context| context.show(qp.transport(), put));
            let codes = watch.device_codes().into_iter();
            for (name, code) in codes.flat_map(DeviceCodes::named) {
                put(name.into(), Value::Number(code.into()));
            }
            if learnt.is_found_by_dump {
                put("err_by_dump".into(), Value::Number(1));
            }
        });
    }
}

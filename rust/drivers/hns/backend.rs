// SPDX-License-Identifier: GPL-2.0

//! hns's answers to the questions of [`Backend`].

use kernel::prelude::*;

use super::{
    access::{
        contexts,
        driver::{self, Hns},
        rings,
    },
    completions::{self, Search},
    find_failure,
    probes::AllProbes,
    state::{HnsBackend, Tracking, EVENT_TYPES, QPS},
};
use crate::base::rcu::Rcu;
use crate::diag::{
    cause::DeviceCodes,
    counts::Sight,
    evidence::Evidence,
    field::Report,
    hns::decode,
    refusal::sizes::QpSize,
    report::QpReport,
    value::{Put, Value},
    verbs::QpState,
};
use crate::features::{
    backend::{Backend, Buffers, Peer},
    watch::QpWatch,
};
use crate::ib::{cq::Cq, device::Registered, driver::Driver, modify::Modification, qp::Qp};
use crate::probe::group::ProbeChoice;
use crate::sys;
use crate::tables::{
    observer::{Counters, Dumped, Options, Parting},
    qps::QpTable,
};

/// These are in the order of `enum hns_roce_sw_dfx_stat_index`, and named as in the driver's debugfs.
const SOFTWARE_COUNTERS: [&str; sys::HNS_ROCE_DFX_CNT_TOTAL as usize] = [
    "aeqe",
    "ceqe",
    "cmds",
    "cmds_err",
    "posted_mbx",
    "polled_mbx",
    "mbx_event",
    "qp_create_err",
    "qp_modify_err",
    "cq_create_err",
    "cq_modify_err",
    "srq_create_err",
    "srq_modify_err",
    "xrcd_alloc_err",
    "mr_reg_err",
    "mr_rereg_err",
    "ah_create_err",
    "mmap_err",
    "uctx_alloc_err",
];

impl Backend for HnsBackend {
    type Driver = Hns;
    type Tracking = Tracking;

    fn qps() -> &'static QpTable<Hns, QpWatch<Tracking>> {
        &QPS
    }

    // None of them is on the packet path, so `datapath=0` keeps them.
    fn probes(_: Options) -> Option<ProbeChoice> {
        Some(ProbeChoice::of::<AllProbes>())
    }

    fn new(_: Options) -> Self {
        Self::default()
    }

    fn sight(&self) -> Sight {
        Sight::Failures
    }

    fn track(&self, _: Qp<'_, Hns>, size: Option<QpSize>) -> impl PinInit<Tracking> {
        Tracking::new(size)
    }

    fn recall(qp: Qp<'_, Hns>) -> Evidence<'static> {
        match completions::search(qp, Default::default()) {
            Search::Found(evidence) => evidence,
            _ => Evidence::Nothing,
        }
    }

    fn parting(&self, device: Registered<'_, Hns>, qp: Qp<'_, Hns>, how: Parting) {
        find_failure::before_parting(&self.mailbox, device, qp, how);
    }

    fn peer(_: Qp<'_, Hns>, tracking: &Tracking) -> Peer {
        tracking.settings.peer()
    }

    fn qp_modified(qp: Qp<'_, Hns>, tracking: &Tracking, change: &Modification) {
        tracking.settings.follow(qp, change);
        if change.to == Some(QpState::Reset) {
            tracking.is_asked_to_stop.set(false);
            tracking.found_by_dump.set(false);
        }
    }

    fn qp_buffers(qp: Qp<'_, Hns>) -> Buffers {
        rings::qp_buffers(qp)
    }

    fn cq_buffer(cq: Cq<'_, Hns>) -> Option<u64> {
        Some(rings::cq_buffer(cq))
    }

    // A record doorbell is read before its context, so that a CQ's never overtakes the producer.
    fn describe(&self, object: Dumped<'_, Hns>, put: Put<'_>) -> Result {
        match object {
            Dumped::Qp(listed) => {
                let qp = listed.object();
                // The driver never asks for the context of a QP in RESET. During a device reset,
                // though, the core's own query has just taken that state from an unfilled buffer.
                if Hns::qp_state(qp) == Some(QpState::Reset) {
                    put("srq_en".into(), Value::Number(qp.srq().is_some().into()));
                    return contexts::check_not_resetting(qp.device());
                }
                let (chip, shape) = (driver::chip(qp.device()), rings::qp_shape(qp));
                let doorbell = rings::rq_doorbell(qp);
                let device = listed.registered();
                let context = self.mailbox.ask(device, || contexts::query_qp(device, qp));
                find_failure::during_dump(qp, context.as_ref().ok());
                decode::qp(&context?, chip, shape, doorbell, put);
            }
            Dumped::Mr(mr) => {
                let context = self
                    .mailbox
                    .ask(mr.registered(), || contexts::query_mr(mr))?;
                decode::mr(&context, mr.is_user(), put);
            }
            Dumped::Cq(cq) => {
                let doorbell = rings::cq_doorbell(cq.object());
                let context = self
                    .mailbox
                    .ask(cq.registered(), || contexts::query_cq(cq))?;
                decode::cq(&context, doorbell, put);
            }
            Dumped::Srq(srq) => {
                let doorbell = rings::srq_doorbell(srq.object());
                let context = self
                    .mailbox
                    .ask(srq.registered(), || contexts::query_srq(srq))?;
                decode::srq(&context, doorbell, put);
            }
        }
        Ok(())
    }

    fn describe_from_memory(&self, qp: Qp<'_, Hns>, put: Put<'_>) {
        Rcu::read(|rcu| {
            let Some(watch) = QPS.get(qp.address(), rcu) else {
                return;
            };
            let mut report = QpReport::default();
            watch.tracking.settings.report(qp.transport(), &mut report);
            watch.report(qp, self.sight(), &mut report);
            report.show(put);
            for (name, code) in watch
                .device_codes()
                .into_iter()
                .flat_map(DeviceCodes::named)
            {
                put(name.into(), Value::Number(code.into()));
            }
            if watch.tracking.found_by_dump.get() {
                put("err_by_dump".into(), Value::Number(1));
            }
        });
    }

    fn counters(&self, device: Registered<'_, Hns>, report: Counters<'_>) {
        let software = driver::software_counts(device);
        for (name, count) in SOFTWARE_COUNTERS.into_iter().zip(software) {
            report(name.into(), count);
        }
        for (kind, count) in EVENT_TYPES.iter().zip(&self.events) {
            report(kind.counter.into(), count.get());
        }
        report("ae_other".into(), self.other_events.get());
    }
}

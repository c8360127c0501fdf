// SPDX-License-Identifier: GPL-2.0

//! hns's answers to the questions of [`Backend`].

use kernel::prelude::*;

use super::{
    access::{self, Hns},
    probes::AllProbes,
    state::{HnsBackend, Tracking, EVENT_TYPES, QPS},
};
use crate::attach::{
    observer::{Counters, Dumped, Options},
    probe_group::ProbeChoice,
    qp_table::QpTable,
};
use crate::diag::{column::Gid, counts::Sight, hns::decode, value::Put, verbs::QpState};
use crate::features::{
    backend::{Backend, Buffers, Peer},
    watch::QpWatch,
};
use crate::ib::{
    cq::Cq,
    device::Registered,
    driver::Driver,
    qp::{Modification, Qp},
};
use crate::sys;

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

    // Asynchronous events are not on the packet path, so `datapath=0` keeps this probe.
    fn probes(_: Options) -> Option<ProbeChoice> {
        Some(ProbeChoice::of::<AllProbes>())
    }

    fn new(_: Options) -> Self {
        Self::default()
    }

    // Most failures raise no event, and we read no completions.
    fn sight(&self) -> Sight {
        Sight::Verbs
    }

    fn track(&self, _: Qp<'_, Hns>) -> Tracking {
        Tracking::default()
    }

    fn peer(_: Qp<'_, Hns>, tracking: &Tracking) -> Peer {
        Peer {
            address: tracking.dgid(),
            qpn: Some(tracking.dest_qpn.get()).filter(|&qpn| qpn != 0),
            heard_ms: None,
        }
    }

    fn qp_modified(_: Qp<'_, Hns>, tracking: &Tracking, change: &Modification) {
        if change.to == QpState::Reset {
            tracking.dest_qpn.set(0);
            tracking.set_dgid(Gid::default());
        }
        change.dest_qpn.inspect(|&qpn| tracking.dest_qpn.set(qpn));
        change.dgid.inspect(|&gid| tracking.set_dgid(gid));
    }

    fn qp_buffers(qp: Qp<'_, Hns>) -> Buffers {
        access::qp_buffers(qp)
    }

    fn cq_buffer(cq: Cq<'_, Hns>) -> u64 {
        access::cq_buffer(cq)
    }

    // A record doorbell is read before its context, so that a CQ's never overtakes the producer.
    fn describe(&self, object: Dumped<'_, Hns>, put: Put<'_>) -> Result {
        match object {
            Dumped::Qp(listed) => {
                let qp = listed.object();
                // The driver never asks for the context of a QP in RESET. During a device reset,
                // though, the core's own query has just taken that state from an unfilled buffer.
                if Hns::qp_state(qp) == QpState::Reset {
                    return access::check_not_resetting(qp.device());
                }
                let (chip, shape) = (access::chip(qp.device()), access::qp_shape(qp));
                let doorbell = access::rq_doorbell(qp);
                let context = self
                    .mailbox
                    .ask(listed.registered(), || access::query_qp(listed))?;
                decode::qp(&context, chip, shape, doorbell, put);
            }
            Dumped::Mr(mr) => {
                let context = self.mailbox.ask(mr.registered(), || access::query_mr(mr))?;
                decode::mr(&context, mr.is_user(), put);
            }
            Dumped::Cq(cq) => {
                let doorbell = access::cq_doorbell(cq.object());
                let context = self.mailbox.ask(cq.registered(), || access::query_cq(cq))?;
                decode::cq(&context, doorbell, put);
            }
            Dumped::Srq(srq) => {
                let doorbell = access::srq_doorbell(srq.object());
                let context = self
                    .mailbox
                    .ask(srq.registered(), || access::query_srq(srq))?;
                decode::srq(&context, doorbell, put);
            }
        }
        Ok(())
    }

    fn counters(&self, device: Registered<'_, Hns>, report: Counters<'_>) {
        let software = access::software_counts(device);
        for (name, count) in SOFTWARE_COUNTERS.into_iter().zip(software) {
            report(name.into(), count);
        }
        for (kind, count) in EVENT_TYPES.iter().zip(&self.events) {
            report(kind.counter.into(), count.get());
        }
        report("ae_other".into(), self.other_events.get());
    }
}

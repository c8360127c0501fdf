// SPDX-License-Identifier: GPL-2.0

//! rxe's answers to the questions of [`Backend`].

use kernel::prelude::*;

use super::{
    access::{
        driver::Rxe,
        objects::{RxeCq, RxeSrq},
        qp::RxeQp,
    },
    completions, evidence,
    probes::{AllProbes, FailureProbes},
    reports,
    state::{RxeBackend, RxeWatch, QPS},
    tracking::Tracking,
};
use crate::attach::{
    observer::{Dumped, Options},
    probe_group::ProbeChoice,
    qp_table::QpTable,
};
use crate::base::rcu::Rcu;
use crate::diag::{
    counts::Sight, evidence::Evidence, field::Report, record::Record, value::Put, verbs::QpState,
};
use crate::features::backend::{Backend, Buffers};
use crate::ib::{
    cq::Cq,
    qp::{Modification, Qp, QpAttribute},
};

impl Backend for RxeBackend {
    type Driver = Rxe;
    type Tracking = Tracking;

    fn qps() -> &'static QpTable<Rxe, RxeWatch> {
        &QPS
    }

    fn probes(options: Options) -> Option<ProbeChoice> {
        Some(match options.datapath {
            true => ProbeChoice::of::<AllProbes>(),
            false => ProbeChoice::of::<FailureProbes>(),
        })
    }

    fn new(options: Options) -> Self {
        let sight = match options.datapath {
            true => Sight::Packets,
            false => Sight::Failures,
        };
        Self { sight }
    }

    fn sight(&self) -> Sight {
        self.sight
    }

    fn track(qp: Qp<'_, Rxe>) -> Tracking {
        let qp = RxeQp(qp);
        Tracking::new(qp.has_been_ready_to_send().then(|| qp.next_psn()))
    }

    fn recall(qp: Qp<'_, Rxe>) -> Evidence<'static> {
        evidence::recall(RxeQp(qp))
    }

    fn dest_qpn(qp: Qp<'_, Rxe>, _: &Tracking) -> Option<u32> {
        RxeQp(qp).path().map(|path| path.dest_qpn)
    }

    fn qp_modified(tracking: &Tracking, change: &Modification) {
        if change.to == QpState::Reset || change.mask.contains(QpAttribute::SendPsn) {
            tracking.unsent.set(None);
            tracking.not_ready.set(None);
        }
        if change.to != change.from {
            tracking.requester.touch();
            tracking.responder.touch();
        }
    }

    fn cq_overflowed(cq: Cq<'_, Rxe>, rcu: Rcu<'_>) {
        completions::overflowed(RxeCq(cq), rcu);
    }

    fn qp_buffers(qp: Qp<'_, Rxe>) -> Buffers {
        let qp = RxeQp(qp);
        Buffers {
            send: Some(qp.send_queue().kib()),
            receive: qp.receive_queue().map(|queue| queue.kib()),
            sge: None,
        }
    }

    fn cq_buffer(cq: Cq<'_, Rxe>) -> u64 {
        RxeCq(cq).kib()
    }

    fn describe(&self, object: Dumped<'_, Rxe>, put: Put<'_>) -> Result {
        match object {
            Dumped::Qp(qp) => reports::qp(RxeQp(qp.object()), self.sight).show(put),
            Dumped::Mr(mr) => reports::mr(mr).show(put),
            Dumped::Cq(cq) => reports::cq(RxeCq(cq.object())).show(put),
            Dumped::Srq(srq) => reports::srq(RxeSrq(srq.object())).show(put),
        }
        Ok(())
    }

    fn record(&self, object: Dumped<'_, Rxe>) -> Option<Record> {
        Some(match object {
            Dumped::Qp(qp) => Record::of(&reports::qp(RxeQp(qp.object()), self.sight)),
            Dumped::Mr(mr) => Record::of(&reports::mr(mr)),
            Dumped::Cq(cq) => Record::of(&reports::cq(RxeCq(cq.object()))),
            Dumped::Srq(srq) => Record::of(&reports::srq(RxeSrq(srq.object()))),
        })
    }
}

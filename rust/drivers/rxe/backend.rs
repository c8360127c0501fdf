// SPDX-License-Identifier: GPL-2.0

//! rxe's answers to the questions of [`Backend`].

use kernel::prelude::*;

use super::{
    access::{
        driver::Rxe,
        objects::{RxeCq, RxeSrq},
        path::Path,
        qp::RxeQp,
    },
    completions, evidence,
    probes::{AllProbes, FailureProbes, Freed},
    reports, send_queue,
    state::{RxeBackend, RxeWatch, QPS},
    tracking::Tracking,
    unreliable,
};
use crate::base::{live::read, rcu::Rcu};
use crate::diag::{
    counts::Sight, evidence::Evidence, field::Report, record::Record, refusal::sizes::QpSize,
    value::Put, verbs::QpState, wait::SendQueue, wire::Psn,
};
use crate::features::backend::{Backend, Buffers, Peer};
use crate::ib::{
    cq::Cq,
    modify::{Modification, QpAttribute},
    qp::Qp,
};
use crate::probe::group::ProbeChoice;
use crate::tables::{
    observer::{Dumped, Options},
    qps::QpTable,
};

impl Backend for RxeBackend {
    type Driver = Rxe;
    type Tracking = Tracking;

    fn qps() -> &'static QpTable<Rxe, RxeWatch> {
        &QPS
    }

    fn probes(options: Options) -> Option<ProbeChoice> {
        Some(match options.datapath {
            true => ProbeChoice::with_listener::<AllProbes, Freed>(),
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

    fn track(&self, qp: Qp<'_, Rxe>, _: Option<QpSize>) -> impl PinInit<Tracking> {
        Tracking::new(RxeQp(qp), self.sight >= Sight::Packets)
    }

    fn recall(qp: Qp<'_, Rxe>) -> Evidence<'static> {
        evidence::recall(RxeQp(qp))
    }

    fn peer(qp: Qp<'_, Rxe>, tracking: &Tracking) -> Peer {
        let path = Path::of_qp(RxeQp(qp));
        Peer {
            address: path.map(|path| path.dgid),
            lid: None,
            qpn: path.map(|_| read!(RxeQp(qp), attr.dest_qp_num)),
            heard_ms: tracking.heard.latest().map(|tick| tick.elapsed_ms()),
        }
    }

    fn send_queue(qp: Qp<'_, Rxe>, watch: &RxeWatch) -> Option<SendQueue> {
        let ring = RxeQp(qp).send_queue().ring();
        (watch.tracking.sees_packets && ring.used() > 0)
            .then(|| send_queue::sample(RxeQp(qp), watch, ring))
    }

    fn qp_modified(qp: Qp<'_, Rxe>, tracking: &Tracking, change: &Modification) {
        let qp = RxeQp(qp);
        if change.to == Some(QpState::Reset) {
            if Self::may_lag(tracking) {
                Self::catch_up(qp.0, tracking);
            }
            tracking.clear();
        } else if change.mask.contains(QpAttribute::SendPsn) {
            // rxe takes a new PSN in any state.
            if change.from != Some(QpState::ReadyToReceive) {
                tracking.unsent.set(None);
                tracking.not_ready.set(None);
            }
            // Another thread may have sent a packet already, and then that has told.
            tracking
                .unsent
                .replace(None, Psn::new(read!(qp, attr.sq_psn)));
        }
        change
            .settings
            .max_rd_atomic
            .inspect(|&it| tracking.max_rd_atomic.set(it));
        change
            .settings
            .max_dest_rd_atomic
            .inspect(|&it| tracking.max_dest_rd_atomic.set(it));
        if change.to != change.from {
            tracking.requester.touch();
            tracking.responder.touch();
        }
        if change.to != change.from && change.to == Some(QpState::ReadyToSend) {
            send_queue::entered_ready_to_send(qp, tracking);
        }
    }

    fn may_lag(tracking: &Tracking) -> bool {
        tracking.is_datagram && tracking.sees_packets
    }

    fn catch_up(qp: Qp<'_, Rxe>, tracking: &Tracking) {
        unreliable::count_unsent(RxeQp(qp), tracking, RxeQp(qp).next_psn());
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

    fn cq_buffer(cq: Cq<'_, Rxe>) -> Option<u64> {
        Some(RxeCq(cq).kib())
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

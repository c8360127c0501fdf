// SPDX-License-Identifier: GPL-2.0

//! The faults of a QP: that it has failed, and that it was given up while it was stuck.

use super::{backend::Backend, watch::QpWatch};
use crate::diag::{
    cause::{Cause, Detail, DeviceCodes, Memory, QpEvent, Verdict},
    counts::{Count, Sight},
    fault::{Fault, FaultKind, STUCK_MS},
    verbs::{QpState, WorkRequest},
    wait::SendWait,
    words::Word,
};
use crate::ib::{driver::Driver, qp::Qp};
use crate::tables::{owners::user_of_qp, qps::Watch};

/// The counts that go into a fault's figures. Those that are 0 tell nothing, but for the first two.
const COUNTS: [Count; 6] = [
    Count::TxPackets,
    Count::RxPackets,
    Count::Resends,
    Count::RnrNaksReceived,
    Count::SequenceNaksReceived,
    Count::RxDropped,
];

fn begin<B: Backend>(
    kind: FaultKind,
    (qp, watch): (Qp<'_, B::Driver>, &QpWatch<B::Tracking>),
    request: Option<WorkRequest>,
) -> Fault {
    let peer = B::peer(qp, &watch.tracking);
    let mut fault = Fault {
        qpn: Some(qp.number()),
        peer: peer.address,
        peer_qpn: peer.qpn,
        ..Fault::new(kind, user_of_qp(qp))
    };
    if let Some(request) = request {
        fault.info.add("opcode", request.opcode.word());
        fault.info.add("len", request.len);
    }
    fault.info.add_known("dlid", peer.lid);
    fault.info.add_known("heard_ms", peer.heard_ms);
    fault
}

fn add_counts(fault: &mut Fault, watch: &impl Watch) {
    let counts = watch.counts();
    for (count, name) in Count::attributes().filter(|(count, _)| COUNTS.contains(count)) {
        let is_always_told = matches!(count, Count::TxPackets | Count::RxPackets);
        fault.info.add_known(
            name,
            counts.get(count).filter(|&it| it > 0 || is_always_told),
        );
    }
}

/// The fault of a QP that has just failed with this verdict. It works in any context.
pub(super) fn failed<B: Backend>(
    qp: Qp<'_, B::Driver>,
    watch: &QpWatch<B::Tracking>,
    verdict: &Verdict,
    sight: Sight,
) -> Fault {
    let mut fault = begin::<B>(FaultKind::QpFailed, (qp, watch), verdict.request);
    if let Some(Memory::Local(target) | Memory::Remote(target)) = verdict.memory {
        fault.info.add("err_len", target.len);
    }
    // A dying process can lose its MRs a moment before its QPs, which is then no fault of a key's.
    if verdict.cause == Cause::RkeyUnknown || verdict.detail == Some(Detail::LkeyUnknown) {
        fault.info.add_known("dying_of", qp.owners_deadly_signal());
    }
    fault
        .info
        .add_known("event", verdict.event.map(QpEvent::name));
    for (name, code) in verdict.codes.into_iter().flat_map(DeviceCodes::named) {
        fault.info.add(name, code);
    }
    if sight >= Sight::Packets {
        add_counts(&mut fault, watch);
    }
    fault.because(verdict.cause, verdict.detail)
}

/// The fault that it would be to give a QP up now, if its work is stuck.
pub(super) fn abandoned<B: Backend>(
    qp: Qp<'_, B::Driver>,
    watch: &QpWatch<B::Tracking>,
) -> Option<Fault> {
    // A QP in ERR has had its fault, and what it holds is only about to be flushed.
    if matches!(
        B::Driver::qp_state(qp),
        Some(QpState::Reset | QpState::Error)
    ) {
        return None;
    }
    let queue = B::send_queue(qp, watch).filter(|queue| queue.idle_ms >= STUCK_MS)?;
    let waiting = Some(queue.verdict()).filter(|it| it.wait != SendWait::None)?;
    // On a slow path, a second may be less than a few round trips.
    let request = waiting.request?;

    let mut fault = begin::<B>(FaultKind::QpAbandoned, (qp, watch), Some(request));
    fault.info.add("idle_ms", queue.idle_ms);
    fault.info.add("sq_used", queue.used);
    add_counts(&mut fault, watch);
    Some(fault.because(waiting.wait, waiting.detail))
}

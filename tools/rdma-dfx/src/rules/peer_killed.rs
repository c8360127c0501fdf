// SPDX-License-Identifier: GPL-2.0

//! `qp_waiting` for a killed peer: a receive is posted, and the other process has died of a signal.
//!
//! Without rdma_cm nothing tells a process of that, so it counts however long ago it was.

use super::{prelude::*, waiting};
use crate::model::{object::Peer, qp::too_soon};

#[derive(Default)]
pub(super) struct PeerKilled;

impl<'a> Rule<'a> for PeerKilled {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if !cx.need(qp.is_connected())? || !waiting::may_expect(qp) {
            return None;
        }
        let closed = match cx.peer_of(qp) {
            Peer::Live(_) | Peer::Missing | Peer::Unknown => return None,
            Peer::Past {
                closed: Some(closed),
                ..
            } => closed,

            // The peer has gone without a note, which its history may have lost.
            Peer::Absent(device) | Peer::Stranger(QpRef { device, .. }) => {
                let history = &device.host.history;
                return cx.need(history.has_closings_since(qp.born_ms()?)).and(None);
            }
            Peer::Past { fault, .. } => {
                let fault = fault?;
                return cx
                    .need(fault.host.history.has_closings_since(fault.record.time_ms))
                    .and(None);
            }
        };
        closed.signal?;
        // A launcher that kills a whole job takes a moment from one process to the next.
        if closed.host.id == qp.device.host.id {
            let left_ms = closed.record.time_ms - qp.ago(STUCK_MS);
            cx.need(Fact::or_gap(
                (left_ms <= 0).then_some(()),
                too_soon(left_ms.unsigned_abs()),
            ))?;
        }
        Some(waiting::symptom(qp, "peer_killed"))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let headline = teller.are("QP", "waiting for a message");
        Wording::new(
            headline,
            "the peer's process has died",
            "Find why the peer was killed.",
        )
        .with(waiting::facts(symptom))
    }
}

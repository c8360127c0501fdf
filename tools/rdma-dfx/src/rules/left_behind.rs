// SPDX-License-Identifier: GPL-2.0

//! `qp_waiting` for a receive: a QP still has one, and those that were given as many have none.
//!
//! A spare connection looks the same. What tells it apart is that its process waits for nothing.

use std::collections::HashMap;

use super::{prelude::*, waiting};
use crate::model::{
    object::{ObjectId, Process},
    objects::Arming,
    qp::Receives,
};

/// With fewer finished QPs for each that waits, those may just have different jobs.
const MAJORITY: u64 = 3;

/// The QPs of one context that were given the same number of receives.
#[derive(Default)]
struct Siblings {
    waiting: u64,
    finished: u64,
    /// For how long all that have finished have been idle, as far as is known.
    idle_ms: Option<u64>,
}

type Key<'a> = (ObjectId, Process<'a>, Option<u32>, u32);

fn key(qp: QpRef<'_>, posted: u32) -> Key<'_> {
    (
        Object::Device(qp.device).id(),
        Object::Qp(qp).process(),
        qp.common.context,
        posted,
    )
}

#[derive(Default)]
pub(super) struct LeftBehind<'a> {
    groups: HashMap<Key<'a>, Siblings>,
}

impl<'a> Rule<'a> for LeftBehind<'a> {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn prepare(&mut self, cx: &Context<'a>) {
        let qps = cx.peers.devices().flat_map(DeviceRef::each_qp);
        for qp in qps.filter(|qp| qp.is_connected().peek() == Some(&true)) {
            // A QP that has never had a receive has not finished any.
            let Some(&Receives::Own {
                left,
                posted: posted @ 1..,
            }) = qp.receives.peek()
            else {
                continue;
            };
            let siblings = self.groups.entry(key(qp, posted)).or_default();
            if left > 0 {
                siblings.waiting += 1;
            } else {
                let idle_ms = waiting::idle_ms(qp);
                siblings.finished += 1;
                siblings.idle_ms = Some(siblings.idle_ms.map_or(idle_ms, |ms| ms.min(idle_ms)));
            }
        }
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        cx.need(qp.is_connected())
            .filter(|&is_connected| is_connected)?;
        let Receives::Own { left: 1.., posted } = cx.need(qp.receives)? else {
            return None;
        };
        let siblings = self.groups.get(&key(qp, posted))?;
        if siblings.finished < MAJORITY * siblings.waiting {
            return None;
        }
        // The others may have finished only this moment.
        if siblings.idle_ms < Some(STUCK_MS) {
            cx.need(qp.before.as_ref())?;
        }
        cx.need(qp.halted_for_ms(STUCK_MS))??;

        let cq = qp.cq_ids[1].and_then(|id| qp.device.cq(id));
        let is_armed = cq
            .and_then(|cq| cq.arming.peek())
            .is_some_and(|&arming| arming != Arming::None);
        let is_asleep = qp
            .device
            .host
            .about(&qp.common.owner, |process| &process.is_asleep);
        let is_spare = !is_armed && cx.need_if_coming(is_asleep)?.flatten() == Some(true);
        Some(Symptom {
            weight: if is_spare {
                Weight::Remark
            } else {
                Weight::Finding
            },
            count: siblings.finished,
            ..waiting::symptom(qp, "receive")
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let what = match symptom.weight {
            Weight::Finding => "waiting for a message",
            _ => "unused, and its process is not waiting for it",
        };
        Wording::new(
            teller.are("QP", what),
            "the process's other connections have had their messages, and this one has not",
            "Find why the peer has not sent it.",
        )
        .with(waiting::facts(symptom))
        .with([Some(format!(
            "{} like it have finished",
            counted(symptom.count, "QP")
        ))])
    }
}

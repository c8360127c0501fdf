// SPDX-License-Identifier: GPL-2.0

//! `cq_unpolled`: a completion came between a program's last poll and its arming of the CQ.
//!
//! No event tells of such a completion, so the program sleeps on it for ever.

use std::collections::HashMap;

use super::prelude::*;
use crate::model::{
    object::{CqRef, ObjectId},
    objects::{Arming, Cq},
};

fn holds_completion(cq: &Cq) -> bool {
    cq.arming.peek() == Some(&Arming::Next) && cq.ring.peek().is_some_and(|ring| ring.used > 0)
}

#[derive(Default)]
pub(super) struct CqUnpolled<'a> {
    /// The QPs of each armed CQ that holds a completion.
    qps: HashMap<ObjectId, Vec<QpRef<'a>>>,
}

impl<'a> Rule<'a> for CqUnpolled<'a> {
    type Subject = CqRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn prepare(&mut self, cx: &Context<'a>) {
        let devices = cx
            .peers
            .devices()
            .filter(|device| device.cqs.iter().any(holds_completion));
        for qp in devices.flat_map(DeviceRef::each_qp) {
            let cqs = qp
                .cq_ids
                .into_iter()
                .filter_map(|id| qp.device.item.cq(id?));
            for cq in cqs.filter(|cq| holds_completion(cq)) {
                self.qps
                    .entry(Object::Cq(qp.device.with(cq)).id())
                    .or_default()
                    .push(qp);
            }
        }
    }

    fn judge(&self, cq: CqRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        cq.common.context?;
        let ring = cx.need(cq.ring).filter(|ring| ring.used > 0)?;
        // A program that arms for solicited events leaves the other completions on purpose.
        cx.need(cq.arming)
            .filter(|&arming| arming == Arming::Next)?;
        // Nothing waits on a CQ whose QPs have all gone.
        let qps = self.qps.get(&Object::Cq(cq).id())?;
        qps.iter().for_each(|&qp| cx.look_again_at(qp));
        cx.need(cq.before)
            .filter(|before| before.used > 0 && before.consumer == ring.consumer)?;
        // A busy CQ can be armed and at the same index twice, by chance.
        let mut idle_ms = u64::MAX;
        for qp in qps {
            idle_ms = idle_ms.min(cx.need(qp.halted_for_ms(STUCK_MS))??);
        }
        Some(Symptom {
            cause: Some("armed"),
            count: ring.used.into(),
            local: Some(Local::Owner),
            ..Symptom::lasting(Object::Cq(cq), "cq_unpolled", Role::Hang, idle_ms)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let lasted = span(symptom.lasted_ms());
        Wording::new(
            teller.are(
                "completion queue",
                "holding a completion that was never polled",
            ),
            "it came before the program asked for an event, so none will wake the program",
            "After `ibv_req_notify_cq`, poll the queue once more before sleeping.",
        )
        .with([Some(format!("{} unpolled for {lasted}", symptom.count))])
    }
}

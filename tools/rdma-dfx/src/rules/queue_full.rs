// SPDX-License-Identifier: GPL-2.0

//! A send queue that is full. That is no fault, but it explains an ENOMEM from `ibv_post_send`,
//! which the kernel never sees.

use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use crate::model::{object::ObjectId, qp::Qp, sample::Sample};

/// The size of a QP's send queue, if a look has found that full.
fn size_if_full(qp: &Qp) -> Option<u32> {
    let size = (qp.send_queue_size).filter(|&size| size > 0 && !qp.is_in_error())?;
    let is_full = |sample: &Sample| sample.rings.peek().is_some_and(|rings| rings.sends >= size);
    (is_full(&qp.now) || qp.before.peek().is_some_and(is_full)).then_some(size)
}

#[derive(Default)]
pub(super) struct QueueFull {
    /// The first full QP of each process on each device. A remark names only one.
    firsts: BTreeSet<ObjectId>,
}

impl<'a> Rule<'a> for QueueFull {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Sends;

    fn prepare(&mut self, cx: &Context<'a>) {
        for device in cx.peers.devices() {
            let mut firsts = BTreeMap::new();
            for qp in device.each_qp().filter(|qp| size_if_full(qp).is_some()) {
                (firsts.entry(qp.common.owner.pid)).or_insert(Object::Qp(qp).id());
            }
            self.firsts.extend(firsts.into_values());
        }
    }

    fn judge(&self, qp: QpRef<'a>, _: &mut Context<'a>) -> Option<Symptom<'a>> {
        let object = Object::Qp(qp);
        let size = size_if_full(&qp).filter(|_| self.firsts.contains(&object.id()))?;
        Some(Symptom {
            weight: Weight::Remark,
            count: size.into(),
            ..Symptom::lasting(object, "queue_full", Role::Private, 0)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let qpn = symptom.object.qpn().unwrap_or(0);
        Wording::new(
            format!("The send queue of qp {qpn} of {} was full", teller.owners),
            format!(
                "it holds {}, and `ibv_post_send` gives ENOMEM until some have completed",
                counted(symptom.count, "request")
            ),
            "Poll for completions before posting more, or raise `max_send_wr`.",
        )
    }
}

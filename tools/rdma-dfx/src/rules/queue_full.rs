// SPDX-License-Identifier: GPL-2.0

//! A send queue that is full. That is no fault, but it explains an ENOMEM from `ibv_post_send`,
//! which the kernel never sees.

use super::prelude::*;
use crate::model::sample::Sample;

#[derive(Default)]
pub(super) struct QueueFull;

impl<'a> Rule<'a> for QueueFull {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Sends;

    fn judge(&self, qp: QpRef<'a>, _: &mut Context<'a>) -> Option<Symptom<'a>> {
        let size = qp
            .send_queue_size
            .filter(|&size| size > 0 && !qp.is_in_error())?;
        let is_full =
            |sample: &Sample| sample.rings.peek().is_some_and(|rings| rings.sends >= size);
        let was_full = is_full(&qp.now) || qp.before.peek().is_some_and(is_full);
        was_full.then(|| Symptom {
            weight: Weight::Remark,
            count: size.into(),
            ..Symptom::lasting(Object::Qp(qp), "queue_full", Role::Private, 0)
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

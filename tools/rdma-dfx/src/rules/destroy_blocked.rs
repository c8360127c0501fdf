// SPDX-License-Identifier: GPL-2.0

//! `process_blocked`: a thread waits on a futex in a process that has a completion channel.
//!
//! `ibv_destroy_cq` destroys the kernel's CQ, and then waits until every event that the program has
//! read is acknowledged. All that is left to see is a channel without its CQ.

use super::{job_stalled::OBSERVED_MS, prelude::*};
use crate::model::{
    conduct::{Doing, Waits},
    object::ProcessRef,
    process::Call,
};

#[derive(Default)]
pub(super) struct DestroyBlocked;

impl<'a> Rule<'a> for DestroyBlocked {
    type Subject = ProcessRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn judge(&self, process: ProcessRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let object = Object::Process(process);
        // Other rules note the gaps of a process with QPs.
        if process.censuses.peek()?.last()?.qps == 0 && process.behaviour.gap().is_some() {
            cx.need(process.behaviour.as_ref())?;
        }
        let behaviour = process.item.behaviour.peek().filter(|it| it.channels > 0)?;
        let conduct = cx.peers.jobs.member(object.process())?.conduct()?;
        if conduct.doing != Doing::In(Call::Lock) || conduct.waits == Waits::Surely {
            return None;
        }
        // The channel may serve other CQs too, but then any lock is as likely.
        let lacks_cq = process.censuses.peek()?.last()?.cqs < behaviour.channels;
        if lacks_cq {
            cx.prefer(process.item.behaviour.over(OBSERVED_MS));
        }
        let is_sure = lacks_cq && behaviour.observed_ms >= OBSERVED_MS && conduct.thread.wakes == 0;
        Some(Symptom {
            detail: Some(conduct.doing.word()),
            weight: if is_sure {
                Weight::Doubtful
            } else {
                Weight::Remark
            },
            ..Symptom::lasting(
                object,
                "process_blocked",
                Role::Private,
                behaviour.observed_ms.into(),
            )
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let reason = match symptom.weight {
            Weight::Remark => "if that is in `ibv_destroy_cq`, it waits for an `ibv_ack_cq_events` that was left out",
            _ => "most likely it is in `ibv_destroy_cq`, which waits until each event of that queue is acknowledged",
        };
        Wording::new(
            format!("{} is blocked on a futex", teller.owners),
            reason,
            "Call `ibv_ack_cq_events` for each event of `ibv_get_cq_event`, before `ibv_destroy_cq`.",
        )
        .with([Some("it has a completion channel whose queue has gone".into())])
    }
}

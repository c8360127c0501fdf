// SPDX-License-Identifier: GPL-2.0

//! `blind`: evidence that should be there is lost, so that silence proves nothing.

use super::prelude::*;
use crate::model::{
    fact::{Gap, Loss},
    host::Host,
};

const PROBES_DISABLED: &str = "probes_disabled";

#[derive(Default)]
pub(super) struct Blind;

impl<'a> Rule<'a> for Blind {
    type Subject = &'a Host;

    const TOPIC: Topic = Topic::History;

    fn judge(&self, host: &'a Host, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if cx.need(host.history.was_kept()).is_some() {
            cx.need(host.probes);
        }
        let lost = |gap| match gap? {
            Gap::Lost(Loss::ProbesDisabled) => Some(PROBES_DISABLED),
            Gap::Lost(Loss::HistoryUnreadable) => Some("history_unreadable"),
            _ => None,
        };
        Some(Symptom {
            cause: Some(lost(host.probes.gap()).or(lost(host.history.span.gap()))?),
            ..Symptom::lasting(Object::Host(host), "blind", Role::Blindness, 0)
        })
    }

    fn tell(symptom: &Symptom<'_>, _: &Teller<'_>) -> Wording {
        let host = symptom.object.host();
        let headline = format!("Faults on {} may have gone unnoticed", host.name);
        if symptom.cause == Some(PROBES_DISABLED) {
            return Wording::new(
                headline,
                "kprobes are switched off, and the module needs them to see refused calls",
                "Write 1 to /sys/kernel/debug/kprobes/enabled, and run the job again.",
            );
        }
        Wording::new(
            headline,
            "the module's history cannot be read",
            "Give the kernel log to `rdma-dfx why`, as it has most faults too. If the module is \
             older than this program, load the one that came with it.",
        )
        .with([text(&host.history.error).map(String::from)])
    }
}

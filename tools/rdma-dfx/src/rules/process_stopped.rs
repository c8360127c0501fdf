// SPDX-License-Identifier: GPL-2.0

//! `process_stopped`: a signal, a debugger or a frozen cgroup holds a process that has an idle
//! connection to another.

use super::{prelude::*, waiting};
use crate::model::object::Peer;

#[derive(Default)]
pub(super) struct ProcessStopped;

impl<'a> Rule<'a> for ProcessStopped {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn needs(device: DeviceRef<'a>) -> Fact<()> {
        device.host.pids
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        cx.need(qp.is_connected())
            .filter(|&is_connected| is_connected)?;
        let object = Object::Qp(qp);
        cx.need_of_process(qp.device.host.stop_of(&qp.common.owner))??;
        let has_other_process = match cx.peers.of(object) {
            Peer::Live(peer) if peer.process() == object.process() => false,
            Peer::Live(Object::Qp(peer)) => cx.need(peer.is_connected())?,
            peer => matches!(peer, Peer::Missing | Peer::Unknown),
        };
        (has_other_process && !waiting::is_at_work(qp, cx)?).then(|| Symptom {
            local: Some(Local::Owner),
            ..Symptom::lasting(
                object,
                "process_stopped",
                Role::Bystander,
                waiting::idle_ms(qp),
            )
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let headline = format!("{} is stopped", teller.owners);
        Wording::new(
            headline,
            "it cannot serve this connection",
            "Continue it or end it.",
        )
        .with(waiting::facts(symptom))
    }
}

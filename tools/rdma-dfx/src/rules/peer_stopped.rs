// SPDX-License-Identifier: GPL-2.0

//! `qp_waiting` for a stopped peer: a receive is posted, and the other process cannot send.

use super::{prelude::*, waiting};

#[derive(Default)]
pub(super) struct PeerStopped {
    /// Whether any process may be stopped. If none is, no QP needs its peer looked up.
    is_possible: bool,
}

impl<'a> Rule<'a> for PeerStopped {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn prepare(&mut self, cx: &Context<'a>) {
        let known = cx
            .peers
            .snapshot
            .hosts
            .iter()
            .filter_map(|host| host.processes.peek());
        let mut processes = known.flat_map(|processes| processes.values());
        self.is_possible = processes.any(|process| process.stop.peek() != Some(&None));
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if !self.is_possible || !cx.need(qp.is_connected())? {
            return None;
        }
        let (ours, peer) = (Object::Qp(qp).process(), cx.peer_of(qp).qp()?);
        let theirs = Object::Qp(peer).process();
        if theirs == ours || !cx.need(peer.is_connected())? {
            return None;
        }
        cx.look_again_at(peer);
        cx.need(theirs.host.stop_of(theirs.owner))??;
        let can_run = cx
            .need_if_coming(ours.host.stop_of(ours.owner))?
            .flatten()
            .is_none();
        let waits = can_run && waiting::may_expect(qp) && !waiting::is_at_work(peer, cx)?;
        waits.then(|| waiting::symptom(qp, "peer_stopped"))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let headline = teller.are("QP", "waiting for a message");
        Wording::new(
            headline,
            "the peer's process is stopped",
            "Continue or end the peer.",
        )
        .with(waiting::facts(symptom))
    }
}

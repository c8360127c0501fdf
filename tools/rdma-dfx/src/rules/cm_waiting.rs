// SPDX-License-Identifier: GPL-2.0

//! `cm_waiting`: the handshake of an rdma_cm connection has stood still for a second or more.

use super::{prelude::*, symptom::Part};
use crate::model::object::CmIdRef;
use diag::connection::CmWait;

#[derive(Default)]
pub(super) struct CmWaiting;

impl<'a> Rule<'a> for CmWaiting {
    type Subject = CmIdRef<'a>;

    const TOPIC: Topic = Topic::Connections;

    fn needs(device: DeviceRef<'a>) -> Fact<()> {
        let gap = device
            .host
            .lacks
            .has_module()
            .gap()
            .or(device.host.history.follows_core().gap());
        gap.map_or(device.shows(Sight::Verbs), Fact::missing)
    }

    fn judge(&self, cm_id: CmIdRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        // One that is older than the module has no turn, and its QP may show that it is through.
        let qp = cm_id.qpn.and_then(|qpn| cm_id.device.find_qp(qpn));
        if cm_id.turn.peek().is_none()
            && qp.is_some_and(|qp| qp.is_connected().peek() == Some(&true))
        {
            return None;
        }
        let turn = cx.need(cm_id.item.turn.as_ref())?.as_ref()?;
        if turn.ms < STUCK_MS {
            return cx.need(cm_id.second_look).and(None);
        }
        cx.prefer(cm_id.second_look);
        let symptom = Symptom {
            cause: Some(turn.wait.as_str()),
            insight: Some(Insight::Cause),
            local: Some(Local::Owner),
            ..Symptom::lasting(Object::CmId(cm_id), "cm_waiting", Role::Hang, turn.ms)
        };
        Some(match turn.wait.word() {
            Some(CmWait::Peer) => Symptom {
                wants: Some(Want::Reply),
                insight: Some(Insight::Complaint),
                local: Some(Local::Needs(Part::Gsi)),
                ..symptom
            },
            _ => symptom,
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let wait = symptom.cause.and_then(word::<CmWait>);
        let entry = wait.map(|wait| wait.explain(teller.situation(symptom)));
        Wording::of_word(teller.are("connection attempt", "hanging"), entry, symptom)
            .with([Some(format!("waiting for {}", span(symptom.lasted_ms())))])
    }
}

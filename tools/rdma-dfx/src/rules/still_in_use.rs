// SPDX-License-Identifier: GPL-2.0

//! `verb_refused` with `busy`: an object was not destroyed, because others still use it.
//!
//! Many programs clean up in the wrong order as they exit, which costs nothing. It is a leak only
//! if the process lives on.

use std::collections::HashSet;

use super::{
    prelude::*,
    verb_refused::{self, is_busy},
};
use crate::model::object::ObjectId;

/// A process that was on its way out has gone after this long.
const EXIT_MS: i64 = 5_000;

#[derive(Default)]
pub(super) struct StillInUse {
    /// The devices and the pids that have objects on them.
    users: HashSet<(ObjectId, u32)>,
}

impl<'a> Rule<'a> for StillInUse {
    type Subject = FaultRef<'a>;

    const TOPIC: Topic = Topic::History;

    fn prepare(&mut self, cx: &Context<'a>) {
        let hosts = cx.peers.snapshot.hosts.iter();
        for host in hosts.filter(|host| cx.window.faults(host).any(|fault| is_busy(&fault))) {
            for device in host.each(&host.devices) {
                let pids = device.item.commons().filter_map(|common| common.owner.pid);
                self.users
                    .extend(pids.map(|pid| (Object::Device(device).id(), pid)));
            }
        }
    }

    fn judge(&self, fault: FaultRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let symptom = Symptom::of_fault(Some(fault).filter(is_busy)?, Harm::Call);
        let device = cx.peers.device_of(symptom.object);
        let lives_on = |device: DeviceRef<'a>| {
            let user = (Object::Device(device).id(), fault.record.owner.pid?);
            cx.need(device.contexts.whole);
            // The program may have destroyed the object's users since, and then the object.
            let is_left = match (symptom.cause, fault.figure("id")) {
                (Some("destroy_qp"), _) => cx.peers.qp_of(symptom.object).is_some(),
                (Some("destroy_cq"), Some(id)) => device.cq(id).is_some(),
                _ => true,
            };
            Some(
                is_left && self.users.contains(&user) && symptom.seen_ms + EXIT_MS <= device.ago(0),
            )
        };

        let weight = match device.and_then(lives_on) {
            Some(true) => Weight::Finding,
            _ => Weight::Usual,
        };
        Some(Symptom { weight, ..symptom })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        verb_refused::tell(symptom, teller)
    }
}

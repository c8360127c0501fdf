// SPDX-License-Identifier: GPL-2.0

//! `device`: a port that was in use is down now, however long ago its fault was.
//!
//! Many hosts have a port without a cable, so one counts only if it has been up.

use std::collections::HashMap;

use super::prelude::*;
use crate::model::object::ObjectId;
use diag::fault::DeviceTrouble;

#[derive(Default)]
pub(super) struct PortDown {
    /// When each device's link last went down.
    last_fault_ms: HashMap<ObjectId, i64>,
}

impl<'a> Rule<'a> for PortDown {
    type Subject = DeviceRef<'a>;

    const TOPIC: Topic = Topic::Connections;

    fn prepare(&mut self, cx: &Context<'a>) {
        let hosts = cx.peers.snapshot.hosts.iter();
        for fault in hosts.flat_map(|host| host.each(&host.history.faults)) {
            if text(&fault.cause) == Some(DeviceTrouble::PortDown.word()) {
                let device = cx.peers.device_of(Object::Fault(fault));
                let is_still = |device: &DeviceRef<'_>| {
                    fault
                        .figure("port")
                        .is_some_and(|port| device.is_down(port))
                };
                let entry = |device| (Object::Device(device).id(), fault.record.latest_ms());
                self.last_fault_ms
                    .extend(device.filter(is_still).map(entry));
            }
        }
    }

    fn judge(&self, device: DeviceRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        device.link.ports.iter().find(|port| port.is_down())?;
        let object = Object::Device(device);
        let symptom = |lasted_ms| Symptom {
            cause: Some(DeviceTrouble::PortDown.word()),
            ..Symptom::lasting(
                object,
                FaultKind::Device.word(),
                Role::Fault(Harm::Device),
                lasted_ms,
            )
        };
        let lasted_ms = match self.last_fault_ms.get(&object.id()) {
            // The fault itself is a symptom.
            Some(&fault_ms) if fault_ms >= cx.window.first_ms(device.host) => return None,
            Some(&fault_ms) => device.ago(0).abs_diff(fault_ms),
            None => {
                let mut on_it = device.each_qp().filter(|qp| device.is_down(qp.port));
                // With no history, a QP that has had a peer shows that, and so does rxe's counter.
                let has_no_past = device.host.history.was_kept().gap().is_some();
                let went_down = has_no_past && device.counter("link_downed").peek() > Some(&0);
                let was_in_use = |qp: QpRef<'a>| {
                    cx.need(qp.is_connected()) == Some(true) || has_no_past && qp.peer_qpn.is_some()
                };
                if !went_down && !on_it.any(was_in_use) {
                    return has_no_past.then_some(Symptom {
                        weight: Weight::Remark,
                        ..symptom(0)
                    });
                }
                0
            }
        };
        Some(Symptom {
            local: Some(Local::LinkDown),
            ..symptom(lasted_ms)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let entry = DeviceTrouble::PortDown.explain(teller.situation(symptom));
        if symptom.weight == Weight::Remark {
            return Wording::new(
                format!("{} has no link", teller.device),
                "it may never have had one",
                entry.advice,
            );
        }
        let lasted = Some(symptom.lasted_ms()).filter(|&ms| ms > 0).map(span);
        Wording::new(
            format!("{} has no link", teller.device),
            entry.what,
            entry.advice,
        )
        .with([Some(lasted.map_or("it is down now".into(), |it| {
            format!("it has been down for {it}")
        }))])
    }
}

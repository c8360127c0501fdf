// SPDX-License-Identifier: GPL-2.0

//! The faults of CQs and devices, and those of a kind that only a later module has.

use super::{advice::figures, prelude::*, symptom::Part};
use diag::fault::DeviceTrouble;

#[derive(Default)]
pub(super) struct OtherFault;

impl<'a> Rule<'a> for OtherFault {
    type Subject = FaultRef<'a>;

    const TOPIC: Topic = Topic::History;

    fn judge(&self, fault: FaultRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        use FaultKind::{
            CmFailed, CqError, CqOverflow, Device, QpAbandoned, QpFailed, VerbRefused,
        };

        let mut symptom = Symptom::of_fault(fault, Harm::Work);
        match fault.kind.word() {
            Some(QpFailed | QpAbandoned | VerbRefused | CmFailed) => return None,
            _ if fault.is_routine() => return None,
            Some(CqOverflow) => symptom.local = fault.record.qpn.map(Part::CqOf).map(Local::Needs),
            Some(Device) => symptom.role = Role::Fault(Harm::Device),
            Some(CqError) | None => {}
        }
        if symptom.cause == Some(DeviceTrouble::PortDown.word()) {
            let port = cx.peers.device_of(symptom.object).zip(fault.figure("port"));
            symptom.is_over = !port.is_some_and(|(device, port)| device.is_down(port));
            symptom.local = Some(Local::LinkDown);
        }
        Some(symptom)
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let situation = teller.situation(symptom);
        let had_fault = format!("{} had a fault", teller.owners);
        let (headline, entry) = match word(symptom.kind) {
            Some(FaultKind::Device) => {
                let trouble = symptom.cause.and_then(word::<DeviceTrouble>);
                (had_fault, trouble.map(|trouble| trouble.explain(situation)))
            }
            Some(kind) => (
                teller.did("completion queue", "failed"),
                Some(kind.explain(situation)),
            ),
            None => (had_fault, None),
        };
        Wording::of_word(headline, entry, symptom).with([
            Some(when(symptom.object, symptom.seen_ms)),
            figures(symptom),
            (!symptom.is_over).then(|| "it is still down".into()),
        ])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `gsi_failed`: QP 1, which carries rdma_cm's messages, is in ERR or does not exist.

use super::{prelude::*, symptom::Part};
use diag::verbs::QpState;
use glossary::Transport;

const KIND: &str = "gsi_failed";
const MISSING: &str = "missing";

#[derive(Default)]
pub(super) struct GsiFailed;

impl<'a> Rule<'a> for GsiFailed {
    type Subject = DeviceRef<'a>;

    const TOPIC: Topic = Topic::Connections;

    fn judge(&self, device: DeviceRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let symptom = |object, cause| Symptom {
            cause,
            breaks: Some(Part::Gsi),
            ..Symptom::lasting(object, KIND, Role::Fault(Harm::Device), 0)
        };
        // A port's special QPs are sorted after all others.
        let special = device
            .qps
            .iter()
            .rev()
            .take_while(|qp| qp.id() != qp.qpn)
            .count();
        let mut gsi_qps = device
            .each_qp()
            .skip(device.qps.len() - special)
            .filter(|qp| qp.is_gsi())
            .peekable();
        if gsi_qps.peek().is_none() {
            cx.need(device.qps.whole)?;
            // Every RoCE port has one. An InfiniBand port may be a switch's, or a function's without.
            let is_due =
                device.transport() == Some(Transport::Roce) && !device.link.ports.is_empty();
            return is_due.then(|| symptom(Object::Device(device), Some(MISSING)));
        }
        let qp = gsi_qps.find(|qp| cx.need(qp.state) == Some(QpState::Error))?;
        let age_ms = qp
            .failure
            .peek()
            .and_then(|failure| failure.as_ref()?.age_ms);
        let failed_ms = age_ms.map(|ms| qp.ago(ms)).or(qp.born_ms());
        // Without the module nothing names the cause, and a link that is down is the likely one.
        let local = (qp.err_cause.is_none() && device.is_down(qp.port)).then_some(Local::LinkDown);
        let symptom = Symptom {
            local,
            ..symptom(Object::Qp(qp), text(&qp.item.err_cause))
        };
        Some(symptom.at(failed_ms.unwrap_or(qp.ago(0))))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let headline = format!("rdma_cm cannot connect through {}", teller.device);
        let mend = "delete the RDMA link and add it again, or reload its driver.";
        if symptom.cause == Some(MISSING) {
            let reason = "the device has no QP 1, which carries the messages that make connections";
            return Wording::new(headline, reason, format!("To get it back, {mend}")).with([Some(
                "rxe loses it when it moves to another network namespace".into(),
            )]);
        }
        let cause = symptom.cause.and_then(word::<diag::cause::Cause>);
        Wording::new(
            headline,
            "its QP 1, which carries the messages that make connections, has failed",
            format!("Bring its link up. Then {mend}"),
        )
        .with([cause.map(|cause| cause.explain(teller.situation(symptom)).what.into())])
    }
}

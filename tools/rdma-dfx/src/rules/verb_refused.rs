// SPDX-License-Identifier: GPL-2.0

//! `verb_refused`: the kernel has refused a call, which healthy programs do not provoke.

use super::{advice::figures, prelude::*};
use crate::model::name::Quoted;
use diag::refusal::Reason;

/// Whether an object could not be destroyed as it was still in use, which has a rule of its own.
pub(super) fn is_busy(fault: &FaultRef<'_>) -> bool {
    text(&fault.detail) == Some(Reason::Busy.word())
}

/// The wording of any refusal.
pub(super) fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
    let call = format!("{} call", Quoted(symptom.cause.unwrap_or("RDMA")));
    let reason = symptom.detail.and_then(word::<Reason>);
    let entry = reason.map(|reason| reason.explain(teller.situation(symptom)));
    let time = format!("refused {}", when(symptom.object, symptom.seen_ms));
    Wording::of_word(teller.did(&call, "failed"), entry, symptom)
        .with([Some(time), figures(symptom)])
}

#[derive(Default)]
pub(super) struct VerbRefused;

impl<'a> Rule<'a> for VerbRefused {
    type Subject = FaultRef<'a>;

    const TOPIC: Topic = Topic::History;

    fn judge(&self, fault: FaultRef<'a>, _: &mut Context<'a>) -> Option<Symptom<'a>> {
        let counts = fault.is(FaultKind::VerbRefused) && !fault.is_routine() && !is_busy(&fault);
        counts.then(|| Symptom::of_fault(fault, Harm::Call))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        tell(symptom, teller)
    }
}

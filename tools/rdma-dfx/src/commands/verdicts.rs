// SPDX-License-Identifier: GPL-2.0

//! What the rules have made of each QP that cannot speak for itself, for `top` and `metrics`.

use std::collections::HashMap;

use crate::model::{device::Device, name::Name, object::Object, qp::Qp};
use crate::rules::{
    engine::Judgement,
    symptom::{Role, Weight},
};

/// The cause of a QP's trouble, in `why`'s word.
pub(super) enum Verdict {
    /// It has been stuck for this many milliseconds or more.
    Stuck(Name, u64),
    Failed(Name),
}

/// The verdicts, by device and QP.
#[derive(Default)]
pub(super) struct Verdicts(HashMap<(Name, u32), Verdict>);

impl Verdicts {
    pub(super) fn new(judgement: &Judgement<'_>) -> Self {
        let mut verdicts = HashMap::new();
        for found in judgement
            .found
            .iter()
            .filter(|it| it.weight == Weight::Finding)
        {
            let (Object::Qp(qp), Some(cause)) = (found.object, found.cause.map(Name::new)) else {
                continue;
            };
            let verdict = match found.role {
                Role::Hang => Verdict::Stuck(cause, found.symptom().lasted_ms().unsigned_abs()),
                Role::Fault(_) => Verdict::Failed(cause),
                _ => continue,
            };
            verdicts.insert((qp.device.name().clone(), qp.id()), verdict);
        }
        Self(verdicts)
    }

    pub(super) fn of(&self, device: &Device, qp: &Qp) -> Option<&Verdict> {
        self.0.get(&(device.name().clone(), qp.id()))
    }
}

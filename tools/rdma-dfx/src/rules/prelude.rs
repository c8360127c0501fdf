// SPDX-License-Identifier: GPL-2.0

//! What nearly every rule uses.

pub(super) use super::{
    context::{Context, Rule},
    coverage::Topic,
    symptom::{Harm, Insight, Local, Role, Symptom, Want, Weight},
    wording::{counted, span, when, Teller, Wording},
};
pub(super) use crate::model::{
    fact::Fact,
    name::{text, word},
    object::{DeviceRef, FaultRef, Object, QpRef},
    qp::Sight,
};
pub(super) use diag::{
    fault::{FaultKind, STUCK_MS},
    words::Word,
};
pub(super) use glossary::Explain;

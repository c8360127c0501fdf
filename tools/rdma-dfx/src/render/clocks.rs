// SPDX-License-Identifier: GPL-2.0

//! The sentence for a finding that depends on how two hosts' clocks compare.

use super::evidence::who;
use crate::blame::clocks::{ClockDoubt, Doubt};
use crate::model::{host::Host, object::Object, peers::Peers};
use crate::rules::wording::{signal, span};

/// What is uncertain about a peer's end, for a symptom on the host `ours`.
pub(super) fn sentence(peers: &Peers<'_>, ours: &Host, doubt: ClockDoubt<'_>) -> String {
    let ClockDoubt { closed, doubt } = doubt;
    let peer = who(peers, Object::Closed(closed).process());
    let (ours, theirs) = (&ours.name, &closed.host.name);
    let end = closed.signal.map_or("closed its QP".into(), |it| {
        format!("was killed by {}", signal(it))
    });
    let apart = |ms: i64| span(ms.max(1000));
    match doubt {
        Doubt::Ahead(ms) => format!(
            "{peer} {end}, and may be the cause. Which came first cannot be told, since the \
             clock of {ours} is at least {} ahead of that of {theirs}.",
            apart(ms)
        ),
        Doubt::TooLate(ms) => format!(
            "{peer} {end} {} later, if the two hosts' clocks agree. If that of {theirs} is so far \
             ahead, this is the cause.",
            apart(ms)
        ),
        Doubt::SavedEarlier(ms) => format!(
            "{peer} {end}, and may be the cause. Which came first cannot be told: the two hosts' \
             clocks are not known to be synchronised, and by them {theirs} was read {} before {ours}.",
            apart(ms)
        ),
        Doubt::Unchecked => format!(
            "That it ended first rests on the clocks of {ours} and {theirs}, which are not known \
             to be synchronised."
        ),
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What `top` tells of a process beside its traffic, since a stalled job's rows are all zeros.

use serde::Serialize;

use super::table::{ascii, duration};
use crate::model::{jobs::Member, object::Process, process::Identity};

/// A process's place in its job, and what it does.
#[derive(Serialize)]
pub(super) struct Standing {
    #[serde(flatten)]
    pub(super) identity: Identity,
    idle_ms: Option<u64>,
    unpolled: Option<u32>,
    doing: Option<&'static str>,
}

impl Standing {
    pub(super) fn new(process: Process<'_>, member: Option<&Member<'_>>) -> Self {
        Self {
            identity: process.identity().clone(),
            idle_ms: member.and_then(|member| *member.still_for_ms().peek()?),
            unpolled: member.and_then(Member::unpolled),
            doing: member.and_then(|member| Some(member.conduct()?.doing.word())),
        }
    }

    /// Whether it gets a line of the table.
    pub(super) fn is_shown(&self, is_asked_for: bool) -> bool {
        is_asked_for || self.identity != Identity::default()
    }

    /// That line, of at most 80 columns. A job's name comes last, as it may be long.
    pub(super) fn line(&self) -> String {
        let Identity {
            job,
            rank,
            container,
        } = &self.identity;
        let parts = [
            rank.map(|rank| format!("rank {rank}")),
            self.doing.map(|word| word.replace('_', " ")),
            self.idle_ms
                .map(|ms| format!("idle {}", duration(ms.saturating_mul(1000)))),
            self.unpolled.map(|count| format!("{count} unpolled")),
            container
                .as_ref()
                .map(|id| format!("in {}", ascii(Some(id)))),
            job.as_ref().map(|job| format!("job {}", ascii(Some(job)))),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        format!("  {:.78}", parts.join(", "))
    }
}

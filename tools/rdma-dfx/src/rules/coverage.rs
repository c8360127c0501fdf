// SPDX-License-Identifier: GPL-2.0

//! What was seen and what was not. The engine derives it, and no rule or source writes it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::{fact::Gap, host::Host, name::Name};

/// What a group of rules looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Sends,
    Failures,
    Loss,
    Connections,
    Processes,
    History,
    /// Only `check` has this one.
    Setup,
}

/// How much of a topic was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    All,
    Part,
    None,
}

/// One topic on one device, or on a whole host.
pub struct Row<'a> {
    pub host: &'a Host,
    pub device: Option<&'a Name>,
    pub topic: Topic,
    /// Why some of it was not seen.
    pub gaps: BTreeSet<Gap>,
    pub(super) has_opened: bool,
}

impl Row<'_> {
    /// No miss is all, only misses is none, and the rest is part.
    pub fn seen(&self) -> Seen {
        match (self.gaps.is_empty(), self.has_opened) {
            (true, _) => Seen::All,
            (false, true) => Seen::Part,
            (false, false) => Seen::None,
        }
    }
}

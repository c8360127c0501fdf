// SPDX-License-Identifier: GPL-2.0

//! From symptoms to a report: findings, root cause first, and what was not seen.
//!
//! `overlap` drops the symptoms that others explain, `step` leads from one symptom to the next,
//! `chains` follows those steps to their roots, and `findings` folds the chains that end alike.
//! `jobs` has the steps within a job that stands still.
//! None of them knows a kind of symptom.

mod chains;
pub mod clocks;
pub mod findings;
mod jobs;
mod overlap;
mod setup;
pub mod step;

use self::{findings::Finding, step::Blame};
use crate::model::{
    object::{Object, Process},
    peers::Peers,
};
use crate::rules::{
    context::Window,
    coverage::{Row, Seen},
    engine::Judgement,
    found::Found,
    symptom::Weight,
};

/// The whole answer, and the only thing that is printed or gives an exit status.
pub struct Report<'a> {
    pub peers: &'a Peers<'a>,
    pub window: Window,
    /// The thread or process that the user has asked about.
    pub pid: Option<u32>,
    /// The symptoms, to which the findings refer by their positions.
    pub found: Vec<Found<'a>>,
    pub findings: Vec<Finding<'a>>,
    /// What is no finding, and is worth a sentence.
    pub notes: Vec<Finding<'a>>,
    pub coverage: Vec<Row<'a>>,
}

impl<'a> Report<'a> {
    /// Finds who is to blame. With a pid, only the chains that pass that process count.
    pub fn new(judgement: Judgement<'a>, pid: Option<u32>) -> Self {
        let mut report = Self {
            peers: judgement.peers,
            window: judgement.window,
            pid,
            found: overlap::without_explained(judgement.peers, judgement.found),
            findings: Vec::new(),
            notes: Vec::new(),
            coverage: judgement.coverage,
        };
        let blame = Blame::new(report.peers, &report.found);
        let all = findings::fold(&blame, |process| report.is_wanted(process));
        let least = pid.map_or(Weight::Finding, |_| Weight::Usual);
        let (findings, mut notes): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.weight >= least);
        // A remark about a process is for someone who asks about that process, and one about a
        // device for someone who has nothing better.
        notes.retain(|note| {
            let is_of_device = matches!(report.found[note.lead()].object, Object::Device(_));
            pid.is_some() || note.weight == Weight::Doubtful || is_of_device && findings.is_empty()
        });
        (report.findings, report.notes) = (findings, notes);
        setup::explain(&mut report);
        report
    }

    /// Whether a process is among those that the user has asked about.
    pub fn is_wanted(&self, process: Process<'_>) -> bool {
        self.pid
            .is_none_or(|tid| process.owner.pid == Some(process.host.pid_of(tid)))
    }

    /// Whether nothing was found, and nothing could have been missed.
    pub fn is_all_clear(&self) -> bool {
        self.findings.is_empty() && self.coverage.iter().all(|row| row.seen() == Seen::All)
    }
}

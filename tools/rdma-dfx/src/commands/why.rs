// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx why`: findings, root cause first, and what could not be seen.

use std::process::ExitCode;

use anyhow::{ensure, Result};

use super::{cli, looks, output};
use crate::blame::Report;
use crate::model::{host::Snapshot, peers::Peers};
use crate::render::{json, text};
use crate::rules::{self, context::Window, engine::Judgement};
use crate::source::{
    live::{
        collector::{Collector, Purpose},
        tasks,
    },
    saved,
};

/// Prints the report, and says whether it has findings.
fn print(judgement: Judgement<'_>, options: &cli::Why) -> Result<bool> {
    if let Some(pid) = options.pid {
        let is_known = judgement
            .peers
            .snapshot
            .hosts
            .iter()
            .any(|host| host.knows(pid));
        ensure!(
            is_known || options.files.is_empty() && tasks::exists(pid),
            "nothing is known of pid {pid}: it has no RDMA object, and is not in the history"
        );
    }
    let report = Report::new(judgement, options.pid);
    if options.report {
        output::print_json(&json::report(&report))?;
    } else if options.json {
        output::print_json(&json::findings(&report))?;
        text::warnings(&report).into_iter().for_each(output::warn);
    } else {
        output::print(|out| text::write(out, &report))?;
    }
    Ok(!report.findings.is_empty())
}

/// Judges this machine, or else the files.
pub fn run(options: &cli::Why) -> Result<ExitCode> {
    let mut has_findings = false;
    let mut finish =
        |judgement: Judgement<'_>| print(judgement, options).map(|has| has_findings = has);
    if options.files.is_empty() {
        let mut collector = Collector::open(Purpose::Rules, Vec::new())?;
        looks::until_sure(&mut collector, (options.interval, options.since), finish)?;
    } else {
        let saved = saved::hosts(&options.files)?;
        saved.left_out.into_iter().for_each(output::warn);
        let snapshot = Snapshot::new(saved.found);
        let (peers, window) = (Peers::new(&snapshot), Window::new(&snapshot, options.since));
        finish(rules::judge(&peers, window))?;
    }
    Ok(ExitCode::from(u8::from(has_findings)))
}

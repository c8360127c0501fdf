// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx check`: what in the set-up will make a job fail.

use std::process::{self, ExitCode};

use anyhow::{ensure, Result};

use super::{cli, output};
use crate::blame::Report;
use crate::model::{host::Snapshot, peers::Peers};
use crate::render::{json, text};
use crate::rules::setup;
use crate::source::{
    live::{
        collector::{Collector, Purpose},
        limits,
    },
    saved,
};

/// Judges this machine, or else the files.
pub fn run(options: &cli::Check) -> Result<ExitCode> {
    let is_live = options.files.is_empty();
    let mut pid = options.pid;
    let mut snapshot = if is_live {
        pid = pid.map(|tid| limits::process_of(tid).unwrap_or(tid));
        let mut collector = Collector::open(Purpose::Setup, Vec::new())?;
        collector.look_at_setup(&[pid.unwrap_or(process::id())])?
    } else {
        let saved = saved::hosts(&options.files)?;
        saved.left_out.into_iter().for_each(output::warn);
        Snapshot::new(saved.found)
    };
    if let Some(pid) = pid {
        let is_known = snapshot.check_from(pid);
        ensure!(is_known || !is_live, "there is no process with pid {pid}");
        ensure!(
            is_known,
            "no bundle has the limits of pid {pid}: they have only those of the users of RDMA"
        );
    }
    let peers = Peers::new(&snapshot);
    let report = Report::new(setup::judge(&peers), None);
    if options.report {
        output::print_json(&json::report(&report))?;
    } else if options.json {
        output::print_json(&json::findings(&report))?;
        text::unseen(&report).into_iter().for_each(output::warn);
    } else {
        output::print(|out| text::write(out, &report))?;
    }
    Ok(ExitCode::from(u8::from(!report.findings.is_empty())))
}

// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx why`: from the state of some hosts to findings, root cause first.
//!
//! The [`survey`] lists each object's trouble, and the [`world`] finds its other end. [`blame`]
//! leads from one trouble to the next, and [`findings`] folds those whose chains end alike.

mod blame;
mod evidence;
mod findings;
mod gaps;
mod json;
mod look;
mod loss;
mod receives;
mod searches;
mod story;
mod survey;
mod trouble;
mod words;
mod world;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;

use self::{evidence::counted, story::Story, survey::Survey, trouble::Process, world::World};
use crate::model::name::Printable;
use crate::{cli, output, saved};

/// The text has no more findings than this. The JSON has all.
const MOST_FINDINGS: usize = 50;

fn write_findings(out: &mut dyn Write, stories: &[Story<'_>], gaps: &[String]) -> io::Result<()> {
    for (story, number) in stories.iter().zip(0..MOST_FINDINGS) {
        let gap = if number > 0 { "\n" } else { "" };
        writeln!(
            out,
            "{gap}{}\n  {}",
            story.lines().join("\n  "),
            story.advice()
        )?;
    }
    if let Some(more @ 1..) = stories.len().checked_sub(MOST_FINDINGS) {
        writeln!(
            out,
            "\n--json has {} more.",
            counted(more, "finding", "findings")
        )?;
    }
    match gaps {
        [] => Ok(()),
        _ => writeln!(out, "\nNote that {}.", Printable(&gaps.join("; "))),
    }
}

fn all_clear(world: &World<'_>, is_wanted: impl Fn(Process) -> bool, gaps: Vec<String>) -> String {
    let qps = world.sites.iter().flat_map(|site| {
        site.device.look.qps.iter().map(|qp| Process {
            host: site.host,
            owner: qp.common.owner,
        })
    });
    let mut line = format!(
        "No problem found in {} on {}",
        counted(qps.filter(|&it| is_wanted(it)).count(), "QP", "QPs"),
        counted(world.sites.len(), "device", "devices"),
    );
    if world.hosts.iter().any(|it| it.history_error.is_none()) {
        line += &format!(
            ", or in the last {} of the history",
            humantime::format_duration(world.since)
        );
    }
    let clauses: Vec<_> = [line]
        .into_iter()
        .chain(gaps)
        .chain(gaps::undated_drops(world))
        .collect();
    clauses.join("; ") + "."
}

pub fn run(options: &cli::Why) -> Result<ExitCode> {
    let hosts = match &options.files[..] {
        [] => vec![look::this_host(options.interval)?],
        files => saved::hosts(files)?,
    };
    let world = World::new(&hosts, options.since);
    let survey = Survey::of(&world);
    // `rdma` shows the id of a thread as the pid.
    let is_wanted = |process: Process| {
        options.pid.is_none_or(|tid| {
            process.owner.pid == Some(hosts[process.host].tasks.get(&tid).map_or(tid, |it| it.pid))
        })
    };
    let findings = findings::findings(&survey, is_wanted);
    let stories: Vec<_> = findings
        .iter()
        .map(|finding| Story {
            world: &world,
            finding,
        })
        .collect();

    let mut gaps = gaps::mendable(&world);
    if options.json {
        output::print_json(&stories)?;
        gaps.iter().for_each(output::warn);
    } else {
        gaps.extend(gaps::inherent(&world));
        gaps.extend(
            options
                .pid
                .and_then(|_| gaps::routine_refusal(&survey, is_wanted)),
        );
        output::print(|out| match &stories[..] {
            [] => writeln!(out, "{}", Printable(&all_clear(&world, is_wanted, gaps))),
            _ => write_findings(out, &stories, &gaps),
        })?;
    }
    Ok(ExitCode::from(u8::from(!stories.is_empty())))
}

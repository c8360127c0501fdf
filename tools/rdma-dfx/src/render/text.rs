// SPDX-License-Identifier: GPL-2.0

//! A report for people.

use std::io::{self, Write};

use super::{coverage, story::Story};
use crate::blame::{findings::Finding, Report};
use crate::model::{
    fact::Gap,
    name::Printable,
    object::{DeviceRef, Object, Peer},
};
use crate::rules::{
    symptom::Weight,
    wording::{counted, span},
};

/// The text has no more findings and notes than this. The JSON has all findings.
const MOST_FINDINGS: usize = 50;
const MOST_NOTES: usize = 3;

/// The time for which every history that there is was kept, within the window.
fn history_span_ms(report: &Report<'_>) -> Option<i64> {
    let hosts = report.peers.snapshot.hosts.iter();
    let spans = hosts.filter_map(|host| {
        let span = host.history.span.peek()?;
        Some(span.read_ms - span.whole_since_ms().max(report.window.first_ms(host)))
    });
    // The history is read a moment before the window's end.
    spans
        .min()
        .map(|ms| (ms + 100).min(report.window.length_ms().try_into().unwrap_or(i64::MAX)))
}

/// What was looked at, for a report without findings.
fn summary(report: &Report<'_>) -> String {
    if let Some(summary) = super::setup::summary(report) {
        return summary;
    }
    let (peers, mut count, mut remote) = (report.peers, 0, 0);
    let qps = peers.devices().flat_map(DeviceRef::each_qp).map(Object::Qp);
    for qp in qps.filter(|qp| report.is_wanted(qp.process())) {
        count += 1;
        remote += u64::from(matches!(peers.of(qp), Peer::Missing));
    }
    let qps = format!(
        "{} on {}",
        counted(count, "QP"),
        counted(peers.devices().count() as u64, "device")
    );
    let past = history_span_ms(report).map(|ms| format!("the last {} of the history", span(ms)));
    let opening = match (report.is_all_clear(), past) {
        (true, Some(past)) => format!("No problem found in {qps}, or in {past}."),
        (_, Some(past)) => format!("Nothing found in what could be seen: {qps}, and {past}."),
        (_, None) => format!("Nothing found in what could be seen: {qps}."),
    };
    match remote {
        0 => opening,
        _ => format!(
            "{opening} The other end of {} is on a host that was not looked at.",
            counted(remote, "QP")
        ),
    }
}

fn notes(report: &Report<'_>) -> Vec<String> {
    let note = |finding| {
        let story = Story { report, finding };
        match story.lead().object.process().owner.pid {
            Some(pid) if finding.weight == Weight::Doubtful => {
                format!("{} `--pid {pid}` tells more.", story.headline())
            }
            _ => story.headline(),
        }
    };
    report.notes.iter().take(MOST_NOTES).map(note).collect()
}

/// Writes the findings, or else what was looked at, and then what was not seen.
pub fn write(out: &mut dyn Write, report: &Report<'_>) -> io::Result<()> {
    let notes = notes(report);
    if report.findings.is_empty() {
        let sentences: Vec<_> = [summary(report)].into_iter().chain(notes).collect();
        writeln!(out, "{}", Printable(&sentences.join(" ")))?;
    } else {
        for (finding, number) in report.findings.iter().zip(0..MOST_FINDINGS) {
            let (story, gap) = (
                Story { report, finding },
                if number > 0 { "\n" } else { "" },
            );
            writeln!(
                out,
                "{gap}{}\n  {}",
                story.lines().join("\n  "),
                story.advice()
            )?;
        }
        if let Some(more @ 1..) = report.findings.len().checked_sub(MOST_FINDINGS) {
            writeln!(
                out,
                "\n--json has {}.",
                counted(more as u64, "more finding")
            )?;
        }
        if !notes.is_empty() {
            writeln!(out, "\nAlso: {}", Printable(&notes.join(" ")))?;
        }
    }
    let unseen = unseen(report);
    if !unseen.is_empty() {
        writeln!(out, "\nNot seen, or only in part:")?;
    }
    unseen
        .iter()
        .try_for_each(|line| writeln!(out, "  {}", Printable(line)))
}

/// A finding's first sentence.
pub fn headline(report: &Report<'_>, finding: &Finding<'_>) -> String {
    Printable(&Story { report, finding }.headline()).to_string()
}

/// A line for each thing that was not seen.
pub fn unseen(report: &Report<'_>) -> Vec<String> {
    coverage::lines(report, |_| true)
}

/// The gaps that come of whether and how the module was loaded, for a reader who gets only the findings.
pub fn warnings(report: &Report<'_>) -> Vec<String> {
    coverage::lines(report, |gap| {
        matches!(
            gap,
            Gap::NotLoaded | Gap::NotRoot | Gap::NoModule | Gap::HistoryOff | Gap::ClosedNamespace
        )
    })
}

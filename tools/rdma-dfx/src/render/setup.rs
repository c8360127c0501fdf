// SPDX-License-Identifier: GPL-2.0

//! What `check` says when it has found nothing.

use crate::blame::Report;
use crate::rules::{coverage::Topic, wording::counted};

/// What was looked at, if the report is about the set-up.
pub(super) fn summary(report: &Report<'_>) -> Option<String> {
    report.coverage.iter().find(|it| it.topic == Topic::Setup)?;
    let hosts = &report.peers.snapshot.hosts;
    let ports = report
        .peers
        .devices()
        .map(|it| it.link.ports.len())
        .sum::<usize>();
    let what = format!(
        "the set-up of {} on {}",
        counted(ports as u64, "RDMA port"),
        counted(hosts.len() as u64, "host")
    );
    let opening = match report.is_all_clear() {
        true => format!("No problem found in {what}."),
        false => format!("Nothing found in what could be seen of {what}."),
    };
    Some(match hosts.len() {
        1 if ports > 0 => format!("{opening} To compare MTUs, give the bundles of several hosts."),
        _ => opening,
    })
}

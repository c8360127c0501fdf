// SPDX-License-Identifier: GPL-2.0

//! Putting ahead of a report's findings the flaws of the set-up that explain them.

use std::collections::HashMap;

use super::{findings::Finding, step::Root, Report};
use crate::rules::setup::{self, Trouble};

/// No more of a finding's symptoms are tried than this. They all end in the same words.
const MOST_TRIED: usize = 1000;

pub(super) fn explain(report: &mut Report<'_>) {
    // Where a process or a link is to blame, the set-up is not.
    let unexplained = report.findings.iter().filter(|it| it.root == Root::Itself);
    let members = unexplained.flat_map(|finding| finding.members.iter().take(MOST_TRIED));
    let troubles = members.filter_map(|&index| Trouble::of(&report.found[index], report.peers));
    let troubles = Vec::from_iter(troubles);
    if troubles.is_empty() {
        return;
    }
    let mut by_host = HashMap::<_, Vec<_>>::new();
    for trouble in &troubles {
        for host in trouble.hosts() {
            by_host.entry(host.id).or_default().push(trouble);
        }
    }
    let mut flaws = setup::judge(report.peers).found;
    flaws.retain(|flaw| {
        let mut near = by_host.get(&flaw.object.host().id).into_iter().flatten();
        near.any(|trouble| setup::explains(&flaw.symptom(), trouble))
    });
    let first = report.found.len();
    report.found.extend(flaws);
    let alone = |index| Finding::alone(index, &report.found[index]);
    let added = Vec::from_iter((first..report.found.len()).map(alone));
    report.findings.splice(..0, added);
}

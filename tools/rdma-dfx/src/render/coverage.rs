// SPDX-License-Identifier: GPL-2.0

//! What was not seen, in sentences that say what is missing and how to get it.

use std::collections::{BTreeMap, BTreeSet};

use crate::blame::Report;
use crate::model::fact::{Gap, Loss};
use crate::rules::{
    coverage::{Row, Topic},
    wording::on_host,
};

/// A line names no more hosts and devices than this.
const MOST_NAMED: usize = 3;

fn subject(topic: Topic) -> &'static str {
    match topic {
        Topic::Sends => "stuck sends",
        Topic::Failures => "why QPs failed",
        Topic::Loss => "lost packets",
        Topic::Connections => "connections that hang",
        Topic::Processes => "what processes wait for",
        Topic::History => "past faults",
        Topic::Setup => "the set-up",
    }
}

/// Why something is not known and how to get it, as a clause and a sentence.
fn sentence(gap: Gap) -> &'static str {
    match gap {
        Gap::Lost(Loss::HistoryUnreadable) => "the module's history cannot be read. The kernel log has most faults too.",
        Gap::Lost(Loss::ProbesDisabled) => "kprobes are switched off. Write 1 to /sys/kernel/debug/kprobes/enabled.",
        Gap::NotLoaded => "the rdma_dfx module is not loaded, and the kernel alone keeps no history and shows little of a QP. `modprobe rdma_dfx` adds the rest, from Linux 7.2 on.",
        Gap::NotRoot => "rdma-dfx did not run as root (CAP_NET_ADMIN). Root adds what the module sees, or without it the contexts of hns and mlx5 hardware.",
        Gap::NoModule => "the module has added nothing to these QPs. Load it with generic=1, and save any dump as root with -dd.",
        Gap::OlderThanModule => "the device or some of its objects are older than the module. Load the module first.",
        Gap::DeviceCannotTell => "the module cannot see that on this device. See the program's own errors and `rdma stat`.",
        Gap::NoQuery => "the driver cannot query its QPs, so the kernel lists none. See the program's own errors.",
        Gap::OneLook | Gap::TooSoon(_) => "it takes a second look, a few seconds later. Give a second dump, or a longer --interval.",
        Gap::NotInInput => "the input has only a part of what the host knows. `rdma-dfx bundle` saves all of it.",
        Gap::Unreadable => "the device has failed a query. See the driver's lines in the kernel log.",
        Gap::TooLarge => "an object is too large for the kernel to show. Share each receive queue among fewer QPs.",
        Gap::Unlisted => "a process has made objects through DEVX, as UCX and NVSHMEM make their QPs, and those cannot be seen. `rdma -dd res show ctx` names it by drv_devx_objs; give its log to `rdma-dfx why`.",
        Gap::MayBeUnlisted => "a process may have made QPs through DEVX, as UCX and NVSHMEM do, and those cannot be seen. Give its log to `rdma-dfx why`.",
        Gap::UnusableContext => "the firmware gives no context for some QPs, or one that is not laid out as expected. The module reads them in another way.",
        Gap::UnclearContext => "the contexts of some QPs do not tell whether work is outstanding. See the program's own errors and `rdma stat`.",
        Gap::Unexplained => "some QPs are in the error state, and a failure cannot be told from a disconnect. See the program's own errors.",
        Gap::LostOrLate => "some QPs send packets again, which may be lost or only late. Look again in a few seconds, with bundles of both ends from one moment.",
        Gap::PidNamespace => "other processes are hidden in a pid namespace. Run rdma-dfx in the host's.",
        Gap::ClosedNamespace => "a network namespace could not be entered, and may have devices or links of its own. Run rdma-dfx as root (CAP_SYS_ADMIN and CAP_SYS_PTRACE) in the host's pid namespace.",
        Gap::HiddenProcess => "some limits of a process could not be read. Run rdma-dfx as root, where the cgroups are mounted.",
        Gap::NoOwner => "the threads that made some objects have ended, so their process is not known. `fuser /dev/infiniband/*` lists the users.",
        Gap::OtherUser => "the kernel does not tell what another user's process does. Run rdma-dfx as root, with CAP_SYS_PTRACE.",
        Gap::HistoryOff => "the module was loaded with history=0. Load it without that.",
        Gap::UnknownSpan => "the input does not tell whether its history is whole. A new `rdma-dfx bundle` does.",
        Gap::Overwritten => "newer records have pushed older ones out of the history. Look sooner, or give the kernel log.",
        Gap::Emptied => "someone has emptied the history. The kernel log has most faults too.",
        Gap::Throttled => "the module has left faults of a storm out. Try again once that is over.",
        Gap::OtherCore => "a part of the RDMA core is of another build than the module knows. Build the module against that one.",
        Gap::Outdated => "the history is older than the latest dump. Save a new bundle.",
    }
}

fn listed(parts: &[impl AsRef<str>]) -> String {
    let parts: Vec<_> = parts.iter().map(AsRef::as_ref).collect();
    match parts.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}

fn capitalised(text: &str) -> String {
    let (first, rest) = text.split_at_checked(1).unwrap_or_default();
    first.to_uppercase() + rest
}

/// What a row lacks, unless that is nothing.
pub(super) fn reason(row: &Row<'_>) -> Option<String> {
    let sentences: Vec<_> = row
        .gaps
        .iter()
        .map(|&gap| capitalised(sentence(gap)))
        .collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// A line for each of these gaps, with the topics and the places that it concerns.
pub(super) fn lines(report: &Report<'_>, is_wanted: impl Fn(Gap) -> bool) -> Vec<String> {
    let mut topics: BTreeMap<(Gap, String), BTreeSet<Topic>> = BTreeMap::new();
    for row in &report.coverage {
        for &gap in row.gaps.iter().filter(|&&gap| is_wanted(gap)) {
            // These are the same on all devices of a host.
            let is_of_host = matches!(gap, Gap::NotInInput | Gap::NotLoaded | Gap::NotRoot);
            let device = row.device.filter(|_| !is_of_host);
            let place = device.map_or(row.host.name.to_string(), |it| {
                format!("{it}{}", on_host(report.peers, row.host))
            });
            topics.entry((gap, place)).or_default().insert(row.topic);
        }
    }
    let mut places: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((gap, place), topics) in topics {
        places.entry((gap, topics)).or_default().push(place);
    }
    let line = |((gap, topics), mut places): ((Gap, BTreeSet<Topic>), Vec<String>)| {
        if let Some(more @ 2..) = places.len().checked_sub(MOST_NAMED) {
            places.splice(MOST_NAMED.., [format!("{more} others")]);
        }
        let subjects: Vec<_> = topics.into_iter().map(subject).collect();
        format!(
            "{} on {}: {}",
            capitalised(&listed(&subjects)),
            listed(&places),
            sentence(gap)
        )
    };
    places.into_iter().map(line).collect()
}

// SPDX-License-Identifier: GPL-2.0

//! What `watch` takes for a new finding, on the reports of saved cases.

use crate::case::{snapshot, Case, Question};
use rdma_dfx::{commands::watch::memory::Memory, model::host::Snapshot};

fn saved(name: &str) -> Snapshot {
    let case = Case::all().into_iter().find(|it| it.name == name).unwrap();
    snapshot(&case.files(&case.questions[0]))
}

/// Whether a round at this second would save a bundle.
fn saves(memory: &mut Memory, mut snapshot: Snapshot, second: i64) -> bool {
    snapshot.latest_ms += second * 1000;
    Question::default().ask(&snapshot, |report| {
        let is_new = memory.news(report).is_some();
        memory.note(report);
        is_new
    })
}

#[test]
fn each_finding_is_new_once() {
    for case in Case::all() {
        let snapshot = snapshot(&case.files(&case.questions[0]));
        let has_findings = Question::default().ask(&snapshot, |it| !it.findings.is_empty());
        let mut memory = Memory::new(0);
        let rounds = [0, 10, 3600].map(|second| saves(&mut memory, snapshot.clone(), second));
        assert_eq!(rounds, [has_findings, false, false], "{}", case.name);
    }
}

#[test]
fn a_finding_is_new_again_only_after_a_minute_without_it() {
    let stuck = saved("a_stall-no_receive");
    let mut healthy = stuck.clone();
    healthy.hosts.clear();
    let mut memory = Memory::new(0);
    let rounds = [
        (&stuck, 0),
        (&healthy, 30),
        (&stuck, 40),
        (&healthy, 110),
        (&stuck, 120),
    ];
    let saved = rounds.map(|(snapshot, second)| saves(&mut memory, snapshot.clone(), second));
    assert_eq!(saved, [true, false, false, false, true]);
}

#[test]
fn the_same_trouble_of_another_process_is_new() {
    for name in ["a_stall-no_receive", "a_stall-path_broken"] {
        let (first, mut memory) = (saved(name), Memory::new(0));
        let mut second = first.clone();
        for device in &mut second.hosts[0].devices.items {
            device.set_owners(|common| {
                let mut owner = common.owner.clone();
                owner.pid = owner.pid.map(|pid| pid + 1);
                Some(owner)
            });
        }
        assert!(saves(&mut memory, first, 0) && saves(&mut memory, second, 10));
    }
}

#[test]
fn what_was_over_before_it_began_is_not_new_but_a_hang_is() {
    for (name, is_new) in [("the_server_rejects", false), ("a_stall-no_receive", true)] {
        let snapshot = saved(name);
        let mut memory = Memory::new(snapshot.latest_ms);
        assert_eq!(saves(&mut memory, snapshot, 0), is_new, "{name}");
    }
}

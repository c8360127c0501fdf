// SPDX-License-Identifier: GPL-2.0

//! What holds for every case, whatever it is about. The choices are random, from a fixed seed.

use std::fmt::Debug;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::case::{snapshot, Case};
use rdma_dfx::model::{
    fact::{Fact, List},
    history::{History, Span},
    host::{Host, Snapshot},
};

/// No more facts of one case are erased than this.
const MOST_ERASED: usize = 250;

fn shuffled<T: Clone + Debug>(items: Vec<T>, runner: &mut TestRunner) -> Vec<T> {
    Just(items)
        .prop_shuffle()
        .new_tree(runner)
        .unwrap()
        .current()
}

/// Gives `visit` the name of each fact of a host, and erases the one for which that says so.
fn each_fact(host: &mut Host, visit: &mut impl FnMut(&'static str) -> bool) {
    macro_rules! offer {
        ($($fact:expr),+) => {$(
            if visit(stringify!($fact)) {
                $fact = Default::default();
            }
        )+};
    }

    for device in &mut host.devices.items {
        for qp in &mut device.qps.items {
            offer!(
                qp.sight,
                qp.state,
                qp.path,
                qp.failure,
                qp.receives,
                qp.activity
            );
            offer!(qp.now.watched_ms, qp.now.rings, qp.now.traffic, qp.before);
        }
        for cq in &mut device.cqs.items {
            offer!(cq.ring, cq.before, cq.arming);
        }
        for srq in &mut device.srqs.items {
            offer!(srq.left);
        }
        for cm_id in &mut device.cm_ids.items {
            offer!(cm_id.turn, cm_id.second_look);
        }
        offer!(
            device.qps,
            device.cqs,
            device.srqs,
            device.cm_ids,
            device.contexts
        );
        offer!(device.counters, device.counters_before);
    }
    if let Some(mut processes) = host.processes.peek().cloned() {
        for process in processes.values_mut() {
            offer!(
                process.stop,
                process.is_asleep,
                process.behaviour,
                process.censuses
            );
        }
        host.processes = Fact::known(processes);
    }
    offer!(host.processes, host.pids, host.probes, host.history.span);
    offer!(host.setup);
    if visit("host.history") {
        host.history = History::default();
    }
    if visit("host.devices") {
        host.devices = List::default();
    }
}

/// The same snapshot without its fact of this number, and that fact's name. There may be none.
fn without(snapshot: &Snapshot, wanted: usize) -> Option<(Snapshot, &'static str)> {
    let (mut snapshot, mut number, mut erased) = (snapshot.clone(), 0, None);
    for host in &mut snapshot.hosts {
        each_fact(host, &mut |name| {
            number += 1;
            (number - 1 == wanted)
                .then(|| erased = Some(name))
                .is_some()
        });
    }
    Some((snapshot, erased?))
}

/// Most scenarios begin by emptying the history. That gap alone would rule an all-clear out.
fn make_history_whole(host: &mut Host) {
    if let Some(read_ms) = host.history.read_ms {
        let (began_ms, holes) = (0, Vec::new());
        host.history.span = Fact::known(Span {
            began_ms,
            read_ms,
            holes,
        });
    }
}

#[test]
fn erasing_one_fact_never_turns_a_finding_into_an_all_clear() {
    let (mut runner, mut hidden, mut complaints) = (TestRunner::deterministic(), 0, Vec::new());
    for case in Case::all() {
        let questions = case
            .questions
            .iter()
            .filter(|question| !question.findings.is_empty());
        for question in questions.take(3) {
            let (mut whole, mut count) = (snapshot(&case.files(question)), 0);
            for host in &mut whole.hosts {
                make_history_whole(host);
                each_fact(host, &mut |_| (count += 1, false).1);
            }
            for number in shuffled((0..count).collect(), &mut runner)
                .into_iter()
                .take(MOST_ERASED)
            {
                let (rest, name) = without(&whole, number).unwrap();
                question.ask(&rest, |report| {
                    hidden += usize::from(report.findings.is_empty());
                    if report.is_all_clear() {
                        complaints.push(format!("{}: without {name} (fact {number})", case.name));
                    }
                });
            }
        }
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
    assert!(
        hidden > 0,
        "no erased fact has mattered, so nothing was shown"
    );
}

#[test]
fn the_order_of_the_inputs_changes_nothing() {
    let (mut runner, cases) = (TestRunner::deterministic(), Case::all());
    let everything = cases.iter().flat_map(|case| case.files(&case.questions[0]));
    let everything: Vec<_> = everything.collect();
    for case in &cases {
        // Other cases add readings of the same host, and of hosts with the same names and numbers.
        let question = case
            .questions
            .iter()
            .max_by_key(|it| case.files(it).len())
            .unwrap();
        let mut files = case.files(question);
        files.extend(
            shuffled(everything.clone(), &mut runner)
                .into_iter()
                .take(2),
        );
        let first = case.answer(question, &files);
        for other in [
            shuffled(files.clone(), &mut runner),
            files.into_iter().rev().collect(),
        ] {
            assert_eq!(case.answer(question, &other), first, "{other:?}");
        }
    }
}

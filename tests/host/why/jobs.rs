// SPDX-License-Identifier: GPL-2.0

//! Jobs as no guest shows them: on a host that allows no samples, or on another driver.

use serde_json::{json, Value};

use crate::case::{snapshot, Answer, Case};
use rdma_dfx::model::{
    fact::Fact,
    host::{Host, ProcessState},
    name::Name,
    sample::Sample,
};

/// The answer to a case's first question, after a change to each host.
fn answer(name: &str, change: impl Fn(&mut Host)) -> Answer {
    let case = Case::all()
        .into_iter()
        .find(|case| case.name == name)
        .unwrap();
    let question = &case.questions[0];
    let mut snapshot = snapshot(&case.files(question));
    snapshot.hosts.iter_mut().for_each(change);
    question.ask(&snapshot, |report| Answer::new(report, "\0"))
}

fn each_process(change: impl Fn(&mut ProcessState)) -> impl Fn(&mut Host) {
    move |host| {
        let mut processes = host.processes.peek().unwrap().clone();
        processes.values_mut().for_each(&change);
        host.processes = Fact::known(processes);
    }
}

fn without_samples(process: &mut ProcessState) {
    let mut behaviour = process.behaviour.peek().unwrap().clone();
    for thread in &mut behaviour.threads {
        (thread.samples, thread.rdma_samples) = (0, 0);
    }
    process.behaviour = Fact::known(behaviour);
}

fn words(answer: &Answer) -> Vec<Value> {
    let findings = answer.findings().iter();
    findings
        .map(|it| json!([it["kind"], it["cause"], it["culprit"]["rank"]]))
        .collect()
}

#[test]
fn without_samples_a_rank_that_sleeps_is_only_most_likely() {
    let answer = answer("a_job_whose_rank_sleeps", each_process(without_samples));
    assert_eq!(words(&answer), [json!(["job_stalled", null, 4])]);
    assert!(answer.text.contains("most likely"), "{}", answer.text);
}

#[test]
fn without_samples_nobody_is_named_among_ranks_that_all_run() {
    for name in [
        "a_job_whose_ranks_all-compute",
        "a_straggler-busy-spin",
        "a_job_that_turns-spin",
    ] {
        let answer = answer(name, each_process(without_samples));
        assert!(answer.findings().is_empty(), "{name}: {}", answer.text);
    }
}

#[test]
fn ranks_of_different_jobs_do_not_wait_for_each_other() {
    let alone = |process: &mut ProcessState| {
        process.identity.job = Some(Name::new(process.owner.to_string()));
    };
    assert!(answer("a_job_whose_rank_sleeps", each_process(alone))
        .findings()
        .is_empty());
}

#[test]
fn cm_ids_leak_like_other_objects() {
    let as_cm_ids = |process: &mut ProcessState| {
        let mut censuses = process.censuses.peek().unwrap().clone();
        for census in &mut censuses {
            std::mem::swap(&mut census.cqs, &mut census.cm_ids);
        }
        process.censuses = Fact::known(censuses);
    };
    let answer = answer("a_rank_that_leaks-cq", each_process(as_cm_ids));
    assert_eq!(words(&answer), [json!(["leak", "cm_id", 1])]);
}

#[test]
fn a_burst_that_has_ended_is_no_leak() {
    let ended = |process: &mut ProcessState| {
        let mut censuses = process.censuses.peek().unwrap().clone();
        let last = censuses.len() - 1;
        censuses[last].qps = censuses[last - 1].qps;
        process.censuses = Fact::known(censuses);
    };
    assert!(answer("a_rank_that_leaks-qp", each_process(ended))
        .findings()
        .is_empty());
}

#[test]
fn sequence_numbers_that_never_move_are_no_standstill() {
    let sends_all_the_while = |host: &mut Host| {
        for device in &mut host.devices.items {
            let mut counters = device.counters.peek().unwrap().clone();
            for port in counters.values_mut() {
                *port.get_mut("sent_pkts").unwrap() += 1000;
            }
            device.counters = Fact::known(counters);
        }
    };
    let answer = answer("a_stock_kernel_and_a_rank_with-pipe", sends_all_the_while);
    assert!(answer.findings().is_empty(), "{}", answer.text);
}

/// The findings of the throttled link, whose two paths are the only ones with sends. `is_idle` takes
/// a path's QPN, and says at which of the two looks it is to have none.
fn with_idle_paths(is_idle: impl Fn(u32) -> [bool; 2]) -> Vec<Value> {
    let empty = |sample: &mut Sample| sample.rings.peek_mut().unwrap().sends = 0;
    words(&answer("a_link_that_is_throttled", |host| {
        let devices = host.devices.items.iter_mut();
        let qps = devices.flat_map(|device| &mut device.qps.items);
        for qp in qps.filter(|qp| qp.now.rings.peek().is_some_and(|rings| rings.sends > 0)) {
            let [before, now] = is_idle(qp.qpn);
            if before {
                empty(qp.before.peek_mut().unwrap());
            }
            if now {
                empty(&mut qp.now);
            }
        }
    }))
}

#[test]
fn a_slow_link_is_found_when_its_paths_take_turns() {
    let found = with_idle_paths(|qpn| [qpn % 2 == 0, qpn % 2 == 1]);
    assert_eq!(found, [json!(["slow", "link", null])]);
}

#[test]
fn a_link_that_nothing_waits_for_is_not_slow() {
    for is_idle in [[true, false], [false, true]] {
        assert_eq!(with_idle_paths(|_| is_idle), [] as [Value; 0]);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Resends in states that no guest test can choose.

use crate::case::{snapshot, Answer, Case};
use rdma_dfx::model::{device::Device, fact::Fact};

/// The answer for a saved case, once each device has been changed.
fn answer(name: &str, change: impl Fn(&mut Device)) -> Answer {
    let case = Case::all().into_iter().find(|it| it.name == name).unwrap();
    let question = &case.questions[0];
    let mut snapshot = snapshot(&case.files(question));
    let devices = snapshot
        .hosts
        .iter_mut()
        .flat_map(|it| &mut it.devices.items);
    devices.for_each(change);
    question.ask(&snapshot, |report| Answer::new(report, "\0"))
}

fn kinds(answer: &Answer) -> Vec<&str> {
    let findings = answer.findings().iter();
    findings.map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_last_look_in_the_moment_of_a_resend_still_finds_the_qp() {
    // Its scenario leaves two packets unaccepted, and the other end has sent nothing.
    let found = answer("stock_a_cut_path-14-ack", |device| {
        let qps = device.qps.items.iter_mut();
        for psns in qps.filter_map(|qp| qp.now.psns.as_mut()) {
            if psns.send > psns.receive {
                psns.send -= 2;
            }
        }
    });
    assert_eq!(kinds(&found), ["qp_stuck"]);
}

#[test]
fn the_counts_of_two_hosts_are_compared_only_if_the_module_saw_both_qps_made() {
    let loaded_earlier_by = |ms: u64| {
        answer("loss_of_single-requests-on_two_hosts", |device| {
            device.counters = Fact::default();
            let (gsi, others): (Vec<_>, Vec<_>) =
                device.qps.items.iter_mut().partition(|qp| qp.is_gsi());
            let watched_ms = others[0].now.watched_ms.peek().unwrap() + others[0].lag_ms + ms;
            for qp in gsi {
                qp.now.watched_ms = Fact::known(watched_ms.saturating_sub(qp.lag_ms));
            }
        })
    };
    assert_eq!(kinds(&loaded_earlier_by(60_000)), ["packet_loss"]);
    let found = loaded_earlier_by(0);
    assert!(kinds(&found).is_empty() && found.text.contains("older than the module"));
}

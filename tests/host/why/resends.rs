// SPDX-License-Identifier: GPL-2.0

//! A stock kernel's PSNs at moments that no guest test can choose.

use crate::case::{snapshot, Answer, Case};
use rdma_dfx::model::qp::Qp;

/// The kind of each finding of a saved case, once each connected QP has been changed.
fn kinds(name: &str, change: impl Fn(&mut Qp)) -> Vec<String> {
    let case = Case::all().into_iter().find(|it| it.name == name).unwrap();
    let question = &case.questions[0];
    let mut snapshot = snapshot(&case.files(question));
    let devices = snapshot
        .hosts
        .iter_mut()
        .flat_map(|it| &mut it.devices.items);
    let qps = devices.flat_map(|device| &mut device.qps.items);
    qps.filter(|qp| qp.now.psns.is_some()).for_each(change);
    let answer = question.ask(&snapshot, |report| Answer::new(report, "\0"));
    let kinds = answer
        .findings()
        .iter()
        .map(|it| it["kind"].as_str().unwrap().into());
    kinds.collect()
}

#[test]
fn a_last_look_in_the_moment_of_a_resend_still_finds_the_qp() {
    // Its scenario leaves two packets unaccepted, and the other end has sent nothing.
    let rewind = |qp: &mut Qp| {
        let psns = qp.now.psns.as_mut().unwrap();
        if psns.send > psns.receive {
            psns.send -= 2;
        }
    };
    assert_eq!(kinds("stock_a_cut_path-14-ack", rewind), ["qp_stuck"]);
}

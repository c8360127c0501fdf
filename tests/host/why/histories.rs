// SPDX-License-Identifier: GPL-2.0

//! Histories that no guest can give in a reasonable time: of a later module, of two logs, and long.

use serde_json::json;

use crate::case::{Answer, Question};
use rdma_dfx::{
    model::{
        host::{Host, Snapshot},
        name::Name,
    },
    source::lines::{self, Line},
};

pub fn host(name: &str, lines: impl IntoIterator<Item = String>) -> Host {
    let lines = lines.into_iter().map(|line| Line::parse(&line).unwrap());
    Host {
        history: lines::history(lines),
        ..Host::new(Name::new(name))
    }
}

pub fn answer(hosts: Vec<Host>) -> Answer {
    Question::default().ask(&Snapshot::new(hosts), |report| Answer::new(report, "\0"))
}

pub fn failed(time: u32, pid: u32, (qpn, peer, peer_qpn): (u32, u8, u32), cause: &str) -> String {
    format!(
        "dfx_fault: time={time} dev=rxe0 kind=qp_failed pid={pid} comm=app qpn={qpn} \
         peer=::ffff:10.0.0.{peer} peer_qpn={peer_qpn} cause={cause} detail=- info=-"
    )
}

#[test]
fn the_words_of_a_later_module_are_still_findings() {
    let lines = [
        failed(1, 7, (17, 2, 18), "sunspots"),
        "dfx_fault: time=2 dev=rxe0 kind=eclipse pid=8 comm=b cause=- info=\"new_figure=3\"".into(),
    ];
    let answer = answer(vec![host("a", lines)]);
    let words: Vec<_> = answer
        .findings()
        .iter()
        .map(|it| json!([it["kind"], it["cause"]]))
        .collect();
    assert_eq!(
        words,
        [json!(["qp_failed", "sunspots"]), json!(["eclipse", null])]
    );
    for words in [
        "says sunspots, which",
        "says eclipse, which",
        "new figure 3",
    ] {
        assert!(answer.text.contains(words), "{}", answer.text);
    }
}

#[test]
fn two_logs_are_joined_only_if_one_pair_fits_at_one_moment() {
    let requester = || host("a", [failed(100, 7, (17, 2, 18), "remote_access")]);
    let responder = |name, time| host(name, [failed(time, 9, (18, 1, 17), "rkey_range")]);
    let peer_of_requester = |hosts| {
        let answer = answer(hosts);
        let members = answer
            .findings()
            .iter()
            .flat_map(|it| it["all"].as_array().unwrap());
        { members }.find(|member| member["host"] == "a").unwrap()["peer_host"].clone()
    };
    assert_eq!(
        peer_of_requester(vec![requester(), responder("b", 101)]),
        "b"
    );
    assert!(peer_of_requester(vec![requester(), responder("b", 130)]).is_null());
    assert!(
        peer_of_requester(vec![requester(), responder("b", 100), responder("c", 100)]).is_null()
    );
}

#[test]
fn each_of_many_runs_on_one_pair_of_qpns_is_joined_within_itself() {
    let run = |number: u32| {
        let (time, client, server) = (10 * number, 2 * number, 2 * number + 1);
        let closed = |time, pid, qpn, peer_qpn, signal| {
            format!(
                "dfx_qp_closed: time={time} ms=0 dev=rxe0 pid={pid} comm=app qpn={qpn} \
                 peer=::ffff:10.0.0.1 peer_qpn={peer_qpn} signal={signal} err_ms=-"
            )
        };
        [
            closed(time, server, 18, 17, "9"),
            failed(time + 2, client, (17, 1, 18), "retry_exceeded"),
            closed(time + 3, client, 17, 18, "-"),
        ]
    };
    let answer = answer(vec![host("a", (1..=50).flat_map(run))]);
    assert_eq!(answer.findings().len(), 50);
    for finding in answer.findings() {
        assert_eq!(
            finding["culprit"]["pid"],
            finding["pid"].as_u64().unwrap() + 1
        );
    }
}

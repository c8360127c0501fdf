// SPDX-License-Identifier: GPL-2.0

//! The counters of devices that no guest has, by the names in their drivers' source.

use std::collections::BTreeMap;

use crate::case::{Answer, Question};
use rdma_dfx::model::{
    device::{Counters, Device, Link},
    fact::{Fact, List},
    host::{Host, Lacks, Snapshot},
    name::Name,
};

/// The causes that `why` finds on a stock kernel whose counters rise by so much in two seconds.
fn causes(rises: &[(&str, u64)]) -> Vec<String> {
    let counters = |times: u64| {
        let port = rises
            .iter()
            .map(|&(name, by)| (Name::new(name), 1000 + times * by));
        Fact::known(Counters::from([(1, BTreeMap::from_iter(port))]))
    };
    let mut host = Host::new(Name::new("host"));
    host.do_without(Lacks {
        module: true,
        root: false,
    });
    host.devices = List::whole(vec![Device {
        counters_before: counters(0),
        counters: counters(1),
        between_looks_ms: Some(2000),
        ..Device::empty(Link::named(Name::new("nic0")))
    }]);
    let snapshot = Snapshot::new(vec![host]);
    let answer = Question::default().ask(&snapshot, |report| Answer::new(report, "\0"));
    assert!(answer
        .findings()
        .iter()
        .all(|it| it["kind"] == "device_errors"));
    let causes = answer
        .findings()
        .iter()
        .map(|it| it["cause"].as_str().unwrap().into());
    causes.collect()
}

#[test]
fn each_vendors_name_has_our_word() {
    for (name, cause) in [
        ("req_transport_retries_exceeded", "retry_exceeded"),
        ("req_remote_access_errors", "remote_access"),
        ("out_of_buffer", "rnr"),
        ("local_ack_timeout_err", "ack"),
        ("packet_seq_err", "to_peer"),
        ("res_rx_invalid_rkey", "access_violation"),
        ("oos_drop_count", "from_peer"),
        ("RNR received", "rnr"),
        ("retrans_timeout_events", "ack"),
        ("rx_err_pkt", "unknown"),
    ] {
        assert_eq!(causes(&[(name, 5)]), [cause], "{name}");
    }
}

#[test]
fn what_healthy_traffic_counts_is_no_finding() {
    for rises in [
        &[("req_transport_retries_exceeded", 0)][..],
        &[
            ("req_cqe_error", 50),
            ("resp_cqe_flush_error", 50),
            ("np_cnp_sent", 900),
        ],
        &[("local_ack_timeout_err", 2)],
        &[("to_retransmits", 5), ("tx_pkts", 1_000_000)],
    ] {
        assert!(causes(rises).is_empty(), "{rises:?}");
    }
}

#[test]
fn one_failure_counts_and_missing_receives_explain_resends() {
    assert_eq!(causes(&[("resp_local_length_error", 1)]), ["length"]);
    let rises = [
        ("rnr_nak_retry_err", 9),
        ("local_ack_timeout_err", 20),
        ("packet_seq_err", 9),
    ];
    assert_eq!(causes(&rises), ["rnr"]);
}

// SPDX-License-Identifier: GPL-2.0

//! A peer on another host whose clock is behind, where the device does not tell what was heard.

use std::net::Ipv6Addr;

use crate::case::Answer;
use crate::histories::{answer, failed, host};
use rdma_dfx::model::{
    device::{Device, Gid, Link, Port},
    fact::List,
    host::Host,
    name::Name,
};

const FAILED_AT: u32 = 1000;

/// A host at 10.0.0.`number`, which was read a minute after the failure, by a clock that is so far behind.
fn bundle(number: u8, line: String, behind: u32, is_clock_synced: bool) -> Host {
    let address: Ipv6Addr = format!("::ffff:10.0.0.{number}").parse().unwrap();
    let mut link = Link::named(Name::new("rxe0"));
    link.ports.push(Port {
        gids: vec![Gid {
            index: 1,
            address,
            kind: None,
            netdev: None,
        }],
        ..Port::default()
    });
    Host {
        time_ms: Some(i64::from(FAILED_AT + 60 - behind) * 1000),
        is_clock_synced,
        devices: List::whole(vec![Device::empty(link)]),
        ..host(&format!("host{number}"), [line])
    }
}

/// The answer if the peer was in truth killed so many seconds after the failure.
fn killed(after: i32, behind: u32, is_synced: bool) -> Answer {
    let time = (FAILED_AT - behind).saturating_add_signed(after);
    let closed = format!(
        "dfx_qp_closed: time={time} ms=0 dev=rxe0 pid=9 comm=app qpn=18 peer=::ffff:10.0.0.1 \
         peer_qpn=17 signal=9 err_ms=-"
    );
    let fault = failed(FAILED_AT, 7, (17, 2, 18), "retry_exceeded");
    answer(vec![
        bundle(1, fault, 0, is_synced),
        bundle(2, closed, behind, is_synced),
    ])
}

fn culprit(answer: &Answer) -> Option<u64> {
    assert_eq!(answer.findings().len(), 1, "{}", answer.text);
    answer.findings()[0]["culprit"]["pid"].as_u64()
}

#[test]
fn a_peer_that_was_killed_afterwards_is_not_blamed_by_a_slow_clock() {
    let answer = killed(5, 30, false);
    assert_eq!(culprit(&answer), None);
    assert!(answer.text.contains("host2 was read 30 s before host1"));
}

#[test]
fn a_peer_that_was_killed_first_is_blamed_if_its_slow_clock_cannot_hide_that() {
    assert_eq!(culprit(&killed(-5, 30, false)), Some(9));
}

#[test]
fn only_clocks_that_are_kept_right_need_no_word() {
    for (after, blamed) in [(-5, Some(9)), (5, None)] {
        for is_synced in [true, false] {
            let answer = killed(after, 0, is_synced);
            assert_eq!(culprit(&answer), blamed);
            assert_eq!(
                answer.text.contains("clocks"),
                !is_synced,
                "{}",
                answer.text
            );
        }
    }
}

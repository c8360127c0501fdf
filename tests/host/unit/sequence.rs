// SPDX-License-Identifier: GPL-2.0

use diag::{
    cause::Detail::{self, *},
    evidence::Evidence,
    request::FailedRequest,
    sequence::{Answer, Sequence},
    verbs::Status,
    wait::{SendQueue, SendWait},
    wire::Psn,
};

use crate::random::for_all;

/// A connection that has had ten packets acknowledged, has sent five more, and has heard nothing
/// for 5 seconds.
fn silent(first: Psn) -> Sequence {
    let mut rc = Sequence {
        first,
        unacked: first.plus(10),
        next: first.plus(15),
        unsent: first.plus(15),
        window: 128,
        ack_timeout_ms: Some(67),
        seen_from_start: true,
        ..Default::default()
    };
    hear(&mut rc, 9, false, 5000);
    rc
}

/// Makes the latest answer one for the packet at this distance from the first.
fn hear(rc: &mut Sequence, distance: u32, is_sequence_nak: bool, age_ms: u64) {
    rc.silent_ms = age_ms;
    rc.answer = Some(Answer {
        psn: rc.first.plus(distance),
        is_sequence_nak,
        age_ms,
    });
}

fn restart(rc: &mut Sequence) {
    (rc.unacked, rc.answer) = (rc.first, None);
}

type Change = fn(&mut Sequence);

#[rustfmt::skip]
const TABLE: &[(&str, Change, Option<Detail>)] = &[
    ("as it is", |_| {}, Some(PeerWentSilent)),
    ("heard just now", |rc| hear(rc, 9, false, 1), None),
    ("no answer ever", restart, Some(NeverAnswered)),
    ("no answer that we saw", |rc| { restart(rc); rc.seen_from_start = false }, None),
    ("the longest packet yet", |rc| rc.is_longest_yet = true, Some(LargerThanAcked)),
    ("the longest that we saw", |rc| (rc.is_longest_yet, rc.seen_from_start) = (true, false), Some(PeerWentSilent)),
    ("the first is the longest", |rc| { restart(rc); rc.is_longest_yet = true }, Some(NeverAnswered)),
    ("asked for a lost packet", |rc| hear(rc, 10, true, 1), None),
    ("asked for the first, once", |rc| { restart(rc); hear(rc, 0, true, 5000) }, None),
    ("asked for one not sent", |rc| hear(rc, 16, true, 1), Some(PsnMismatch)),
    ("asked for one before the first", |rc| { restart(rc); hear(rc, u32::MAX, true, 1) }, Some(PsnMismatch)),
    ("an ACK for one not sent", |rc| hear(rc, 15, false, 1), Some(PsnMismatch)),
    ("an ACK for one before the first", |rc| { restart(rc); hear(rc, u32::MAX, false, 1) }, Some(PsnMismatch)),
    ("not ready, and then gone", |rc| { hear(rc, 10, false, 5000); rc.not_ready = Some(rc.unacked) }, Some(PeerWentSilent)),
];

fn when_retries_run_out(rc: Sequence) -> Option<Detail> {
    let request = FailedRequest {
        status: Status::RETRY_EXCEEDED,
        sequence: Some(rc),
        ..Default::default()
    };
    Evidence::Request(request).verdict().unwrap().detail
}

fn while_waiting(rc: Sequence, idle_ms: u64) -> (SendWait, Option<Detail>) {
    let queue = SendQueue {
        used: 5,
        sequence: Some(rc),
        idle_ms,
        ..Default::default()
    };
    (queue.verdict().wait, queue.verdict().detail)
}

#[test]
fn a_wait_and_a_failure_agree_wherever_the_psns_are() {
    for_all(|random| {
        let first = Psn::new(random.u32());
        for (name, change, detail) in TABLE {
            let mut rc = silent(first);
            change(&mut rc);
            assert_eq!(when_retries_run_out(rc), *detail, "{name}");
            assert_eq!(while_waiting(rc, 5000), (SendWait::Ack, *detail), "{name}");
            assert_eq!(while_waiting(rc, 999), (SendWait::Ack, None), "{name}");
        }
    });
}

#[test]
fn a_peer_that_still_refuses_is_not_silent() {
    let mut rc = silent(Psn::new(0));
    rc.not_ready = Some(rc.unacked);
    hear(&mut rc, 10, false, 50);
    assert_eq!(while_waiting(rc, 5000), (SendWait::Rnr, None));
    assert_eq!(when_retries_run_out(rc), Some(PeerNotReady));
}

#[test]
fn a_long_path_or_timeout_is_given_its_time() {
    let mut far = silent(Psn::new(0));
    far.round_trip_ms = 2000;
    assert_eq!(while_waiting(far, 5000), (SendWait::Ack, None));
    let mut patient = silent(Psn::new(0));
    patient.ack_timeout_ms = Some(2147);
    assert_eq!(while_waiting(patient, 5000), (SendWait::Ack, None));
}

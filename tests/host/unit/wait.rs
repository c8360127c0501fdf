// SPDX-License-Identifier: GPL-2.0

use diag::{
    sequence::{Answer, Sequence},
    wait::{NextRequest, Permit, SendQueue, SendWait},
    wire::Psn,
};

use crate::random::for_all;

type Change = fn(&mut SendQueue, &mut Sequence);

const REQUEST: NextRequest = NextRequest {
    started: false,
    fenced: false,
    lacks_rd_atomic: false,
    stranded: false,
};
const PLAIN: Option<NextRequest> = Some(REQUEST);
const STARTED: Option<NextRequest> = Some(NextRequest {
    started: true,
    ..REQUEST
});
const STRANDED: Option<NextRequest> = Some(NextRequest {
    stranded: true,
    ..REQUEST
});
const FENCED: Option<NextRequest> = Some(NextRequest {
    fenced: true,
    lacks_rd_atomic: true,
    ..REQUEST
});
const READ: Option<NextRequest> = Some(NextRequest {
    lacks_rd_atomic: true,
    ..REQUEST
});

/// Each row changes an RC queue whose five requests are sent and not acknowledged.
#[rustfmt::skip]
const TABLE: &[(&str, Change, SendWait)] = &[
    ("as it is", |_, _| {}, SendWait::Ack),
    ("empty", |queue, _| queue.used = 0, SendWait::None),
    ("empty, in ERR", |queue, _| (queue.used, queue.permit) = (0, Permit::Nothing), SendWait::None),
    ("just posted", |queue, rc| (queue.next, rc.next, rc.unsent) = (PLAIN, rc.unacked, rc.unacked), SendWait::None),
    ("posted with no doorbell", |queue, rc| (queue.next, rc.next, rc.unsent) = (STRANDED, rc.unacked, rc.unacked), SendWait::Doorbell),
    ("rewound for a resend", |queue, rc| (queue.next, rc.next) = (PLAIN, rc.unacked), SendWait::Ack),
    ("in INIT", |queue, _| queue.permit = Permit::Nothing, SendWait::State),
    ("draining", |queue, _| queue.permit = Permit::Drain, SendWait::Ack),
    ("posted in SQD", |queue, _| (queue.permit, queue.next) = (Permit::Drain, PLAIN), SendWait::State),
    ("half sent in SQD", |queue, _| (queue.permit, queue.next) = (Permit::Drain, STARTED), SendWait::Ack),
    ("RNR timer", |_, rc| rc.rnr_timer_runs = true, SendWait::Rnr),
    ("resent after RNR", |_, rc| rc.not_ready = Some(rc.unacked), SendWait::Rnr),
    ("RNR and no answer since", |_, rc| (rc.not_ready, rc.answer) = (Some(rc.unacked), rc.answer.map(|it| Answer { age_ms: 1656, ..it })), SendWait::Ack),
    ("RNR since acknowledged", |_, rc| rc.not_ready = Some(rc.unacked.plus(u32::MAX)), SendWait::Ack),
    ("RNR for nothing we sent", |_, rc| rc.not_ready = Some(rc.unsent), SendWait::Ack),
    ("RNR ahead of a fence", |queue, rc| (queue.next, rc.rnr_timer_runs) = (FENCED, true), SendWait::Rnr),
    ("fenced read", |queue, _| queue.next = FENCED, SendWait::Fence),
    ("one read too many", |queue, _| queue.next = READ, SendWait::RdAtomic),
    ("window just open", |queue, rc| (queue.next, rc.next) = (PLAIN, rc.unacked.plus(128)), SendWait::Ack),
    ("window shut", |queue, rc| (queue.next, rc.next) = (READ, rc.unacked.plus(129)), SendWait::Window),
    ("window shut on nothing", |_, rc| rc.next = rc.unacked.plus(129), SendWait::Ack),
    ("throttled", |queue, _| (queue.next, queue.throttled) = (READ, true), SendWait::Backpressure),
    ("once throttled", |queue, _| queue.throttled = true, SendWait::Ack),
];

#[test]
fn the_table_holds_wherever_the_psns_are() {
    for_all(|random| {
        let unacked = Psn::new(random.u32());
        let next = unacked.plus(5);
        for (name, change, expected) in TABLE {
            let mut queue = SendQueue {
                used: 5,
                ..Default::default()
            };
            let mut rc = Sequence {
                unacked,
                next,
                unsent: next,
                window: 128,
                answer: Some(Answer::default()),
                ..Default::default()
            };
            change(&mut queue, &mut rc);
            queue.sequence = Some(rc);
            assert_eq!(queue.verdict().wait, *expected, "{name}");
        }
    });
}

#[test]
fn unreliable_queues_wait_for_no_peer() {
    let queue = SendQueue {
        used: 5,
        next: PLAIN,
        ..Default::default()
    };
    assert_eq!(queue.verdict().wait, SendWait::None);
    let throttled = SendQueue {
        throttled: true,
        ..queue
    };
    assert_eq!(throttled.verdict().wait, SendWait::Backpressure);
}

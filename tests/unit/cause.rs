// SPDX-License-Identifier: GPL-2.0

use crate::{
    diag::{
        cause::Cause,
        evidence::{Evidence, FailedRequest},
        region::{KeyFault, Region},
        rejection::{Receive, Rejection},
        verbs::{Access, Status},
        wire::{Nak, Opcode, Target},
    },
    random::for_all,
    wire::{bytes, packet, reth, TARGET},
};

#[test]
fn statuses_of_failed_requests() {
    let table = [
        (0, false, Some(Cause::BadResponse)),
        (2, false, Some(Cause::LocalOperation)),
        (2, true, Some(Cause::LocalProtection)),
        (4, false, Some(Cause::LocalProtection)),
        (5, true, None),
        (6, true, Some(Cause::LocalOperation)),
        (9, true, Some(Cause::RemoteInvalidRequest)),
        (10, true, Some(Cause::RemoteAccess)),
        (11, true, Some(Cause::RemoteOperation)),
        (12, true, Some(Cause::RetryExceeded)),
        (13, true, Some(Cause::RnrRetryExceeded)),
        (19, true, Some(Cause::BadResponse)),
        (0xdead_beef, true, Some(Cause::Unknown)),
    ];
    for (status, bad_buffer, cause) in table {
        let request = FailedRequest {
            status: Status(status),
            bad_buffer,
            ..Default::default()
        };
        let verdict = Evidence::Request(request).verdict();
        assert_eq!(verdict.map(|it| it.cause), cause, "status {status}");
    }
}

#[test]
fn a_range_is_judged_as_wide_integers_would() {
    for_all(|random| {
        let start = [0, random.u64(), u64::MAX - 50][random.below(3) as usize];
        let region = Region {
            access: Access(6),
            start,
            len: random.below(50).into(),
        };
        let address = start.wrapping_add(random.below(70).into()).wrapping_sub(10);
        let target = Target {
            key: 1,
            address,
            len: random.below(30),
        };
        let inside = address >= start
            && u128::from(address) + u128::from(target.len)
                <= u128::from(start) + u128::from(region.len);
        assert_eq!(
            KeyFault::of(Some(region), target, Access(2)),
            (!inside).then_some(KeyFault::Range)
        );
        assert_eq!(
            KeyFault::of(Some(region), target, Access(8)),
            Some(KeyFault::Rights)
        );
        assert_eq!(
            KeyFault::of(None, target, Access(2)),
            Some(KeyFault::Unknown)
        );
    });
}

/// On a path of 256 bytes, with 300 left of any write, and a writable MR of 1,000 at the target.
fn cause(nak: Option<Nak>, previous: Option<u8>, bytes: &[u8], receive: Option<Receive>) -> Cause {
    let request = packet(bytes);
    let target = request.target().unwrap_or(Target { len: 300, ..TARGET });
    let region = Region {
        access: Access(2),
        start: TARGET.address,
        len: 1000,
    };
    let rejection = Rejection {
        request,
        nak,
        mtu: 256,
        previous: previous.map(Opcode),
        target,
        region: (target.key == TARGET.key).then_some(region),
        receive,
    };
    Evidence::Rejection(rejection).verdict().unwrap().cause
}

#[test]
fn refused_accesses() {
    let table = [
        ("another key", bytes(0x0a, &[1; 16], 0), Cause::RkeyUnknown),
        ("a read", bytes(0x0c, &reth(1001), 0), Cause::RkeyRights),
        (
            "one byte too far",
            bytes(0x06, &reth(1001), 256),
            Cause::RkeyRange,
        ),
        (
            "nothing wrong",
            bytes(0x06, &reth(1000), 256),
            Cause::Unknown,
        ),
        (
            "nothing wrong with the rest",
            bytes(0x07, &[], 256),
            Cause::Unknown,
        ),
    ];
    for (name, request, expected) in table {
        assert_eq!(
            cause(Some(Nak::RemoteAccess), None, &request, None),
            expected,
            "{name}"
        );
    }
}

#[test]
fn invalid_requests() {
    use Cause::{InvalidRequest, Length};
    let table = [
        ("send over the MTU", None, bytes(0x04, &[], 257), Length),
        ("short first", Some(0x04), bytes(0x00, &[], 255), Length),
        ("empty last", Some(0x00), bytes(0x02, &[], 0), Length),
        (
            "write shorter than it says",
            None,
            bytes(0x0a, &reth(9), 8),
            Length,
        ),
        (
            "write that ends early",
            Some(0x06),
            bytes(0x08, &[], 44),
            Length,
        ),
        (
            "read over 2 GiB",
            None,
            bytes(0x0c, &reth(0x8000_0001), 0),
            Length,
        ),
        ("short atomic write", None, bytes(0x1d, &reth(4), 4), Length),
        (
            "middle with no first",
            None,
            bytes(0x07, &[], 3),
            InvalidRequest,
        ),
        (
            "send inside a write",
            Some(0x06),
            bytes(0x01, &[], 3),
            InvalidRequest,
        ),
        (
            "first inside a send",
            Some(0x01),
            bytes(0x00, &[], 3),
            InvalidRequest,
        ),
        (
            "a sound write",
            None,
            bytes(0x0a, &reth(9), 9),
            InvalidRequest,
        ),
        (
            "a sound atomic",
            None,
            bytes(0x14, &[1; 28], 0),
            InvalidRequest,
        ),
    ];
    for (name, previous, request, expected) in table {
        assert_eq!(
            cause(Some(Nak::InvalidRequest), previous, &request, None),
            expected,
            "{name}"
        );
    }
}

#[test]
fn failed_receives() {
    let receive = |room, bad_buffer| Some(Receive { room, bad_buffer });
    let table = [
        (receive(99, true), Cause::Length),
        (receive(100, true), Cause::LocalProtection),
        (receive(100, false), Cause::LocalOperation),
        (None, Cause::LocalOperation),
    ];
    for (receive, expected) in table {
        assert_eq!(
            cause(
                Some(Nak::RemoteOperation),
                None,
                &bytes(0x04, &[], 100),
                receive
            ),
            expected
        );
    }
}

#[test]
fn any_packet_gets_a_cause() {
    for_all(|random| {
        let len = 1 + random.below(60);
        let (request, previous) = (random.bytes(len), random.u64() as u8);
        let nak = Nak::of(0x60 + random.below(5) as u8);
        assert_ne!(cause(nak, Some(previous), &request, None), Cause::None);
    });
}

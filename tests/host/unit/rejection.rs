// SPDX-License-Identifier: GPL-2.0

use diag::{
    cause::{Cause, Detail},
    evidence::Evidence,
    region::{Buffer, KeyFault, Region},
    rejection::{Receive, Rejection},
    verbs::{Access, WorkRequest, WrOpcode},
    wire::{Nak, Opcode, Target},
};

use crate::{
    random::for_all,
    wire::{bytes, packet, reth, TARGET},
};

#[test]
fn a_range_is_judged_as_wide_integers_would() {
    for_all(|random| {
        let start = [0, random.u64(), u64::MAX - 50][random.below(3) as usize];
        let region = Region {
            access: Access(6),
            start,
            len: random.below(50).into(),
            in_own_pd: true,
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
        let fault = |region, needed| Buffer { target, region }.fault(Access(needed));
        let foreign = Region {
            in_own_pd: false,
            ..region
        };
        assert_eq!(fault(Some(region), 2), (!inside).then_some(KeyFault::Range));
        assert_eq!(fault(Some(region), 8), Some(KeyFault::Rights));
        assert_eq!(fault(Some(foreign), 2), Some(KeyFault::OtherPd));
        assert_eq!(fault(None, 2), Some(KeyFault::Unknown));
    });
}

/// On a path of 256 bytes, with 300 left of any write, and a writable MR of 1,000 at the target.
fn rejection(nak: Option<Nak>, bytes: &[u8]) -> Rejection<'_> {
    let request = packet(bytes);
    let target = request.target().unwrap_or(Target { len: 300, ..TARGET });
    let region = Region {
        access: Access(2),
        start: TARGET.address,
        len: 1000,
        in_own_pd: true,
    };
    Rejection {
        request,
        nak,
        mtu: 256,
        previous: None,
        qp_access: Access(0xe),
        takes_reads: true,
        buffer: Buffer {
            target,
            region: (target.key == TARGET.key).then_some(region),
        },
        offset: 0,
        receive: None,
    }
}

fn words(rejection: Rejection<'_>) -> (Cause, Option<Detail>) {
    let verdict = Evidence::Rejection(rejection).verdict().unwrap();
    (verdict.cause, verdict.detail)
}

#[test]
fn refused_accesses() {
    #[rustfmt::skip]
    let table = [
        ("another key", bytes(0x0a, &[1; 16], 0), Cause::RkeyUnknown),
        ("a read", bytes(0x0c, &reth(1001), 0), Cause::RkeyRights),
        ("one byte too far", bytes(0x06, &reth(1001), 256), Cause::RkeyRange),
        ("nothing wrong", bytes(0x06, &reth(1000), 256), Cause::Unknown),
        ("nothing wrong with the rest", bytes(0x07, &[], 256), Cause::Unknown),
    ];
    for (name, request, cause) in table {
        let found = words(rejection(Some(Nak::RemoteAccess), &request));
        assert_eq!(found, (cause, None), "{name}");
    }
}

#[test]
fn invalid_requests() {
    use {Cause::InvalidRequest, Cause::Length, Detail::*};
    #[rustfmt::skip]
    let table = [
        ("send over the MTU", None, bytes(0x04, &[], 257), Length, Some(MtuMismatch)),
        ("first of a larger MTU", None, bytes(0x00, &[], 1024), Length, Some(MtuMismatch)),
        ("first of no MTU", Some(0x04), bytes(0x00, &[], 255), Length, None),
        ("empty last", Some(0x00), bytes(0x02, &[], 0), Length, None),
        ("write shorter than it says", None, bytes(0x0a, &reth(9), 8), Length, None),
        ("write that ends early", Some(0x06), bytes(0x08, &[], 44), Length, None),
        ("read over 2 GiB", None, bytes(0x0c, &reth(0x8000_0001), 0), Length, None),
        ("short atomic write", None, bytes(0x1d, &reth(4), 4), Length, None),
        ("middle with no first", None, bytes(0x07, &[], 3), InvalidRequest, Some(OutOfOrder)),
        ("send inside a write", Some(0x06), bytes(0x01, &[], 3), InvalidRequest, Some(OutOfOrder)),
        ("first inside a send", Some(0x01), bytes(0x00, &[], 3), InvalidRequest, Some(OutOfOrder)),
        ("a sound write", None, bytes(0x0a, &reth(9), 9), InvalidRequest, None),
        ("a sound atomic", None, bytes(0x14, &[8; 28], 0), InvalidRequest, None),
        ("an atomic off its word", None, bytes(0x14, &[4; 28], 0), InvalidRequest, Some(Misaligned)),
    ];
    for (name, previous, request, cause, detail) in table {
        let found = words(Rejection {
            previous: previous.map(Opcode),
            ..rejection(Some(Nak::InvalidRequest), &request)
        });
        assert_eq!(found, (cause, detail), "{name}");
    }
}

#[test]
fn the_settings_of_a_qp_refuse_only_what_needs_them() {
    let (send, write) = (bytes(0x04, &[], 8), bytes(0x0a, &reth(8), 8));
    let read = bytes(0x0c, &reth(8), 0);
    let table = [
        (&send, 0, None),
        (&write, 4, Some(Detail::QpAccess)),
        (&write, 2, None),
        (&read, 2, Some(Detail::QpAccess)),
        (&read, 4, Some(Detail::TooManyReads)),
    ];
    for (request, access, detail) in table {
        let found = words(Rejection {
            qp_access: Access(access),
            takes_reads: false,
            ..rejection(Some(Nak::InvalidRequest), request)
        });
        assert_eq!(found, (Cause::InvalidRequest, detail));
    }
}

#[test]
fn failed_receives() {
    use Cause::{Length, LocalOperation, LocalProtection};
    let unknown = Buffer {
        target: TARGET,
        region: None,
    };
    let request = WorkRequest {
        opcode: WrOpcode::Receive,
        len: 100,
        id: Some(1),
    };
    let receive = |room, buffer| {
        Some(Receive {
            request,
            room,
            buffer,
        })
    };
    #[rustfmt::skip]
    let table = [
        (receive(99, Some(unknown)), Length, Some(Detail::RecvTooShort)),
        (receive(100, Some(unknown)), LocalProtection, Some(Detail::LkeyUnknown)),
        (receive(100, None), LocalOperation, None),
        (None, LocalOperation, None),
    ];
    let send = bytes(0x04, &[], 100);
    for (receive, cause, detail) in table {
        let found = words(Rejection {
            receive,
            ..rejection(Some(Nak::RemoteOperation), &send)
        });
        assert_eq!(found, (cause, detail));
    }
}

#[test]
fn any_packet_gets_a_cause() {
    for_all(|random| {
        let len = 1 + random.below(60);
        let request = random.bytes(len);
        let (cause, _) = words(Rejection {
            previous: Some(Opcode(random.u64() as u8)),
            ..rejection(Nak::of(0x60 + random.below(5) as u8), &request)
        });
        assert_ne!(cause, Cause::None);
    });
}

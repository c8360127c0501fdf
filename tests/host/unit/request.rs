// SPDX-License-Identifier: GPL-2.0

use diag::{
    cause::{Cause, Detail, Memory, Verdict},
    evidence::Evidence,
    region::{Buffer, Region},
    request::{FailedRequest, Route},
    verbs::{Access, Status, WorkRequest, WrOpcode},
    wire::Target,
};

const ENTRY: Target = Target {
    key: 7,
    address: 0x1000,
    len: 100,
};

/// A request whose one scatter entry fills an MR that grants nothing, on a link of 1,500 bytes.
fn failed(status: u32, opcode: WrOpcode) -> FailedRequest {
    let region = Region {
        access: Access::NONE,
        start: 0x1000,
        len: 100,
        in_own_pd: true,
    };
    FailedRequest {
        status: Status(status),
        request: Some(WorkRequest {
            opcode,
            len: 100,
            id: Some(42),
        }),
        buffer: Some(Buffer {
            target: ENTRY,
            region: Some(region),
        }),
        route: Some(Route::Open { mtu: 1500 }),
        ..Default::default()
    }
}

fn verdict(request: FailedRequest) -> Option<Verdict> {
    Evidence::Request(request).verdict()
}

fn region(request: &mut FailedRequest) -> &mut Option<Region> {
    &mut request.buffer.as_mut().unwrap().region
}

#[test]
fn statuses() {
    let table = [
        (0, Some(Cause::BadResponse)),
        (2, Some(Cause::LocalOperation)),
        (4, Some(Cause::LocalProtection)),
        (5, None),
        (6, Some(Cause::LocalOperation)),
        (9, Some(Cause::RemoteInvalidRequest)),
        (10, Some(Cause::RemoteAccess)),
        (11, Some(Cause::RemoteOperation)),
        (12, Some(Cause::RetryExceeded)),
        (13, Some(Cause::RnrRetryExceeded)),
        (19, Some(Cause::BadResponse)),
        (0xdead_beef, Some(Cause::Unknown)),
    ];
    for (status, cause) in table {
        let found = verdict(failed(status, WrOpcode::Send));
        let found = found.map(|it| (it.cause, it.request.unwrap().id, it.memory));
        assert_eq!(
            found,
            cause.map(|it| (it, Some(42), None)),
            "status {status}"
        );
    }
}

type Change = fn(&mut FailedRequest);

#[test]
fn what_stops_a_packet() {
    use {Cause::*, Detail::*, Option::None};
    #[rustfmt::skip]
    let table: &[(&str, Change, Cause, Option<Detail>)] = &[
        ("nothing that we know", |_| {}, LocalOperation, None),
        ("as long as the link takes", |it| it.packet_len = Some(1500), LocalOperation, Some(TxRefused)),
        ("a byte longer", |it| it.packet_len = Some(1501), LocalOperation, Some(ExceedsLinkMtu)),
        ("no route", |it| it.route = Some(Route::Unreachable), LocalOperation, Some(NoRoute)),
        ("no source", |it| it.route = Some(Route::NoSource), LocalOperation, Some(SgidRemoved)),
        ("no MR", |it| *region(it) = None, LocalProtection, Some(LkeyUnknown)),
        ("a short MR", |it| region(it).as_mut().unwrap().len = 99, LocalProtection, Some(LkeyRange)),
        ("another PD", |it| region(it).as_mut().unwrap().in_own_pd = false, LocalProtection, Some(OtherPd)),
        ("a paged MR", |it| region(it).as_mut().unwrap().access = Access::ON_DEMAND, LocalOperation, None),
        ("no MR since", |it| (*region(it), it.is_old) = (None, true), Unknown, None),
        ("no route since", |it| (it.route, it.is_old) = (Some(Route::Unreachable), true), LocalOperation, None),
    ];
    for (name, change, cause, detail) in table {
        let mut request = failed(2, WrOpcode::Send);
        change(&mut request);
        let found = verdict(request).unwrap();
        let memory = (*cause == LocalProtection).then_some(Memory::Local(ENTRY));
        assert_eq!(
            (found.cause, found.detail, found.memory),
            (*cause, *detail, memory),
            "{name}"
        );
    }
}

#[test]
fn a_read_is_sent_whatever_its_buffer_is() {
    let mut read = failed(2, WrOpcode::Read);
    *region(&mut read) = None;
    assert_eq!(verdict(read).unwrap().cause, Cause::LocalOperation);
}

#[test]
fn only_a_buffer_that_is_written_needs_the_right() {
    let detail = |opcode| verdict(failed(4, opcode)).unwrap().detail;
    assert_eq!(detail(WrOpcode::Read), Some(Detail::LkeyRights));
    assert_eq!(detail(WrOpcode::FetchAndAdd), Some(Detail::LkeyRights));
    assert_eq!(detail(WrOpcode::Write), None);
}

#[test]
fn a_late_answer_disproves_silence_alone() {
    use Detail::*;
    let table = [
        (Some(NeverAnswered), Some(AnsweredLate)),
        (Some(PeerWentSilent), Some(AnsweredLate)),
        (Some(LargerThanAcked), Some(AnsweredLate)),
        (Some(PsnMismatch), Some(PsnMismatch)),
        (Some(PeerNotReady), Some(PeerNotReady)),
        (None, None),
    ];
    for (before, after) in table {
        let mut verdict = Verdict::from(Cause::RetryExceeded);
        verdict.detail = before;
        verdict.answered_late();
        assert_eq!(verdict.detail, after);
    }
}

// SPDX-License-Identifier: GPL-2.0

use diag::connection::{
    CmEvent::{self, *},
    CmState, Ends,
    Step::{self, *},
};

/// The cause and the detail of each fault among steps that are `gap_ms` apart.
fn faults(gap_ms: u64, steps: &[Step]) -> Vec<(&'static str, &'static str)> {
    let mut state = CmState::new(0);
    let timed = steps.iter().zip(1..);
    timed
        .filter_map(|(&step, nth)| state.take(step, nth * gap_ms, Ends::default))
        .map(|fault| (fault.cause.unwrap(), fault.detail.unwrap()))
        .collect()
}

fn event(kind: CmEvent) -> Step {
    Event(kind, 0)
}

#[test]
fn a_connection_that_was_made_is_no_fault_however_slowly_it_went_or_ended() {
    let active = [event(RouteResolved), Asks, event(ConnectResponse), Confirms];
    let passive = [event(ConnectRequest), Asks, event(Established)];
    // The peer never answered the wish to disconnect.
    for end in [
        &[Destroyed][..],
        &[Disconnects, Event(Disconnected, -110), Destroyed],
    ] {
        assert_eq!(faults(9_000, &[&active, end].concat()), []);
        assert_eq!(faults(9_000, &[&passive, end].concat()), []);
    }
}

#[test]
fn a_request_is_abandoned_only_after_a_second() {
    assert_eq!(faults(999, &[Asks, Destroyed]), []);
    assert_eq!(
        faults(1_000, &[Asks, Destroyed]),
        [("abandoned", "no_answer")]
    );
}

#[test]
fn a_request_that_has_failed_is_not_abandoned_as_well() {
    let steps = [Asks, Event(Unreachable, -110), Destroyed];
    assert_eq!(faults(9_000, &steps), [("unreachable", "timeout")]);
}

#[test]
fn a_reject_that_rdma_cm_sends_by_itself_is_not_the_applications() {
    let steps = [Asks, Rejects, Event(ConnectError, -22)];
    assert_eq!(faults(1, &steps), [("connect_error", "unknown")]);
}

#[test]
fn a_withdrawal_that_crosses_our_reject_is_no_second_fault() {
    let (request, withdrawal) = (event(ConnectRequest), Event(Rejected, 4));
    assert_eq!(
        faults(1, &[request, Rejects, withdrawal]),
        [("rejected", "by_application")]
    );
    let accepted = [request, Asks, event(Established)];
    for before in [&accepted[..1], &accepted[..2], &accepted] {
        let steps = [before, &[withdrawal]].concat();
        assert_eq!(faults(1, &steps), [("rejected", "timeout")]);
    }
}

#[test]
fn a_death_is_a_fault_only_while_the_connection_stands() {
    let made = [Asks, event(Established)];
    let after = |end: &[Step]| faults(1, &[&made, end].concat());
    assert_eq!(after(&[Killed(9)]), [("abandoned", "killed")]);
    assert_eq!(after(&[event(Disconnected), Killed(9)]), []);
    assert_eq!(after(&[CutOff, Killed(9)]), [("abandoned", "killed")]);
    assert_eq!(after(&[CutOff, Destroyed]), []);
    assert_eq!(faults(1, &[Asks, Killed(9)]), []);
    assert_eq!(
        faults(1_000, &[Asks, Killed(9)]),
        [("abandoned", "no_answer")]
    );
}

#[test]
fn a_try_at_iwarp_alone_may_find_no_device() {
    let is_fault = |is_iwarp_only, status| {
        let ends = || Ends {
            is_iwarp_only,
            ..Ends::default()
        };
        let step = Event(AddressError, status);
        CmState::new(0).take(step, 0, ends).is_some()
    };
    assert!(!is_fault(true, -19));
    assert!(is_fault(true, -110));
    assert!(is_fault(false, -19));
}

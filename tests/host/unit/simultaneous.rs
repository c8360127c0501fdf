// SPDX-License-Identifier: GPL-2.0

use std::{cell::RefCell, collections::HashMap};

use diag::{
    column::Gid,
    connection::{
        CmEvent::*,
        CmState, Ends,
        Step::{self, *},
    },
    fault::{Fault, User},
    simultaneous::{self, Held, Tally},
};

/// One host's view. A cm_id is known by its owner's pid, its peer, and a number, whose
/// hundreds choose the peer's port.
struct Host {
    rejects: simultaneous::Rejects<Vec<Tally>, Vec<Option<Held>>>,
    ids: HashMap<(u32, u8, u32), CmState>,
    details: RefCell<Vec<&'static str>>,
    now_ms: u64,
}

fn user(pid: u32) -> User {
    User {
        pid: Some(pid),
        ..User::default()
    }
}

impl Host {
    /// Process 1 listens.
    fn new() -> Self {
        let mut rejects = simultaneous::Rejects::new(vec![Tally::default(); 2039], vec![None; 2]);
        rejects.note_listener(&user(1));
        Self {
            rejects,
            ids: HashMap::new(),
            details: RefCell::default(),
            now_ms: 50_000,
        }
    }

    fn take(mut self, id @ (pid, peer, number): (u32, u8, u32), steps: &[Step]) -> Self {
        let ends = Ends {
            user: user(pid),
            peer: Some((Gid([peer; 16]), 1 + number as u16 / 100)),
            port: Some(1),
            ..Ends::default()
        };
        let report = |_, fault: &Fault| self.details.borrow_mut().extend(fault.detail);
        for &step in steps {
            self.now_ms += 1;
            let state = self.ids.entry(id).or_insert(CmState::new(self.now_ms));
            let before = *state;
            let fault = state.take(step, self.now_ms, || ends);
            if let Some(attempt) = state.attempt(&before, step) {
                self.rejects
                    .take((attempt, &ends), (0, fault.as_ref()), self.now_ms, &report);
            }
        }
        self
    }

    fn after(mut self, ms: u64) -> Self {
        self.now_ms += ms;
        let report = |_, fault: &Fault| self.details.borrow_mut().extend(fault.detail);
        self.rejects.expire(self.now_ms, &report);
        self
    }

    #[track_caller]
    fn has(self, details: &[&str]) -> Self {
        assert_eq!(*self.details.borrow(), details);
        self
    }
}

const OURS: (u32, u8, u32) = (1, 7, 0);
const THEIRS: (u32, u8, u32) = (1, 7, 1);
const REJECTED: [Step; 2] = [Asks, Event(Rejected, 28)];
const REJECTS: [Step; 2] = [Event(ConnectRequest, 0), Rejects];
const ACCEPTS: [Step; 3] = [Event(ConnectRequest, 0), Asks, Event(Established, 0)];
const CONNECTS: [Step; 3] = [Asks, Event(ConnectResponse, 0), Confirms];

#[test]
fn a_reject_may_overtake_the_peers_own_request() {
    let host = Host::new().take(OURS, &REJECTED).after(500).has(&[]);
    host.take(THEIRS, &ACCEPTS).has(&["simultaneous"]);
}

#[test]
fn a_reject_may_come_before_our_own_request_is_sent() {
    let host = Host::new().take(OURS, &[Event(AddressResolved, 0)]);
    let host = host.take(THEIRS, &REJECTS).take(OURS, &CONNECTS);
    host.has(&["simultaneous"]);
}

#[test]
fn the_loser_may_ask_again_until_it_sees_the_other_request() {
    let host = Host::new().take(OURS, &REJECTED).after(900);
    let host = host.take((1, 7, 2), &REJECTED).after(900).has(&[]);
    host.take(THEIRS, &ACCEPTS).has(&["simultaneous"; 2]);

    let host = Host::new().take(OURS, &[Event(AddressResolved, 0)]);
    let host = host.after(2_000).take(THEIRS, &REJECTS).after(2_000);
    let host = host
        .take((1, 7, 2), &REJECTS)
        .take((1, 7, 3), &REJECTS[..1]);
    let host = host.take(OURS, &CONNECTS).take((1, 7, 3), &REJECTS[1..]);
    host.has(&["simultaneous"; 3]);
}

#[test]
fn a_connection_excuses_only_one_listener_at_the_peers_address() {
    let host = Host::new()
        .take(OURS, &REJECTED)
        .take((1, 7, 100), &REJECTED);
    let host = host.take(THEIRS, &ACCEPTS).after(1_000);
    host.has(&["simultaneous", "by_application"]);
}

#[test]
fn a_plain_client_or_server_is_told_at_once() {
    Host::new()
        .take((2, 7, 0), &REJECTED)
        .has(&["by_application"]);
    Host::new().take(THEIRS, &REJECTS).has(&["by_application"]);
}

#[test]
fn only_the_same_owner_with_the_same_peer_in_the_other_direction_excuses() {
    for (id, steps) in [
        ((2, 7, 1), ACCEPTS),
        ((1, 8, 1), ACCEPTS),
        (THEIRS, CONNECTS),
    ] {
        let host = Host::new().take(OURS, &REJECTED).take(id, &steps);
        host.after(1_000).has(&["by_application"]);
    }
}

#[test]
fn an_earlier_connection_does_not_excuse() {
    let host = Host::new().take(THEIRS, &ACCEPTS).take(OURS, &REJECTED);
    host.after(1_000).has(&["by_application"]);
    let host = Host::new().take(OURS, &CONNECTS).after(1_000);
    host.take(THEIRS, &REJECTS).has(&["by_application"]);
}

#[test]
fn a_slow_answer_is_waited_for_but_not_for_ever() {
    let waiting = || {
        let host = Host::new().take(OURS, &[Asks]).take(THEIRS, &REJECTS);
        host.after(9_000).has(&[])
    };
    waiting().take(OURS, &CONNECTS[1..]).has(&["simultaneous"]);
    waiting().after(1_000).has(&["by_application"]);
}

#[test]
fn a_request_that_is_withdrawn_after_a_long_wait_is_excused_too() {
    let host = Host::new().take(OURS, &[Asks]).after(3_000);
    let host = host.take(THEIRS, &ACCEPTS[..1]).take(OURS, &[Destroyed]);
    host.take(THEIRS, &ACCEPTS[1..]).has(&["simultaneous"]);
}

#[test]
fn a_port_without_a_listener_is_never_excused() {
    let host = Host::new().take(OURS, &[Asks]).take(THEIRS, &ACCEPTS);
    host.take(OURS, &[Event(Rejected, 8)]).has(&["no_listener"]);
}

#[test]
fn a_fault_for_which_there_is_no_room_is_not_lost() {
    let host = (0..3).fold(Host::new(), |host, nth| host.take((1, 7, nth), &REJECTED));
    let host = host.has(&["by_application"]);
    host.after(1_000).has(&["by_application"; 3]);
}

// SPDX-License-Identifier: GPL-2.0

use diag::{
    fault::{DeviceTrouble, Entry, Fault, FaultKind, User},
    throttle::{Account, Pacing, Payer, Source, Throttle, HISTORY},
};

type History = Throttle<Vec<Account<Source>>, Vec<Account<Payer>>>;

fn history() -> History {
    let (sources, users) = (vec![Account::default(); 64], vec![Account::default(); 16]);
    Throttle::new(HISTORY, sources, users)
}

fn on_device(first_letter: u8, fault: Fault) -> Entry {
    let (time, mut device) = (0, [0; 64]);
    device[0] = first_letter;
    Entry {
        time,
        device,
        fault,
    }
}

pub fn fault(pid: u32, uid: u32) -> Entry {
    let user = User {
        pid: Some(pid),
        uid: Some(uid),
        name: [0; 32],
    };
    on_device(b'a', Fault::new(FaultKind::VerbRefused, user))
}

/// How many of some faults are shown, if one comes every `gap_ms`.
fn shown(history: &mut History, gap_ms: u64, faults: impl Iterator<Item = Entry>) -> usize {
    let timed = faults.zip((0..).map(|nth| nth * gap_ms));
    timed
        .filter(|(it, now_ms)| history.admits(it, *now_ms))
        .count()
}

#[test]
fn a_loop_gets_its_burst_and_no_more_in_a_week() {
    let renamed = (0..604_800).map(|nth| {
        let mut entry = fault(7, 1000);
        entry.fault.user.name[0] = nth as u8;
        entry
    });
    assert_eq!(shown(&mut history(), 1_000, renamed), 128);
}

#[test]
fn a_fault_a_minute_is_always_shown() {
    assert_eq!(
        shown(&mut history(), 60_000, (0..5_000).map(|_| fault(7, 0))),
        5_000
    );
}

#[test]
fn another_fault_of_a_looping_process_is_shown() {
    let mut history = history();
    shown(&mut history, 0, (0..1_000).map(|_| fault(7, 0)));
    let mut other = fault(7, 0);
    other.fault.kind = FaultKind::QpFailed;
    assert!(history.admits(&other, 0));
}

#[test]
fn every_rank_of_a_job_that_loses_its_link_is_named() {
    let mut history = history();
    for pid in 0..100 {
        assert!(shown(&mut history, 0, (0..100).map(|_| fault(pid, 1000))) > 0);
    }
}

#[test]
fn one_user_cannot_silence_another() {
    let mut history = history();
    assert_eq!(
        shown(&mut history, 1, (0..100_000).map(|pid| fault(pid, 1000))),
        448
    );
    assert!(history.admits(&fault(1, 1001), 100_000));
}

#[test]
fn many_users_are_bounded_together() {
    assert_eq!(
        shown(&mut history(), 1, (0..100_000).map(|id| fault(id, id))),
        640
    );
}

#[test]
fn a_cause_is_shown_after_its_effects_have_taken_all_credit() {
    let mut history = history();
    shown(&mut history, 0, (0..10_000).map(|id| fault(id, id)));
    assert!(!history.admits(&fault(10_001, 0), 0));

    let mut full_cq = fault(10_001, 0);
    full_cq.fault.kind = FaultKind::CqOverflow;
    let port_down = on_device(b'a', DeviceTrouble::PortDown.fault(Some(1)));
    assert!(history.admits(&port_down, 0) && history.admits(&full_cq, 0));
}

#[test]
fn a_port_that_flaps_does_not_silence_another_devices() {
    let port_down = |name| on_device(name, DeviceTrouble::PortDown.fault(Some(1)));
    let mut history = history();
    assert_eq!(
        shown(&mut history, 0, (0..999).map(|_| port_down(b'a'))),
        128
    );
    assert!(history.admits(&port_down(b'b'), 0));
}

#[test]
fn routine_faults_take_no_credit_from_the_others() {
    let routine = (0..10_000).map(|pid| {
        let mut entry = fault(pid, 1000);
        entry.fault.is_routine = true;
        entry
    });
    let mut history = history();
    shown(&mut history, 0, routine);
    assert!(history.admits(&fault(9_999, 1000), 0));
}

#[test]
fn a_storm_of_a_day_is_summed_up_in_a_few_lines_and_then_all_is_calm() {
    const DAY_MS: u64 = 86_400_000;

    let (mut pacing, mut now_ms, mut told) = (Pacing::default(), 0, vec![]);
    loop {
        if pacing.is_due(now_ms < DAY_MS, now_ms) {
            told.push(now_ms);
        }
        match pacing.next_ms(now_ms) {
            Some(pause_ms) => now_ms += pause_ms,
            None => break,
        }
    }
    assert_eq!(told[..3], [1_000, 3_000, 7_000]);
    assert!(told.len() < 40);
}

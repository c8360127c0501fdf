// SPDX-License-Identifier: GPL-2.0

use diag::{
    fault::{Fault, FaultKind, User},
    throttle::{Account, Pacing, Source, Throttle, HISTORY},
};

type History = Throttle<Vec<Account<Source>>, Vec<Account<Option<u32>>>>;

fn history() -> History {
    let (sources, users) = (vec![Account::default(); 64], vec![Account::default(); 16]);
    Throttle::new(HISTORY, sources, users)
}

fn fault(pid: u32, uid: u32) -> Fault {
    let user = User {
        pid: Some(pid),
        uid: Some(uid),
        name: [0; 32],
    };
    Fault::new(FaultKind::VerbRefused, user)
}

/// How many of some faults are shown, if one comes every `gap_ms`.
fn shown(history: &mut History, gap_ms: u64, faults: impl Iterator<Item = Fault>) -> usize {
    let timed = faults.zip((0..).map(|nth| nth * gap_ms));
    timed
        .filter(|(it, now_ms)| history.admits(it, *now_ms))
        .count()
}

#[test]
fn a_loop_gets_its_burst_and_no_more_in_a_week() {
    let renamed = (0..604_800).map(|nth| {
        let mut fault = fault(7, 1000);
        fault.user.name[0] = nth as u8;
        fault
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
    let other = Fault {
        kind: FaultKind::QpFailed,
        ..fault(7, 0)
    };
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

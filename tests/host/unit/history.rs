// SPDX-License-Identifier: GPL-2.0

use diag::{
    fault::Entry,
    history::{FaultStore, Item, Kept, Losses},
};

use crate::throttle::fault;

type Store = FaultStore<Vec<Option<Kept>>>;

/// It was loaded at 5 ms, and has room for three faults and for two sources of a storm.
fn store() -> Store {
    FaultStore::new(vec![None; 3], vec![None; 2], 5)
}

fn kept(entry: Entry, at_ms: u64) -> Kept {
    let is_logged = false;
    let item = Item::Fault { entry, is_logged };
    Kept { at_ms, item }
}

fn routine() -> Entry {
    let mut entry = fault(9, 0);
    entry.fault.is_routine = true;
    entry
}

fn times(store: &Store) -> Vec<u64> {
    let admitted = store.remembered().map(|number| store.get(number).unwrap());
    let all = admitted.chain(store.left_out().iter().flatten());
    all.map(|it| it.at_ms).collect()
}

#[test]
fn a_full_ring_has_lost_nothing_until_one_more_comes() {
    let mut store = store();
    for at_ms in [10, 20, 30] {
        store.add(&kept(fault(1, 0), at_ms));
    }
    assert_eq!(store.extent(), (5, Losses::default()));

    store.add(&kept(fault(1, 0), 40));
    assert_eq!(times(&store), [20, 30, 40]);
    assert_eq!(store.extent().1.pushed_out_ms, Some(10));
    assert!(store.get(0).is_none());
}

#[test]
fn a_source_in_a_storm_keeps_its_latest_fault() {
    let mut store = store();
    store.add_left_out(&kept(fault(2, 0), 10));
    for at_ms in 11..=70_000 {
        store.add_left_out(&kept(fault(1, 0), at_ms));
    }
    assert_eq!(times(&store), [10, 70_000]);
    assert_eq!(store.extent().1, Losses::default());

    store.add_left_out(&kept(fault(3, 0), 70_001));
    assert_eq!(times(&store), [70_001, 70_000]);
    assert_eq!(store.extent().1.suppressed_ms, Some(10));
}

#[test]
fn emptying_shows_and_leaves_the_thread_its_queue() {
    let mut store = store();
    store.add(&kept(fault(1, 0), 10));
    store.add_left_out(&kept(fault(1, 0), 20));
    store.add(&kept(routine(), 30));
    store.empty();

    let emptied = Losses {
        emptied_ms: Some(20),
        ..Losses::default()
    };
    assert_eq!((times(&store), store.extent()), (vec![], (30, emptied)));
    assert_eq!(store.held(), 0..2);

    // These reuse the slots of what was erased, which is no new loss.
    for at_ms in [40, 50, 60] {
        store.add(&kept(fault(1, 0), at_ms));
    }
    assert_eq!(store.extent(), (30, emptied));
}

#[test]
fn to_lose_a_routine_fault_is_no_loss() {
    let mut store = store();
    for at_ms in 10..20 {
        store.add(&kept(routine(), at_ms));
    }
    assert_eq!(store.extent().1, Losses::default());
    store.empty();
    assert_eq!(store.extent(), (19, Losses::default()));
}

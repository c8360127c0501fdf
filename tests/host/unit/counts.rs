// SPDX-License-Identifier: GPL-2.0

use std::collections::BTreeSet;

use diag::counts::{Count, QpCounts, Sight};

fn only(count: Count, value: u64) -> QpCounts {
    let mut counts = QpCounts::default();
    counts.0[count.qp_slot().unwrap()] = value;
    counts
}

#[test]
fn no_name_is_used_twice() {
    let attributes: Vec<_> = Count::attributes().map(|it| it.1).collect();
    let counters: Vec<_> = Count::counters(Sight::Packets).map(|it| it.1).collect();
    for names in [attributes, counters] {
        assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
    }
}

#[test]
fn every_attribute_can_be_worked_out_from_one_qp() {
    for (count, name) in Count::attributes() {
        assert_eq!(QpCounts::default().get(count), Some(0), "{name}");
    }
}

#[test]
fn a_flush_counts_as_an_error_for_the_port_and_not_for_the_qp() {
    let mut counts = only(Count::SendFlushes, 5);
    counts.add(&only(Count::SendErrors, 2));
    assert_eq!(counts.get(Count::FailedSends), Some(7));
    assert_eq!(counts.get(Count::ErrorCqes), Some(2));
    assert_eq!(counts.get(Count::FlushedCqes), Some(5));
    assert_eq!(counts.get(Count::FailedReceives), Some(0));
    assert_eq!(counts.get(Count::QpsCreated), None);
}

#[test]
fn a_set_keeps_only_what_was_added_while_its_qp_was_bound() {
    let mut offset = QpCounts::default();
    offset.subtract(&only(Count::TxBytes, 1000));
    offset.add(&only(Count::TxBytes, 1064));
    assert_eq!(offset.get(Count::TxBytes), Some(64));
}

// SPDX-License-Identifier: GPL-2.0

use diag::{
    mr_settings::{Backing, Extent, MrSettings},
    verbs::Access,
};

const PAGE: u64 = 4096;

fn pinned(iova: u64, len: u64) -> MrSettings {
    MrSettings::new(iova, len, Access::LOCAL_WRITE, Backing::Pinned)
}

#[test]
fn only_plain_memory_is_pinned_and_in_whole_pages() {
    assert_eq!(pinned(4095, 2).extent(PAGE).pinned, Some(2 * PAGE));
    assert_eq!(pinned(4096, 4096).extent(PAGE).pinned, Some(PAGE));
    for backing in [Backing::OnDemand, Backing::DmaBuf] {
        let settings = MrSettings::new(0, u64::MAX, Access::NONE, backing);
        assert_eq!(settings.extent(PAGE).pinned, Some(0));
    }
}

#[test]
fn a_sum_with_an_unknown_part_is_unknown_and_a_huge_one_does_not_wrap() {
    let mut sum = Extent::default();
    sum.add(pinned(0, 100).extent(PAGE));
    sum.add(MrSettings::new(0, u64::MAX, Access::ON_DEMAND, Backing::OnDemand).extent(PAGE));
    assert_eq!((sum.length, sum.pinned), (Some(u64::MAX), Some(PAGE)));

    let older = MrSettings {
        len: Some(100),
        ..MrSettings::default()
    };
    sum.add(older.extent(PAGE));
    sum.add(pinned(0, 100).extent(PAGE));
    assert_eq!((sum.length, sum.pinned), (Some(u64::MAX), None));
}

#[test]
fn a_rereg_changes_only_what_it_names() {
    let moved = pinned(0, 100).changed(Some((8, 200)), None);
    assert_eq!(moved, pinned(8, 200));
    let readable = moved.changed(None, Some(Access::REMOTE_READ));
    assert_eq!(
        readable,
        MrSettings::new(8, 200, Access::REMOTE_READ, Backing::Pinned)
    );
    assert_eq!(moved.changed(None, Some(Access::ON_DEMAND)).backing, None);
}

// SPDX-License-Identifier: GPL-2.0

use diag::{
    errno::Errno,
    fault::User,
    refusal::{
        memory::{Allowance, Mapping, Registration, Span},
        rings::Ring,
        sizes::{Limits, QpSize, QueueSize},
        Refusal, VerbName,
    },
    verbs::{Access, QpState},
};

const PAGE: u64 = 4096;

fn detail(errno: Errno, check: impl FnOnce(&mut Refusal)) -> Option<&'static str> {
    let mut refusal = Refusal::new(VerbName::RegisterMr, errno, User::default());
    check(&mut refusal);
    refusal.into_fault()?.detail
}

/// Judges a registration in a process whose second and third page are mapped, the third read-only.
fn pinning(errno: Errno, start: u64, len: u64, access: Access, limit: u64) -> Option<&'static str> {
    let mapping_at = |address: u64| {
        (1..3).contains(&(address / PAGE)).then_some(Mapping {
            end: (address / PAGE + 1) * PAGE,
            is_readable: true,
            is_writable: address < 2 * PAGE,
            is_device: false,
            is_dax: false,
            is_written_back: false,
        })
    };
    let request = Registration {
        span: Some(Span {
            start,
            len,
            iova: start,
        }),
        access: Some(access),
        page_size: PAGE,
    };
    let allowance = Some(Allowance {
        pinned: PAGE,
        limit,
    });
    detail(errno, |it| it.check_pinning(request, allowance, mapping_at))
}

#[test]
fn memlock_counts_whole_pages_and_allows_the_limit_itself() {
    let judge = |start, len| pinning(Errno::NO_MEMORY, start, len, Access::NONE, 2 * PAGE);
    assert_eq!(judge(PAGE, PAGE), Some("unknown"));
    assert_eq!(judge(2 * PAGE - 1, 2), Some("memlock"));
    assert_eq!(judge(PAGE, u64::MAX), Some("memlock"));
}

#[test]
fn a_page_is_at_fault_only_if_it_is_in_the_range_and_needed_so() {
    let judge = |len, access| pinning(Errno::BAD_ADDRESS, PAGE, len, access, 0);
    assert_eq!(judge(PAGE, Access::LOCAL_WRITE), Some("unknown"));
    assert_eq!(judge(PAGE + 1, Access::LOCAL_WRITE), Some("read_only"));
    assert_eq!(judge(PAGE + 1, Access::WINDOW_BIND), Some("read_only"));
    assert_eq!(judge(2 * PAGE, Access::REMOTE_READ), Some("unknown"));
    assert_eq!(judge(2 * PAGE + 1, Access::REMOTE_READ), Some("unmapped"));
}

#[test]
fn memory_that_is_paged_on_demand_is_never_at_fault() {
    assert_eq!(
        pinning(Errno::NO_MEMORY, 0, 9 * PAGE, Access::ON_DEMAND, 0),
        Some("unknown")
    );
}

#[test]
fn a_limit_is_blamed_only_for_its_own_errno_and_only_if_it_is_enforced() {
    let limits = Limits {
        completions: Some(100),
        ..Limits::default()
    };
    let judge =
        |errno, entries, limits| detail(errno, |it| it.check_cq_size(entries, Some(9), limits));
    assert_eq!(judge(Errno::INVALID, 101, &limits), Some("over_limit"));
    assert_eq!(judge(Errno::INVALID, 100, &limits), Some("unknown"));
    assert_eq!(judge(Errno::NO_MEMORY, 101, &limits), Some("unknown"));
    assert_eq!(judge(Errno::UNSUPPORTED, 101, &limits), None);
}

/// Judges a registration of one writable page.
fn pinning_a_file(errno: Errno, access: Access, is_dax: bool) -> Option<&'static str> {
    let mapping = Mapping {
        end: PAGE,
        is_readable: true,
        is_writable: true,
        is_device: false,
        is_dax,
        is_written_back: true,
    };
    let request = Registration {
        span: Some(Span {
            start: 0,
            len: PAGE,
            iova: 0,
        }),
        access: Some(access),
        page_size: PAGE,
    };
    detail(errno, |it| {
        it.check_pinning(request, None, |_| Some(mapping))
    })
}

#[test]
fn a_file_is_at_fault_only_for_writing_and_dax_also_for_reading() {
    let (read, write) = (Access::REMOTE_READ, Access::LOCAL_WRITE);
    for errno in [Errno::BAD_ADDRESS, Errno::NO_MEMORY] {
        assert_eq!(pinning_a_file(errno, write, false), Some("shared_file"));
        assert_eq!(pinning_a_file(errno, read, false), Some("unknown"));
    }
    for errno in [Errno::UNSUPPORTED, Errno::NO_MEMORY] {
        assert_eq!(pinning_a_file(errno, read, true), Some("dax"));
        assert_eq!(pinning_a_file(errno, write, true), Some("dax"));
    }
    assert_eq!(pinning_a_file(Errno::UNSUPPORTED, write, false), None);
    assert_eq!(
        pinning_a_file(Errno::UNSUPPORTED, Access::ON_DEMAND, true),
        None
    );
    assert_eq!(pinning_a_file(Errno::INTERRUPTED, write, false), None);
}

#[test]
fn the_probe_for_paging_the_whole_address_space_is_no_fault() {
    let judge = |len, access| {
        let request = Registration {
            span: Some(Span {
                start: 0,
                len,
                iova: 0,
            }),
            access: Some(access),
            page_size: PAGE,
        };
        detail(Errno::INVALID, |it| {
            it.check_registration(request, &Limits::default())
        })
    };
    assert_eq!(judge(u64::MAX, Access::ON_DEMAND), None);
    assert_eq!(judge(u64::MAX, Access::NONE), Some("unknown"));
    assert_eq!(judge(PAGE, Access::ON_DEMAND), Some("unknown"));
}

#[test]
fn a_ring_is_over_the_lock_limit_only_if_it_is_pinned_and_may_not_fit() {
    let judge = |pid, ring_page_size, errno, entries| {
        let user = User {
            pid,
            ..User::default()
        };
        let limits = Limits {
            ring_page_size,
            ..Limits::default()
        };
        let allowance = Some(Allowance {
            pinned: 0,
            limit: 16 * PAGE,
        });
        let mut refusal = Refusal::new(VerbName::CreateCq, errno, user);
        refusal.check_rings([Ring::of_completions(entries)], &limits, allowance);
        refusal.into_fault().unwrap().detail.unwrap()
    };
    let (process, pins) = (Some(1), Some(PAGE));
    assert_eq!(judge(process, pins, Errno::NO_MEMORY, 32768), "memlock");
    assert_eq!(judge(process, pins, Errno::NO_MEMORY, u32::MAX), "memlock");
    assert_eq!(judge(process, pins, Errno::NO_MEMORY, 255), "unknown");
    assert_eq!(judge(process, pins, Errno::INVALID, 32768), "unknown");
    assert_eq!(judge(process, None, Errno::NO_MEMORY, 32768), "unknown");
    assert_eq!(judge(None, pins, Errno::NO_MEMORY, 32768), "unknown");
}

#[test]
fn an_unexplained_qp_is_routine_only_if_its_inline_size_can_be_the_reason() {
    let is_routine = |errno, inline_data, limit| {
        let size = QpSize {
            send: QueueSize {
                requests: 1,
                sge: 1,
            },
            receive: None,
            inline_data,
        };
        let limits = Limits {
            inline_data: limit,
            ..Limits::default()
        };
        let mut refusal = Refusal::new(VerbName::CreateQp, errno, User::default());
        refusal.check_qp_size(size, &limits);
        refusal.into_fault().unwrap().is_routine
    };
    assert!(is_routine(Errno::INVALID, 256, None));
    assert!(!is_routine(Errno::INVALID, 256, Some(256)));
    assert!(!is_routine(Errno::INVALID, 0, None));
    assert!(!is_routine(Errno::NO_MEMORY, 256, None));
}

#[test]
fn on_iwarp_only_the_moves_that_close_a_connection_are_excused() {
    let judge = |to| detail(Errno::INVALID, |it| it.excuse_iwarp_close(Some(to)));
    assert_eq!(judge(QpState::Draining), None);
    assert_eq!(judge(QpState::Error), None);
    assert_eq!(judge(QpState::ReadyToSend), Some("unknown"));
}

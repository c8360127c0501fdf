// SPDX-License-Identifier: GPL-2.0

use diag::{
    errno::Errno,
    fault::User,
    refusal::{
        memory::{Allowance, Mapping, Registration, Span},
        sizes::Limits,
        Refusal, VerbName,
    },
    verbs::Access,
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

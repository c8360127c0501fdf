// SPDX-License-Identifier: GPL-2.0

//! Who a process is, and what memory the current one has.

use kernel::{mm::virt::flags, page::PAGE_SIZE, prelude::*};

use crate::diag::{
    fault::User,
    refusal::memory::{Allowance, Mapping},
};
use crate::sys;

/// The process of a task, which may have ended.
///
/// # Safety
///
/// The task's structure must stay allocated during the call.
pub(crate) unsafe fn user_of(task: *mut sys::task_struct) -> User {
    let (mut pid, mut uid, mut name) = (0, 0, [0; 32]);
    // SAFETY: By the contract. A task's name is shorter than ours.
    unsafe { sys::rdma_dfx_identify(task, &mut pid, &mut uid, name.as_mut_ptr()) };
    User {
        pid: Some(pid),
        uid: Some(uid),
        name,
    }
}

/// The current process.
pub(crate) fn current() -> User {
    // SAFETY: It is running.
    unsafe { user_of(current!().as_ptr().cast()) }
}

/// Whether the current process is to die as soon as it leaves the kernel.
#[cfg_attr(not(hns), allow(dead_code, reason = "only hardware is slow to ask"))]
pub(crate) fn is_being_killed() -> bool {
    // SAFETY: It only reads the current task's fields.
    unsafe { sys::rdma_dfx_fatal_signal_pending() }
}

/// The signal that a task's process is dying of or has died of, if any.
///
/// # Safety
///
/// As for [`user_of`].
pub(crate) unsafe fn deadly_signal(task: *mut sys::task_struct) -> Option<u32> {
    // SAFETY: By the contract.
    Some(unsafe { sys::rdma_dfx_deadly_signal(task) }).filter(|&signal| signal != 0)
}

/// What the current process has pinned and may pin, unless it has no limit.
pub(crate) fn allowance() -> Option<Allowance> {
    // SAFETY: These only read the current task's fields.
    let (pages, limit) = unsafe { (sys::rdma_dfx_pinned_pages(), sys::rdma_dfx_memlock_limit()) };
    (limit != usize::MAX).then(|| Allowance {
        pinned: pages.saturating_mul(PAGE_SIZE) as u64,
        limit: limit as u64,
    })
}

/// An address of the current process, without the tag that some CPUs let it carry.
pub(crate) fn untagged(address: u64) -> u64 {
    // SAFETY: It only does arithmetic.
    unsafe { sys::rdma_dfx_untagged_addr(address as usize) as u64 }
}

/// The current process's mapping at an address. It may sleep.
pub(crate) fn mapping_at(address: u64) -> Option<Mapping> {
    let task = current!();
    let memory = task.mm()?.mmap_read_lock();
    let area = memory.vma_lookup(address as usize)?;
    // SAFETY: The mmap lock keeps the mapping, which holds its file. The helpers only read.
    let (is_dax, is_written_back) = unsafe {
        let area = area.as_ptr().cast();
        (
            sys::rdma_dfx_is_fsdax(area),
            sys::rdma_dfx_is_written_back(area),
        )
    };
    Some(Mapping {
        is_dax,
        is_written_back,
        end: area.end() as u64,
        is_readable: area.flags() & flags::READ != 0,
        is_writable: area.flags() & flags::WRITE != 0,
        is_device: area.flags() & (flags::IO | flags::PFNMAP) != 0,
    })
}

// SPDX-License-Identifier: GPL-2.0

//! A CQ's ring and its doorbell record.

use kernel::{bindings, page::PAGE_SIZE, prelude::*};

use super::{
    driver::{mlx5_cq, Mlx5},
    memory,
};
use crate::base::live::{part, read, Live};
use crate::diag::mlx5::{
    completion::Tail,
    search::{CqRing, Search},
};
use crate::ib::{cq::Cq, umem};

/// The ring is copied in pieces of this size, as each copy walks a process's list of pages.
const PIECE: usize = 4096;

/// The position of the oldest completion that is not polled. It works in any context.
pub(crate) fn consumer(cq: Cq<'_, Mlx5>) -> Option<u32> {
    let cq = mlx5_cq(cq);
    // Only the kernel's own CQs have their record mapped.
    if !read!(cq, db.db).is_null() {
        return Some(read!(cq, mcq.cons_index));
    }
    let mut word = [0; 4];
    // SAFETY: A process's CQ has this member of the union, and holds the page until its destroy op.
    unsafe {
        let page = Live::nullable(read!(cq, db.u.user_page))?;
        let offset = read!(cq, db.dma) as usize % PAGE_SIZE;
        umem::read(Live::nullable(read!(page, umem))?, offset, &mut word)?;
    }
    Some(u32::from_be_bytes(word))
}

/// # Safety
///
/// The caller must hold the CQ's `resize_mutex`.
unsafe fn read_ring(cq: Cq<'_, Mlx5>, offset: usize, out: &mut [u8]) -> Option<()> {
    let cq = mlx5_cq(cq);
    let buffer = (read!(cq, buf.umem), part!(cq, buf.frag_buf));
    // SAFETY: Only a resize replaces a process's buffer. A poll may finish the resize of the
    // kernel's, and does so under this lock, which the create op has initialised.
    unsafe {
        match buffer.0.is_null() {
            true => part!(cq, lock).with_irqsave(|| memory::read(buffer, offset, out)),
            false => memory::read(buffer, offset, out),
        }
    }
}

/// # Safety
///
/// As for [`read_ring`].
unsafe fn search_ring(cq: Cq<'_, Mlx5>, qpn: u32, fence: Option<u32>) -> Option<Search> {
    let depth = cq.capacity().checked_add(1)?;
    let entry_size = usize::try_from(read!(mlx5_cq(cq), cqe_size)).ok()?;
    let piece_size = PIECE.min((depth as usize).checked_mul(entry_size)?);
    let mut piece = KVec::from_elem(0, piece_size, GFP_KERNEL).ok()?;
    let mut copied = None;
    let read = |slot: u32| {
        let end = (slot as usize + 1).checked_mul(entry_size)?;
        let offset = end.checked_sub(size_of::<Tail>())?;
        let within = offset.checked_rem(piece_size)?;
        if copied.take() != Some(offset - within) {
            // SAFETY: By the contract.
            unsafe { read_ring(cq, offset - within, &mut piece) }?;
        }
        copied = Some(offset - within);
        piece.get(within..)?.first_chunk().copied()
    };
    let consumer = consumer(cq)?;
    let mut ring = CqRing {
        depth,
        consumer,
        read,
    };
    Some(ring.search(qpn, fence))
}

/// Looks for the completion that has failed a QP. It may sleep.
pub(crate) fn search(cq: Cq<'_, Mlx5>, qpn: u32, fence: Option<u32>) -> Search {
    let resizing = part!(mlx5_cq(cq), resize_mutex).as_ptr().cast();
    // SAFETY: The create op has initialised the mutex, and we hold it around the search.
    unsafe {
        bindings::mutex_lock(resizing);
        let outcome = search_ring(cq, qpn, fence);
        bindings::mutex_unlock(resizing);
        outcome.unwrap_or(Search::Incomplete)
    }
}

/// The device's number for the CQ.
pub(crate) fn number(cq: Cq<'_, Mlx5>) -> u32 {
    read!(mlx5_cq(cq), mcq.cqn)
}

/// The KiB in the CQ's ring.
pub(crate) fn buffer(cq: Cq<'_, Mlx5>) -> u64 {
    let entry_size = u64::from(read!(mlx5_cq(cq), cqe_size).unsigned_abs());
    ((u64::from(cq.capacity()) + 1) * entry_size).div_ceil(1024)
}

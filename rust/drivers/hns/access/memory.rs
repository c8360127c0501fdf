// SPDX-License-Identifier: GPL-2.0

//! Reading the buffers that hold the hardware's rings, in the kernel or in a process's memory.

use crate::base::live::{read, Live};
use crate::ib::umem;
use crate::sys::{hns_roce_buf, hns_roce_mtr};

/// A buffer of rings. If it is a process's, it may hold anything.
///
/// # Invariants
///
/// The driver has set the structure up, and does not take it down during `'a`.
#[derive(Clone, Copy)]
pub(super) struct RingMemory<'a>(Live<'a, hns_roce_mtr>);

impl<'a> RingMemory<'a> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(super) unsafe fn new(raw: Live<'a, hns_roce_mtr>) -> Self {
        Self(raw)
    }

    /// Copies a part of it, unless that would pass its end. It works in any context.
    pub(super) fn read(self, offset: usize, out: &mut [u8]) -> Option<()> {
        // SAFETY: By the type invariant, one of these is set up and the other is null.
        unsafe {
            match Live::nullable(read!(self.0, umem)) {
                Some(pinned) => umem::read(pinned, offset, out),
                None => read_allocated(Live::nullable(read!(self.0, kmem))?, offset, out),
            }
        }
    }
}

/// # Safety
///
/// `memory` must come from `hns_roce_buf_alloc`, and stay allocated meanwhile.
unsafe fn read_allocated(
    memory: Live<'_, hns_roce_buf>,
    offset: usize,
    out: &mut [u8],
) -> Option<()> {
    let trunk_size = 1usize.checked_shl(read!(memory, trunk_shift))?;
    for (offset, byte) in (offset..offset.checked_add(out.len())?).zip(out) {
        let trunk = offset.checked_div(trunk_size)?;
        if trunk >= read!(memory, ntrunks) as usize {
            return None;
        }
        // SAFETY: The list has `ntrunks` entries, each with a buffer of `trunk_size` bytes.
        *byte = unsafe {
            let start = read!(Live::new(read!(memory, trunk_list).add(trunk)), buf);
            Live::new(start.cast::<u8>().add(offset & (trunk_size - 1))).get()
        };
    }
    Some(())
}

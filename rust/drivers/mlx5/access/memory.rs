// SPDX-License-Identifier: GPL-2.0

//! Reading the buffers that hold the device's rings, in the kernel or in a process's memory.

use crate::base::live::{read, Live};
use crate::ib::umem;
use crate::sys::{ib_umem, mlx5_frag_buf};

/// Copies a part of an object's buffer, unless that would pass its end. It works in any context.
///
/// # Safety
///
/// The object must have `pinned` if a process has made it, and otherwise null there and `allocated`
/// either set up or zero. Neither may be freed meanwhile.
pub(super) unsafe fn read(
    (pinned, allocated): (*mut ib_umem, Live<'_, mlx5_frag_buf>),
    offset: usize,
    out: &mut [u8],
) -> Option<()> {
    // SAFETY: By the contract.
    if let Some(pinned) = unsafe { Live::nullable(pinned) } {
        // SAFETY: By the contract.
        return unsafe { umem::read(pinned, offset, out) };
    }
    let end = offset.checked_add(out.len())?;
    let size = usize::try_from(read!(allocated, size)).ok()?;
    let fragments = Some(read!(allocated, frags)).filter(|it| !it.is_null() && end <= size)?;
    let fragment_size = 1usize.checked_shl(read!(allocated, page_shift).into())?;
    for (offset, byte) in (offset..end).zip(out) {
        // SAFETY: The fragments hold `size` bytes between them, and all but the last are full.
        *byte = unsafe {
            let start = read!(Live::new(fragments.add(offset / fragment_size)), buf);
            Live::new(start.cast::<u8>().add(offset % fragment_size)).get()
        };
    }
    Some(())
}

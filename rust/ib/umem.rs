// SPDX-License-Identifier: GPL-2.0

//! Memory of a process's that a driver has pinned.

use kernel::page::PAGE_SIZE;

use crate::base::live::{read, Live};
use crate::sys::{self, ib_umem};

/// Copies a part of it, unless that would pass its end. It works in any context.
///
/// `ib_umem_copy_from` does the same, but would tie us to ib_uverbs and log a bad range.
///
/// # Safety
///
/// The memory must not be released meanwhile.
pub(crate) unsafe fn read(memory: Live<'_, ib_umem>, offset: usize, out: &mut [u8]) -> Option<()> {
    // SAFETY: The structure is allocated, and these bits never change.
    let has_no_pages = unsafe {
        ib_umem::is_dmabuf_raw(memory.as_ptr()) != 0 || ib_umem::is_odp_raw(memory.as_ptr()) != 0
    };
    if has_no_pages || offset.checked_add(out.len())? > read!(memory, length) {
        return None;
    }
    let skip = isize::try_from(offset.checked_add(read!(memory, address) % PAGE_SIZE)?).ok()?;
    let list = read!(memory, sgt_append.sgt.sgl);
    let entries = read!(memory, sgt_append.sgt.orig_nents);
    // SAFETY: The list has that many entries, of pinned pages, and `out` has room for the bytes.
    let copied =
        unsafe { sys::sg_pcopy_to_buffer(list, entries, out.as_mut_ptr().cast(), out.len(), skip) };
    (copied == out.len()).then_some(())
}

// SPDX-License-Identifier: GPL-2.0

//! A file in /proc whose text is made anew for each reader.

use core::{
    fmt::{self, Write},
    ptr::{self, NonNull},
};

use kernel::{bindings, error::from_result, prelude::*};

use crate::sys;

/// The text of a file.
pub(crate) trait Contents {
    /// Writes all of it, and may sleep. If `out` is full, it is called again with more room.
    fn write(out: &mut dyn Write) -> Result;
}

/// A file that lasts until this is dropped, which waits for its readers' calls.
///
/// # Invariants
///
/// The entry has been created, and not removed.
pub(crate) struct ProcFile(NonNull<sys::proc_dir_entry>);

// SAFETY: Any thread may remove an entry.
unsafe impl Send for ProcFile {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl Sync for ProcFile {}

impl ProcFile {
    /// Makes a file that takes CAP_NET_ADMIN in the initial user namespace to read.
    ///
    /// Its mode alone would not do, since root in a container sees the host's /proc/driver. The
    /// module's exit must drop the result.
    pub(crate) fn for_network_admins<C: Contents>(path: &CStr) -> Result<Self> {
        let (path, none) = (path.as_char_ptr(), ptr::null_mut::<c_void>());
        // SAFETY: The path is copied, and `show` takes what procfs passes.
        let entry = unsafe {
            sys::proc_create_single_data(path, 0o444, none.cast(), Some(show::<C>), none)
        };
        Ok(Self(NonNull::new(entry).ok_or(ENOMEM)?))
    }
}

impl Drop for ProcFile {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { sys::proc_remove(self.0.as_ptr()) };
    }
}

/// # Invariants
///
/// We are inside the `show` function of the file.
struct Buffer {
    file: *mut bindings::seq_file,
    is_full: bool,
}

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: By the type invariant, and the bytes are copied.
        let error = unsafe { bindings::seq_write(self.file, text.as_ptr().cast(), text.len()) };
        self.is_full = error != 0;
        (!self.is_full).then_some(()).ok_or(fmt::Error)
    }
}

/// # Safety
///
/// Only procfs may call it, as the `show` function of a file.
unsafe extern "C" fn show<C: Contents>(file: *mut sys::seq_file, _: *mut c_void) -> c_int {
    from_result(|| {
        // SAFETY: procfs holds the file.
        if !unsafe { sys::rdma_dfx_opened_by_network_admin(file) } {
            return Err(EPERM);
        }
        let mut buffer = Buffer {
            file: file.cast(),
            is_full: false,
        };
        match C::write(&mut buffer) {
            // seq_file sees for itself that the buffer is full, and calls again with a larger one.
            Err(error) if !buffer.is_full => Err(error),
            _ => Ok(0),
        }
    })
}

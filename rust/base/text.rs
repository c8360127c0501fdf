// SPDX-License-Identifier: GPL-2.0

//! Short C strings that need no allocation.

use core::fmt::{Arguments, Write};

use kernel::{prelude::*, str::NullTerminatedFormatter};

/// A string of fewer than `N` bytes.
pub(crate) struct Text<const N: usize>([u8; N]);

impl<const N: usize> Text<N> {
    /// Formats the string, or gives `None` if it does not fit.
    pub(crate) fn new(arguments: Arguments<'_>) -> Option<Self> {
        let mut buffer = [0; N];
        NullTerminatedFormatter::new(&mut buffer)?
            .write_fmt(arguments)
            .ok()?;
        Some(Self(buffer))
    }

    /// The string with its NUL.
    pub(crate) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

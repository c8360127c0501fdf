// SPDX-License-Identifier: GPL-2.0

//! Showing text that someone else has chosen, so that it stays one value on one line.

use core::fmt::{self, Display, Formatter, Write};

/// The value of a field. It shows as `-` if it is empty, and in quotes if it could be misread.
#[derive(Clone, Copy)]
pub struct Quoted<'a>(pub &'a [u8]);

impl<'a> Quoted<'a> {
    /// The part of a C string's buffer that lies before its NUL.
    pub fn until_nul(buffer: &'a [u8]) -> Self {
        Self(buffer.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\=".contains(byte);
        match self.0 {
            b"" => f.write_char('-'),
            bytes if bytes != b"-" && bytes.iter().all(is_plain) => bytes.escape_ascii().fmt(f),
            bytes => write!(f, "\"{}\"", bytes.escape_ascii()),
        }
    }
}

/// A value of our own, which shows as `-` if there is none.
#[derive(Clone, Copy)]
pub struct OrDash<T>(pub Option<T>);

impl<T: Display> Display for OrDash<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_char('-'),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Reading back the netlink attributes that the core and a driver have written.

use core::iter;

/// The bytes before an attribute's payload: its length, and its type.
pub const HEADER: usize = 4;

/// One attribute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attribute<'a> {
    /// Its type, without the flags, which older drivers do not set.
    pub kind: u32,
    /// Where its header lies among the bytes.
    pub offset: usize,
    pub payload: &'a [u8],
}

/// The attributes in some bytes, up to the first that is not whole.
pub fn attributes(bytes: &[u8]) -> impl Iterator<Item = Attribute<'_>> {
    let mut next = 0;
    iter::from_fn(move || {
        let (offset, rest) = (next, bytes.get(next..)?);
        let &[len_0, len_1, kind_0, kind_1] = rest.first_chunk()?;
        let len = usize::from(u16::from_ne_bytes([len_0, len_1]));
        let payload = rest.get(HEADER..len)?;
        next = offset.checked_add(len.next_multiple_of(HEADER))?;
        Some(Attribute {
            kind: u32::from(u16::from_ne_bytes([kind_0, kind_1]) & 0x3fff),
            offset,
            payload,
        })
    })
}

// SPDX-License-Identifier: GPL-2.0

//! The values that an attribute can have.

/// The name of an attribute or a counter, in two pieces that are shown as one.
#[derive(Clone, Copy, Debug)]
pub struct Name(pub &'static str, pub &'static str);

impl From<&'static str> for Name {
    fn from(name: &'static str) -> Self {
        Self(name, "")
    }
}

/// The value of an attribute, as one of the types of Documentation/attributes.md.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A number below 2^31. `rdma -j` would misprint a larger one, so that is left out.
    Number(u64),
    /// A length or a count of any size, shown as a decimal string.
    Count(u64),
    /// A key or an address, shown as a string like `0x1f`.
    Hex(u64),
    Text(&'static str),
    /// A GID, shown as the IPv6 address that it is in RoCE.
    Gid([u8; 16]),
}

/// Takes the attributes of one object, in the order in which they are shown.
pub type Put<'a> = &'a mut dyn FnMut(Name, Value);

// SPDX-License-Identifier: GPL-2.0

//! The table of `drv_*` attributes of one object.

use core::{
    fmt::{self, Write},
    net::Ipv6Addr,
};

use kernel::{prelude::*, str::NullTerminatedFormatter};

use super::reply::AdminReply;
use crate::bindings::{self, nlattr};

const NESTED: u16 = 1 << 15;
const DRIVER_NEST: u16 = bindings::RDMA_NLDEV_ATTR_DRIVER as u16;

/// Takes the attributes of one object. One exists only for a caller with CAP_NET_ADMIN.
pub(crate) struct Attributes<'a> {
    reply: AdminReply<'a>,
    /// Something did not fit, so the whole entry must move to the next message.
    overflowed: bool,
}

impl<'a> Attributes<'a> {
    /// Adds one nest to the reply, with what `fill` puts in it.
    ///
    /// rdmatool keeps only the last nest, so if the driver has written one at `driver_start`, ours
    /// go at its end. On an error the caller must have the entry dropped.
    ///
    /// # Safety
    ///
    /// `driver_start` must be the reply's tail, now or before whole attributes were added.
    pub(super) unsafe fn nest(
        reply: AdminReply<'a>,
        driver_start: *mut u8,
        fill: impl FnOnce(&mut Self),
    ) -> Result<(), AdminReply<'a>> {
        let mut out = Self {
            reply,
            overflowed: false,
        };
        let tail = out.reply.tail();
        let drivers: *mut nlattr = driver_start.cast();
        let extend = driver_start != tail && {
            // SAFETY: An attribute begins there.
            let header = unsafe { drivers.read() };
            header.nla_type & !NESTED == DRIVER_NEST
                && driver_start.wrapping_add(header.nla_len.into()) == tail
        };
        let nest: *mut nlattr = if extend { drivers } else { tail.cast() };
        if !extend {
            out.append((DRIVER_NEST | NESTED).into(), &[]);
        }
        fill(&mut out);
        match u16::try_from(out.reply.tail().addr().wrapping_sub(nest.addr())) {
            Ok(len) if !out.overflowed => {
                // SAFETY: Without an overflow, the nest's header is in the message.
                unsafe { (*nest).nla_len = len };
                Ok(())
            }
            _ => Err(out.reply),
        }
    }

    /// Keeps what `query` puts if it succeeds, and otherwise shows only its errno.
    pub(super) fn or_query_err(&mut self, query: impl FnOnce(&mut Self) -> Result) {
        let len = self.reply.len();
        if let Err(error) = query(self) {
            self.reply.trim(len);
            self.put(c"query_err", error.to_errno().unsigned_abs());
        }
    }

    fn append(&mut self, kind: u32, payload: &[u8]) {
        self.overflowed = self.overflowed || self.reply.put(kind, payload).is_err();
    }

    fn append_string(&mut self, string: &CStr) {
        self.append(
            bindings::RDMA_NLDEV_ATTR_DRIVER_STRING,
            string.to_bytes_with_nul(),
        );
    }

    /// Adds an attribute, which rdmatool shows as `drv_<name>`. `None` adds nothing.
    pub(crate) fn put(&mut self, name: &CStr, value: impl Value) {
        value.put(name, self);
    }
}

/// What an attribute can hold.
pub(crate) trait Value {
    fn put(self, name: &CStr, out: &mut Attributes<'_>);
}

impl<T: Value> Value for Option<T> {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        if let Some(value) = self {
            value.put(name, out);
        }
    }
}

/// A number. `rdma -j` would misprint one of more than 31 bits, so that is left out: what can get
/// so large is a [`Count`].
impl Value for u64 {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        if let Ok(number) = i32::try_from(self) {
            out.append_string(name);
            out.append(bindings::RDMA_NLDEV_ATTR_DRIVER_U32, &number.to_ne_bytes());
        }
    }
}

macro_rules! numbers {
    ($($narrow:ty),+) => {$(
        impl Value for $narrow {
            fn put(self, name: &CStr, out: &mut Attributes<'_>) {
                u64::from(self).put(name, out);
            }
        }
    )+};
}
numbers!(bool, u8, u16, u32);

impl Value for &CStr {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        out.append_string(name);
        out.append_string(self);
    }
}

impl Value for fmt::Arguments<'_> {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        // The longest is a PD's list of processes.
        let mut buffer = [0; 160];
        let whole = NullTerminatedFormatter::new(&mut buffer)
            .is_some_and(|mut text| text.write_fmt(self).is_ok());
        out.put(
            name,
            CStr::from_bytes_until_nul(&buffer).ok().filter(|_| whole),
        );
    }
}

/// A length or a count, as a decimal string.
pub(crate) struct Count(pub(crate) u64);

impl Value for Count {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        out.put(name, format_args!("{}", self.0));
    }
}

/// A key or an address, as a string like `0x1f`.
pub(crate) struct Hex(pub(crate) u64);

impl Value for Hex {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        out.put(name, format_args!("{:#x}", self.0));
    }
}

/// A GID, as the IPv6 address that it is in RoCE.
pub(crate) struct Gid(pub(crate) [u8; 16]);

impl Value for Gid {
    fn put(self, name: &CStr, out: &mut Attributes<'_>) {
        out.put(name, format_args!("{}", Ipv6Addr::from(self.0)));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Writing the `drv_*` attributes of one object.

use core::fmt::Arguments;

use kernel::prelude::*;

use super::reply::AdminReply;
use crate::base::text::Text;
use crate::diag::{
    column::Gid,
    netlink::{self, HEADER},
    value::{Name, Value},
};
use crate::sys;

const NESTED: u32 = 1 << 15;
const DRIVER_NEST: u32 = sys::RDMA_NLDEV_ATTR_DRIVER;

/// Takes the attributes of one object. One exists only for a caller with CAP_NET_ADMIN.
pub(crate) struct Attributes<'a> {
    reply: AdminReply<'a>,
    /// Where the driver's own attributes begin in the message, and how many bytes they take.
    drivers: (u32, usize),
    /// Something did not fit, so the whole entry must move to the next message.
    overflowed: bool,
}

impl<'a> Attributes<'a> {
    /// Adds what `fill` puts to an entry, of which the driver has written nothing before `start`.
    ///
    /// rdmatool keeps only the last nest, so if the driver has written one, ours go at its end. If
    /// they do not fit, the reply comes back as it was.
    pub(crate) fn nest(
        mut reply: AdminReply<'a>,
        start: u32,
        fill: impl FnOnce(&mut Self),
    ) -> Result<(), AdminReply<'a>> {
        let end = reply.len();
        let written = netlink::attributes(reply.message().bytes_from(start));
        let drivers = written.filter(|it| it.kind == DRIVER_NEST).last();
        let (nest, drivers) = drivers.map_or((end, None), |it| {
            (start.wrapping_add(it.offset as u32), Some(it.payload.len()))
        });
        let first = nest.wrapping_add(HEADER as u32);
        // A nest with something after it cannot grow, and one more would hide it.
        if drivers.is_some_and(|len| first.wrapping_add(len as u32) != end) {
            return Ok(());
        }
        let mut out = Self {
            reply,
            drivers: (first, drivers.unwrap_or(0)),
            overflowed: false,
        };
        if drivers.is_none() {
            out.append(DRIVER_NEST | NESTED, []);
        }
        fill(&mut out);

        let (mut reply, is_whole) = (out.reply, !out.overflowed);
        let bytes = reply.message().bytes_from(nest);
        match (u16::try_from(bytes.len()), bytes.first_chunk_mut()) {
            (Ok(len), Some(field)) if is_whole => {
                *field = len.to_ne_bytes();
                if usize::from(len) == HEADER {
                    reply.message().trim(end);
                }
                Ok(())
            }
            _ => {
                reply.message().trim(end);
                Err(reply)
            }
        }
    }

    /// Whether the driver has an attribute of this name, which then keeps its meaning.
    #[inline(never)]
    fn is_taken(&mut self, name: &[&[u8]]) -> bool {
        let (start, len) = self.drivers;
        let drivers = self
            .reply
            .message()
            .bytes_from(start)
            .get(..len)
            .unwrap_or_default();
        netlink::attributes(drivers).any(|it| {
            it.kind == sys::RDMA_NLDEV_ATTR_DRIVER_STRING
                && it.payload.iter().eq(name.iter().copied().flatten())
        })
    }

    /// Keeps what `query` puts if it succeeds, and otherwise shows only its errno.
    pub(crate) fn or_query_err(&mut self, query: impl FnOnce(&mut Self) -> Result) {
        let len = self.reply.len();
        if let Err(error) = query(self) {
            self.reply.message().trim(len);
            self.number("query_err", u64::from(error.to_errno().unsigned_abs()));
        }
    }

    #[inline(always)]
    fn append<const N: usize>(&mut self, kind: u32, pieces: [&[u8]; N]) {
        self.overflowed = self.overflowed || self.reply.message().put(kind, pieces).is_err();
    }

    #[inline(always)]
    fn append_pair<const N: usize>(
        &mut self,
        Name(start, end): Name,
        kind: u32,
        value: [&[u8]; N],
    ) {
        let name = [start.as_bytes(), end.as_bytes(), b"\0"];
        if self.drivers.1 == 0 || !self.is_taken(&name) {
            self.append(sys::RDMA_NLDEV_ATTR_DRIVER_STRING, name);
            self.append(kind, value);
        }
    }

    /// Adds an attribute, which rdmatool shows with `drv_` in front of its name.
    pub(crate) fn put(&mut self, name: impl Into<Name>, value: Value) {
        let name = name.into();
        match value {
            Value::Number(number) => {
                if let Ok(number) = i32::try_from(number) {
                    let kind = sys::RDMA_NLDEV_ATTR_DRIVER_U32;
                    self.append_pair(name, kind, [&number.to_ne_bytes()]);
                }
            }
            Value::Text(text) => self.string(name, text.as_bytes()),
            // Most counts are of mishaps, and so are 0.
            Value::Count(0) => self.string(name, b"0"),
            Value::Count(count) => self.text::<24>(name, format_args!("{count}")),
            Value::Hex(number) => self.text::<24>(name, format_args!("{number:#x}")),
            Value::Gid(gid) => self.text::<48>(name, format_args!("{}", Gid(gid))),
        }
    }

    /// Adds a number, unless it is `None`.
    pub(crate) fn number(&mut self, name: &'static str, number: impl Into<Option<u64>>) {
        if let Some(number) = number.into() {
            self.put(name, Value::Number(number));
        }
    }

    /// Adds a string of up to 159 bytes, which is enough for a PD's list of processes.
    pub(crate) fn formatted(&mut self, name: impl Into<Name>, text: Arguments<'_>) {
        self.text::<160>(name.into(), text);
    }

    /// Adds a string of fewer than `N` bytes. Clearing and moving a buffer that is too large for a
    /// number would be a quarter of what a dump costs.
    fn text<const N: usize>(&mut self, name: Name, text: Arguments<'_>) {
        if let Some(text) = &Text::<N>::new(text) {
            self.string(name, text.as_c_str().to_bytes());
        }
    }

    fn string(&mut self, name: Name, text: &[u8]) {
        self.append_pair(name, sys::RDMA_NLDEV_ATTR_DRIVER_STRING, [text, b"\0"]);
    }
}

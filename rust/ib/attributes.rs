// SPDX-License-Identifier: GPL-2.0

//! Writing the `drv_*` attributes of one object.

use core::fmt::Arguments;

use kernel::prelude::*;

use super::reply::AdminReply;
use crate::base::text::Text;
use crate::diag::{
    column::Gid,
    value::{Name, Value},
};
use crate::sys::{self, nlattr};

const NESTED: u16 = 1 << 15;
const DRIVER_NEST: u16 = sys::RDMA_NLDEV_ATTR_DRIVER as u16;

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
    pub(crate) unsafe fn nest(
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
    pub(crate) fn or_query_err(&mut self, query: impl FnOnce(&mut Self) -> Result) {
        let len = self.reply.len();
        if let Err(error) = query(self) {
            self.reply.trim(len);
            self.number("query_err", u64::from(error.to_errno().unsigned_abs()));
        }
    }

    fn append(&mut self, kind: u32, pieces: &[&[u8]]) {
        self.overflowed = self.overflowed || self.reply.put(kind, pieces).is_err();
    }

    fn append_pair(&mut self, Name(start, end): Name, kind: u32, value: &[&[u8]]) {
        let name = [start.as_bytes(), end.as_bytes(), b"\0"];
        self.append(sys::RDMA_NLDEV_ATTR_DRIVER_STRING, &name);
        self.append(kind, value);
    }

    /// Adds an attribute, which rdmatool shows with `drv_` in front of its name.
    pub(crate) fn put(&mut self, name: impl Into<Name>, value: Value) {
        let name = name.into();
        match value {
            Value::Number(number) => {
                if let Ok(number) = i32::try_from(number) {
                    let kind = sys::RDMA_NLDEV_ATTR_DRIVER_U32;
                    self.append_pair(name, kind, &[&number.to_ne_bytes()]);
                }
            }
            Value::Text(text) => {
                let kind = sys::RDMA_NLDEV_ATTR_DRIVER_STRING;
                self.append_pair(name, kind, &[text.as_bytes(), b"\0"]);
            }
            Value::Count(count) => self.formatted(name, format_args!("{count}")),
            Value::Hex(number) => self.formatted(name, format_args!("{number:#x}")),
            Value::Gid(gid) => self.formatted(name, format_args!("{}", Gid(gid))),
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
        if let Some(text) = Text::<160>::new(text) {
            let kind = sys::RDMA_NLDEV_ATTR_DRIVER_STRING;
            self.append_pair(name.into(), kind, &[text.as_c_str().to_bytes_with_nul()]);
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The frame of one message of a dump, laid out as nldev lays it out.

use kernel::prelude::*;

use super::{device::Device, dump::Dump, reply::Reply};
use crate::sys;

/// A message that is taking entries. Unless it is ended, dropping it leaves nothing.
pub(crate) struct Table<'a> {
    reply: Reply<'a>,
    /// Where the message begins, or `None` once it is ended.
    header: Option<u32>,
    /// Where the nest of the entries begins.
    nest: u32,
    /// How long the latest entry is.
    latest: u32,
}

impl<'a> Table<'a> {
    /// Writes what comes before the entries, whose nest has this type.
    pub(crate) fn begin(
        reply: Reply<'a>,
        dump: Dump<'_>,
        device: Device<'_>,
        kind: u32,
    ) -> Result<Self> {
        let mut table = Self {
            header: Some(reply.len()),
            reply,
            nest: 0,
            latest: 0,
        };
        let (reply, index, name) = (&mut table.reply, device.index(), device.name());
        // SAFETY: We may write the message, and the helper checks for room.
        if !unsafe { sys::rdma_dfx_begin_answer(reply.as_ptr(), dump.as_ptr()) } {
            return Err(EMSGSIZE);
        }
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        reply.put(sys::RDMA_NLDEV_ATTR_DEV_INDEX, [&index.to_ne_bytes()])?;
        reply.put(sys::RDMA_NLDEV_ATTR_DEV_NAME, [name, b"\0"])?;
        table.nest = reply.len();
        reply.put(kind, [])?;
        Ok(table)
    }

    /// Adds an entry of this type, if `fill` succeeds in adding its attributes to the message.
    pub(crate) fn entry(
        &mut self,
        kind: u32,
        fill: impl FnOnce(*mut sys::sk_buff) -> Result,
    ) -> Result {
        // Entries are much alike, and one that does not fit is work lost, or a firmware's command.
        if self.reply.room() < self.latest {
            return Err(EMSGSIZE);
        }
        let start = self.reply.len();
        self.reply.put(kind, [])?;
        fill(self.reply.as_ptr()).inspect_err(|_| self.reply.trim(start))?;
        self.latest = self.reply.len().saturating_sub(start);
        self.end_nest(start);
        Ok(())
    }

    /// netlink makes no message longer than 32 KiB, so a nest's length fits.
    fn end_nest(&mut self, start: u32) {
        let nest = self.reply.bytes_from(start);
        let len = (nest.len() as u16).to_ne_bytes();
        if let Some(field) = nest.first_chunk_mut() {
            *field = len;
        }
    }

    /// Ends the message, and gives its length.
    pub(crate) fn end(mut self) -> u32 {
        self.end_nest(self.nest);
        let message = self.reply.bytes_from(self.header.take().unwrap_or(0));
        let len = (message.len() as u32).to_ne_bytes();
        if let Some(field) = message.first_chunk_mut() {
            *field = len;
        }
        self.reply.len()
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        self.header.inspect(|&start| self.reply.trim(start));
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The netlink message that the core is filling, and who may be told what in it.

use core::{ops::Deref, slice};

use kernel::prelude::*;

use super::dump::Dump;
use crate::base::live::{part, read, Live};
use crate::diag::netlink::{self, Attribute, HEADER};
use crate::sys::{self, sk_buff};

/// The core computes CAP_NET_ADMIN from the request and does not pass it to the ops, so a probe
/// leaves it in the last byte of the reply's `cb`. A new message has zero there.
const VERDICT: usize = 47;
static_assert!(size_of::<sys::netlink_skb_parms>() <= VERDICT);

/// A reply from nldev, to anyone.
///
/// # Invariants
///
/// The message is linear, and we are its only writer during `'a`.
pub(crate) struct Reply<'a>(Live<'a, sk_buff>);

impl<'a> Reply<'a> {
    /// # Safety
    ///
    /// `message` must be what nldev passed to a fill function that stays running during `'a`.
    pub(crate) unsafe fn new(message: *mut sk_buff) -> Self {
        // SAFETY: nldev owns the message until it is filled.
        Self(unsafe { Live::new(message) })
    }

    /// The pointer, for a call into C.
    pub(super) fn as_ptr(&self) -> *mut sk_buff {
        self.0.as_ptr()
    }

    fn replace_verdict(&mut self, admin: bool) -> bool {
        // SAFETY: We are the only user of the message.
        let cb = unsafe { &mut *part!(self.0, cb).as_ptr() };
        core::mem::replace(&mut cb[VERDICT], admin.into()) == 1
    }

    /// # Safety
    ///
    /// `admin` must be the core's `has_cap_net_admin` for this reply.
    pub(crate) unsafe fn record_verdict(&mut self, admin: bool) {
        self.replace_verdict(admin);
    }

    /// Whether a verdict in favour has been recorded, and not used up.
    pub(crate) fn has_verdict(&self) -> bool {
        read!(self.0, cb)[VERDICT] == 1
    }

    /// This is the only way to an [`AdminReply`]. With no recorded verdict the answer is `None`.
    pub(crate) fn for_admin(mut self) -> Option<AdminReply<'a>> {
        self.replace_verdict(false).then_some(AdminReply(self))
    }

    /// The dump that it is part of. A query for one object has none.
    pub(crate) fn dump(&self) -> Option<Dump<'a>> {
        // SAFETY: A dump's state is in its socket, which the reply holds, and we are filling that.
        unsafe {
            let dump = sys::rdma_dfx_dump_of(self.as_ptr());
            (!dump.is_null()).then(|| Dump::from_raw(dump))
        }
    }

    /// How many more bytes fit.
    pub(super) fn room(&self) -> u32 {
        read!(self.0, end).saturating_sub(read!(self.0, tail))
    }

    /// Takes back what was added since [`Reply::len`] was `len`.
    pub(super) fn trim(&mut self, len: u32) {
        // SAFETY: We may write the message, which is linear. It never grows by this.
        unsafe { sys::skb_trim(self.as_ptr(), len) };
    }

    /// The bytes in the message so far, which is where the next attribute goes.
    pub(crate) fn len(&self) -> u32 {
        read!(self.0, len)
    }

    /// The message so far, from this offset on.
    pub(super) fn bytes_from(&mut self, start: u32) -> &mut [u8] {
        // SAFETY: The message is linear, so that many bytes are there, and we are its only user.
        let all = unsafe { slice::from_raw_parts_mut(read!(self.0, data), self.len() as usize) };
        all.get_mut(start as usize..).unwrap_or_default()
    }

    /// The attributes from this offset on.
    pub(crate) fn attributes_from(&mut self, start: u32) -> impl Iterator<Item = Attribute<'_>> {
        netlink::attributes(self.bytes_from(start))
    }

    /// Adds a netlink attribute whose payload is these pieces, one after the other.
    ///
    /// A QP has over a hundred, and `nla_reserve` would double what each costs.
    #[inline(always)]
    pub(super) fn put<const N: usize>(&mut self, kind: u32, pieces: [&[u8]; N]) -> Result {
        let lengths = pieces.iter().map(|it| it.len());
        let len: u16 = lengths.fold(HEADER, usize::saturating_add).try_into()?;
        let padded = u32::from(len).next_multiple_of(HEADER as u32);
        if padded > self.room() {
            return Err(EMSGSIZE);
        }
        // SAFETY: We may write the message, which is linear and has room for `padded` bytes. Those
        // are at least a header, and hold that and all of the pieces.
        unsafe {
            let start: *mut u8 = sys::skb_put(self.as_ptr(), padded).cast();
            let last_word = start.add(padded as usize - HEADER);
            last_word.cast::<[u8; HEADER]>().write([0; HEADER]);
            start.cast::<[u16; 2]>().write_unaligned([len, kind as u16]);
            let mut payload = start.add(HEADER);
            for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
                payload.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                payload = payload.add(piece.len());
            }
        }
        Ok(())
    }
}

/// A reply to a caller who has CAP_NET_ADMIN, by the core's own verdict.
pub(crate) struct AdminReply<'a>(Reply<'a>);

impl<'a> AdminReply<'a> {
    /// The reply, to write to.
    pub(super) fn message(&mut self) -> &mut Reply<'a> {
        &mut self.0
    }
}

impl<'a> Deref for AdminReply<'a> {
    type Target = Reply<'a>;

    fn deref(&self) -> &Reply<'a> {
        &self.0
    }
}

/// The reply to a raw dump, which the core itself allows only with CAP_NET_ADMIN.
pub(crate) struct RawReply<'a>(Reply<'a>);

impl<'a> RawReply<'a> {
    /// # Safety
    ///
    /// `reply` must have been passed to a `fill_res_*_entry_raw` op.
    pub(crate) unsafe fn new(reply: Reply<'a>) -> Self {
        Self(reply)
    }

    /// Adds the object's record.
    pub(crate) fn put(mut self, record: &[u8]) -> Result {
        self.0.put(sys::RDMA_NLDEV_ATTR_RES_RAW, [record])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The netlink message that the core is filling, and who may be told what in it.

use kernel::prelude::*;

use super::{clock, details, part, Live};
use crate::bindings::{self, sk_buff};

/// The core computes CAP_NET_ADMIN from the request and does not pass it to the ops, so a probe
/// leaves it in the last byte of the reply's `cb`. A new message has zero there.
const VERDICT: usize = 47;
static_assert!(size_of::<bindings::netlink_skb_parms>() <= VERDICT);

/// A reply from nldev, to anyone.
///
/// # Invariants
///
/// The message is linear, and we are its only writer during `'a`.
pub(super) struct Reply<'a>(Live<'a, sk_buff>);

impl<'a> Reply<'a> {
    /// # Safety
    ///
    /// `message` must be what nldev passed to a fill function that stays running during `'a`.
    pub(super) unsafe fn new(message: *mut sk_buff) -> Self {
        // SAFETY: nldev owns the message until it is filled.
        Self(unsafe { Live::new(message) })
    }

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
    pub(super) unsafe fn record_verdict(&mut self, admin: bool) {
        self.replace_verdict(admin);
    }

    /// The only way to an [`AdminReply`]. With no recorded verdict the answer is `None`.
    ///
    /// It is also `None` if the request declines details, as rdmatool's do without `-dd`.
    pub(super) fn for_admin(mut self) -> Option<AdminReply<'a>> {
        (self.replace_verdict(false) && self.wants_details()).then_some(AdminReply(self))
    }

    fn dump(&self) -> Option<Live<'a, bindings::netlink_callback>> {
        // SAFETY: A dump's state is in its socket, which the reply holds.
        unsafe { Live::nullable(bindings::rdma_dfx_dump_of(self.as_ptr())) }
    }

    fn wants_details(&self) -> bool {
        match self.dump() {
            // SAFETY: A dump keeps its request.
            Some(dump) => details::wanted_by(unsafe { Live::new(part!(dump, nlh).get()) }),
            None => details::wanted_by_current(),
        }
    }

    /// Where the next attribute goes.
    pub(super) fn tail(&self) -> *mut u8 {
        // SAFETY: By the type invariant.
        unsafe { bindings::rdma_dfx_skb_tail_pointer(self.as_ptr()) }
    }

    fn put(&mut self, kind: u32, payload: &[u8]) -> Result {
        let len = payload.len().try_into()?;
        // SAFETY: We may write the message, and `nla_put` checks for room.
        let ret = unsafe {
            bindings::nla_put(self.as_ptr(), kind as c_int, len, payload.as_ptr().cast())
        };
        kernel::error::to_result(ret)
    }
}

/// A reply to a caller who has CAP_NET_ADMIN, by the core's own verdict.
pub(super) struct AdminReply<'a>(Reply<'a>);

impl AdminReply<'_> {
    pub(super) fn tail(&self) -> *mut u8 {
        self.0.tail()
    }

    pub(super) fn len(&self) -> u32 {
        part!(self.0 .0, len).get()
    }

    pub(super) fn put(&mut self, kind: u32, payload: &[u8]) -> Result {
        self.0.put(kind, payload)
    }

    /// Takes back what was added since [`AdminReply::len`] was `len`.
    pub(super) fn trim(&mut self, len: u32) {
        // SAFETY: We may write the message, which is linear. It never grows by this.
        unsafe { bindings::skb_trim(self.0.as_ptr(), len) };
    }

    /// Uses up the room that is left, so that the core's next attribute does not fit. The core
    /// then drops the entry, with these bytes, and starts it again in a new message.
    pub(super) fn exhaust(self) {
        let message = self.0.as_ptr();
        // SAFETY: We may write the message, and take no more than its room.
        unsafe {
            let room = bindings::rdma_dfx_skb_tailroom(message).unsigned_abs();
            bindings::skb_put(message, room)
                .cast::<u8>()
                .write_bytes(0, room as usize);
        }
    }

    /// When this dump first asked, in nanoseconds. `None` in a query for one object.
    pub(super) fn dump_began(&mut self) -> Option<i64> {
        let args = part!(self.0.dump()?, __bindgen_anon_1.args).as_ptr();
        // SAFETY: The dump's mutex is held, and its `args` start as zero. nldev uses the first.
        let [.., began] = unsafe { &mut *args };
        if *began == 0 {
            *began = clock::nanoseconds() as c_long;
        }
        Some(*began as i64)
    }
}

/// The reply to a raw dump, which the core itself allows only with CAP_NET_ADMIN.
pub(crate) struct RawReply<'a>(Reply<'a>);

impl<'a> RawReply<'a> {
    /// # Safety
    ///
    /// `reply` must have been passed to a `fill_res_*_entry_raw` op.
    pub(super) unsafe fn new(reply: Reply<'a>) -> Self {
        Self(reply)
    }

    pub(crate) fn put(mut self, record: &[u8]) -> Result {
        self.0.put(bindings::RDMA_NLDEV_ATTR_RES_RAW, record)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A request to nldev, and how far a dump has come.

use core::slice;

use kernel::prelude::*;

use crate::base::{
    clock,
    live::{part, read, Live},
};
use crate::diag::netlink;
use crate::sys;

/// The attributes of a request.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a>(&'a [u8]);

impl Request<'_> {
    /// # Safety
    ///
    /// `header` must be that of a request whose length netlink has checked, and that stays for the
    /// lifetime of the result.
    pub(crate) unsafe fn from_raw(header: *const sys::nlmsghdr) -> Self {
        // SAFETY: By the contract. No one writes a request.
        let all = unsafe { slice::from_raw_parts(header.cast(), (*header).nlmsg_len as usize) };
        Self(all.get(size_of::<sys::nlmsghdr>()..).unwrap_or_default())
    }

    fn payload(&self, kind: u32) -> Option<&[u8]> {
        let found = netlink::attributes(self.0).filter(|it| it.kind == kind);
        Some(found.last()?.payload)
    }

    /// Whether it has this attribute.
    pub(crate) fn has(self, kind: u32) -> bool {
        self.payload(kind).is_some()
    }

    /// The value of an attribute of 32 bits.
    pub(crate) fn number(self, kind: u32) -> Option<u32> {
        Some(u32::from_ne_bytes(*self.payload(kind)?.first_chunk()?))
    }

    /// Whether it asks for driver details, if it says. rdmatool declines them without `-dd`.
    pub(crate) fn details(self) -> Option<bool> {
        let payload = self.payload(sys::RDMA_NLDEV_ATTR_DRIVER_DETAILS)?;
        Some(*payload.first()? != 0)
    }

    /// Whether our attributes are wanted. An older tool does not say, and gets them.
    pub(crate) fn wants_details(self) -> bool {
        self.details().unwrap_or(true)
    }
}

/// What a dump remembers from one message to the next. It all starts as zero.
#[repr(C)]
pub(crate) struct DumpCursor {
    /// How many objects the core is to skip. This is the one member that the core uses.
    passed: usize,
    /// What we last made that. If the two differ, the core has filled a message since.
    passed_by_us: usize,
    /// The id to go on from.
    next_id: usize,
    is_left_to_core: usize,
    began: i64,
}

static_assert!(size_of::<DumpCursor>() <= size_of::<[c_long; 6]>());

impl DumpCursor {
    /// The id at which we can resume the dump, unless it is the core's.
    pub(crate) fn next_id(&self) -> Option<usize> {
        (self.is_left_to_core == 0 && self.passed == self.passed_by_us).then_some(self.next_id)
    }

    /// Notes how far a message of ours has come. The core can take over from there, if we unload.
    pub(crate) fn advance(&mut self, objects: usize, next_id: usize) {
        self.passed = self.passed.saturating_add(objects);
        (self.passed_by_us, self.next_id) = (self.passed, next_id);
    }

    /// Makes the rest of the dump the core's.
    pub(crate) fn leave_to_core(&mut self) {
        self.is_left_to_core = 1;
    }

    /// When this was first asked, in nanoseconds.
    pub(crate) fn began(&mut self) -> i64 {
        if self.began == 0 {
            self.began = clock::nanoseconds();
        }
        self.began
    }
}

/// A dump of one of restrack's lists.
///
/// # Invariants
///
/// The current task is filling one of its messages during `'a`, and so holds its mutex.
#[derive(Clone, Copy)]
pub(crate) struct Dump<'a>(Live<'a, sys::netlink_callback>);

impl<'a> Dump<'a> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::netlink_callback) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) })
    }

    /// The pointer, for a call into C.
    pub(super) fn as_ptr(self) -> *mut sys::netlink_callback {
        self.0.as_ptr()
    }

    /// What was asked for.
    pub(crate) fn request(self) -> Request<'a> {
        // SAFETY: A dump keeps its request.
        unsafe { Request::from_raw(read!(self.0, nlh)) }
    }

    /// The test that the core makes for each message.
    pub(crate) fn is_for_admin(self) -> bool {
        const CAP_NET_ADMIN: c_int = kernel::bindings::CAP_NET_ADMIN as c_int;
        // SAFETY: A dump keeps the buffer of its request.
        unsafe { sys::netlink_capable(read!(self.0, skb), CAP_NET_ADMIN) }
    }

    /// Looks at its progress, or changes that.
    pub(crate) fn cursor<R>(self, change: impl FnOnce(&mut DumpCursor) -> R) -> R {
        let place: *mut DumpCursor = part!(self.0, __bindgen_anon_1).as_ptr().cast();
        // SAFETY: We hold the dump's mutex, its `args` have the room, and any bits are a `DumpCursor`.
        let mut progress = unsafe { place.read() };
        let result = change(&mut progress);
        // SAFETY: Likewise.
        unsafe { place.write(progress) };
        result
    }
}

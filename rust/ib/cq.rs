// SPDX-License-Identifier: GPL-2.0

//! A completion queue.

use core::{marker::PhantomData, mem::offset_of};

use super::{
    device::{Brand, Device},
    restrack::{id_of, user_of, Kind},
};
use crate::base::live::{part, read, Live};
use crate::diag::fault::User;
use crate::sys;

/// A `struct ib_cq`.
///
/// # Invariants
///
/// The CQ is of a [`Device<'a, D>`]. Its driver has created it, and frees no part of it
/// during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Cq<'a, D>(Live<'a, sys::ib_cq>, PhantomData<D>);

impl<'a, D: Brand> Cq<'a, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_cq) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// The pointer, for a call into C or to find the driver's structure.
    pub(crate) fn as_ptr(self) -> *mut sys::ib_cq {
        self.0.as_ptr()
    }

    /// The core's number for it, unless the core has not listed it.
    pub(crate) fn id(self) -> Option<u32> {
        id_of(part!(self.0, res))
    }

    /// Whether a process made it, and not the kernel.
    pub(crate) fn is_user(self) -> bool {
        !read!(self.0, uobject).is_null()
    }

    /// Who has made it.
    pub(crate) fn user(self) -> User {
        user_of(part!(self.0, res))
    }

    /// How many completions it holds.
    pub(crate) fn capacity(self) -> u32 {
        read!(self.0, cqe).unsigned_abs()
    }

    /// The device that it belongs to.
    pub(crate) fn device(self) -> Device<'a, D> {
        // SAFETY: By the type invariant.
        unsafe { Device::from_raw(read!(self.0, device)) }
    }

    /// A number that no other object has while this one exists.
    pub(crate) fn address(self) -> usize {
        self.as_ptr().addr()
    }
}

/// CQs as a [`Kind`].
pub(crate) enum Cqs {}

// SAFETY: These are the type and the fields that the core uses for it.
unsafe impl Kind for Cqs {
    type Raw = sys::ib_cq;
    type Object<'a, D: Brand> = Cq<'a, D>;

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_CQ;
    const ENTRY: usize = offset_of!(sys::ib_cq, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Cq<'a, D> {
        // SAFETY: By the contract.
        unsafe { Cq::from_raw(raw) }
    }
}

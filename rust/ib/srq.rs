// SPDX-License-Identifier: GPL-2.0

//! A shared receive queue.

use core::{marker::PhantomData, mem::offset_of};

use super::{
    device::Brand,
    restrack::{id_of, Kind},
};
use crate::base::live::{part, read, Live};
use crate::sys;

/// A `struct ib_srq`.
///
/// # Invariants
///
/// The SRQ is of a [`Device<'a, D>`]. Its driver has created it, and does not begin to destroy it
/// during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Srq<'a, D>(Live<'a, sys::ib_srq>, PhantomData<D>);

impl<'a, D: Brand> Srq<'a, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_srq) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// The pointer, for a call into C or to find the driver's structure.
    pub(crate) fn as_ptr(self) -> *mut sys::ib_srq {
        self.0.as_ptr()
    }

    /// The core's number for it, unless the core has not listed it.
    pub(crate) fn id(self) -> Option<u32> {
        id_of(part!(self.0, res))
    }

    /// The address of its PD, which a kernel user may have freed.
    pub(crate) fn pd_address(self) -> usize {
        read!(self.0, pd).addr()
    }
}

/// SRQs as a [`Kind`].
pub(crate) enum Srqs {}

// SAFETY: These are the type and the fields that the core uses for it.
unsafe impl Kind for Srqs {
    type Raw = sys::ib_srq;
    type Object<'a, D: Brand> = Srq<'a, D>;

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_SRQ;
    const ENTRY: usize = offset_of!(sys::ib_srq, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Srq<'a, D> {
        // SAFETY: By the contract.
        unsafe { Srq::from_raw(raw) }
    }
}

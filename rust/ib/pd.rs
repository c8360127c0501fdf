// SPDX-License-Identifier: GPL-2.0

//! A protection domain.

use core::{marker::PhantomData, mem::offset_of};

use super::{
    device::Brand,
    restrack::{user_of, Kind},
};
use crate::base::live::{part, read, Live};
use crate::diag::fault::User;
use crate::sys;

/// A `struct ib_pd`.
///
/// # Invariants
///
/// The PD is of a [`Device<'a, D>`]. Its driver has created it, and does not begin to destroy it
/// during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Pd<'a, D>(Live<'a, sys::ib_pd>, PhantomData<D>);

impl<'a, D: Brand> Pd<'a, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_pd) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// # Safety
    ///
    /// `raw` must be null, or meet the type's invariants.
    pub(crate) unsafe fn nullable(raw: *const sys::ib_pd) -> Option<Self> {
        // SAFETY: By the contract.
        (!raw.is_null()).then(|| unsafe { Self::from_raw(raw) })
    }

    /// The pointer, for a call into C or to find the driver's structure.
    pub(crate) fn as_ptr(self) -> *mut sys::ib_pd {
        self.0.as_ptr()
    }

    /// A number that no other object has while this one exists.
    pub(crate) fn address(self) -> usize {
        self.as_ptr().addr()
    }

    /// The number that the core has given it, which stays while it is being destroyed.
    pub(super) fn last_id(self) -> u32 {
        read!(self.0, res.id)
    }

    /// Whether a process made it, and not the kernel.
    pub(crate) fn is_user(self) -> bool {
        read!(self.0, res.user)
    }

    /// Who has made it.
    pub(crate) fn user(self) -> User {
        user_of(part!(self.0, res))
    }
}

/// PDs as a [`Kind`].
pub(crate) enum Pds {}

// SAFETY: These are the type and the fields that the core uses for it.
unsafe impl Kind for Pds {
    type Raw = sys::ib_pd;
    type Object<'a, D: Brand> = Pd<'a, D>;

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_PD;
    const ENTRY: usize = offset_of!(sys::ib_pd, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Pd<'a, D> {
        // SAFETY: By the contract.
        unsafe { Pd::from_raw(raw) }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A memory region.

use core::{marker::PhantomData, mem::offset_of};

use kernel::page::PAGE_SIZE;

use super::{
    device::{Brand, Device},
    restrack::Kind,
};
use crate::base::live::{read, Live};
use crate::diag::mr_settings::{page_bytes, Backing, Extent, MrSettings};
use crate::sys;

/// A `struct ib_mr`.
///
/// # Invariants
///
/// The MR is of a [`Device<'a, D>`], and the core has filled in its part. During `'a`, its driver
/// does not begin to free it.
#[derive(Clone, Copy)]
pub(crate) struct Mr<'a, D>(Live<'a, sys::ib_mr>, PhantomData<D>);

impl<'a, D: Brand> Mr<'a, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_mr) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// The address of its PD, which a rereg may change and a kernel user may have freed.
    pub(crate) fn pd_address(self) -> usize {
        read!(self.0, pd).addr()
    }

    /// Its length in bytes.
    pub(crate) fn length(self) -> u64 {
        read!(self.0, length)
    }

    /// The device that it belongs to.
    pub(crate) fn device(self) -> Device<'a, D> {
        // SAFETY: By the type invariant.
        unsafe { Device::from_raw(read!(self.0, device)) }
    }

    /// A number that no other object has while this one exists.
    pub(crate) fn address(self) -> usize {
        self.0.as_ptr().addr()
    }

    /// The number that the core has given it, if it did. That stays while it is being destroyed.
    pub(super) fn last_id(self) -> Option<u32> {
        (read!(self.0, res.type_) == Mrs::TYPE).then(|| read!(self.0, res.id))
    }

    /// Whether it is of a process's memory or of a dmabuf.
    pub(crate) fn is_user_memory(self) -> bool {
        read!(self.0, type_) == sys::IB_MR_TYPE_USER
    }

    /// Its memory, if its driver keeps the core's range up to date.
    pub(crate) fn extent(self, is_on_demand: bool) -> Extent {
        let pinned = match self.is_user_memory() && !is_on_demand {
            true => page_bytes(read!(self.0, iova), self.length(), PAGE_SIZE as u64),
            false => 0,
        };
        Extent {
            length: Some(self.length()),
            pinned: Some(pinned),
        }
    }

    /// What the core can tell of a process's MR. On some paths it leaves the range at 0.
    pub(crate) fn recall_settings(self) -> MrSettings {
        let if_set = |number| Some(number).filter(|&number| number != 0);
        MrSettings {
            iova: if_set(read!(self.0, iova)),
            len: if_set(self.length()),
            access: None,
            backing: self.device().only_pins().then_some(Backing::Pinned),
        }
    }

    /// Whether it is a PD's own MR for all of memory, which no verb registered.
    pub(crate) fn is_internal(self) -> bool {
        read!(self.0, type_) == sys::IB_MR_TYPE_DMA
    }

    /// The part of it that its driver made.
    pub(crate) fn driver_part(self) -> DriverMr<'a, D> {
        DriverMr(self.0, PhantomData)
    }
}

/// MRs as a [`Kind`].
pub(crate) enum Mrs {}

// SAFETY: These are the type and the fields that the core uses for it.
unsafe impl Kind for Mrs {
    type Raw = sys::ib_mr;
    type Object<'a, D: Brand> = Mr<'a, D>;

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_MR;
    const ENTRY: usize = offset_of!(sys::ib_mr, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Mr<'a, D> {
        // SAFETY: By the contract.
        unsafe { Mr::from_raw(raw) }
    }
}

/// An MR as its driver's op returns it, whose device, PD and length the core has yet to set.
///
/// # Invariants
///
/// The driver `D` has made the MR, and does not begin to free it during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct DriverMr<'a, D>(Live<'a, sys::ib_mr>, PhantomData<D>);

impl<D: Brand> DriverMr<'_, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_mr) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// The pointer, to find the driver's structure.
    pub(crate) fn as_ptr(self) -> *mut sys::ib_mr {
        self.0.as_ptr()
    }
}

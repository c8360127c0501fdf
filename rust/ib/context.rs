// SPDX-License-Identifier: GPL-2.0

//! A process's context on a device.

use core::{mem::offset_of, ptr};

use super::{device::Brand, restrack::Kind};
use crate::base::live::{read, Live};
use crate::sys;

/// Contexts as a [`Kind`]. All that we need of one is in the core's list, so it has no wrapper.
pub(crate) enum Contexts {}

// SAFETY: These are the type and the fields that the core uses for it.
unsafe impl Kind for Contexts {
    type Raw = sys::ib_ucontext;
    type Object<'a, D: Brand> = ();

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_CTX;
    const ENTRY: usize = offset_of!(sys::ib_ucontext, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    fn uobject(_: Live<'_, Self::Raw>) -> *mut sys::ib_uobject {
        ptr::null_mut()
    }

    unsafe fn wrap<'a, D: Brand>(_: *const Self::Raw) -> Self::Object<'a, D> {}
}

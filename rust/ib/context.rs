// SPDX-License-Identifier: GPL-2.0

//! A process's context on a device.

use core::mem::offset_of;

use kernel::bindings::{xa_find, XA_PRESENT};

use super::{
    device::Brand,
    restrack::{id_of, Kind, Listed},
};
use crate::base::{
    live::{part, read, Live},
    rcu::Rcu,
};
use crate::sys;

/// The core's number for the context of a uobject.
///
/// # Safety
///
/// `uobject` must be null, or one that uverbs does not destroy meanwhile. That of a listed object
/// need not be: uverbs frees it even if the driver refuses to destroy the object.
pub(crate) unsafe fn context_id(uobject: *const sys::ib_uobject) -> Option<u32> {
    // SAFETY: By the contract, and uverbs destroys a context after all of its uobjects.
    let context = unsafe { Live::nullable(read!(Live::nullable(uobject)?, context)) }?;
    id_of(part!(context, res))
}

impl<D: Brand> Listed<'_, Contexts, D> {
    /// Visits the address of each object that has a handle here. Nothing keeps those alive.
    pub(crate) fn for_each_object(self, mut visit: impl FnMut(usize, Rcu<'_>)) {
        self.for_each_handle(|uobject, rcu| visit(read!(uobject, object).addr(), rcu));
    }

    /// How many handles it has for objects of one of uverbs' types, which may be a driver's own.
    #[cfg(mlx5)]
    pub(crate) fn count_handles(self, wanted: u32) -> u64 {
        let mut count = 0;
        self.for_each_handle(|uobject, _| {
            // SAFETY: A uobject has its type before it has a handle. The types live as long as
            // uverbs' device, which the context's file holds.
            let kind = unsafe { Live::new(read!(uobject, uapi_object)) };
            count += u64::from(read!(kind, id) == wanted);
        });
        count
    }

    fn for_each_handle(self, mut visit: impl FnMut(Live<'_, sys::ib_uobject>, Rcu<'_>)) {
        // SAFETY: A context has its file from before it is listed, and the file outlives it.
        let file = unsafe { Live::new(read!(Live::new(self.as_ptr()), ufile)) };
        let handles = part!(file, idr).as_ptr().cast();
        let mut handle = 0;
        let mut visit_next = |rcu: Rcu<'_>| {
            // SAFETY: The table lives as long as the file, and its uobjects are freed through RCU.
            let uobject = unsafe {
                let found = xa_find(handles, &mut handle, usize::MAX, XA_PRESENT);
                Live::<sys::ib_uobject>::nullable(found.cast())
            }?;
            visit(uobject, rcu);
            handle = handle.wrapping_add(1);
            Some(())
        };
        while Rcu::read(&mut visit_next).is_some() {}
    }
}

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

    unsafe fn wrap<'a, D: Brand>(_: *const Self::Raw) -> Self::Object<'a, D> {}
}

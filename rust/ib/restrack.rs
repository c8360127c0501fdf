// SPDX-License-Identifier: GPL-2.0

//! The core's lists of a device's objects, which `rdma res` shows.

use core::{marker::PhantomData, ops::ControlFlow};

use kernel::{
    bindings::{xa_find, xa_get_mark, xa_lock, xa_unlock, xarray, XA_PRESENT},
    error::from_err_ptr,
};

use super::device::{Brand, Device, Registered};
use crate::base::{
    live::{read, Live},
    process,
    rcu::Rcu,
};
use crate::diag::fault::User;
use crate::sys;

/// A kind of object that the core lists.
///
/// # Safety
///
/// Each restrack entry of type `TYPE` must lie in a `Raw`, at the offset `ENTRY`. `device` must
/// return the object's own.
pub(crate) unsafe trait Kind: 'static {
    /// The core's structure.
    type Raw;

    /// Our wrapper around it.
    type Object<'a, D: Brand>: Copy;

    /// The core's number for the kind.
    const TYPE: sys::rdma_restrack_type;

    /// The offset of the restrack entry in the core's structure.
    const ENTRY: usize;

    /// The object's device.
    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device;

    /// # Safety
    ///
    /// `raw` must meet the wrapper's invariants.
    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Self::Object<'a, D>;
}

/// The core's number for an object, unless it has not listed it.
pub(crate) fn id_of(entry: Live<'_, sys::rdma_restrack_entry>) -> Option<u32> {
    read!(entry, valid).then(|| read!(entry, id))
}

/// Who has made an object. It works in any context.
pub(crate) fn user_of(entry: Live<'_, sys::rdma_restrack_entry>) -> User {
    Rcu::read(|_| {
        let (task, name) = (read!(entry, task), read!(entry, kern_name));
        let mut user = User::default();
        if !task.is_null() {
            // SAFETY: The entry holds a reference, and the last one's end frees a task through RCU.
            user = unsafe { process::user_of(task) };
        } else if !name.is_null() {
            // The name lies in the module that has made the object. That may have been unloaded, if
            // the driver refused to destroy the object.
            for (offset, to) in user.name.iter_mut().enumerate() {
                let from = name.wrapping_add(offset).cast();
                // SAFETY: It takes any address, and writes one byte.
                let error =
                    unsafe { sys::copy_from_kernel_nofault((&raw mut *to).cast(), from, 1) };
                if error != 0 || *to == 0 {
                    break;
                }
            }
        }
        user
    })
}

/// The signal that the process which has made an object is dying of or has died of, if any.
pub(super) fn deadly_signal_of(entry: Live<'_, sys::rdma_restrack_entry>) -> Option<u32> {
    Rcu::read(|_| {
        let task = Some(read!(entry, task)).filter(|task| !task.is_null())?;
        // SAFETY: The entry holds a reference, and the last one's end frees a task through RCU.
        unsafe { process::deadly_signal(task) }
    })
}

/// An object that is held through the core's list.
///
/// # Invariants
///
/// Someone holds a reference on the restrack entry for `'a`, so the object is complete, and its
/// destruction cannot begin. Its device meets the invariants of [`Registered<'a, D>`].
pub(crate) struct Listed<'a, K: Kind, D>(Live<'a, K::Raw>, PhantomData<D>);

impl<K: Kind, D> Clone for Listed<'_, K, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Kind, D> Copy for Listed<'_, K, D> {}

impl<'a, K: Kind, D: Brand> Listed<'a, K, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const K::Raw) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// # Safety
    ///
    /// `entry` must be of this kind, and its object must meet the type's invariants.
    pub(crate) unsafe fn from_entry(entry: *const sys::rdma_restrack_entry) -> Self {
        // SAFETY: By the contract, and by that of `Kind`.
        unsafe { Self::from_raw(entry.byte_sub(K::ENTRY).cast()) }
    }

    /// The pointer, for a call into C.
    pub(crate) fn as_ptr(self) -> *mut K::Raw {
        self.0.as_ptr()
    }

    /// The object itself.
    pub(crate) fn object(self) -> K::Object<'a, D> {
        // SAFETY: By the type invariant.
        unsafe { K::wrap(self.as_ptr()) }
    }

    /// The object's device.
    pub(crate) fn registered(self) -> Registered<'a, D> {
        // SAFETY: By the type invariant.
        unsafe { Registered::new(Device::from_raw(K::device(self.0))) }
    }

    fn entry(self) -> Live<'a, sys::rdma_restrack_entry> {
        // SAFETY: By the contract of `Kind`.
        unsafe { Live::new(self.as_ptr().byte_add(K::ENTRY).cast()) }
    }

    /// The pointer to its restrack entry, for a call into C.
    pub(crate) fn entry_ptr(self) -> *mut sys::rdma_restrack_entry {
        self.entry().as_ptr()
    }

    /// Whether the core lists it only for a request that asks for details.
    pub(crate) fn is_driver_detail(self) -> bool {
        let list = self.registered().device().list::<K>();
        // SAFETY: The list lives as long as the device.
        unsafe { xa_get_mark(list, self.id() as usize, sys::RDMA_DFX_RESTRACK_DD) }
    }

    /// The core's number for the object.
    pub(crate) fn id(self) -> u32 {
        read!(self.entry(), id)
    }

    /// Whether a process made it, and not the kernel.
    pub(crate) fn is_user(self) -> bool {
        read!(self.entry(), user)
    }

    /// The process that made it, if that still runs and the caller's pid namespace can see it.
    pub(crate) fn owner_pid(self) -> Option<u32> {
        let task = read!(self.entry(), task);
        // SAFETY: A restrack entry holds a reference on its task.
        let pid = (!task.is_null()).then(|| unsafe { sys::rdma_dfx_task_tgid_vnr(task) })?;
        u32::try_from(pid).ok().filter(|&pid| pid != 0)
    }
}

impl<D: Brand> Device<'_, D> {
    /// The list of one kind, which lives as long as the device.
    pub(crate) fn list<K: Kind>(self) -> *mut xarray {
        // SAFETY: There is a root for each kind from `ib_alloc_device` until the device is freed.
        unsafe { (&raw mut (*self.restrack_roots().add(K::TYPE as usize)).xa).cast() }
    }
}

impl<D: Brand> Registered<'_, D> {
    /// Looks at the listed object with this id, if there is one. It is for task context only.
    pub(crate) fn find<K: Kind>(self, id: u32, look: impl FnOnce(Listed<'_, K, D>)) {
        // SAFETY: The device has its lists.
        let entry = unsafe { sys::rdma_restrack_get_byid(self.device().as_ptr(), K::TYPE, id) };
        if let Ok(entry) = from_err_ptr(entry) {
            // SAFETY: We hold the entry, which is from this device's list of this kind.
            look(unsafe { Listed::from_entry(entry) });
            // SAFETY: This is the reference from above.
            unsafe { sys::rdma_restrack_put(entry) };
        }
    }

    /// Visits each listed object of one kind. `visit` may sleep if the caller may.
    pub(crate) fn for_each<K: Kind>(self, mut visit: impl FnMut(Listed<'_, K, D>)) {
        self.walk::<K, ()>(0, |object| {
            visit(object);
            ControlFlow::Continue(())
        });
    }

    /// Likewise in the order of their ids, from this one on, until `visit` gives a reason to stop.
    pub(crate) fn walk<K: Kind, R>(
        self,
        mut id: usize,
        mut visit: impl FnMut(Listed<'_, K, D>) -> ControlFlow<R>,
    ) -> Option<R> {
        let list = self.device().list::<K>();
        loop {
            // SAFETY: An entry is removed under the lock, before it is freed.
            let (entry, held) = unsafe {
                xa_lock(list);
                let entry: *mut sys::rdma_restrack_entry =
                    xa_find(list, &mut id, usize::MAX, XA_PRESENT).cast();
                let held = !entry.is_null() && sys::rdma_restrack_get(entry) != 0;
                xa_unlock(list);
                (entry, held)
            };
            if entry.is_null() {
                return None;
            }
            if held {
                // SAFETY: We hold the entry, which is from this device's list of this kind.
                let next = visit(unsafe { Listed::from_entry(entry) });
                // SAFETY: This is the reference from above.
                unsafe { sys::rdma_restrack_put(entry) };
                if let ControlFlow::Break(reason) = next {
                    return Some(reason);
                }
            }
            id = id.wrapping_add(1);
        }
    }
}

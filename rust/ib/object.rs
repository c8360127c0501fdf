// SPDX-License-Identifier: GPL-2.0

//! The core's devices and objects.
//!
//! An object here has been through its driver's create op and not yet through its destroy op, and
//! what it refers to (its device, PD and so on) is then alive too.

use kernel::{container_of, error::from_err_ptr, fmt, prelude::*, str::BStr};

use super::{part, read, Live};
use crate::bindings;

pub(crate) type Device<'a> = Live<'a, bindings::ib_device>;
pub(crate) type Qp<'a> = Live<'a, bindings::ib_qp>;
pub(crate) type Mr<'a> = Live<'a, bindings::ib_mr>;
pub(crate) type Cq<'a> = Live<'a, bindings::ib_cq>;
pub(crate) type Srq<'a> = Live<'a, bindings::ib_srq>;
pub(crate) type Pd<'a> = Live<'a, bindings::ib_pd>;
pub(super) type Context<'a> = Live<'a, bindings::ib_ucontext>;
pub(super) type Resource<'a> = Live<'a, bindings::rdma_restrack_entry>;

/// A kind of object that the core lists in `rdma res`.
pub(crate) trait Tracked: Sized {
    const KIND: bindings::rdma_restrack_type;

    fn device(object: Live<'_, Self>) -> Device<'_>;

    fn resource(object: Live<'_, Self>) -> Resource<'_>;

    /// # Safety
    ///
    /// `resource` must be of this kind.
    unsafe fn of(resource: Resource<'_>) -> Live<'_, Self>;
}

macro_rules! tracked {
    ($($object:ident = $kind:ident,)+) => {$(
        impl Tracked for bindings::$object {
            const KIND: bindings::rdma_restrack_type = bindings::$kind;

            fn device(object: Live<'_, Self>) -> Device<'_> {
                // SAFETY: A device outlives its objects.
                unsafe { Live::new(read!(object, device)) }
            }

            fn resource(object: Live<'_, Self>) -> Resource<'_> {
                part!(object, res)
            }

            unsafe fn of(resource: Resource<'_>) -> Live<'_, Self> {
                // SAFETY: An entry of this kind is the `res` of such an object.
                unsafe { Live::new(container_of!(resource.as_ptr(), Self, res)) }
            }
        }
    )+};
}

tracked! {
    ib_qp = RDMA_RESTRACK_QP,
    ib_mr = RDMA_RESTRACK_MR,
    ib_cq = RDMA_RESTRACK_CQ,
    ib_srq = RDMA_RESTRACK_SRQ,
    ib_pd = RDMA_RESTRACK_PD,
    ib_ucontext = RDMA_RESTRACK_CTX,
}

impl<'a, T: Tracked> Live<'a, T> {
    pub(crate) fn device(self) -> Device<'a> {
        T::device(self)
    }

    pub(crate) fn is_user(self) -> bool {
        read!(T::resource(self), user)
    }

    /// The core's number for the object, unless it failed to list it.
    pub(super) fn id(self) -> Option<u32> {
        let resource = T::resource(self);
        read!(resource, valid).then(|| read!(resource, id))
    }
}

/// # Safety
///
/// `uobject` must be null, or the `uobject` of an object that the core still lists.
unsafe fn context_id(uobject: *mut bindings::ib_uobject) -> Option<u32> {
    // SAFETY: uverbs unlists an object before it lets go of its uobject.
    let uobject = unsafe { Live::nullable(uobject) }?;
    // SAFETY: It destroys a context after all of its uobjects.
    unsafe { Context::nullable(read!(uobject, context)) }?.id()
}

// Each wrapper of a uobject starts with it, so a cast finds it.
static_assert!(core::mem::offset_of!(bindings::ib_uqp_object, uevent.uobject) == 0);
static_assert!(core::mem::offset_of!(bindings::ib_ucq_object, uevent.uobject) == 0);
static_assert!(core::mem::offset_of!(bindings::ib_usrq_object, uevent.uobject) == 0);

impl<'a> Qp<'a> {
    pub(crate) fn number(self) -> u32 {
        read!(self, qp_num)
    }

    /// The receiving end of XRC has none.
    pub(super) fn pd(self) -> Option<Pd<'a>> {
        // SAFETY: A QP holds a use count on its PD.
        unsafe { Live::nullable(read!(self, pd)) }
    }
}

/// A kind of object that can belong to a context.
pub(super) trait InContext: Tracked {
    fn uobject(object: Live<'_, Self>) -> *mut bindings::ib_uobject;
}

impl InContext for bindings::ib_qp {
    fn uobject(qp: Qp<'_>) -> *mut bindings::ib_uobject {
        read!(qp, uobject).cast()
    }
}

impl InContext for bindings::ib_cq {
    fn uobject(cq: Cq<'_>) -> *mut bindings::ib_uobject {
        read!(cq, uobject).cast()
    }
}

impl InContext for bindings::ib_srq {
    fn uobject(srq: Srq<'_>) -> *mut bindings::ib_uobject {
        read!(srq, uobject).cast()
    }
}

impl InContext for bindings::ib_mr {
    fn uobject(mr: Mr<'_>) -> *mut bindings::ib_uobject {
        // A fast-registration MR keeps a list head in the same place.
        if read!(mr, type_) == bindings::IB_MR_TYPE_USER {
            read!(mr, __bindgen_anon_1.uobject)
        } else {
            core::ptr::null_mut()
        }
    }
}

/// The id of the context that owns a listed object.
pub(super) fn owning_context<T: InContext>(object: Live<'_, T>) -> Option<u32> {
    object.id()?;
    // SAFETY: An object with an id is listed, and whoever lends it to us holds its entry.
    unsafe { context_id(T::uobject(object)) }
}

impl Device<'_> {
    /// Not for use as a Rust string: a rename writes it in place. It always ends in a NUL.
    pub(super) fn name_ptr(self) -> *const c_char {
        part!(self, name).as_ptr().cast()
    }

    /// The VLAN of an entry of a port's GID table, or 4095. `None` if the entry is gone.
    pub(crate) fn vlan_id(self, port: u32, gid_index: u8) -> Option<u16> {
        // SAFETY: The device is alive, and the core checks the port and the index.
        let gid = unsafe { bindings::rdma_get_gid_attr(self.as_ptr(), port, gid_index.into()) };
        let gid = from_err_ptr(gid.cast_mut()).ok()?;
        let mut vlan = 0;
        // SAFETY: We hold a reference on `gid`, and the MAC address is optional.
        let failed =
            unsafe { bindings::rdma_read_gid_l2_fields(gid, &mut vlan, core::ptr::null_mut()) };
        // SAFETY: This is the reference from above.
        unsafe { bindings::rdma_put_gid_attr(gid) };
        (failed == 0).then_some(vlan & 0xfff)
    }

    /// The table of the listed objects of one kind.
    pub(super) fn listed<T: Tracked>(self) -> *mut kernel::bindings::xarray {
        // SAFETY: `res` has a root for each kind from `ib_alloc_device` until the device is freed.
        unsafe { (&raw mut (*read!(self, res).add(T::KIND as usize)).xa).cast() }
    }

    /// Visits each listed object of one kind. `visit` may sleep if the caller may.
    pub(super) fn for_each<T: Tracked>(self, mut visit: impl FnMut(Live<'_, T>)) {
        use kernel::bindings::{xa_find, xa_lock, xa_unlock, XA_PRESENT};

        let table = self.listed::<T>();
        let mut id = 0;
        loop {
            // SAFETY: An entry is removed under the lock, before it is freed. With a reference on
            // it, its object is not handed to the driver's destroy op.
            let (entry, held) = unsafe {
                xa_lock(table);
                let entry: *mut bindings::rdma_restrack_entry =
                    xa_find(table, &mut id, usize::MAX, XA_PRESENT).cast();
                let held = !entry.is_null() && bindings::rdma_restrack_get(entry) != 0;
                xa_unlock(table);
                (entry, held)
            };
            if entry.is_null() {
                return;
            }
            if held {
                // SAFETY: We hold the entry, which is from the table of this kind.
                visit(unsafe { T::of(Live::new(entry)) });
                // SAFETY: This is the reference from above.
                unsafe { bindings::rdma_restrack_put(entry) };
            }
            id = id.wrapping_add(1);
        }
    }
}

impl fmt::Display for Device<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = read!(*self, name);
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        fmt::Display::fmt(BStr::from_bytes(name), f)
    }
}

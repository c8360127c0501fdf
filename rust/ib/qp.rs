// SPDX-License-Identifier: GPL-2.0

//! A queue pair.

use core::{marker::PhantomData, mem::offset_of};

use kernel::container_of;

use super::{
    cq::Cq,
    device::{Brand, Device},
    pd::Pd,
    restrack::{deadly_signal_of, user_of, Kind},
    srq::Srq,
};
use crate::base::live::{part, read, Live};
use crate::diag::{column::Gid, fault::User, request::Route, verbs::QpType, words::Word};
use crate::sys;

/// A `struct ib_qp`.
///
/// # Invariants
///
/// The QP is of a [`Device<'a, D>`]. Its driver has created it, and frees no part of it
/// during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Qp<'a, D>(Live<'a, sys::ib_qp>, PhantomData<D>);

impl<'a, D: Brand> Qp<'a, D> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::ib_qp) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) }, PhantomData)
    }

    /// The pointer, for a call into C or to find the driver's structure.
    pub(crate) fn as_ptr(self) -> *mut sys::ib_qp {
        self.0.as_ptr()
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

    /// Its PD. The receiving end of XRC has none.
    pub(crate) fn pd(self) -> Option<Pd<'a, D>> {
        let pd = read!(self.0, pd);
        // SAFETY: A QP holds a use count on its PD.
        (!pd.is_null()).then(|| unsafe { Pd::from_raw(pd) })
    }

    /// Its QPN.
    pub(crate) fn number(self) -> u32 {
        read!(self.0, qp_num)
    }

    /// Its transport. The types that are private to a driver count as one.
    pub(crate) fn transport(self) -> QpType {
        QpType::from_number(read!(self.0, qp_type)).unwrap_or(QpType::Driver)
    }

    /// Whether a process made it, and not the kernel.
    pub(crate) fn is_user(self) -> bool {
        read!(self.0, res.user)
    }

    /// Whether the core lists it. mlx5 makes some that it does not, and whose numbers mean nothing.
    pub(crate) fn is_tracked(self) -> bool {
        // SAFETY: The entry is part of the QP.
        unsafe { sys::rdma_dfx_is_tracked(part!(self.0, res).as_ptr()) }
    }

    /// Who has made it. In the kernel that is its PD's owner, for whom rdma_cm often acts.
    pub(crate) fn user(self) -> User {
        match self.pd().filter(|_| !self.is_user()) {
            Some(pd) => pd.user(),
            None => user_of(part!(self.0, res)),
        }
    }

    /// The signal that its process is dying of or has died of, if any.
    pub(crate) fn owners_deadly_signal(self) -> Option<u32> {
        deadly_signal_of(part!(self.0, res))
    }

    /// Its send CQ and its receive CQ. Each end of XRC lacks one or both.
    pub(crate) fn cqs(self) -> [Option<Cq<'a, D>>; 2] {
        [read!(self.0, send_cq), read!(self.0, recv_cq)]
            // SAFETY: A QP holds a use count on its CQs.
            .map(|cq| (!cq.is_null()).then(|| unsafe { Cq::from_raw(cq) }))
    }

    /// The SRQ that it receives through, if any.
    pub(crate) fn srq(self) -> Option<Srq<'a, D>> {
        let srq = read!(self.0, srq);
        // SAFETY: A QP holds a use count on its SRQ.
        (!srq.is_null()).then(|| unsafe { Srq::from_raw(srq) })
    }

    /// The core's numbers for its send CQ, its receive CQ and its SRQ.
    pub(crate) fn queue_ids(self) -> [Option<u32>; 3] {
        let [send, receive] = self.cqs().map(|cq| cq.and_then(Cq::id));
        [send, receive, self.srq().and_then(Srq::id)]
    }

    /// The way from an entry of its port's GID table to another address. It does not sleep.
    pub(crate) fn route(self, gid_index: u8, destination: Gid) -> Route {
        self.device()
            .route(read!(self.0, port), gid_index, destination)
    }

    /// The VLAN of an entry of its port's GID table, or 4095. It is `None` if the entry is gone.
    pub(crate) fn vlan_id(self, gid_index: u8) -> Option<u16> {
        self.device().vlan_id(read!(self.0, port), gid_index)
    }
}

/// QPs as a [`Kind`].
pub(crate) enum Qps {}

// SAFETY: These are the type and the fields that the core uses for it.
unsafe impl Kind for Qps {
    type Raw = sys::ib_qp;
    type Object<'a, D: Brand> = Qp<'a, D>;

    const TYPE: sys::rdma_restrack_type = sys::RDMA_RESTRACK_QP;
    const ENTRY: usize = offset_of!(sys::ib_qp, res);

    fn device(raw: Live<'_, Self::Raw>) -> *mut sys::ib_device {
        read!(raw, device)
    }

    fn uobject(raw: Live<'_, Self::Raw>) -> *mut sys::ib_uobject {
        kernel::static_assert!(offset_of!(sys::ib_uqp_object, uevent.uobject) == 0);
        read!(raw, uobject).cast()
    }

    // The receiving end of XRC belongs to the kernel, and each process that uses it has a handle.
    fn with_uobject<R>(
        raw: Live<'_, Self::Raw>,
        look: impl FnOnce(*mut sys::ib_uobject) -> R,
    ) -> R {
        if read!(raw, qp_type) != sys::IB_QPT_XRC_TGT {
            return look(Self::uobject(raw));
        }
        let handles = part!(raw, open_list);
        // SAFETY: The core sets a QP's device first of all, and has initialised its lock. A handle
        // leaves the list under that lock, before it or its uobject is freed.
        unsafe {
            part!(Live::new(read!(raw, device)), qp_open_list_lock).with_irqsave(|| {
                // The list is still zero just after the QP is made. Its oldest handle is the last.
                let oldest = read!(handles, prev);
                if oldest.is_null() || oldest == handles.as_ptr() {
                    return look(core::ptr::null_mut());
                }
                look(Self::uobject(Live::new(container_of!(
                    oldest,
                    sys::ib_qp,
                    open_list
                ))))
            })
        }
    }

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Qp<'a, D> {
        // SAFETY: By the contract.
        unsafe { Qp::from_raw(raw) }
    }
}

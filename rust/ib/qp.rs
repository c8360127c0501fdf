// SPDX-License-Identifier: GPL-2.0

//! A queue pair.

use core::{marker::PhantomData, mem::offset_of};

use kernel::container_of;

use super::{
    context::context_id,
    cq::Cq,
    device::{Brand, Device},
    restrack::{deadly_signal_of, user_of, Kind, Listed},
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

    /// The address of its PD, which a kernel user may have freed. The receiving end of XRC has 0.
    pub(crate) fn pd_address(self) -> usize {
        read!(self.0, pd).addr()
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

    /// Who has made it. In the kernel that is often rdma_cm, on behalf of another module.
    pub(crate) fn maker(self) -> User {
        user_of(part!(self.0, res))
    }

    /// The signal that its process is dying of or has died of, if any.
    pub(crate) fn owners_deadly_signal(self) -> Option<u32> {
        deadly_signal_of(part!(self.0, res))
    }

    /// Its send CQ and its receive CQ. Each end of XRC lacks one or both.
    pub(crate) fn cqs(self) -> [Option<Cq<'a, D>>; 2] {
        [read!(self.0, send_cq), read!(self.0, recv_cq)]
            // SAFETY: A QP holds a use count on its CQs, and the core frees none that is in use.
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

impl<D: Brand> Listed<'_, Qps, D> {
    /// The context that has had the QP open longest, if it is the receiving end of XRC.
    ///
    /// Such a QP belongs to the kernel, and each process that uses it has a handle.
    pub(crate) fn context_of_oldest_handle(self) -> Option<u32> {
        kernel::static_assert!(offset_of!(sys::ib_uqp_object, uevent.uobject) == 0);
        let qp = self.object().0;
        let handles = part!(qp, open_list);
        // SAFETY: The core sets a QP's device first of all, and has initialised its lock. A handle
        // leaves the list under that lock before uverbs destroys its uobject, and no driver can
        // refuse that.
        unsafe {
            part!(Live::new(read!(qp, device)), qp_open_list_lock).with_irqsave(|| {
                // Any other QP's list stays zero. The oldest handle is the last.
                let oldest = Some(read!(handles, prev))
                    .filter(|&link| !link.is_null() && link != handles.as_ptr())?;
                let handle = Live::new(container_of!(oldest, sys::ib_qp, open_list));
                context_id(read!(handle, uobject).cast())
            })
        }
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

    unsafe fn wrap<'a, D: Brand>(raw: *const Self::Raw) -> Qp<'a, D> {
        // SAFETY: By the contract.
        unsafe { Qp::from_raw(raw) }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Whom each PD and each CQ belongs to, and through its PD each QP, MR and SRQ.
//!
//! The core's own pointers cannot be followed for this. An object whose driver refuses to destroy
//! it stays listed, while uverbs frees its uobject and its context, or a kernel user frees its PD.
//! So we note the owner while it is certainly there, and later use those pointers only as keys.

use kernel::{new_mutex, prelude::*, sync::Mutex};

use crate::base::{map::AddressMap, rcu::Rcu, shared::Shared};
use crate::diag::{fault::User, verbs::QpType};
use crate::ib::{
    context::Contexts,
    cq::{Cq, Cqs},
    device::{Brand, Device, Registered},
    mr::Mr,
    pd::{Pd, Pds},
    qp::{Qp, Qps},
    restrack::Listed,
    srq::Srqs,
};

/// No context has this id, as the core's ids have 32 bits.
const NO_CONTEXT: u64 = u64::MAX;

struct Entry {
    /// The address of the object's device.
    device: usize,
    /// The core's number for the object's context.
    context: Shared<u64>,
    /// Who has made the object, if it is a PD of the kernel's.
    kernel_user: Option<User>,
}

/// The PDs, and the processes' CQs, of every device, by address.
static OWNERS: AddressMap<Entry, 1024> = AddressMap::new();

fn context_at(address: usize) -> Option<u32> {
    Rcu::read(|rcu| OWNERS.get(address, rcu)?.context.get().try_into().ok())
}

/// The core's number for the context of a process's QP.
pub(crate) fn context_of_qp<D: Brand>(qp: Listed<'_, Qps, D>) -> Option<u32> {
    match qp.object().transport() {
        QpType::XrcTarget => qp.context_of_oldest_handle(),
        _ => context_at(qp.object().pd_address()).filter(|_| qp.is_user()),
    }
}

/// Likewise for an MR.
pub(crate) fn context_of_mr<D: Brand>(mr: Mr<'_, D>) -> Option<u32> {
    context_at(mr.pd_address()).filter(|_| mr.is_user_memory())
}

/// Likewise for an SRQ.
pub(crate) fn context_of_srq<D: Brand>(srq: Listed<'_, Srqs, D>) -> Option<u32> {
    context_at(srq.object().pd_address()).filter(|_| srq.is_user())
}

/// Likewise for a CQ.
pub(crate) fn context_of_cq<D: Brand>(cq: Cq<'_, D>) -> Option<u32> {
    context_at(cq.address())
}

/// Who uses a QP. In the kernel that is its PD's owner, since rdma_cm often makes the QP for it.
///
/// It works in any context.
pub(crate) fn user_of_qp<D: Brand>(qp: Qp<'_, D>) -> User {
    let of_pd = Rcu::read(|rcu| OWNERS.get(qp.pd_address(), rcu)?.kernel_user);
    of_pd.unwrap_or_else(|| qp.maker())
}

/// One device's part of [`OWNERS`].
#[pin_data]
pub(crate) struct DeviceOwners {
    device: usize,
    /// It turns false when we detach. The lock is also held to add or remove an entry of this device.
    #[pin]
    is_open: Mutex<bool>,
}

impl DeviceOwners {
    /// Starts with no object.
    pub(crate) fn new<D: Brand>(device: Device<'_, D>) -> impl PinInit<Self> {
        let device = device.address();
        pin_init!(Self { device, is_open <- new_mutex!(true) })
    }

    /// An object stays without an owner if memory is short.
    fn add(&self, address: usize, context: Option<u32>, kernel_user: Option<User>) {
        let is_open = self.is_open.lock();
        if *is_open && Rcu::read(|rcu| OWNERS.get(address, rcu).is_none()) {
            let entry = Entry {
                device: self.device,
                context: Shared::new(context.map_or(NO_CONTEXT, u64::from)),
                kernel_user,
            };
            let _ = OWNERS.insert(address, entry);
        }
    }

    /// Notes the owner of a PD.
    pub(crate) fn add_pd<D: Brand>(&self, pd: Pd<'_, D>, context: Option<u32>) {
        self.add(pd.address(), context, (!pd.is_user()).then(|| pd.user()));
    }

    /// Notes the context of a process's CQ.
    pub(crate) fn add_cq<D: Brand>(&self, cq: Cq<'_, D>, context: Option<u32>) {
        if cq.is_user() {
            self.add(cq.address(), context, None);
        }
    }

    /// Notes the owners of the objects that were there before us, by asking each living context.
    pub(crate) fn add_older<D: Brand>(&self, device: Registered<'_, D>) {
        device.for_each::<Pds>(|pd| self.add_pd(pd.object(), None));
        device.for_each::<Cqs>(|cq| self.add_cq(cq.object(), None));
        device.for_each::<Contexts>(|context| {
            context.for_each_object(|address, rcu| {
                let entry = OWNERS.get(address, rcu);
                // An entry that has a context is of a newer object, which has reused the address.
                if let Some(entry) = entry.filter(|it| it.context.get() == NO_CONTEXT) {
                    entry.context.set(context.id().into());
                }
            });
        });
    }

    /// Forgets the object at this address, which the core is about to free.
    pub(crate) fn remove(&self, address: usize) {
        let _is_open = self.is_open.lock();
        OWNERS.remove(address);
    }

    /// Forgets every object of the device, and takes no more.
    pub(crate) fn close(&self) {
        let mut is_open = self.is_open.lock();
        *is_open = false;
        Rcu::read(|rcu| {
            let ours = OWNERS.iter(rcu).filter(|(_, it)| it.device == self.device);
            ours.for_each(|(address, _)| OWNERS.remove(address));
        });
    }
}

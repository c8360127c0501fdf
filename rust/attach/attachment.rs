// SPDX-License-Identifier: GPL-2.0

//! The devices that we are attached to.

use core::any::Any;

use kernel::{prelude::*, sync::Arc};

use super::{
    counter_table::CounterTable,
    cq_table::DeviceCqs,
    driver_probes,
    observer::{Observer, Owner},
    ops::OpsCopy,
    qp_table::DeviceQps,
};
use crate::base::{map::AddressMap, rcu::Rcu};
use crate::ib::{
    attributes::Attributes,
    cq::Cq,
    device::{AnyDriver, Brand, Device},
    qp::Qp,
    restrack::Listed,
};

/// Every attachment, by the address of its device. Ops carry no cookie, so hooks look here.
pub(super) static ATTACHMENTS: AddressMap<Arc<dyn AnyAttachment>, 16> = AddressMap::new();

/// Our state for one device, which has been identified as `O::Driver`'s.
#[pin_data]
pub(super) struct Attachment<O: Observer> {
    #[pin]
    pub(super) observer: O,
    #[pin]
    pub(super) qps: DeviceQps<O::Driver, O::Watch>,
    #[pin]
    pub(super) cqs: DeviceCqs,
    /// The ops that the device had before us.
    pub(super) driver_ops: OpsCopy,
    /// The ops that it has with our hooks.
    pub(super) hooked_ops: OpsCopy,
    /// It has a table for each port, if we attached to the device as it registered.
    pub(super) counters: KVec<CounterTable>,
}

impl<O: Observer> Attachment<O> {
    /// Watches a QP of the device, unless it is watched already or memory is short.
    pub(super) fn watch_qp(&self, qp: Qp<'_, O::Driver>) {
        self.qps.add(qp, || O::new_watch(qp));
    }

    /// Watches a CQ of the device likewise, if the observer wants that.
    pub(super) fn watch_cq(&self, cq: Cq<'_, O::Driver>) {
        if self.observer.watches_cqs() {
            self.cqs.add::<O>(cq);
        }
    }

    /// The layout of a port's counters, if it has ours.
    pub(super) fn counter_table(&self, port: u32) -> Option<&CounterTable> {
        self.counters.iter().find(|table| table.port == port)
    }
}

/// An attachment, for code that does not know the device's driver.
pub(super) trait AnyAttachment: Send + Sync {
    /// Leads back to the [`Attachment`].
    fn as_any(&self) -> &dyn Any;

    /// Whether the core's counter tables depend on it.
    fn has_counters(&self) -> bool;

    /// Calls [`Observer::describe_owner`].
    ///
    /// # Safety
    ///
    /// `owner` must belong to this attachment's device.
    unsafe fn describe_owner(
        &self,
        owner: Owner<'_, AnyDriver>,
        dump_began: Option<i64>,
        out: &mut Attributes<'_>,
    );

    /// Gives the device its own ops back. Hooks that are running finish undisturbed.
    ///
    /// # Safety
    ///
    /// This must be the device's attachment, and the core must be done with its counters.
    unsafe fn detach(&self, device: Device<'_>);
}

impl<O: Observer> AnyAttachment for Attachment<O> {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn has_counters(&self) -> bool {
        !self.counters.is_empty()
    }

    unsafe fn describe_owner(
        &self,
        owner: Owner<'_, AnyDriver>,
        dump_began: Option<i64>,
        out: &mut Attributes<'_>,
    ) {
        // SAFETY: It is the same object, and by the contract its device is `O::Driver`'s.
        let owner = unsafe {
            match owner {
                Owner::Pd(pd) => Owner::Pd(Listed::from_raw(pd.as_ptr())),
                Owner::Context(context) => Owner::Context(Listed::from_raw(context.as_ptr())),
            }
        };
        self.observer.describe_owner(owner, dump_began, out);
    }

    unsafe fn detach(&self, device: Device<'_>) {
        // These come first, while we still hear of each object's end.
        self.qps.close();
        self.cqs.close();
        // SAFETY: These are the ops that the device had.
        unsafe { self.driver_ops.publish(&self.hooked_ops, device) };
        ATTACHMENTS.remove(device.address());
        driver_probes::put::<O::Driver>();
    }
}

/// A reference to a device's attachment, which keeps it for a caller that sleeps.
pub(super) fn of<D: Brand>(device: Device<'_, D>) -> Option<Arc<dyn AnyAttachment>> {
    Rcu::read(|rcu| ATTACHMENTS.get(device.address(), rcu).cloned())
}

/// The observer of a device, for a probe that has nothing but the device.
pub(crate) fn observer_of<'a, O: Observer>(
    device: Device<'_, O::Driver>,
    rcu: Rcu<'a>,
) -> Option<&'a O> {
    let attachment = ATTACHMENTS.get(device.address(), rcu)?;
    let attachment: &Attachment<O> = attachment.as_any().downcast_ref()?;
    Some(&attachment.observer)
}

/// Whether we are attached to the device at this address.
#[cfg_attr(not(hns), allow(dead_code, reason = "rxe's probes are given a QP"))]
pub(crate) fn is_attached(address: usize, rcu: Rcu<'_>) -> bool {
    ATTACHMENTS.get(address, rcu).is_some()
}

// SPDX-License-Identifier: GPL-2.0

//! The devices that we are attached to.

use core::any::Any;

use kernel::{prelude::*, sync::Arc};

use super::{
    counters::CounterTable,
    cqs::DeviceCqs,
    mrs::DeviceMrs,
    observer::{MrFacts, Observer, Owner, Verb},
    owners::{user_of_qp, DeviceOwners},
    qps::DeviceQps,
};
use crate::base::{live::Live, map::AddressMap, rcu::Rcu};
use crate::diag::{
    connection::{Ends, Outcome},
    fault::Fault,
    mr_settings::MrSettings,
    refusal::sizes::{Limits, QpSize},
    verbs::Access,
};
use crate::ib::{
    attributes::Attributes,
    cq::Cq,
    device::{AnyDriver, Brand, Device, Registered},
    driver::{pd_name, Driver},
    modify::Modification,
    mr::{Mr, Mrs},
    pd::{Pd, Pds},
    qp::{Qp, Qps},
    requests::{refused_modify, Refuser},
    restrack::Listed,
};
use crate::probe::{device_events::DeviceEvents, driver_probes, ops::OpsCopy};
use crate::sys;

/// Every attachment, by the address of its device. An op is given no pointer of ours, so a hook
/// finds its attachment here.
///
/// Each address is that of a device which the core has not yet given to RCU to be freed.
static ATTACHMENTS: AddressMap<Arc<dyn AnyAttachment>, 16> = AddressMap::new();

/// Our state for one device, which has been identified as `O::Driver`'s.
#[pin_data]
pub(crate) struct Attachment<O: Observer> {
    #[pin]
    pub(crate) observer: O,
    #[pin]
    pub(crate) qps: DeviceQps<O::Driver, O::Watch>,
    #[pin]
    pub(crate) cqs: DeviceCqs,
    #[pin]
    pub(crate) owners: DeviceOwners,
    #[pin]
    pub(crate) events: DeviceEvents,
    /// It stays empty unless the driver is foreign.
    #[pin]
    pub(crate) mrs: DeviceMrs,
    /// The limits for which the driver refuses a verb.
    pub(crate) limits: Limits,
    /// The ops that the device had before us.
    pub(crate) driver_ops: OpsCopy,
    /// The ops that it has with our hooks.
    pub(crate) hooked_ops: OpsCopy,
    /// It has a table for each port, if we attached to the device as it registered.
    pub(crate) counters: KVec<CounterTable>,
}

impl<O: Observer> Attachment<O> {
    /// Watches a QP of the device, unless it is watched already or memory is short.
    ///
    /// Only a new QP comes with its size.
    pub(crate) fn watch_qp(&self, qp: Qp<'_, O::Driver>, size: Option<QpSize>) {
        if Rcu::read(|rcu| self.qps.get(qp, rcu).is_some()) {
            if size.is_none() || !O::Driver::IS_FOREIGN {
                return;
            }
            // A foreign driver can free a QP without calling our hook, so the entry at this address
            // is left over from an earlier QP.
            self.qps.remove(qp.address());
        }
        self.qps
            .add(qp, || self.observer.new_watch(qp, size), O::may_lag);
    }

    /// Notes that the driver's `modify_qp` is about to be called.
    pub(crate) fn begin_modify(&self, qp: Qp<'_, O::Driver>) {
        // The QP has no watch yet if it was made while we attached, or if memory was short then.
        self.watch_qp(qp, None);
        Rcu::read(|rcu| {
            let calls = self.qps.modify_calls(qp.address(), rcu);
            calls.inspect(|calls| calls.set(calls.get().wrapping_add(1)));
        });
    }

    /// Watches a CQ of the device, if the observer wants to hear of overflows.
    pub(crate) fn watch_cq(&self, cq: Cq<'_, O::Driver>) {
        if self.observer.watches_cqs() {
            self.cqs.add::<O>(cq);
        }
    }

    /// What a process's MR on a foreign driver's device was registered with, as far as that is known.
    pub(crate) fn mr_settings(&self, mr: Mr<'_, O::Driver>) -> MrSettings {
        self.mrs
            .get(mr.address())
            .unwrap_or_else(|| mr.recall_settings())
    }

    /// The layout of a port's counters, if it has ours.
    pub(crate) fn counter_table(&self, port: u32) -> Option<&CounterTable> {
        self.counters.iter().find(|table| table.port == port)
    }
}

/// An object that the core has just given its id. Its maker has handed it to no one yet.
#[derive(Clone, Copy)]
pub(crate) enum NewObject<'a> {
    Pd(Listed<'a, Pds, AnyDriver>),
    Mr(Listed<'a, Mrs, AnyDriver>),
}

/// An attachment, for code that does not know the device's driver.
pub(crate) trait AnyAttachment: Send + Sync {
    /// Lets a hook that knows the driver cast it back to its [`Attachment`].
    fn as_any(&self) -> &dyn Any;

    /// Whether the core's counter tables depend on it.
    fn has_counters(&self) -> bool;

    /// Whether its driver is foreign.
    fn is_foreign(&self) -> bool;

    /// Tells the observer of the verb that has made an object. It is for task context only.
    ///
    /// # Safety
    ///
    /// `object` must be new, and belong to this attachment's device.
    unsafe fn listed(&self, object: NewObject<'_>);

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

    /// The limits for which the driver refuses a verb.
    fn limits(&self) -> Limits;

    /// The number of the device's QP at this address, if there is one.
    fn qpn_at(&self, address: usize, rcu: Rcu<'_>) -> Option<u32>;

    /// Calls [`Observer::fault`].
    fn fault(&self, device: Device<'_>, fault: &Fault);

    /// Calls [`Observer::connection_changed`] for a connection's QP. It is for task context only.
    ///
    /// # Safety
    ///
    /// `device` must be this attachment's, and must stay registered meanwhile.
    unsafe fn connection_changed(&self, device: Device<'_>, ends: &Ends, outcome: Outcome);

    /// Calls [`Observer::cq_overflowed`] if the driver is foreign. Any other driver's CQs have our
    /// event handler, which makes that call.
    ///
    /// # Safety
    ///
    /// `cq` must belong to this attachment's device.
    unsafe fn foreign_cq_failed(&self, cq: Cq<'_, AnyDriver>, rcu: Rcu<'_>);

    /// A number that changes with each call of the driver's `modify_qp`, if the QP is watched.
    fn modify_calls(&self, qp: Qp<'_, AnyDriver>) -> Option<u32>;

    /// Tells the observer of a `modify_qp` that never reached the driver.
    ///
    /// # Safety
    ///
    /// `qp` must belong to this attachment's device.
    unsafe fn modify_refused(
        &self,
        qp: Qp<'_, AnyDriver>,
        attr: Live<'_, sys::ib_qp_attr>,
        mask: u32,
        error: Error,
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

    fn is_foreign(&self) -> bool {
        O::Driver::IS_FOREIGN
    }

    unsafe fn listed(&self, object: NewObject<'_>) {
        let (device, verb) = match object {
            NewObject::Pd(pd) => (pd.registered().device(), Verb::AllocPd { pdn: pd.id() }),
            NewObject::Mr(mr) => {
                let settings = self.mrs.get(mr.object().address()).unwrap_or_default();
                // A process's MR that came by no hook, like one of the device's memory, has unknown rights.
                let Some(access) = settings.access.or((!mr.is_user()).then_some(Access::NONE))
                else {
                    return;
                };
                // SAFETY: Whoever has asked for the MR still holds its PD, which is on its device.
                let pd = unsafe { Pd::<O::Driver>::nullable((*mr.as_ptr()).pd) };
                let facts = MrFacts {
                    mrn: mr.id(),
                    pdn: pd.map_or(0, pd_name),
                    len: settings.len.unwrap_or(0),
                };
                (mr.registered().device(), Verb::RegisterMr(facts, access))
            }
        };
        // SAFETY: By the contract, the device is `O::Driver`'s.
        let device = unsafe { Device::from_raw(device.as_ptr()) };
        self.observer.verb_returned(device, verb);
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

    fn limits(&self) -> Limits {
        self.limits
    }

    fn qpn_at(&self, address: usize, rcu: Rcu<'_>) -> Option<u32> {
        self.qps.qpn_at(address, rcu)
    }

    fn fault(&self, device: Device<'_>, fault: &Fault) {
        self.observer.fault(device, fault);
    }

    unsafe fn connection_changed(&self, device: Device<'_>, ends: &Ends, outcome: Outcome) {
        // SAFETY: By the contract.
        let device = unsafe { Registered::new(Device::<O::Driver>::from_raw(device.as_ptr())) };
        let Some(qpn) = ends.qpn else {
            return;
        };
        device.find::<Qps>(qpn, |qp| {
            // A process can give its connection the number of anybody's QP.
            if qp.object().maker().pid == ends.user.pid {
                self.observer.connection_changed(qp.object(), outcome);
            }
        });
    }

    unsafe fn foreign_cq_failed(&self, cq: Cq<'_, AnyDriver>, rcu: Rcu<'_>) {
        if O::Driver::IS_FOREIGN {
            // SAFETY: It is the same CQ, and by the contract its device is `O::Driver`'s.
            O::cq_overflowed(unsafe { Cq::from_raw(cq.as_ptr()) }, rcu);
        }
    }

    fn modify_calls(&self, qp: Qp<'_, AnyDriver>) -> Option<u32> {
        Rcu::read(|rcu| Some(self.qps.modify_calls(qp.address(), rcu)?.get()))
    }

    unsafe fn modify_refused(
        &self,
        qp: Qp<'_, AnyDriver>,
        attr: Live<'_, sys::ib_qp_attr>,
        mask: u32,
        error: Error,
    ) {
        // SAFETY: It is the same QP, and by the contract its device is `O::Driver`'s.
        let qp = unsafe { Qp::<O::Driver>::from_raw(qp.as_ptr()) };
        let change = Modification::new(qp, attr, mask);
        self.observer.modify_returned(qp, &change, Err(error));
        if let Some(fault) =
            refused_modify((qp, user_of_qp(qp)), (&change, attr), Refuser::Core, error).into_fault()
        {
            self.observer.fault(qp.device().any(), &fault);
        }
    }

    unsafe fn detach(&self, device: Device<'_>) {
        // The tables close before the hooks go, or they could keep an object that was destroyed.
        self.qps.close();
        self.cqs.close();
        self.owners.close();
        // SAFETY: `attach` has opened the events, and these are the ops that the device had.
        unsafe {
            self.events.close();
            self.driver_ops.publish(&self.hooked_ops, device);
        }
        ATTACHMENTS.remove(device.address());
        driver_probes::put::<O::Driver>();
    }
}

/// Lets the hooks find an attachment.
///
/// # Safety
///
/// It must have been made for this device. [`AnyAttachment::detach`] must follow before that goes.
pub(crate) unsafe fn add(device: Device<'_>, attachment: Arc<dyn AnyAttachment>) -> Result {
    ATTACHMENTS.insert(device.address(), attachment)
}

/// A device's attachment, for a caller that does not sleep.
pub(crate) fn find<'a>(device: Device<'_>, rcu: Rcu<'a>) -> Option<&'a dyn AnyAttachment> {
    ATTACHMENTS.get(device.address(), rcu).map(|it| &**it)
}

/// Every device that we are attached to.
pub(crate) fn devices(rcu: Rcu<'_>) -> impl Iterator<Item = Device<'_>> {
    ATTACHMENTS.iter(rcu).map(|(address, _)| {
        // SAFETY: A device is detached before the core frees it, which it does through RCU.
        unsafe { Device::from_raw(address as *const _) }
    })
}

/// A reference to a device's attachment, which keeps it for a caller that sleeps.
pub(crate) fn of<D: Brand>(device: Device<'_, D>) -> Option<Arc<dyn AnyAttachment>> {
    Rcu::read(|rcu| ATTACHMENTS.get(device.address(), rcu).cloned())
}

/// Looks at the device at this address, if we are attached to one there.
pub(crate) fn with_attached(
    address: usize,
    rcu: Rcu<'_>,
    look: impl FnOnce(Device<'_>, &dyn AnyAttachment),
) {
    if let Some(attachment) = ATTACHMENTS.get(address, rcu) {
        // SAFETY: A device is detached before the core frees it, which it does through RCU.
        let device = unsafe { Device::from_raw(address as *const _) };
        look(device, &**attachment);
    }
}

/// Hands a fault to the observer of a device, if it has one.
pub(crate) fn report_fault(device: Device<'_>, fault: &Fault) {
    of(device).inspect(|attachment| attachment.fault(device, fault));
}

/// The attachment of the device at this address, if that is one of `O`'s.
pub(crate) fn attachment_at<O: Observer>(address: usize, rcu: Rcu<'_>) -> Option<&Attachment<O>> {
    ATTACHMENTS.get(address, rcu)?.as_any().downcast_ref()
}

/// The observer of the device at this address, if that is an `O`.
pub(crate) fn observer_at<O: Observer>(address: usize, rcu: Rcu<'_>) -> Option<&O> {
    Some(&attachment_at::<O>(address, rcu)?.observer)
}

/// Calls [`Attachment::mr_settings`]. It is for task context only.
pub(crate) fn mr_settings_of<O: Observer>(mr: Mr<'_, O::Driver>) -> MrSettings {
    let find = |rcu: Rcu<'_>| Some(attachment_at::<O>(mr.device().address(), rcu)?.mr_settings(mr));
    Rcu::read(find).unwrap_or_default()
}

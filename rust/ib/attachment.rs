// SPDX-License-Identifier: GPL-2.0

//! The devices that we are attached to.
//!
//! Ops carry no cookie, and can run during and after a client's `remove`, so each hook looks its
//! device up here and holds a reference for the length of the call.

use core::convert::Infallible;

use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full},
        Arc, UniqueArc,
    },
    time::{delay::fsleep, Delta},
};

use super::{
    counter_set, driver_probes, ops, part,
    refusal::Refusal,
    restrack,
    stats::{self, CounterTable},
    totals::Censuses,
    verbs, AddressMap, Backend, Device, Driver, Live, Options, Rcu,
};
use crate::bindings::{self, ib_device_ops};

static ATTACHMENTS: AddressMap<Arc<Attachment>, 16> = AddressMap::new();

/// The hooks that are running, which may be asleep in a driver.
static CALLS: Atomic<isize> = Atomic::new(0);

/// Our state for one device.
#[pin_data]
pub(super) struct Attachment {
    pub(super) backend: KBox<dyn Backend>,
    /// What the device had before our hooks.
    pub(super) driver_ops: KBox<ib_device_ops>,
    /// Only on a device that we attached to as it registered.
    pub(super) counters: Option<CounterTable>,
    #[pin]
    pub(super) censuses: Censuses,
}

// SAFETY: The pointers in `driver_ops` and `counters` lead to functions and constant data.
unsafe impl Send for Attachment {}
// SAFETY: As above, and the other fields are `Sync`.
unsafe impl Sync for Attachment {}

impl Attachment {
    pub(super) fn find<'a>(device: Device<'_>, rcu: Rcu<'a>) -> Option<&'a Arc<Self>> {
        ATTACHMENTS.get(device.address(), rcu)
    }

    pub(super) fn of(device: Device<'_>) -> Option<Arc<Self>> {
        Rcu::read(|rcu| Self::find(device, rcu).cloned())
    }

    /// Hooks the device, or leaves it as it was.
    ///
    /// # Safety
    ///
    /// The device must be `driver`'s and have no attachment. [`Attachment::detach`] must follow
    /// before the device or the module goes. With `counters`, the core must not have allocated
    /// the device's counter tables yet, and must be done with them by then.
    pub(super) unsafe fn attach(
        device: Device<'_>,
        driver: &Driver,
        options: Options,
        counters: bool,
    ) -> Result<(), Refusal> {
        driver
            .check(device)
            .map_err(|how| Refusal::Mismatch(driver.module, how))?;
        let mut hooks = KBox::new(part!(device, ops).get(), GFP_KERNEL)?;
        driver_probes::get(device, driver, options)?;
        let attachment = Self::insert(device, driver, options, counters)
            .inspect_err(|_| driver_probes::put(device))?;

        verbs::hook(&mut hooks);
        restrack::hook(&mut hooks);
        if counters {
            stats::hook(&mut hooks);
            if attachment.backend.set_counters().is_some() {
                counter_set::hook(&mut hooks);
            }
        }
        // SAFETY: The hooks can find the attachment. The contract covers their removal.
        unsafe { ops::publish(device, &hooks) };
        device.for_each(|cq| attachment.backend.cq_added(cq));
        device.for_each(|qp| attachment.backend.qp_added(qp));
        Ok(())
    }

    fn insert(
        device: Device<'_>,
        driver: &Driver,
        options: Options,
        counters: bool,
    ) -> Result<Arc<Self>> {
        let room = UniqueArc::new_uninit(GFP_KERNEL)?;
        let driver_ops = KBox::new(part!(device, ops).get(), GFP_KERNEL)?;
        let backend = (driver.attach)(device, options)?;
        let counters = counters.then(|| CounterTable::new(device, &driver_ops, &*backend));
        let counters = counters.transpose().inspect_err(|_| backend.detach())?;
        let Ok(attachment) = room.pin_init_with::<Infallible>(pin_init!(Self {
            backend,
            driver_ops,
            counters,
            censuses <- Censuses::new(),
        }));
        let attachment = Arc::from(attachment);
        ATTACHMENTS
            .insert(device.address(), attachment.clone())
            .inspect_err(|_| attachment.backend.detach())?;
        Ok(attachment)
    }

    /// Gives the device its own ops back. Hooks that are running finish undisturbed.
    ///
    /// # Safety
    ///
    /// `self` must be the device's attachment, and the core must be done with its counters.
    pub(super) unsafe fn detach(&self, device: Device<'_>) {
        self.backend.detach();
        // SAFETY: These are the ops that the device had.
        unsafe { ops::publish(device, &self.driver_ops) };
        ATTACHMENTS.remove(device.address());
        driver_probes::put(device);
    }
}

/// Keeps the module's text in place while a hook sleeps.
pub(super) struct InModule(());

impl InModule {
    /// Must come before anything that can sleep.
    pub(super) fn enter() -> Self {
        CALLS.fetch_add(1, Full);
        Self(())
    }

    /// Waits for every hook to return, once none can be called any more.
    pub(super) fn drain() {
        wait_out(|| CALLS.load(Acquire) != 0);
    }
}

/// Waits for the tasks that have loaded a pointer which no new one can find. Each must make
/// `in_use` true before it sleeps, and be done with the pointer before it next sleeps after that.
pub(super) fn wait_out(in_use: impl Fn() -> bool) {
    // SAFETY: It can be called wherever we can sleep.
    let each_task_has_slept = || unsafe { bindings::synchronize_rcu_tasks() };
    // Whoever loaded the pointer now shows in `in_use`.
    each_task_has_slept();
    while in_use() {
        fsleep(Delta::from_millis(1));
    }
    // And has now run its last instruction that needs it.
    each_task_has_slept();
}

impl Drop for InModule {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, Full);
    }
}

/// A call of one of our hooks.
pub(super) struct Call<'a> {
    pub(super) device: Device<'a>,
    /// `None` if we detached after the caller loaded the hook's address.
    pub(super) attachment: Option<Arc<Attachment>>,
    _in_module: InModule,
}

impl<'a> Call<'a> {
    pub(super) fn enter(device: Device<'a>) -> Self {
        Self {
            _in_module: InModule::enter(),
            attachment: Attachment::of(device),
            device,
        }
    }

    pub(super) fn backend(&self) -> Option<&dyn Backend> {
        self.attachment
            .as_ref()
            .map(|attachment| &*attachment.backend)
    }

    /// The ops to pass the call on to.
    pub(super) fn driver_ops(&self) -> Live<'_, ib_device_ops> {
        match &self.attachment {
            // SAFETY: A reference is valid for its lifetime.
            Some(attachment) => unsafe { Live::new(&raw const *attachment.driver_ops) },
            // `detach` put them back before it removed the attachment.
            None => part!(self.device, ops),
        }
    }
}

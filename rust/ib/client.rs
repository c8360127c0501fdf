// SPDX-License-Identifier: GPL-2.0

//! The module as a client of the RDMA core.

use kernel::{error::to_result, prelude::*, sync::SetOnce, types::Opaque};

use super::{
    attachment::{Attachment, InModule},
    details, driver_probes, map,
    probe::Probes,
    read, registration, restrack, Device, Driver, Options, Probe, ProbeList, ProbeSet,
};
use crate::bindings;

pub(super) struct Settings {
    pub(super) module: &'static ThisModule,
    pub(super) options: Options,
    drivers: &'static [&'static Driver],
}

static SETTINGS: SetOnce<Settings> = SetOnce::new();

impl Settings {
    /// `None` for the device of a driver that we have no backend for.
    pub(super) fn of(device: Device<'_>) -> Option<(&'static Self, &'static Driver)> {
        let settings = SETTINGS.as_ref()?;
        let id = read!(device, ops.driver_id);
        Some((
            settings,
            settings.drivers.iter().find(|driver| driver.id == id)?,
        ))
    }
}

/// # Invariants
///
/// The client is registered.
struct Registered(Pin<KBox<Opaque<bindings::ib_client>>>);

// SAFETY: Any thread may unregister a client.
unsafe impl Send for Registered {}
// SAFETY: `&Registered` allows nothing.
unsafe impl Sync for Registered {}

impl Registered {
    fn new() -> Result<Self> {
        let client = Opaque::new(bindings::ib_client {
            name: c"rdma_dfx".as_char_ptr(),
            add: Some(add),
            remove: Some(remove),
            ..Default::default()
        });
        let client = KBox::pin(client, GFP_KERNEL)?;
        // SAFETY: The client stays in place until `drop` unregisters it.
        to_result(unsafe { bindings::ib_register_client(client.get()) })?;
        Ok(Self(client))
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::ib_unregister_client(self.0.get()) };
    }
}

/// Waits, when dropped, until nothing will run the module's code again.
struct Quiescence;

impl Drop for Quiescence {
    fn drop(&mut self) {
        InModule::drain();
        // SAFETY: It can be called wherever we can sleep.
        unsafe { bindings::rcu_barrier() };
    }
}

struct CoreProbes;

impl ProbeList for CoreProbes {
    const PROBES: &'static [Probe] = &[
        restrack::QP_PROBE,
        restrack::MR_PROBE,
        restrack::CQ_PROBE,
        restrack::SRQ_PROBE,
        restrack::PD_PROBE,
        restrack::CONTEXT_PROBE,
        details::QP_PROBE,
        details::MR_PROBE,
        details::CQ_PROBE,
        details::SRQ_PROBE,
        details::PD_PROBE,
        details::CONTEXT_PROBE,
        registration::PROBE,
    ];
}

/// Serves the devices of the given drivers, present and future, until it is dropped.
pub(crate) struct Client {
    // In the order of their undoing.
    _core_probes: Probes,
    _registered: Registered,
    _quiescence: Quiescence,
}

impl Client {
    /// Succeeds once at most, and must be the last step of the module's `init` that can fail.
    pub(crate) fn register(
        module: &'static ThisModule,
        drivers: &'static [&'static Driver],
        options: Options,
    ) -> Result<Self> {
        if !SETTINGS.populate(Settings {
            module,
            options,
            drivers,
        }) {
            return Err(EEXIST);
        }
        // SAFETY: We get here once, and nothing has been registered that would take the locks.
        unsafe {
            map::WRITERS.init();
            driver_probes::PROBED.init();
            registration::DIVERTED.init();
        }

        let _quiescence = Quiescence;
        let _registered = Registered::new()?;
        // Last, because from here on a new device can pin the module.
        let core = cfg!(CONFIG_INFINIBAND = "m").then_some("ib_core");
        let _core_probes = Probes::set(core, ProbeSet::of::<CoreProbes>()).map_err(|error| {
            pr_err!("not loading: {error}\n");
            error.errno()
        })?;
        Ok(Self {
            _core_probes,
            _registered,
            _quiescence,
        })
    }
}

/// # Safety
///
/// Only for the core to call, as `ib_client.add`.
unsafe extern "C" fn add(device: *mut bindings::ib_device) -> c_int {
    // SAFETY: The core holds a reference on the device.
    let device = unsafe { Device::new(device) };
    let Some((settings, driver)) = Settings::of(device) else {
        return crate::compat::unsupported().to_errno();
    };
    if Attachment::of(device).is_some() {
        return 0;
    }
    // SAFETY: It has no attachment. When we return 0, the core calls `remove` before the device or
    // the client goes.
    if let Err(refusal) = unsafe { Attachment::attach(device, driver, settings.options, false) } {
        pr_err!("{device}: left alone: {refusal}\n");
        return ENODEV.to_errno();
    }
    if settings.options.hw_counters {
        pr_info!(
            "{device}: attached without counters; to get them, add the link again or reload {}\n",
            driver.module
        );
    }
    0
}

/// # Safety
///
/// Only for the core to call, as `ib_client.remove`.
unsafe extern "C" fn remove(device: *mut bindings::ib_device, _data: *mut c_void) {
    // SAFETY: The core holds a reference on the device.
    let device = unsafe { Device::new(device) };
    // Counters are in use for longer than this, and across a move to another namespace.
    if let Some(attachment) = Attachment::of(device).filter(|found| found.counters.is_none()) {
        // SAFETY: It is the device's attachment, and has no counters.
        unsafe { attachment.detach(device) };
    }
}

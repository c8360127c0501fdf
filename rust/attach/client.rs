// SPDX-License-Identifier: GPL-2.0

//! The module as a client of the RDMA core.

use kernel::{error::to_result, prelude::*, types::Opaque};

use super::{
    late_modules::LateModules,
    registration::{self, Registering},
    settings::{Served, Settings, SETTINGS},
};
use crate::base::{compat, map, slab};
use crate::diag::fault::Fault;
use crate::hooks::{
    cm::{connections::Connections, no_listener},
    nldev::{
        admin_check::{Fill, Query},
        detours,
    },
    verbs::refused_modify,
};
use crate::ib::{
    cm_id::CmIds, context::Contexts, cq::Cqs, device::Device, mr::Mrs, pd::Pds, qp::Qps, srq::Srqs,
};
use crate::probe::{
    driver_probes,
    error::AttachError,
    group::{ProbeChoice, ProbeGroup},
    in_module::InModule,
    on_entry::probe_list,
    on_return::ReturnProbes,
};
use crate::sys;
use crate::tables::{attachment, observer::Options};

/// # Invariants
///
/// The client is registered.
struct Registration(Pin<KBox<Opaque<sys::ib_client>>>);

// SAFETY: Any thread may unregister a client.
unsafe impl Send for Registration {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl Sync for Registration {}

impl Registration {
    fn new() -> Result<Self> {
        let mut client = sys::ib_client {
            name: c"rdma_dfx".as_char_ptr(),
            add: Some(add),
            remove: Some(remove),
            ..Default::default()
        };
        // Some devices, like efa, serve only processes.
        client.set_no_kverbs_req(1);
        let client = KBox::pin(Opaque::new(client), GFP_KERNEL)?;
        // SAFETY: The client stays in place until `drop` unregisters it.
        to_result(unsafe { sys::ib_register_client(client.get()) })?;
        Ok(Self(client))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { sys::ib_unregister_client(self.0.get()) };
    }
}

/// Waits, when dropped, until nothing will run the module's code again.
struct Quiescence;

impl Drop for Quiescence {
    fn drop(&mut self) {
        InModule::drain();
        // SAFETY: It can be called wherever we can sleep.
        unsafe { sys::rcu_barrier() };
        // SAFETY: Every device has been detached, which has given its entries to RCU.
        unsafe { slab::destroy_all() };
    }
}

probe_list! {
    /// Every probe in the core.
    struct CoreProbes(
        Fill<Qps>, Fill<Mrs>, Fill<Cqs>, Fill<Srqs>, Fill<CmIds>,
        no_listener::Sending, no_listener::Freeing,
        Query<Qps>, Query<Mrs>, Query<Cqs>, Query<Srqs>, Query<Pds>, Query<Contexts>, Query<CmIds>,
        Registering,
    );
}

/// Serves the devices of the given drivers, present and future, until it is dropped.
pub(crate) struct Client {
    // They are dropped in this order.
    _core_probes: ProbeGroup,
    _detours: Option<ProbeGroup>,
    _late_modules: LateModules,
    _connections: Connections,
    _return_probes: ReturnProbes,
    _registration: Registration,
    _quiescence: Quiescence,
}

impl Client {
    /// Sets everything up, which can be done only once. `stray_fault` takes the faults that belong to no device.
    ///
    /// # Safety
    ///
    /// It must be the last step of the module's `init` that can fail, and the module's exit must
    /// drop the result.
    pub(crate) unsafe fn register(
        module: &'static ThisModule,
        drivers: &'static [Served],
        options: Options,
        stray_fault: fn(&Fault),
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
            slab::CACHES.init();
            driver_probes::PROBED.init();
            registration::DIVERTED.init();
        }

        let _quiescence = Quiescence;
        let _registration = Registration::new()?;
        let not_loading = |error: AttachError| {
            pr_err!("not loading: {error}\n");
            error.errno()
        };
        // SAFETY: By the contract, and the table's handlers fit its functions.
        let return_probes = unsafe { ReturnProbes::set(&refused_modify::PROBES) };
        let _return_probes = return_probes.map_err(not_loading)?;
        // SAFETY: By the contract.
        let (_connections, _late_modules) =
            unsafe { (Connections::follow(stray_fault)?, LateModules::follow()?) };
        // SAFETY: By the contract, and `_quiescence` is dropped later.
        let _detours = unsafe { detours::set() }.map_err(not_loading)?;
        // These come last, because from here on a new device can pin the module.
        // SAFETY: By the contract, and we use the core's symbols, so it goes after us.
        let _core_probes = unsafe { ProbeChoice::of::<CoreProbes>().set() }.map_err(not_loading)?;
        Ok(Self {
            _core_probes,
            _detours,
            _late_modules,
            _connections,
            _return_probes,
            _registration,
            _quiescence,
        })
    }
}

/// # Safety
///
/// Only the core may call it, as `ib_client.add`.
unsafe extern "C" fn add(device: *mut sys::ib_device) -> c_int {
    // SAFETY: The core holds a reference on the device.
    let device: Device<'_> = unsafe { Device::from_raw(device) };
    let Some((settings, driver)) = Settings::of(device) else {
        pr_info!("{device}: left alone: generic=0\n");
        return compat::unsupported().to_errno();
    };
    if attachment::of(device).is_some() {
        pr_info!("{device}: attached with counters\n");
        return 0;
    }
    // SAFETY: It has no attachment. When we return 0, the core calls `remove` before the device or
    // the client goes.
    if let Err(error) = unsafe { (driver.attach)(device, settings.options, false) } {
        pr_err!("{device}: left alone: {error}\n");
        return ENODEV.to_errno();
    }
    if driver.is_generic {
        for other in settings.drivers.iter().filter(|it| it.is_module_of(device)) {
            if let Some(how) = other.gives_way(device) {
                pr_info!("{device}: {} {how}\n", other.module);
            }
        }
        pr_info!("{device}: attached as a generic device: no rings, packets, waits or counters\n");
    } else if driver.is_foreign {
        pr_info!("{device}: attached; its counters stay its driver's own\n");
    } else if !settings.options.hw_counters {
        pr_info!("{device}: attached without counters: hw_counters=0\n");
    } else {
        pr_info!(
            "{device}: attached without counters; to get them, add the link again or reload {}\n",
            driver.module
        );
    }
    0
}

/// # Safety
///
/// Only the core may call it, as `ib_client.remove`.
unsafe extern "C" fn remove(device: *mut sys::ib_device, _data: *mut c_void) {
    // SAFETY: The core holds a reference on the device.
    let device: Device<'_> = unsafe { Device::from_raw(device) };
    // The core uses a device's counters after this call, and keeps them when the device moves to
    // another namespace. An attachment with counters is therefore detached by `registration`.
    if let Some(attachment) = attachment::of(device).filter(|found| !found.has_counters()) {
        // SAFETY: It is the device's attachment, and has no counters.
        unsafe { attachment.detach(device) };
    }
}

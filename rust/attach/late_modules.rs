// SPDX-License-Identifier: GPL-2.0

//! Probing ib_uverbs and rdma_cm, which can be loaded and unloaded while we run.
//!
//! Using one of their symbols would load them and pin them. A module notifier sets the probes as
//! each comes, and removes them before it goes.

use kernel::{container_of, error::to_result, new_mutex, prelude::*, sync::Mutex, types::Opaque};

use crate::base::module::Module;
use crate::hooks::{
    cm::connections,
    verbs::{cq_errors, refused_qps, refused_requests},
};
use crate::ib::core_build;
use crate::probe::{
    error::AttachError,
    group::ProbeGroup,
    on_return::{ReturnProbe, ReturnProbes},
};
use crate::sys::{self, notifier_block};

/// Some probes in one such module.
#[derive(Clone, Copy)]
enum Probes {
    OnReturn(&'static [ReturnProbe]),
    /// The detours of [`refused_qps`].
    Qps,
}

impl Probes {
    /// # Safety
    ///
    /// The result must be dropped before the probed module goes, and before `InModule::drain`.
    unsafe fn set(self) -> Result<ProbeGroup, AttachError> {
        // SAFETY: By the contract, and each table's handlers fit its functions.
        unsafe {
            match self {
                Self::OnReturn(probes) => Ok(KBox::new(ReturnProbes::set(probes)?, GFP_KERNEL)?),
                Self::Qps => refused_qps::set(),
            }
        }
    }

    /// Whether the error only means that the module is not loaded: its first function was not found.
    fn is_absent(self, error: &AttachError) -> bool {
        let first = match self {
            Self::OnReturn(probes) => probes.first().map(|probe| probe.function.name),
            Self::Qps => Some(refused_qps::FIRST.name),
        };
        matches!(*error, AttachError::NoFunction(name, errno) if Some(name) == first && errno == ENOENT)
    }
}

/// Each such module, its probes, and what goes unreported without them.
#[rustfmt::skip]
static LATE_MODULES: [(&str, Probes, &str); 4] = [
    (refused_requests::MODULE, Probes::OnReturn(refused_requests::PROBES), "verbs that it refuses"),
    (refused_requests::MODULE, Probes::Qps, "QPs that it refuses"),
    (refused_requests::MODULE, Probes::OnReturn(cq_errors::PROBES), "errors on CQs"),
    (connections::MODULE, Probes::OnReturn(connections::PROBES), "calls of it that fail"),
];

#[pin_data]
struct State {
    #[pin]
    notifier: Opaque<notifier_block>,
    /// The probes of each of [`LATE_MODULES`], while it is loaded.
    #[pin]
    set: Mutex<[Option<ProbeGroup>; 4]>,
}

impl State {
    /// Sets the probes of each chosen module if that is loaded, or removes them as it goes.
    fn update(&self, is_chosen: impl Fn(&str) -> bool, may_be_loaded: bool) {
        // Each of them works with the others' structures, so one of another build rules all out.
        let may_probe = || core_build::first_replaced().is_none();
        let mut set = self.set.lock();
        let all = LATE_MODULES.iter().zip(set.iter_mut());
        for (&(module, probes, loss), set) in all.filter(|(it, _)| is_chosen(it.0)) {
            if !may_be_loaded {
                *set = None;
            } else if set.is_none() && may_probe() {
                // SAFETY: They are dropped as their module goes, or else with `LateModules`.
                match unsafe { probes.set() } {
                    Ok(probes) => *set = Some(probes),
                    Err(error) if probes.is_absent(&error) => {}
                    Err(error) => pr_err!("{module}: {loss} go unreported: {error}\n"),
                }
            }
        }
    }
}

/// Follows [`LATE_MODULES`] until it is dropped.
///
/// # Invariants
///
/// The notifier is registered.
pub(super) struct LateModules(Pin<KBox<State>>);

// SAFETY: Any thread may unregister a notifier.
unsafe impl Send for LateModules {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl Sync for LateModules {}

impl LateModules {
    /// # Safety
    ///
    /// The result must be dropped before `InModule::drain`, and so before our module goes.
    pub(super) unsafe fn follow() -> Result<Self> {
        let state = pin_init!(State {
            notifier: Opaque::new(notifier_block {
                notifier_call: Some(module_changed),
                ..Default::default()
            }),
            set <- new_mutex!([const { None }; 4]),
        });
        let state = KBox::pin_init(state, GFP_KERNEL)?;
        // SAFETY: The notifier stays in place until `drop` unregisters it.
        to_result(unsafe { sys::register_module_notifier(state.notifier.get()) })?;
        state.update(|_| true, true);
        Ok(Self(state))
    }
}

impl Drop for LateModules {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. It waits for running calls.
        unsafe { sys::unregister_module_notifier(self.0.notifier.get()) };
    }
}

/// # Safety
///
/// Only the module loader may call it, for the notifier of a [`State`].
unsafe extern "C" fn module_changed(
    notifier: *mut notifier_block,
    change: c_ulong,
    module: *mut c_void,
) -> c_int {
    // SAFETY: By the contract. The loader passes the module that changes, and holds it.
    let (state, module) = unsafe {
        let state = &*container_of!(Opaque::cast_from(notifier), State, notifier);
        (state, Module::from_raw(module.cast()))
    };
    let name = module.name();
    let is_chosen = |other: &str| other.as_bytes() == name.to_bytes();
    match change as u32 {
        sys::MODULE_STATE_LIVE if core_build::is_replaced(module) => {
            pr_err!(
                "left alone, and its faults go unreported: {name} {}\n",
                core_build::MISMATCH
            );
        }
        sys::MODULE_STATE_LIVE => state.update(is_chosen, true),
        sys::MODULE_STATE_GOING => state.update(is_chosen, false),
        _ => {}
    }
    0
}

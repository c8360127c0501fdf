// SPDX-License-Identifier: GPL-2.0

//! Listening to the tracepoints of a module of the core that comes and goes, without holding it.

use core::ptr;

use kernel::{container_of, error::to_result, prelude::*, types::Opaque};

use crate::base::{module::Module, shared::Shared};
use crate::ib::core_build;
use crate::sys::{self, notifier_block};

/// A tracepoint's name, and what gives the address of the function that listens to it.
pub(crate) type Listener = (&'static CStr, fn() -> *mut c_void);

/// Some tracepoints of one module.
pub(crate) struct Tracepoints {
    /// The module, or `None` if its code is built in.
    pub(crate) module: Option<&'static str>,
    /// They are set in this order, and none is ever set without those before it.
    pub(crate) listeners: &'static [Listener],
}

struct State {
    notifier: Opaque<notifier_block>,
    wanted: &'static Tracepoints,
    /// How many of the listeners are set. The tracepoint core's lock serialises the changes.
    count: Shared<u32>,
}

impl State {
    /// # Safety
    ///
    /// `module` must be the wanted one, or null if that is built in, and stay until `stop`.
    unsafe fn start(&self, module: *const sys::module) {
        for (name, listener) in self.wanted.listeners {
            // SAFETY: By the contract, and by that of `Listening::start`.
            let result = unsafe {
                match sys::rdma_dfx_find_tracepoint(module, name.as_char_ptr()) {
                    found if found.is_null() => Err(ENOENT),
                    found => to_result(sys::tracepoint_probe_register(
                        found,
                        listener(),
                        ptr::null_mut(),
                    )),
                }
            };
            if let Err(error) = result {
                pr_err!("cannot listen to the tracepoint {name} ({error:?})\n");
                // SAFETY: It is the same module.
                return unsafe { self.stop(module) };
            }
            self.count.set(self.count.get() + 1);
        }
    }

    /// # Safety
    ///
    /// `module` must be what `start` was given, if that was called.
    unsafe fn stop(&self, module: *const sys::module) {
        for (name, listener) in self
            .wanted
            .listeners
            .iter()
            .take(self.count.get() as usize)
            .rev()
        {
            // SAFETY: `start` has found the tracepoint, and set this listener.
            unsafe {
                let found = sys::rdma_dfx_find_tracepoint(module, name.as_char_ptr());
                sys::tracepoint_probe_unregister(found, listener(), ptr::null_mut());
            }
        }
        self.count.set(0);
    }
}

/// Keeps the listeners set while their module is there, until it is dropped, which waits for them.
///
/// # Invariants
///
/// The notifier is registered, unless the code is built in.
pub(crate) struct Listening(Pin<KBox<State>>);

// SAFETY: Any thread may unregister a notifier or a listener.
unsafe impl Send for Listening {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl Sync for Listening {}

impl Listening {
    /// # Safety
    ///
    /// Each listener must be a function that fits its tracepoint. The result must be dropped before
    /// our module goes.
    pub(crate) unsafe fn start(wanted: &'static Tracepoints) -> Result<Self> {
        let notifier = Opaque::new(notifier_block {
            notifier_call: Some(module_changed),
            ..Default::default()
        });
        let count = Shared::default();
        let state = KBox::pin(
            State {
                notifier,
                wanted,
                count,
            },
            GFP_KERNEL,
        )?;
        // SAFETY: `drop` undoes either. The notifier is also called for modules that are there.
        unsafe {
            match wanted.module {
                Some(_) => to_result(sys::register_tracepoint_module_notifier(
                    state.notifier.get(),
                ))?,
                None => state.start(ptr::null()),
            }
        }
        Ok(Self(state))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. The notifier is told that each module is going.
        unsafe {
            match self.0.wanted.module {
                Some(_) => _ = sys::unregister_tracepoint_module_notifier(self.0.notifier.get()),
                None => self.0.stop(ptr::null()),
            }
            sys::rdma_dfx_synchronize_tracepoints();
        }
    }
}

/// Whether a module and the rest of the core have the layouts that the listeners expect.
fn is_as_checked(module: Module<'_>) -> bool {
    // A module that is only coming cannot be found by its name yet.
    !core_build::is_replaced(module) && core_build::first_replaced().is_none()
}

/// # Safety
///
/// Only the tracepoint core may call it, for the notifier of a [`State`].
unsafe extern "C" fn module_changed(
    notifier: *mut notifier_block,
    change: c_ulong,
    entry: *mut c_void,
) -> c_int {
    // SAFETY: By the contract. The core passes its entry for a module, which it tells of once as it
    // comes and once before it goes.
    unsafe {
        let state = &*container_of!(Opaque::cast_from(notifier), State, notifier);
        let module = (*entry.cast::<sys::tp_module>()).mod_;
        let name = Module::from_raw(module).name().to_str().ok();
        match change as u32 {
            _ if name != state.wanted.module => {}
            sys::MODULE_STATE_COMING if is_as_checked(Module::from_raw(module)) => {
                state.start(module)
            }
            sys::MODULE_STATE_GOING => state.stop(module),
            _ => {}
        }
    }
    0
}

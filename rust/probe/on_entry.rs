// SPDX-License-Identifier: GPL-2.0

//! Describing code that is to run on entry to a function which offers no hook.

use crate::base::rcu::Rcu;
use crate::sys;

/// A function of the kernel's.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    /// The module that holds it, or `None` if it is built in.
    pub(crate) module: Option<&'static str>,
    pub(crate) name: &'static str,
}

impl Function {
    /// A function of the RDMA core.
    pub(crate) const fn in_core(name: &'static str) -> Self {
        Self::new("ib_core", cfg!(CONFIG_INFINIBAND = "y"), name)
    }

    /// A function of code that is either this module or built in.
    pub(crate) const fn new(module: &'static str, built_in: bool, name: &'static str) -> Self {
        let module = if built_in { None } else { Some(module) };
        Self { module, name }
    }
}

/// A call of a probed function, whose first instruction runs after `'a`.
///
/// An argument that is narrower than a register has anything in its upper bits.
///
/// # Invariants
///
/// `registers` is what ftrace saved for this call.
#[derive(Clone, Copy)]
pub(crate) struct Hit<'a> {
    pub(crate) first: usize,
    pub(crate) second: usize,
    pub(crate) rcu: Rcu<'a>,
    /// The return address as ftrace found it, which on arm64 may be a kretprobe's trampoline.
    caller: usize,
    registers: *mut sys::ftrace_regs,
}

impl Hit<'_> {
    /// # Safety
    ///
    /// The arguments must be those of a call that ftrace is reporting, with preemption off, for the
    /// lifetime of the result.
    #[inline(always)]
    pub(crate) unsafe fn new(
        [first, second]: [usize; 2],
        caller: usize,
        registers: *mut sys::ftrace_regs,
    ) -> Self {
        Self {
            first,
            second,
            // SAFETY: By the contract.
            rcu: unsafe { Rcu::not_preemptible() },
            caller,
            registers,
        }
    }

    /// The third argument. It is fetched only on demand, as no packet needs it.
    pub(crate) fn third(self) -> usize {
        // SAFETY: By the type invariant.
        unsafe { sys::rdma_dfx_ftrace_third_argument(self.registers) }
    }

    /// Whether we are the caller, as when a detour makes the call that it stands in for.
    pub(crate) fn is_our_own(self) -> bool {
        // SAFETY: By the type invariant. It walks the current task's kretprobes. While that task
        // lives, only it takes any off the list, as their calls return.
        unsafe { sys::rdma_dfx_is_our_call(self.caller, self.registers) }
    }

    /// Has another function run in place of the probed one.
    ///
    /// # Safety
    ///
    /// The probe must have been chosen with `ProbeChoice::diverting`. `function` must have the same
    /// type, be sound for this call, and stay until it returns.
    pub(crate) unsafe fn divert(self, function: usize) {
        // SAFETY: By the type invariant and the contract.
        unsafe { sys::rdma_dfx_ftrace_divert(self.registers, function) };
    }
}

/// What to do on entry to one function.
///
/// # Safety
///
/// `handle` must be sound for every call of `FUNCTION`, whose arguments it has to interpret. It
/// must not sleep, and must call no function that we probe.
pub(crate) unsafe trait Probe: 'static {
    /// The function to probe.
    const FUNCTION: Function;

    /// # Safety
    ///
    /// `hit` must be a call of `FUNCTION`.
    unsafe fn handle(hit: Hit<'_>);
}

/// Probes that share one callback. [`probe_list!`] defines such a list, of any length.
///
/// # Safety
///
/// `FUNCTIONS` must not be empty, as ftrace would then call us from every function. `dispatch` must
/// run a probe only at the address that `new` was given for that probe's function.
pub(crate) unsafe trait ProbeList: Send + Sync + 'static {
    /// The function of each probe.
    const FUNCTIONS: &'static [Function];

    /// Keeps the addresses of those functions.
    fn new(addresses: &[usize]) -> Self;

    /// Runs the probe that ftrace has reported at `ip`.
    ///
    /// # Safety
    ///
    /// `hit` must be a call at `ip`, and `new` must have been given the true addresses.
    unsafe fn dispatch(&self, ip: usize, hit: Hit<'_>);
}

/// Whether ftrace's call at `ip` belongs to the function at `address`.
#[inline(always)]
pub(crate) fn is_entry_of(address: usize, ip: usize) -> bool {
    // On arm64, a landing pad and the saving of the link register come before the call.
    ip.wrapping_sub(address) <= if cfg!(CONFIG_ARM64) { 8 } else { 0 }
}

/// Defines a [`ProbeList`]. A hit is tried against each probe in turn, so put the busiest first.
///
/// It is a macro so that the handlers are inlined into the callback, which a loop would prevent.
macro_rules! probe_list {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident($($probe:ty),+ $(,)?);) => {
        $(#[$doc])*
        $visibility struct $name([usize; [$(stringify!($probe)),+].len()]);

        // SAFETY: There is at least one probe, and each function here takes them in one order.
        unsafe impl $crate::probe::on_entry::ProbeList for $name {
            const FUNCTIONS: &'static [$crate::probe::on_entry::Function] =
                &[$(<$probe as $crate::probe::on_entry::Probe>::FUNCTION),+];

            fn new(addresses: &[usize]) -> Self {
                Self(core::array::from_fn(|nth| addresses.get(nth).copied().unwrap_or(0)))
            }

            #[inline(always)]
            unsafe fn dispatch(&self, ip: usize, hit: $crate::probe::on_entry::Hit<'_>) {
                let mut addresses = self.0.iter();
                $(if addresses.next().is_some_and(|&at| $crate::probe::on_entry::is_entry_of(at, ip)) {
                    // SAFETY: By the contract, this is a call of the probe's function.
                    return unsafe { <$probe as $crate::probe::on_entry::Probe>::handle(hit) };
                })+
            }
        }
    };
}
pub(crate) use probe_list;

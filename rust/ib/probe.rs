// SPDX-License-Identifier: GPL-2.0

//! Running code on entry to a function that offers no hook.
//!
//! This is a plain `ftrace_ops`. An fprobe would add a hash look-up and a recursion guard to each
//! hit, and on Linux 7.2 would go silent when someone clears `kernel.ftrace_enabled`. A direct call
//! would be cheaper, but a function can have only one, and BPF's `fentry` needs it.

use kernel::{container_of, error::to_result, prelude::*, str::CString, types::Opaque};

use super::{refusal::Refusal, Rcu};
use crate::bindings;

/// A call of a probed function, which begins after `'a`.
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
    registers: *mut bindings::ftrace_regs,
}

impl Hit<'_> {
    /// Fetched only on demand, as no packet needs it.
    pub(super) fn third(self) -> usize {
        // SAFETY: By the type invariant.
        unsafe { bindings::rdma_dfx_ftrace_third_argument(self.registers) }
    }
}

/// Preemption is off, so a handler must not sleep.
type Handler = unsafe fn(Hit<'_>);

/// A function to probe.
pub(crate) struct Probe {
    function: &'static str,
    handler: Handler,
}

impl Probe {
    /// # Safety
    ///
    /// Calling `handler` for any call of `function` must be sound, and it must call no function
    /// that we probe.
    pub(crate) const unsafe fn new(function: &'static str, handler: Handler) -> Self {
        Self { function, handler }
    }
}

/// Probes that are known at build time, so that their handlers can be inlined into one callback.
pub(crate) trait ProbeList {
    /// A hit is tried against each in turn, so the busiest should come first.
    const PROBES: &'static [Probe];
}

/// A [`ProbeList`] as a value.
#[derive(Clone, Copy)]
pub(crate) struct ProbeSet {
    probes: &'static [Probe],
    dispatch: unsafe extern "C" fn(
        usize,
        usize,
        *mut bindings::rdma_dfx_probes,
        *mut bindings::ftrace_regs,
        usize,
    ),
}

impl ProbeSet {
    pub(crate) const fn of<L: ProbeList>() -> Self {
        // With no filter, ftrace would call us from every function.
        build_assert!(!L::PROBES.is_empty() && L::PROBES.len() <= MAX_PROBES);
        Self {
            probes: L::PROBES,
            dispatch: dispatch::<L>,
        }
    }
}

const MAX_PROBES: usize = 16;

struct Group {
    head: Opaque<bindings::rdma_dfx_probes>,
    /// Of each probe's function, in the order of the list.
    addresses: [usize; MAX_PROBES],
}

impl Group {
    fn ops(&self) -> *mut bindings::ftrace_ops {
        // SAFETY: `head` is allocated.
        unsafe { &raw mut (*self.head.get()).ops }
    }
}

/// Probes that are set until this is dropped, which waits for their handlers.
///
/// One `ftrace_ops` serves them all, since removing one takes two grace periods.
///
/// # Invariants
///
/// The group's `ops` is registered.
pub(super) struct Probes(Pin<KBox<Group>>);

// SAFETY: ftrace has its own locks, and takes calls from any thread.
unsafe impl Send for Probes {}
// SAFETY: `&Probes` allows nothing.
unsafe impl Sync for Probes {}

impl Probes {
    /// Probes functions of `module`, or of the kernel's image.
    pub(super) fn set(module: Option<&str>, set: ProbeSet) -> Result<Self, Refusal> {
        let mut addresses = locate(module, set.probes)?;
        let group = Group {
            head: Opaque::new(bindings::rdma_dfx_probes {
                ops: bindings::ftrace_ops {
                    func: Some(bindings::rdma_dfx_ftrace_entry),
                    flags: bindings::FTRACE_OPS_FL_PERMANENT as c_ulong,
                    ..Default::default()
                },
                dispatch: Some(set.dispatch),
            }),
            addresses: core::array::from_fn(|index| addresses.get(index).copied().unwrap_or(0)),
        };
        let group = KBox::pin(group, GFP_KERNEL)?;

        let ops = group.ops();
        let count = addresses.len() as c_uint;
        // SAFETY: `ops` is pinned, and `addresses` has `count` elements.
        to_result(unsafe {
            bindings::ftrace_set_filter_ips(ops, addresses.as_mut_ptr(), count, 0, 0)
        })
        // SAFETY: `ops` is filtered, and stays in place until `drop` has unregistered it.
        .and_then(|()| to_result(unsafe { bindings::register_ftrace_function(ops) }))
        // SAFETY: `ops` is not registered.
        .inspect_err(|_| unsafe { bindings::ftrace_free_filter(ops) })
        .map_err(Refusal::Ftrace)?;
        Ok(Self(group))
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        let ops = self.0.ops();
        // SAFETY: `ops` is registered. As it is on the heap, ftrace waits for running callbacks.
        unsafe {
            bindings::unregister_ftrace_function(ops);
            bindings::ftrace_free_filter(ops);
        }
    }
}

/// Finds the functions by way of kprobes that are never armed.
///
/// ftrace's own look-up cannot be held to one module, and mlx5 has namesakes of the core's
/// functions with other arguments.
fn locate(module: Option<&str>, probes: &[Probe]) -> Result<KVec<usize>, Refusal> {
    let mut names = KVec::new();
    let mut kprobes = KVec::new();
    for Probe { function, .. } in probes {
        let name = match module {
            Some(module) => CString::try_from_fmt(fmt!("{module}:{function}")),
            None => CString::try_from_fmt(fmt!("{function}")),
        }?;
        let kprobe = bindings::kprobe {
            symbol_name: name.as_char_ptr(),
            flags: bindings::KPROBE_FLAG_DISABLED,
            ..Default::default()
        };
        kprobes.push(Opaque::new(kprobe), GFP_KERNEL)?;
        names.push(name, GFP_KERNEL)?;
    }
    let mut addresses = KVec::with_capacity(probes.len(), GFP_KERNEL)?;
    let mut registered = KVec::with_capacity(probes.len(), GFP_KERNEL)?;

    let found = kprobes.iter().zip(probes).try_for_each(|(kprobe, probe)| {
        // SAFETY: The kprobe and its name stay in place until it is unregistered below.
        to_result(unsafe { bindings::register_kprobe(kprobe.get()) })
            .map_err(|error| Refusal::NoFunction(probe.function, error))?;
        // Neither push can fail, as there is room for every probe.
        registered.push(kprobe.get(), GFP_KERNEL)?;
        // SAFETY: `register_kprobe` has set `addr`, and nothing else writes it.
        Ok(addresses.push(unsafe { (*kprobe.get()).addr }.addr(), GFP_KERNEL)?)
    });
    // SAFETY: These are the kprobes that we registered.
    unsafe { bindings::unregister_kprobes(registered.as_mut_ptr(), registered.len() as c_int) };
    found.map(|()| addresses)
}

/// How far ftrace's call may lie behind a kprobe's address. On arm64, a landing pad and the saving
/// of the link register come first.
const CALL_OFFSET: usize = if cfg!(CONFIG_ARM64) { 8 } else { 0 };

/// # Safety
///
/// Only for `rdma_dfx_ftrace_entry`, which turns preemption off, on a group that was set from `L`.
unsafe extern "C" fn dispatch<L: ProbeList>(
    ip: usize,
    first: usize,
    head: *mut bindings::rdma_dfx_probes,
    registers: *mut bindings::ftrace_regs,
    second: usize,
) {
    // SAFETY: Preemption is off until we return.
    let rcu = unsafe { Rcu::not_preemptible() };
    let hit = Hit {
        first,
        second,
        rcu,
        registers,
    };
    // SAFETY: `head` is in a `Group`, which outlives its calls.
    let group = unsafe { &*container_of!(Opaque::cast_from(head), Group, head) };
    // Not a loop, which the compiler would turn into a search and an indirect call.
    macro_rules! try_probes {
        ($($index:literal)+) => {
            static_assert!([$($index),+].len() == MAX_PROBES);
            $(if let (Some(probe), Some(&address)) = (L::PROBES.get($index), group.addresses.get($index)) {
                if ip.wrapping_sub(address) <= CALL_OFFSET {
                    // SAFETY: This is a call of the probe's function.
                    return unsafe { (probe.handler)(hit) };
                }
            })+
        };
    }
    try_probes!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

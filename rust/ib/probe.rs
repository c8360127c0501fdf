// SPDX-License-Identifier: GPL-2.0

//! Running code on entry to a function that offers no hook.
//!
//! This is a plain `ftrace_ops`. An fprobe would add a hash look-up and a recursion guard to each
//! hit, and on Linux 7.2 would go silent when someone clears `kernel.ftrace_enabled`.

use kernel::{container_of, error::to_result, fmt, prelude::*, str::CString, types::Opaque};

use super::Rcu;
use crate::bindings;

/// Gets the first three arguments of a probed function. What is narrower than a register has
/// anything in its upper bits. Preemption is off, so a handler must not sleep.
pub(crate) type Handler = unsafe fn(usize, usize, usize, Rcu<'_>);

/// A function to probe.
pub(crate) struct Probe {
    function: &'static str,
    handler: Handler,
}

impl Probe {
    /// # Safety
    ///
    /// Calling `handler` with the arguments of any call of `function` must be sound, and it must
    /// call no function that we probe.
    pub(crate) const unsafe fn new(function: &'static str, handler: Handler) -> Self {
        Self { function, handler }
    }
}

/// Why probes could not be set.
pub(super) enum ProbeError {
    Missing(&'static str, Error),
    Other(Error),
}

impl ProbeError {
    pub(super) fn errno(&self) -> Error {
        let (Self::Missing(_, error) | Self::Other(error)) = self;
        *error
    }
}

impl<E: Into<Error>> From<E> for ProbeError {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

impl fmt::Display for ProbeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(function, error) => write!(f, "cannot probe {function} ({error:?})"),
            Self::Other(error) if *error == EBUSY => f.write_str("kernel.ftrace_enabled is 0"),
            Self::Other(error) => write!(f, "cannot set probes ({error:?})"),
        }
    }
}

const MAX_PROBES: usize = 16;

struct Group {
    ops: Opaque<bindings::ftrace_ops>,
    /// Each function's address and handler, from the highest address down. The size is fixed so
    /// that the search unrolls.
    targets: [(usize, Handler); MAX_PROBES],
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
    pub(super) fn set(module: Option<&str>, probes: &[Probe]) -> Result<Self, ProbeError> {
        let mut targets: [(usize, Handler); MAX_PROBES] = [(0, |_, _, _, _| {}); MAX_PROBES];
        // With no filter, ftrace would call us from every function.
        if probes.is_empty() {
            return Err(EINVAL.into());
        }
        let mut addresses = locate(module, probes)?;
        for (&address, probe) in addresses.iter().zip(probes) {
            let rank = addresses.iter().filter(|&&other| other > address).count();
            *targets.get_mut(rank).ok_or(EINVAL)? = (address, probe.handler);
        }
        let ops = Opaque::new(bindings::ftrace_ops {
            func: Some(bindings::rdma_dfx_ftrace_entry),
            flags: bindings::FTRACE_OPS_FL_PERMANENT as c_ulong,
            ..Default::default()
        });
        let group = KBox::pin(Group { ops, targets }, GFP_KERNEL)?;

        let ops = group.ops.get();
        let count = addresses.len() as c_uint;
        // SAFETY: `ops` is pinned, and `addresses` has `count` elements.
        to_result(unsafe {
            bindings::ftrace_set_filter_ips(ops, addresses.as_mut_ptr(), count, 0, 0)
        })
        // SAFETY: `ops` is filtered, and stays in place until `drop` has unregistered it.
        .and_then(|()| to_result(unsafe { bindings::register_ftrace_function(ops) }))
        // SAFETY: `ops` is not registered.
        .inspect_err(|_| unsafe { bindings::ftrace_free_filter(ops) })?;
        Ok(Self(group))
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        let ops = self.0.ops.get();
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
fn locate(module: Option<&str>, probes: &[Probe]) -> Result<KVec<usize>, ProbeError> {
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
            .map_err(|error| ProbeError::Missing(probe.function, error))?;
        // Neither push can fail, as there is room for every probe.
        registered.push(kprobe.get(), GFP_KERNEL)?;
        // SAFETY: `register_kprobe` has set `addr`, and nothing else writes it.
        Ok(addresses.push(unsafe { (*kprobe.get()).addr }.addr(), GFP_KERNEL)?)
    });
    // SAFETY: These are the kprobes that we registered.
    unsafe { bindings::unregister_kprobes(registered.as_mut_ptr(), registered.len() as c_int) };
    found.map(|()| addresses)
}

/// # Safety
///
/// Only for `rdma_dfx_ftrace_entry`, which turns preemption off.
#[no_mangle]
unsafe extern "C" fn rdma_dfx_probe_hit(
    first: usize,
    second: usize,
    third: usize,
    ip: usize,
    ops: *mut bindings::ftrace_ops,
) {
    // SAFETY: Only the `ops` of a `Group` has that callback, and the group outlives its calls.
    let group = unsafe { &*container_of!(Opaque::cast_from(ops), Group, ops) };
    // `ip` is inside one of the functions, though on arm64 not at its first instruction.
    if let Some((_, handler)) = group.targets.iter().find(|(address, _)| *address <= ip) {
        // SAFETY: Preemption is off, and these are the arguments of the handler's function.
        unsafe { handler(first, second, third, Rcu::not_preemptible()) };
    }
}

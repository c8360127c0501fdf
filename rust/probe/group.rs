// SPDX-License-Identifier: GPL-2.0

//! Setting probes, with a plain `ftrace_ops`.
//!
//! They are set from the start, and not when an event is enabled: counts must be complete, and
//! setting one from a tracepoint's `regfunc` can deadlock.
//!
//! ftrace's trampoline costs about 35 instructions a hit. An fprobe would add a hash look-up and a
//! recursion guard, and on Linux 7.2 would go silent when someone clears `kernel.ftrace_enabled`. A
//! direct call would be cheaper, but needs assembly for each architecture. A function can also have
//! only one, so we would lock out BPF's `fentry`.

use kernel::{container_of, error::to_result, prelude::*, types::Opaque};

use super::{
    error::AttachError,
    freed_packets::{FreeListener, Listening},
    on_entry::{Hit, ProbeList},
    symbols,
};
use crate::sys;

/// Probes that are set until this is dropped, which waits for their handlers.
pub(crate) type ProbeGroup = KBox<dyn Send + Sync>;

/// A [`ProbeList`] as a value, so that a driver can choose between several.
#[derive(Clone, Copy)]
pub(crate) struct ProbeChoice(unsafe fn() -> Result<ProbeGroup, AttachError>);

impl ProbeChoice {
    /// Chooses the probes of `L`.
    pub(crate) fn of<L: ProbeList>() -> Self {
        Self(set::<L, 0>)
    }

    /// Likewise, for probes that may divert a call. A function can have only one of those.
    pub(crate) fn diverting<L: ProbeList>() -> Self {
        Self(set::<L, { sys::FTRACE_OPS_FL_IPMODIFY }>)
    }

    /// Chooses the probes of `L`, and has `F` see each packet that is freed.
    pub(crate) fn with_listener<L: ProbeList, F: FreeListener>() -> Self {
        Self(set_with_listener::<L, F>)
    }

    /// Sets the probes.
    ///
    /// # Safety
    ///
    /// The result must be dropped before our module goes, and before any module that it probes.
    pub(crate) unsafe fn set(self) -> Result<ProbeGroup, AttachError> {
        // SAFETY: It has the same contract.
        unsafe { self.0() }
    }
}

struct Group<L> {
    head: Opaque<sys::rdma_dfx_probes>,
    list: L,
}

impl<L> Group<L> {
    fn ops(&self) -> *mut sys::ftrace_ops {
        // SAFETY: `head` is allocated.
        unsafe { &raw mut (*self.head.get()).ops }
    }
}

/// # Invariants
///
/// The group's `ops` is registered.
struct Armed<L>(Pin<KBox<Group<L>>>);

// SAFETY: ftrace has its own locks, and takes calls from any thread.
unsafe impl<L: Send> Send for Armed<L> {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl<L> Sync for Armed<L> {}

impl<L> Drop for Armed<L> {
    fn drop(&mut self) {
        let ops = self.0.ops();
        // SAFETY: `ops` is registered. As it is on the heap, ftrace waits for running callbacks.
        unsafe {
            sys::unregister_ftrace_function(ops);
            sys::ftrace_free_filter(ops);
        }
    }
}

/// One `ftrace_ops` serves the whole list, since removing one takes two grace periods.
///
/// # Safety
///
/// As for [`ProbeChoice::set`].
unsafe fn set<L: ProbeList, const FLAGS: u32>() -> Result<ProbeGroup, AttachError> {
    let mut addresses = symbols::locate(L::FUNCTIONS)?;
    let list = L::new(&addresses);
    let head = Opaque::new(sys::rdma_dfx_probes {
        ops: sys::ftrace_ops {
            func: Some(sys::rdma_dfx_ftrace_entry),
            flags: (sys::FTRACE_OPS_FL_PERMANENT | FLAGS) as c_ulong,
            ..Default::default()
        },
        dispatch: Some(dispatch::<L>),
    });
    let group = KBox::pin(Group { head, list }, GFP_KERNEL)?;
    let (ops, count) = (group.ops(), addresses.len() as c_uint);
    // SAFETY: `ops` is pinned, and `addresses` has `count` elements.
    to_result(unsafe { sys::ftrace_set_filter_ips(ops, addresses.as_mut_ptr(), count, 0, 0) })
        // SAFETY: `ops` is filtered, since no list is empty. It stays until it is unregistered.
        .and_then(|()| to_result(unsafe { sys::register_ftrace_function(ops) }))
        // SAFETY: `ops` is not registered.
        .inspect_err(|_| unsafe { sys::ftrace_free_filter(ops) })
        .map_err(AttachError::Ftrace)?;
    Ok(KBox::new(Armed(group), GFP_KERNEL)?)
}

/// # Safety
///
/// As for [`ProbeChoice::set`].
unsafe fn set_with_listener<L: ProbeList, F: FreeListener>() -> Result<ProbeGroup, AttachError> {
    // SAFETY: They have the same contract.
    let both = unsafe { (set::<L, 0>()?, Listening::start::<F>()?) };
    Ok(KBox::new(both, GFP_KERNEL)?)
}

/// # Safety
///
/// Only `rdma_dfx_ftrace_entry` may call it, for a group that was set from `L`.
unsafe extern "C" fn dispatch<L: ProbeList>(
    ip: usize,
    caller: usize,
    head: *mut sys::rdma_dfx_probes,
    registers: *mut sys::ftrace_regs,
    first: usize,
    second: usize,
) {
    // SAFETY: `head` is in a `Group`, which outlives its calls and has its addresses. The caller
    // has turned preemption off until we return.
    unsafe {
        let group = &*container_of!(Opaque::cast_from(head), Group<L>, head);
        group
            .list
            .dispatch(ip, Hit::new([first, second], caller, registers));
    }
}

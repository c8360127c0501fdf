// SPDX-License-Identifier: GPL-2.0

//! Hearing how a function has ended, with kretprobes.
//!
//! An fprobe's exit handler would switch the function graph tracer on for every task.

use kernel::{container_of, error::to_result, prelude::*, types::Opaque};

use super::{error::AttachError, on_entry::Function, symbols::Symbol};
use crate::base::{clock, rcu::Rcu, shared::Shared, task_notes::TaskNotes};
use crate::sys::{self, kretprobe_instance, pt_regs};

/// How many calls of one function can be followed at once. One may sleep for a second or more.
const MAX_CALLS: c_int = 256;

/// The tasks whose failing call has been reported already, by a hook or a probe further in. The
/// probes further out then keep quiet, so that one refusal is one fault.
pub(crate) static EXPLAINED: TaskNotes = TaskNotes::new();

/// When a call was last found to have gone unfollowed, by the boot clock. It is 0 if none has.
static MISSED_MS: Shared<u64> = Shared::new(0);

/// The latest time at which a call may have failed unseen, because [`MAX_CALLS`] were in progress.
pub(crate) fn last_missed_ms() -> Option<u64> {
    Some(MISSED_MS.get()).filter(|&ms| ms != 0)
}

/// The first arguments of a call. One that is narrower than a register has anything in its upper bits.
pub(crate) type Arguments = [usize; 3];

/// A call that has failed. Its caller has not run again, and so still holds what it passed.
#[derive(Clone, Copy)]
pub(crate) struct Failed<'a> {
    pub(crate) arguments: Arguments,
    /// It is what [`ReturnProbe::begin`] gave.
    pub(crate) memo: u32,
    pub(crate) error: Error,
    pub(crate) rcu: Rcu<'a>,
}

/// A call that has succeeded, whose caller has not run again either.
#[derive(Clone, Copy)]
pub(crate) struct Succeeded<'a> {
    pub(crate) arguments: Arguments,
    pub(crate) memo: u32,
    pub(crate) rcu: Rcu<'a>,
}

/// The end of a call that is of interest, and its handler.
#[derive(Clone, Copy)]
pub(crate) enum End {
    /// The function returns an errno. Of nested calls that do, only the innermost is reported.
    Failed(unsafe fn(Failed<'_>)),
    /// The function returns 0. If the handler gives an error, the caller gets that instead.
    Succeeded(unsafe fn(Succeeded<'_>) -> Result),
    /// The function has no result.
    Returned(unsafe fn(Succeeded<'_>)),
}

/// What to do about the calls of one function.
///
/// Each handler may assume that it is given a call of `function`, and must not sleep.
pub(crate) struct ReturnProbe {
    pub(crate) function: Function,
    /// It gives `None` for a call that is of no interest.
    pub(crate) begin: unsafe fn(Arguments) -> Option<u32>,
    pub(crate) end: End,
}

impl ReturnProbe {
    /// Hears of every call that fails.
    pub(crate) const fn new(function: Function, failed: unsafe fn(Failed<'_>)) -> Self {
        Self {
            function,
            begin: |_| Some(0),
            end: End::Failed(failed),
        }
    }

    /// Hears only of the start of each call, for which `begin` gives `None`.
    pub(crate) const fn on_entry(
        function: Function,
        begin: unsafe fn(Arguments) -> Option<u32>,
    ) -> Self {
        Self {
            function,
            begin,
            end: End::Returned(|_| {}),
        }
    }
}

struct Slot {
    kretprobe: Opaque<sys::kretprobe>,
    symbol: Symbol,
    probe: &'static ReturnProbe,
}

/// What we keep from the start of a call to its end, in the kretprobe's instance.
struct Pending {
    probe: &'static ReturnProbe,
    arguments: Arguments,
    memo: u32,
}

/// Probes that are set until this is dropped.
///
/// # Invariants
///
/// `registered` has the kretprobes that are registered. They lie in `_slots`, which never grows.
pub(crate) struct ReturnProbes {
    registered: KVec<*mut sys::kretprobe>,
    _slots: KVec<Slot>,
}

// SAFETY: Any thread may unregister a kretprobe.
unsafe impl Send for ReturnProbes {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl Sync for ReturnProbes {}

impl ReturnProbes {
    /// Sets all of the probes, or none.
    ///
    /// # Safety
    ///
    /// Their handlers must be sound for their functions. The result must be dropped before our
    /// module goes.
    pub(crate) unsafe fn set(probes: &'static [ReturnProbe]) -> Result<Self, AttachError> {
        let mut slots = KVec::with_capacity(probes.len(), GFP_KERNEL)?;
        for probe in probes {
            let kretprobe = Opaque::new(sys::kretprobe {
                entry_handler: Some(on_entry),
                handler: Some(on_return),
                maxactive: MAX_CALLS,
                data_size: size_of::<Pending>(),
                ..Default::default()
            });
            let symbol = Symbol::of(probe.function)?;
            slots.push(
                Slot {
                    kretprobe,
                    symbol,
                    probe,
                },
                GFP_KERNEL,
            )?;
        }
        let mut set = Self {
            registered: KVec::with_capacity(probes.len(), GFP_KERNEL)?,
            _slots: slots,
        };
        for slot in &set._slots {
            let kretprobe = slot.kretprobe.get();
            // SAFETY: The slot stays in place until `drop` has unregistered it.
            let result = unsafe {
                (*kretprobe).kp.symbol_name = slot.symbol.as_ptr();
                to_result(sys::register_kretprobe(kretprobe))
            };
            result.map_err(|error| AttachError::NoFunction(slot.probe.function.name, error))?;
            // It cannot fail, as there is room for every probe.
            set.registered.push(kretprobe, GFP_KERNEL)?;
        }
        Ok(set)
    }
}

impl Drop for ReturnProbes {
    fn drop(&mut self) {
        let count = self.registered.len() as c_int;
        // SAFETY: They are registered. This waits for running handlers, and a call that returns
        // later runs none.
        unsafe { sys::unregister_kretprobes(self.registered.as_mut_ptr(), count) };
    }
}

/// # Safety
///
/// `instance` must belong to one of our kretprobes.
unsafe fn pending_of(instance: *mut kretprobe_instance) -> *mut Pending {
    // SAFETY: By the contract, `data_size` bytes follow the instance.
    unsafe { (&raw mut (*instance).data).cast() }
}

/// Returns 0 to have [`on_return`] called.
///
/// # Safety
///
/// Only kprobes may call it, on entry to the function of a [`Slot`].
unsafe extern "C" fn on_entry(instance: *mut kretprobe_instance, regs: *mut pt_regs) -> c_int {
    // SAFETY: These are the instance and the registers of the call. The kretprobe is null once it is
    // being unregistered, and its slot stays until that has waited for us. The helper writes three
    // arguments.
    unsafe {
        let kretprobe = sys::rdma_dfx_get_kretprobe(instance);
        if kretprobe.is_null() {
            return 1;
        }
        let probe = (*container_of!(Opaque::cast_from(kretprobe), Slot, kretprobe)).probe;
        let mut arguments = Arguments::default();
        sys::rdma_dfx_regs_arguments(regs, arguments.as_mut_ptr());
        let Some(memo) = (probe.begin)(arguments) else {
            return 1;
        };
        if matches!(probe.end, End::Failed(_)) {
            EXPLAINED.set(false);
        }
        pending_of(instance).write_unaligned(Pending {
            probe,
            arguments,
            memo,
        });
    }
    0
}

/// Calls are missed only while others are followed, so the end of one of those finds out.
///
/// # Safety
///
/// kprobes must be running a handler of `instance`.
unsafe fn note_missed_calls(instance: *mut kretprobe_instance) {
    // SAFETY: As in `on_entry`. kprobes only ever adds to the count, without a lock.
    unsafe {
        let kretprobe = sys::rdma_dfx_get_kretprobe(instance);
        if !kretprobe.is_null() && (&raw const (*kretprobe).nmissed).read_volatile() != 0 {
            (&raw mut (*kretprobe).nmissed).write_volatile(0);
            MISSED_MS.set(clock::boot_milliseconds());
        }
    }
}

/// # Safety
///
/// Only kprobes may call it, at the end of a call for which [`on_entry`] returned 0.
unsafe extern "C" fn on_return(instance: *mut kretprobe_instance, regs: *mut pt_regs) -> c_int {
    // SAFETY: By the contract.
    unsafe { note_missed_calls(instance) };
    // SAFETY: These are the registers of the return, and `on_entry` wrote the instance.
    let (
        result,
        Pending {
            probe,
            arguments,
            memo,
        },
    ) = unsafe {
        (
            to_result(sys::rdma_dfx_regs_return_value(regs) as c_int),
            pending_of(instance).read_unaligned(),
        )
    };
    Rcu::read(|rcu| {
        let call = Succeeded {
            arguments,
            memo,
            rcu,
        };
        // SAFETY: It is a call of the probe's function, and kprobes resumes from these registers.
        unsafe {
            match (probe.end, result) {
                (End::Failed(failed), Err(error)) if !EXPLAINED.is_set() => {
                    failed(Failed {
                        arguments,
                        memo,
                        error,
                        rcu,
                    });
                    EXPLAINED.set(true);
                }
                (End::Succeeded(succeeded), Ok(())) => {
                    if let Err(error) = succeeded(call) {
                        sys::rdma_dfx_regs_set_return_value(regs, error.to_errno() as c_long);
                    }
                }
                (End::Returned(returned), _) => returned(call),
                _ => {}
            }
        }
    });
    0
}

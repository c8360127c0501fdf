// SPDX-License-Identifier: GPL-2.0

//! Hearing of a `modify_qp` that the core refuses before it calls the driver's op.
//!
//! That takes the result of one of the core's functions, and so a kretprobe. An fprobe's exit handler
//! would switch the function graph tracer on for every task.

use kernel::{error::to_result, prelude::*, types::Opaque};

use super::{attachment::ATTACHMENTS, error::AttachError};
use crate::base::{
    live::{read, Live},
    rcu::Rcu,
};
use crate::ib::{device::AnyDriver, qp::Qp};
use crate::sys::{self, kretprobe_instance, pt_regs};

/// The two ways into the core's `modify_qp`, from user space and from the kernel. Both begin with
/// the arguments (qp, attr, mask).
const FUNCTIONS: [&CStr; 2] = [c"ib_modify_qp_with_udata", c"ib_modify_qp"];

/// How many calls can be followed at once. Each may sleep for a second while it resolves an address.
const MAX_CALLS: c_int = 256;

/// What we keep from the start of a call to its end, in the kretprobe's instance.
struct Pending {
    qp: *const sys::ib_qp,
    attr: *const sys::ib_qp_attr,
    mask: u32,
    /// How often the driver's op had been called for the QP.
    op_calls: u32,
}

/// # Invariants
///
/// The kretprobe is registered.
pub(super) struct ReturnProbe(Pin<KBox<Opaque<sys::kretprobe>>>);

// SAFETY: Any thread may unregister a kretprobe.
unsafe impl Send for ReturnProbe {}
// SAFETY: A shared reference to it allows nothing.
unsafe impl Sync for ReturnProbe {}

impl ReturnProbe {
    /// Probes each of [`FUNCTIONS`].
    ///
    /// # Safety
    ///
    /// The result must be dropped before our module goes.
    pub(super) unsafe fn set_all() -> Result<[Self; 2], AttachError> {
        let [user, kernel] = FUNCTIONS.map(|function| {
            let probe = Opaque::new(sys::kretprobe {
                kp: sys::kprobe {
                    symbol_name: function.as_char_ptr(),
                    ..Default::default()
                },
                entry_handler: Some(on_entry),
                handler: Some(on_return),
                maxactive: MAX_CALLS,
                data_size: size_of::<Pending>(),
                ..Default::default()
            });
            let probe = KBox::pin(probe, GFP_KERNEL)?;
            // SAFETY: The probe stays in place until `drop` has unregistered it.
            to_result(unsafe { sys::register_kretprobe(probe.get()) }).map_err(|error| {
                AttachError::NoFunction(function.to_str().unwrap_or_default(), error)
            })?;
            Ok::<_, AttachError>(Self(probe))
        });
        Ok([user?, kernel?])
    }
}

impl Drop for ReturnProbe {
    fn drop(&mut self) {
        // SAFETY: It is registered. This waits for running handlers, and a call that returns later
        // runs none.
        unsafe { sys::unregister_kretprobe(self.0.get()) };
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
/// Only kprobes may call it, on entry to one of [`FUNCTIONS`].
unsafe extern "C" fn on_entry(instance: *mut kretprobe_instance, regs: *mut pt_regs) -> c_int {
    // SAFETY: These are the registers of the call, which has that many arguments.
    let argument = |nth| unsafe { sys::rdma_dfx_regs_argument(regs, nth) };
    let [handle, attr, mask] = [0, 1, 2].map(argument);
    // SAFETY: The caller holds the QP.
    let handle = unsafe { Live::new(handle as *const sys::ib_qp) };
    // A handle of XRC leads to the QP that the driver knows.
    let raw = read!(handle, real_qp);
    // SAFETY: The handle keeps that QP from being destroyed.
    let qp = unsafe { Qp::<AnyDriver>::from_raw(raw) };
    let op_calls = Rcu::read(|rcu| {
        ATTACHMENTS
            .get(qp.device().address(), rcu)?
            .modify_calls(qp)
    });
    let Some(op_calls) = op_calls else {
        return 1;
    };
    let pending = Pending {
        qp: raw,
        attr: attr as *const _,
        mask: mask as u32,
        op_calls,
    };
    // SAFETY: The instance is ours until the call returns.
    unsafe { pending_of(instance).write_unaligned(pending) };
    0
}

/// # Safety
///
/// Only kprobes may call it, at the end of a call for which [`on_entry`] returned 0.
unsafe extern "C" fn on_return(instance: *mut kretprobe_instance, regs: *mut pt_regs) -> c_int {
    // SAFETY: These are the registers of the return.
    let Err(error) = to_result(unsafe { sys::rdma_dfx_regs_return_value(regs) } as c_int) else {
        return 0;
    };
    // SAFETY: `on_entry` wrote it. The function's caller has not run again, so it still holds the QP
    // and the attributes.
    let (pending, qp, attr) = unsafe {
        let pending = pending_of(instance).read_unaligned();
        let (qp, attr) = (
            Qp::<AnyDriver>::from_raw(pending.qp),
            Live::new(pending.attr),
        );
        (pending, qp, attr)
    };
    Rcu::read(|rcu| {
        let attachment = ATTACHMENTS.get(qp.device().address(), rcu)?;
        // If the op was called, its hook has told of the result.
        if attachment.modify_calls(qp)? == pending.op_calls {
            // SAFETY: The attachment is that of the QP's device.
            unsafe { attachment.modify_refused(qp, attr, pending.mask, error) };
        }
        Some(())
    });
    0
}

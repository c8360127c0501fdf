// SPDX-License-Identifier: GPL-2.0

//! The events of faults, and the tracefs instance that has a copy of them.
//!
//! The events are not enabled there, and we write to it ourselves. While any event is enabled, the
//! tracing core notes task names at every context switch and wake-up on the machine.

use core::fmt::Write;

use kernel::{error::from_err_ptr, prelude::*, str::Formatter};

use crate::base::trace_instance::TraceInstance;
use crate::diag::fault::Entry;
use crate::sys::{self, trace_event_file};

/// The system that our events belong to, and the name of the instance.
const SYSTEM: &CStr = c"rdma_dfx";

/// The instance, until this is dropped.
///
/// # Invariants
///
/// The files are those of `dfx_fault` and `dfx_suppressed` in the instance. They go only with that,
/// or after our module's exit.
pub(crate) struct History {
    faults: *mut trace_event_file,
    suppressed: *mut trace_event_file,
    instance: TraceInstance,
}

// SAFETY: Any thread may write an event.
unsafe impl Send for History {}
// SAFETY: So may several at once.
unsafe impl Sync for History {}

impl History {
    /// The pages of each CPU's ring come to at most `bytes`.
    pub(crate) fn open(bytes: usize) -> Result<Self> {
        let instance = TraceInstance::open(SYSTEM, SYSTEM, bytes)?;
        // SAFETY: The strings are only compared. The reference is given back because it would pin
        // our module.
        let file = |event: &CStr| unsafe {
            let system = SYSTEM.as_char_ptr();
            from_err_ptr(sys::trace_get_event_file(
                system,
                system,
                event.as_char_ptr(),
            ))
            .inspect(|&file| sys::trace_put_event_file(file))
        };
        Ok(Self {
            faults: file(c"dfx_fault")?,
            suppressed: file(c"dfx_suppressed")?,
            instance,
        })
    }

    /// Calls [`TraceInstance::was_emptied`].
    pub(crate) fn was_emptied(&self) -> bool {
        self.instance.was_emptied()
    }
}

/// Something has gone wrong.
pub(crate) fn fault(entry: &Entry, history: Option<&History>) {
    let mut buffer = [0; Entry::LONGEST];
    let is_whole = entry.with_fields(|fields| {
        let mut out = Formatter::new(&mut buffer);
        fields
            .iter()
            .all(|(_, text)| write!(out, "{text}\0").is_ok())
    });
    if !is_whole {
        return;
    }
    let mut strings = buffer
        .split_inclusive(|&byte| byte == 0)
        .map(<[u8]>::as_ptr);
    let text = entry.with_fields(|all| all.map(|_| strings.next().unwrap_or(c"".as_char_ptr())));
    let fault = &entry.fault;
    let [pid, qpn, peer_qpn] =
        [fault.user.pid, fault.qpn, fault.peer_qpn].map(|it| it.unwrap_or(0));
    let (time, text) = (entry.time, text.as_ptr());
    // SAFETY: There is a string for each of the event's fields, and each ends in a NUL. The file is
    // this event's.
    unsafe {
        sys::rust_do_trace_dfx_fault(time, pid, qpn, peer_qpn, text);
        history.inspect(|it| sys::rdma_dfx_keep_fault(it.faults, time, pid, qpn, peer_qpn, text));
    }
}

/// This many faults were left out, up to this second.
pub(crate) fn suppressed(time: i64, faults: u64, history: Option<&History>) {
    // SAFETY: It takes any numbers, and the file is this event's.
    unsafe {
        sys::rust_do_trace_dfx_suppressed(time, faults);
        history.inspect(|it| sys::rdma_dfx_keep_suppressed(it.suppressed, time, faults));
    }
}

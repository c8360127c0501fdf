// SPDX-License-Identifier: GPL-2.0

//! A request to connect to a port on which nobody listens.
//!
//! ib_cm rejects it without telling rdma_cm. The reason is in the REJ message and the peer is in the
//! REQ. One task sends the REJ and then frees the REQ, so a probe on each of those sees both.

use crate::base::{
    live::{read, Live},
    task_notes::TaskNotes,
};
use crate::diag::mad;
use crate::probe::on_entry::{Function, Hit, Probe};
use crate::sys::{ib_mad_recv_wc, ib_mad_send_buf};
use crate::tables::attachment::with_attached;

/// The tasks that have just sent a REJ for want of a listener.
static REJECTING: TaskNotes = TaskNotes::new();

/// # Safety
///
/// `message` must point to a management datagram that stays meanwhile.
unsafe fn connection_message(message: *const u8) -> Option<[u8; mad::NEEDED]> {
    // SAFETY: Every datagram has a header. One of this class is never cut into segments, and so has
    // a buffer of the full 256 bytes.
    unsafe {
        mad::is_for_connections(&Live::new(message.cast::<[u8; mad::HEADER]>()).get())
            .then(|| Live::new(message.cast::<[u8; mad::NEEDED]>()).get())
    }
}

/// The probe on the sending of a datagram.
pub(crate) enum Sending {}

// SAFETY: The function is exported, and its first argument is a `struct ib_mad_send_buf`.
unsafe impl Probe for Sending {
    const FUNCTION: Function = Function::in_core("ib_post_send_mad");

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: The caller holds the buffer and its datagram.
        let message = unsafe {
            connection_message(read!(Live::new(hit.first as *const ib_mad_send_buf), mad).cast())
        };
        if message.is_some_and(|it| mad::rejects_for_no_listener(&it)) {
            REJECTING.set(true);
        }
    }
}

/// The probe on the freeing of a datagram that was received.
pub(crate) enum Freeing {}

// SAFETY: The function is exported, and its argument is a `struct ib_mad_recv_wc`.
unsafe impl Probe for Freeing {
    const FUNCTION: Function = Function::in_core("ib_free_recv_mad");

    unsafe fn handle(hit: Hit<'_>) {
        if !REJECTING.is_set() {
            return;
        }
        REJECTING.set(false);
        // SAFETY: The caller holds it, with its datagram. Both members of the union point to that.
        let (received, message) = unsafe {
            let received = Live::new(hit.first as *const ib_mad_recv_wc);
            (
                received,
                connection_message(read!(received, recv_buf.__bindgen_anon_1.mad).cast()),
            )
        };
        let Some(fault) = message.and_then(|it| mad::request(&it)?.fault(None)) else {
            return;
        };
        // SAFETY: A datagram of this class has come through the GSI QP, which outlives the agent that
        // holds it, and has a copy of its completion.
        let device = unsafe { read!(Live::new(read!(Live::new(read!(received, wc)), qp)), device) };
        with_attached(device.addr(), hit.rcu, |device, it| {
            it.fault(device, &fault)
        });
    }
}

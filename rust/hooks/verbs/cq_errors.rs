// SPDX-License-Identifier: GPL-2.0

//! The errors that a foreign driver reports on a process's CQ.

use super::refused_requests;
use crate::base::rcu::Rcu;
use crate::ib::{cq::Cq, device::AnyDriver};
use crate::probe::on_return::{Arguments, ReturnProbe};
use crate::sys;
use crate::tables::attachment;

/// uverbs makes this function the `event_handler` of every CQ of a process.
pub(crate) static PROBES: &[ReturnProbe] = &[ReturnProbe::on_entry(
    refused_requests::function("ib_uverbs_cq_event_handler"),
    on_event,
)];

/// # Safety
///
/// The arguments must be those of a CQ's event handler.
unsafe fn on_event([event, ..]: Arguments) -> Option<u32> {
    let event = event as *const sys::ib_event;
    // SAFETY: The driver passes an event, and this kind is about a CQ that it holds meanwhile.
    let cq: Cq<'_, AnyDriver> = unsafe {
        ((*event).event == sys::IB_EVENT_CQ_ERR).then(|| Cq::from_raw((*event).element.cq))
    }?;
    Rcu::read(|rcu| {
        let attachment = attachment::find(cq.device(), rcu);
        // SAFETY: The attachment is that of the CQ's device.
        attachment.inspect(|it| unsafe { it.foreign_cq_failed(cq, rcu) });
    });
    None
}

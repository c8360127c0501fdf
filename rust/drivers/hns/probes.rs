// SPDX-License-Identifier: GPL-2.0

//! The functions of the hns driver that we probe, and what their arguments mean.

use core::mem::offset_of;

use super::{
    access::{
        driver::{Hns, BUILT_IN},
        events::being_handled,
    },
    events, find_failure,
    state::HnsBackend,
};
use crate::base::live::{read, Live};
use crate::features::monitor::Monitor;
use crate::ib::{device::Device, driver::Driver};
use crate::probe::on_entry::{probe_list, Function, Hit, Probe};
use crate::sys::hns_roce_work;
use crate::tables::attachment::observer_at;

probe_list! {
    /// Every probe. None of them is hit by healthy traffic.
    pub(super) struct AllProbes(EventWork, FatalEvent, Flush);
}

const fn in_hns(name: &'static str) -> Function {
    Function::new(Hns::MODULE, BUILT_IN, name)
}

/// The probe that sees each asynchronous event.
enum EventWork {}

// SAFETY: This is a work function, which the driver runs once for each asynchronous event.
unsafe impl Probe for EventWork {
    const FUNCTION: Function = in_hns("hns_roce_irq_work_handle");

    unsafe fn handle(hit: Hit<'_>) {
        let whole = hit.first.wrapping_sub(offset_of!(hns_roce_work, work));
        // SAFETY: The work item is part of a `hns_roce_work`, which that call frees.
        let work = unsafe { Live::new(whole as *const hns_roce_work) };
        let address = read!(work, hr_dev).addr();
        let (code, queue) = (read!(work, event_type) as u32, read!(work, queue_num));
        // Events come from before the device registers, and only an attached one has got that far.
        if let Some(monitor) = observer_at::<Monitor<HnsBackend>>(address, hit.rcu) {
            // SAFETY: The driver destroys the workqueue before it frees the device, which begins
            // with the core's part. We attach to a device of this driver only once it is identified.
            let device = unsafe { Device::from_raw(address as *const _) };
            events::count(monitor, device, code, queue);
        }
    }
}

/// The probe that sees an event which fails a QP.
enum FatalEvent {}

// SAFETY: Its arguments are the device and a QPN, and only the handler of those events calls it.
unsafe impl Probe for FatalEvent {
    const FUNCTION: Function = in_hns("hns_roce_flush_cqe");

    unsafe fn handle(hit: Hit<'_>) {
        if observer_at::<Monitor<HnsBackend>>(hit.first, hit.rcu).is_none() {
            return;
        }
        // SAFETY: The device is identified, as it is attached, and outlives its interrupts.
        let device = unsafe { Device::from_raw(hit.first as *const _) };
        // SAFETY: The probed function's caller is the handler.
        let event = unsafe { being_handled(device) };
        if let Some(event) = event.filter(|event| event.queue == hit.second as u32) {
            events::fail_qp(device, event, hit.rcu);
        }
    }
}

/// The probe that sees the driver poll an error of a kernel QP.
enum Flush {}

// SAFETY: Its second argument is the QP, and is only used as an address to look up.
unsafe impl Probe for Flush {
    const FUNCTION: Function = in_hns("flush_cqe");

    unsafe fn handle(hit: Hit<'_>) {
        find_failure::before_flush(hit.second, hit.rcu);
    }
}

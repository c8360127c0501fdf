// SPDX-License-Identifier: GPL-2.0

//! The function of the hns driver that we probe, and what its argument means.

use core::mem::offset_of;

use super::{
    access::{Hns, BUILT_IN},
    events,
    state::HnsBackend,
};
use crate::attach::{
    attachment::observer_at,
    probe::{probe_list, Function, Hit, Probe},
};
use crate::base::live::{read, Live};
use crate::features::monitor::Monitor;
use crate::ib::{device::Device, driver::Driver};
use crate::sys::hns_roce_work;

probe_list! {
    /// Every probe.
    pub(super) struct AllProbes(EventWork);
}

/// The probe that sees each asynchronous event.
enum EventWork {}

// SAFETY: This is a work function, which the driver runs once for each asynchronous event.
unsafe impl Probe for EventWork {
    const FUNCTION: Function = Function::new(Hns::MODULE, BUILT_IN, "hns_roce_irq_work_handle");

    unsafe fn handle(hit: Hit<'_>) {
        let whole = hit.first.wrapping_sub(offset_of!(hns_roce_work, work));
        // SAFETY: The work item is part of a `hns_roce_work`, which that call frees.
        let work = unsafe { Live::new(whole as *const hns_roce_work) };
        let address = read!(work, hr_dev).addr();
        let (code, queue) = (read!(work, event_type) as u32, read!(work, queue_num));
        // Events come from before the device registers, and only an attached one has got that far.
        if observer_at::<Monitor<HnsBackend>>(address, hit.rcu).is_some() {
            // SAFETY: The driver destroys the workqueue before it frees the device, which begins
            // with the core's part. We attach to a device of this driver only once it is identified.
            let device = unsafe { Device::from_raw(address as *const _) };
            events::deliver(device, code, queue, hit.rcu);
        }
    }
}

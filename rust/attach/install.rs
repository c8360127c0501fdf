// SPDX-License-Identifier: GPL-2.0

//! Attaching an observer to a device.

use kernel::{
    prelude::*,
    sync::{Arc, UniqueArc},
};

use crate::diag::counts::QpCounts;
use crate::hooks::{
    counters::{ports, sets},
    foreign_probes,
    nldev::fill,
    verbs,
};
use crate::ib::{
    cq::Cqs,
    device::{Device, Registered},
    driver::{self, Driver},
    qp::Qps,
};
use crate::probe::{device_events::DeviceEvents, driver_probes, error::AttachError, ops::OpsCopy};
use crate::tables::{
    attachment::{self, report_fault, AnyAttachment, Attachment},
    counters::CounterTable,
    cqs::DeviceCqs,
    mrs::DeviceMrs,
    observer::{Observer, Options},
    owners::DeviceOwners,
    qps::DeviceQps,
};

/// Hooks the device, or leaves it as it was.
///
/// # Safety
///
/// The device must be registering or registered, and have no attachment. After a success,
/// [`AnyAttachment::detach`] must follow before the device or the module goes. With `counters`, the
/// core must be about to allocate the device's counter tables.
pub(super) unsafe fn attach<O: Observer>(
    device: Device<'_>,
    options: Options,
    counters: bool,
) -> Result<(), AttachError> {
    let device = driver::identify::<O::Driver>(device)
        .map_err(|how| AttachError::Mismatch(O::Driver::MODULE, how))?;
    // SAFETY: By the contract.
    let device = unsafe { Registered::new(device) };
    // SAFETY: By the contract.
    let attachment = unsafe { prepare::<O>(device, options, counters) }?;
    let mut ends = attachment.driver_ops.try_clone()?;
    verbs::list::hook_ends::<O>(&mut ends);

    if let Some(probes) = O::probes(options) {
        let return_probes = [foreign_probes::return_probes::<O>(), O::RETURN_PROBES];
        // SAFETY: `detach` puts them, and so does the one failure that can follow. The table's
        // handlers fit its functions.
        unsafe { driver_probes::get::<O::Driver>(probes, return_probes) }?;
    }
    let shared: Arc<dyn AnyAttachment> = attachment.clone();
    // SAFETY: It was made for this device, and the contract covers its removal.
    unsafe { attachment::add(device.device().any(), shared) }
        .inspect_err(|_| driver_probes::put::<O::Driver>())?;

    // SAFETY: The hooks can find the attachment, and the contract covers their removal. Once the
    // ends are hooked, the tables hear of each object's end until `detach` closes them.
    unsafe {
        ends.publish(&attachment.driver_ops, device.device());
        attachment.qps.open();
        attachment.cqs.open();
        attachment.events.open(device.device().any());
        attachment.hooked_ops.publish(&ends, device.device());
    }
    attachment.owners.add_older(device);
    device.for_each::<Cqs>(|cq| attachment.watch_cq(cq.object()));
    device.for_each::<Qps>(|qp| attachment.watch_qp(qp.object(), None));
    Ok(())
}

/// Makes an attachment, without touching the device.
///
/// # Safety
///
/// The device must have no hooks. With `counters`, the core must be about to allocate its tables.
unsafe fn prepare<O: Observer>(
    registered: Registered<'_, O::Driver>,
    options: Options,
    counters: bool,
) -> Result<Arc<Attachment<O>>> {
    let device = registered.device();
    let driver_ops = OpsCopy::of(device)?;
    let hooked_ops = driver_ops.try_clone()?;
    let events = DeviceEvents::new(device.any(), report_fault)?;
    let qps = DeviceQps::new(O::qps(), device)?;
    let attachment = pin_init!(Attachment::<O> {
        observer <- O::new(options),
        qps <- qps,
        cqs <- DeviceCqs::new(device),
        owners <- DeviceOwners::new(device),
        events <- events,
        mrs <- DeviceMrs::new(),
        limits: driver::limits(device),
        driver_ops,
        hooked_ops,
        counters: KVec::new(),
    });
    let mut attachment = UniqueArc::pin_init(attachment, GFP_KERNEL)?;
    let it = attachment.as_mut().project();

    verbs::list::hook::<O>(it.hooked_ops);
    // mlx5 sets its fill ops after it has registered, and only where there are none yet.
    if !O::Driver::IS_FOREIGN {
        fill::hook::<O>(it.hooked_ops);
    }
    for port in device.ports().filter(|_| counters) {
        // SAFETY: These are the driver's own ops, and the contract covers the rest.
        let table = unsafe {
            CounterTable::new(
                registered,
                port,
                it.driver_ops,
                |report| it.observer.port_counters(registered, &it.qps, report),
                |report| it.observer.set_counters(&QpCounts::default(), report),
            )
        }?;
        ports::hook::<O>(it.hooked_ops);
        if !table.set_range().is_empty() {
            sets::hook::<O>(it.hooked_ops);
        }
        it.counters.push(table, GFP_KERNEL)?;
    }
    Ok(attachment.into())
}

// SPDX-License-Identifier: GPL-2.0

//! A `modify_qp` that the core refuses before it calls the driver's op.

use crate::base::{
    live::{read, Live},
    rcu::Rcu,
};
use crate::ib::{device::AnyDriver, qp::Qp};
use crate::probe::{
    on_entry::Function,
    on_return::{Arguments, Failed, ReturnProbe},
};
use crate::sys;
use crate::tables::attachment;

/// The two ways into the core's `modify_qp`, from user space and from the kernel. Both begin with
/// the arguments (qp, attr, mask).
pub(crate) static PROBES: [ReturnProbe; 2] =
    [probe("ib_modify_qp_with_udata"), probe("ib_modify_qp")];

const fn probe(name: &'static str) -> ReturnProbe {
    ReturnProbe {
        begin,
        ..ReturnProbe::new(Function::in_core(name), failed)
    }
}

/// # Safety
///
/// The arguments must be those of such a call, whose caller holds the QP for `'a`.
unsafe fn qp_of<'a>([handle, ..]: Arguments) -> Qp<'a, AnyDriver> {
    // SAFETY: A handle of XRC leads to the QP that the driver knows, and keeps it from being destroyed.
    unsafe { Qp::from_raw(read!(Live::new(handle as *const sys::ib_qp), real_qp)) }
}

/// Notes how often the driver's op has been called for the QP.
///
/// # Safety
///
/// The arguments must be those of such a call.
unsafe fn begin(arguments: Arguments) -> Option<u32> {
    // SAFETY: By the contract.
    let qp = unsafe { qp_of(arguments) };
    Rcu::read(|rcu| attachment::find(qp.device(), rcu)?.modify_calls(qp))
}

/// # Safety
///
/// It must be such a call.
unsafe fn failed(call: Failed<'_>) {
    let [_, attr, mask] = call.arguments;
    // SAFETY: The caller still holds the QP and the attributes.
    let (qp, attr) = unsafe { (qp_of(call.arguments), Live::new(attr as *const _)) };
    let attachment = attachment::find(qp.device(), call.rcu);
    // If the count has changed, the driver's op was called, and its hook has reported the failure.
    if let Some(attachment) = attachment.filter(|it| it.modify_calls(qp) == Some(call.memo)) {
        // SAFETY: The attachment is that of the QP's device.
        unsafe { attachment.modify_refused(qp, attr, mask as u32, call.error) };
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Asking the hardware for an object's context.

use kernel::{error::to_result, prelude::*};

use super::driver::{hns_cq, hns_device, hns_mr, hns_qp, hns_srq, mr_index, Hns};
use crate::base::{
    compat::unsupported,
    live::{read, Live},
};
use crate::diag::hns::decode::{QpContext, SmallContext};
use crate::ib::{
    cq::Cqs,
    device::{Device, Registered},
    mr::Mrs,
    qp::Qp,
    restrack::Listed,
    srq::Srqs,
    trace,
};
use crate::sys::{self, hns_roce_dev, hns_roce_hw};

/// From the start of a reset until the device is replaced, the driver may skip a mailbox and report
/// success, with whatever the buffer held before. It sets one of these flags first.
pub(crate) fn check_not_resetting(device: Device<'_, Hns>) -> Result {
    let hns = hns_device(device);
    if read!(hns, dis_db) || read!(hns, is_reset) {
        return Err(EBUSY);
    }
    Ok(())
}

type QueryOp = Option<unsafe extern "C" fn(*mut hns_roce_dev, u32, *mut c_void) -> c_int>;

/// Fetches a context with one mailbox, which may sleep for seconds. `kind` and `number` are for the
/// event, and `handle` is what the op knows the object by.
///
/// # Safety
///
/// The op must write at most `SIZE` bytes.
unsafe fn query<const SIZE: usize>(
    device: Registered<'_, Hns>,
    op: fn(Live<'_, hns_roce_hw>) -> QueryOp,
    handle: u32,
    (kind, number): (&str, u32),
) -> Result<[u8; SIZE]> {
    let device = device.device();
    let hns = hns_device(device);
    // SAFETY: `hw` is a constant of the driver, which stays loaded while it has a device.
    let op = op(unsafe { Live::new(read!(hns, hw)) }).ok_or_else(unsupported)?;
    let mut context = [0; SIZE];
    let outcome = check_not_resetting(device)
        // SAFETY: The driver takes its mailboxes down only after it has unregistered the device.
        .and_then(|()| to_result(unsafe { op(hns.as_ptr(), handle, context.as_mut_ptr().cast()) }))
        .and_then(|()| check_not_resetting(device));
    trace::ctx_query(device, kind, number, outcome);
    outcome.map(|()| context)
}

/// Asks the hardware for the QP's context.
pub(crate) fn query_qp(device: Registered<'_, Hns>, qp: Qp<'_, Hns>) -> Result<QpContext> {
    static_assert!(size_of::<QpContext>() == sys::HNS_ROCE_V3_QPC_SZ as usize);
    let qpn = read!(hns_qp(qp), qpn) as u32;
    // SAFETY: The op writes `caps.qpc_sz` bytes, and hip09's is the larger.
    unsafe { query(device, |hw| read!(hw, query_qpc), qpn, ("qp", qpn)) }
}

/// Asks the hardware for the MR's context.
pub(crate) fn query_mr(mr: Listed<'_, Mrs, Hns>) -> Result<SmallContext> {
    let (device, mr) = (mr.registered(), mr.object().driver_part());
    let (key, mrn) = (read!(hns_mr(mr), key), mr_index(mr));
    // SAFETY: The op writes a `hns_roce_v2_mpt_entry`, of 16 words.
    unsafe { query(device, |hw| read!(hw, query_mpt), key, ("mr", mrn)) }
}

/// Asks the hardware for the CQ's context.
pub(crate) fn query_cq(cq: Listed<'_, Cqs, Hns>) -> Result<SmallContext> {
    let (device, cqn) = (cq.registered(), read!(hns_cq(cq.object()), cqn) as u32);
    // SAFETY: The op writes a `hns_roce_v2_cq_context`, of 16 words.
    unsafe { query(device, |hw| read!(hw, query_cqc), cqn, ("cq", cqn)) }
}

/// Asks the hardware for the SRQ's context.
pub(crate) fn query_srq(srq: Listed<'_, Srqs, Hns>) -> Result<SmallContext> {
    let (device, srqn) = (srq.registered(), read!(hns_srq(srq.object()), srqn) as u32);
    // SAFETY: The op writes a `hns_roce_srq_context`, of 16 words.
    unsafe { query(device, |hw| read!(hw, query_srqc), srqn, ("srq", srqn)) }
}

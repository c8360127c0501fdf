// SPDX-License-Identifier: GPL-2.0

//! The driver's private structures. All of the backend's `unsafe` is here.
//!
//! Every device and object that reaches this folder is the driver's: `ib` hands a backend only its
//! own, and has checked the driver's structure sizes.

use core::mem::offset_of;

use kernel::{error::to_result, prelude::*};

use super::{
    decode::{Chip, QpShape, Record},
    events::{self, Event},
    layout::{cqc, mpt, qpc, srqc},
};
use crate::{
    bindings::{self, hns_roce_db, hns_roce_dev, hns_roce_hw, hns_roce_work},
    ib::{part, read, trace, Buffers, Cq, Device, Hit, Live, Mr, Pd, Probe, ProbeList, Qp, Srq},
};

/// Defines a function from the core's part of an object to the driver's whole.
macro_rules! private {
    ($(fn $name:ident($public:ident) -> $private:ident.$field:ident;)+) => {$(
        fn $name(object: $public<'_>) -> Live<'_, bindings::$private> {
            static_assert!(offset_of!(bindings::$private, $field) == 0);
            // SAFETY: The object is the driver's, so it is the start of such a structure.
            unsafe { Live::new(object.as_ptr().cast()) }
        }
    )+};
}

private! {
    fn hns_device(Device) -> hns_roce_dev.ib_dev;
    fn hns_pd(Pd) -> hns_roce_pd.ibpd;
    fn hns_qp(Qp) -> hns_roce_qp.ibqp;
    fn hns_mr(Mr) -> hns_roce_mr.ibmr;
    fn hns_cq(Cq) -> hns_roce_cq.ib_cq;
    fn hns_srq(Srq) -> hns_roce_srq.ibsrq;
}

pub(super) fn chip(device: Device<'_>) -> Chip {
    // The driver sets this by the PCI revision: hip08 has no such table.
    match read!(hns_device(device), caps.gmv_entry_sz) {
        0 => Chip::Hip08,
        _ => Chip::Hip09,
    }
}

pub(super) type SoftwareCounts = [u64; bindings::HNS_ROCE_DFX_CNT_TOTAL as usize];

/// Only for a device that is registering or registered.
pub(super) fn software_counts(device: Device<'_>) -> SoftwareCounts {
    let counts = read!(hns_device(device), dfx_cnt);
    // SAFETY: The driver allocates that many `atomic64_t` before it registers the device, and frees
    // them after it has unregistered it. Each is read whole.
    core::array::from_fn(|index| unsafe { Live::new(counts.add(index).cast::<u64>()) }.get())
}

pub(super) fn pd_number(pd: Pd<'_>) -> u32 {
    read!(hns_pd(pd), pdn) as u32
}

/// `key_to_hw_index()`.
pub(super) fn mr_number(mr: Mr<'_>) -> u32 {
    read!(hns_mr(mr), key).rotate_right(8)
}

pub(super) fn qp_state(qp: Qp<'_>) -> bindings::ib_qp_state {
    read!(hns_qp(qp), state).into()
}

pub(super) fn qp_shape(qp: Qp<'_>) -> QpShape {
    let kind = read!(qp, qp_type);
    QpShape {
        connected: !matches!(kind, bindings::IB_QPT_UD | bindings::IB_QPT_GSI),
        send_ring: kind != bindings::IB_QPT_XRC_TGT,
        receive_ring: read!(hns_qp(qp), rq.wqe_cnt) != 0,
        send_cq: !read!(qp, send_cq).is_null(),
        receive_cq: !read!(qp, recv_cq).is_null(),
    }
}

/// The three rings lie one after the other, each in whole pages of the hardware.
pub(super) fn qp_buffers(qp: Qp<'_>) -> Buffers {
    let (shape, qp) = (qp_shape(qp), hns_qp(qp));
    let (sge, receive, end) = (
        read!(qp, sge.offset),
        read!(qp, rq.offset),
        read!(qp, buff_size),
    );
    let kib = |from: u32, to: u32| u64::from(to.saturating_sub(from) / 1024);
    Buffers {
        send: shape.send_ring.then(|| kib(0, sge)),
        sge: shape.send_ring.then(|| kib(sge, receive)),
        receive: shape.receive_ring.then(|| kib(receive, end)),
    }
}

pub(super) fn cq_buffer(cq: Cq<'_>) -> u64 {
    let cq = hns_cq(cq);
    let bytes = u64::from(read!(cq, cq_depth)) * u64::from(read!(cq, cqe_size).unsigned_abs());
    bytes.next_multiple_of(bindings::HNS_HW_PAGE_SIZE.into()) / 1024
}

fn record(doorbell: Live<'_, hns_roce_db>) -> Record {
    let kernel = read!(doorbell, db_record);
    let word = if kernel.is_null() {
        read!(doorbell, virt_addr).cast()
    } else {
        kernel
    };
    // A process chooses the offset, and the driver does not check that the word fits the page.
    if !word.is_aligned() {
        return None;
    }
    // SAFETY: Both pointers are null, unless the create op has set one to a word in a page that
    // stays allocated and mapped until the destroy op.
    unsafe { Live::nullable(word) }.map(|word| u32::from_le(word.get()))
}

pub(super) fn rq_record(qp: Qp<'_>) -> Record {
    record(part!(hns_qp(qp), rdb))
}

pub(super) fn cq_record(cq: Cq<'_>) -> Record {
    record(part!(hns_cq(cq), db))
}

pub(super) fn srq_record(srq: Srq<'_>) -> Record {
    record(part!(hns_srq(srq), rdb))
}

/// From the start of a reset until the device is replaced, the driver may skip a mailbox and report
/// success, with whatever the buffer held before. It sets one of these flags first.
pub(super) fn check_not_resetting(device: Device<'_>) -> Result {
    let hns = hns_device(device);
    if read!(hns, dis_db) || read!(hns, is_reset) {
        return Err(EBUSY);
    }
    Ok(())
}

type QueryOp = Option<unsafe extern "C" fn(*mut hns_roce_dev, u32, *mut c_void) -> c_int>;

/// Fetches a context with one mailbox, which may sleep for seconds. `name` and `number` are for
/// the event; `handle` is what the op knows the object by.
///
/// # Safety
///
/// The core must hold a reference on `device`, and the op must write at most `SIZE` bytes.
unsafe fn query<const SIZE: usize>(
    device: Device<'_>,
    op: fn(Live<'_, hns_roce_hw>) -> QueryOp,
    handle: u32,
    (name, number): (&CStr, u32),
) -> Result<[u8; SIZE]> {
    let hns = hns_device(device);
    // SAFETY: `hw` is a constant of the driver, which stays loaded while it has a device.
    let op = op(unsafe { Live::new(read!(hns, hw)) }).ok_or_else(crate::compat::unsupported)?;
    let mut context = [0; SIZE];
    let outcome = check_not_resetting(device)
        // SAFETY: The driver takes its mailboxes down only after the core has let go of the device.
        .and_then(|()| to_result(unsafe { op(hns.as_ptr(), handle, context.as_mut_ptr().cast()) }))
        .and_then(|()| check_not_resetting(device));
    let errno = outcome
        .err()
        .map_or(0, |error| error.to_errno().unsigned_abs());
    trace::ctx_query(device, name, number, errno);
    outcome.map(|()| context)
}

pub(super) fn query_qp(qp: Qp<'_>) -> Result<qpc::Context> {
    static_assert!(size_of::<qpc::Context>() == bindings::HNS_ROCE_V3_QPC_SZ as usize);
    let qpn = read!(hns_qp(qp), qpn) as u32;
    // SAFETY: The op writes `caps.qpc_sz` bytes, and hip09's is the larger.
    unsafe { query(qp.device(), |hw| read!(hw, query_qpc), qpn, (c"qp", qpn)) }
}

pub(super) fn query_mr(mr: Mr<'_>) -> Result<mpt::Context> {
    let key = read!(hns_mr(mr), key);
    // SAFETY: The op writes a `hns_roce_v2_mpt_entry`, of 16 words.
    unsafe {
        query(
            mr.device(),
            |hw| read!(hw, query_mpt),
            key,
            (c"mr", mr_number(mr)),
        )
    }
}

pub(super) fn query_cq(cq: Cq<'_>) -> Result<cqc::Context> {
    let cqn = read!(hns_cq(cq), cqn) as u32;
    // SAFETY: The op writes a `hns_roce_v2_cq_context`, of 16 words.
    unsafe { query(cq.device(), |hw| read!(hw, query_cqc), cqn, (c"cq", cqn)) }
}

pub(super) fn query_srq(srq: Srq<'_>) -> Result<srqc::Context> {
    let srqn = read!(hns_srq(srq), srqn) as u32;
    // SAFETY: The op writes a `hns_roce_srq_context`, of 16 words.
    unsafe {
        query(
            srq.device(),
            |hw| read!(hw, query_srqc),
            srqn,
            (c"srq", srqn),
        )
    }
}

/// The address of the QP with this number, which nothing keeps alive.
pub(super) fn qp_address(device: Device<'_>, qpn: u32) -> usize {
    let table = part!(hns_device(device), qp_table_xa).as_ptr();
    // SAFETY: The table is initialised before the device registers, and a look-up needs no lock.
    unsafe { kernel::bindings::xa_load(table.cast(), qpn as usize) }.addr()
}

// SAFETY: This is a work function, which the driver runs once for each asynchronous event.
const EVENT: Probe = unsafe { Probe::new("hns_roce_irq_work_handle", event_work) };

pub(super) struct EventProbe;

impl ProbeList for EventProbe {
    const PROBES: &'static [Probe] = &[EVENT];
}

/// # Safety
///
/// For `hns_roce_irq_work_handle(work)`.
unsafe fn event_work(hit: Hit<'_>) {
    let whole = hit.first.wrapping_sub(offset_of!(hns_roce_work, work));
    // SAFETY: The work item is part of a `hns_roce_work`, which that call frees.
    let work = unsafe { Live::new(whole as *const hns_roce_work) };
    // SAFETY: The driver destroys the workqueue before it frees the device.
    let device = unsafe { Live::new(read!(work, hr_dev)) };
    let event = Event {
        kind: read!(work, event_type) as u32,
        queue: read!(work, queue_num),
    };
    events::deliver(part!(device, ib_dev), event, hit.rcu);
}

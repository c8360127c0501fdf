// SPDX-License-Identifier: GPL-2.0

//! The hns driver's private structures.
//!
//! An object with the brand [`Hns`] is the start of one of them, in the layout of our bindings.

use core::mem::offset_of;

use kernel::{error::to_result, prelude::*};

use crate::base::{
    compat::unsupported,
    live::{part, read, Live},
};
use crate::diag::{
    hns::decode::{Chip, Doorbell, QpContext, QpShape, SmallContext},
    verbs::{QpState, QpType},
};
use crate::features::backend::Buffers;
use crate::ib::{
    cq::{Cq, Cqs},
    device::{Brand, Device, Registered},
    driver::{Build, Driver, ObjectSizes},
    mr::{DriverMr, Mrs},
    pd::Pd,
    qp::{state_from_raw, Qp, Qps},
    restrack::Listed,
    srq::{Srq, Srqs},
    trace,
};
use crate::sys::{self, hns_roce_db, hns_roce_dev, hns_roce_hw};

/// The brand of the hns driver's devices and objects.
#[derive(Clone, Copy)]
pub(crate) struct Hns;

/// Whether the driver is part of the kernel's image.
pub(super) const BUILT_IN: bool = cfg!(CONFIG_INFINIBAND_HNS_HIP08 = "y");

impl Brand for Hns {}

impl Driver for Hns {
    const MODULE: &'static str = "hns_roce_hw_v2";
    const BUILD: Option<Build> = Some(Build {
        id: sys::RDMA_DRIVER_HNS,
        build_id: option_env!("RDMA_DFX_HNS_BUILD_ID"),
        sizes: ObjectSizes {
            qp: size_of::<sys::hns_roce_qp>(),
            cq: size_of::<sys::hns_roce_cq>(),
            srq: size_of::<sys::hns_roce_srq>(),
            pd: size_of::<sys::hns_roce_pd>(),
            context: size_of::<sys::hns_roce_ucontext>(),
        },
    });

    fn pd_number(pd: Pd<'_, Self>) -> u32 {
        read!(hns_pd(pd), pdn) as u32
    }

    // This is what the driver's `key_to_hw_index()` does.
    fn mr_number(mr: DriverMr<'_, Self>) -> u32 {
        read!(hns_mr(mr), key).rotate_right(8)
    }

    fn is_on_demand(_: DriverMr<'_, Self>) -> bool {
        false
    }

    fn qp_state(qp: Qp<'_, Self>) -> QpState {
        state_from_raw(read!(hns_qp(qp), state).into())
    }

    fn srq_capacity(srq: Srq<'_, Self>) -> Option<u32> {
        Some(read!(hns_srq(srq), wqe_cnt))
    }
}

static_assert!(offset_of!(hns_roce_dev, ib_dev) == 0);
static_assert!(offset_of!(sys::hns_roce_pd, ibpd) == 0);
static_assert!(offset_of!(sys::hns_roce_qp, ibqp) == 0);
static_assert!(offset_of!(sys::hns_roce_mr, ibmr) == 0);
static_assert!(offset_of!(sys::hns_roce_cq, ib_cq) == 0);
static_assert!(offset_of!(sys::hns_roce_srq, ibsrq) == 0);

fn hns_device(device: Device<'_, Hns>) -> Live<'_, sys::hns_roce_dev> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(device.as_ptr().cast()) }
}

fn hns_pd(pd: Pd<'_, Hns>) -> Live<'_, sys::hns_roce_pd> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(pd.as_ptr().cast()) }
}

fn hns_qp(qp: Qp<'_, Hns>) -> Live<'_, sys::hns_roce_qp> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(qp.as_ptr().cast()) }
}

fn hns_mr(mr: DriverMr<'_, Hns>) -> Live<'_, sys::hns_roce_mr> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(mr.as_ptr().cast()) }
}

fn hns_cq(cq: Cq<'_, Hns>) -> Live<'_, sys::hns_roce_cq> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(cq.as_ptr().cast()) }
}

fn hns_srq(srq: Srq<'_, Hns>) -> Live<'_, sys::hns_roce_srq> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(srq.as_ptr().cast()) }
}

/// The generation of the device's hardware.
pub(super) fn chip(device: Device<'_, Hns>) -> Chip {
    // The driver sets this by the PCI revision: hip08 has no such table.
    match read!(hns_device(device), caps.gmv_entry_sz) {
        0 => Chip::Hip08,
        _ => Chip::Hip09,
    }
}

/// The counts that the driver keeps for its debugfs.
pub(super) fn software_counts(
    device: Registered<'_, Hns>,
) -> [u64; sys::HNS_ROCE_DFX_CNT_TOTAL as usize] {
    let counts = read!(hns_device(device.device()), dfx_cnt);
    // SAFETY: The driver allocates that many `atomic64_t` before it registers the device, and frees
    // them after it has unregistered it. Each is read whole.
    core::array::from_fn(|index| unsafe { Live::new(counts.add(index).cast::<u64>()) }.get())
}

/// What the QP consists of.
pub(super) fn qp_shape(qp: Qp<'_, Hns>) -> QpShape {
    let [send_cq, receive_cq] = qp.cqs().map(|cq| cq.is_some());
    QpShape {
        connected: !qp.transport().is_datagram(),
        send_ring: qp.transport() != QpType::XrcTarget,
        receive_ring: read!(hns_qp(qp), rq.wqe_cnt) != 0,
        send_cq,
        receive_cq,
    }
}

/// The sizes of the QP's rings, which lie one after the other in whole pages of the hardware.
pub(super) fn qp_buffers(qp: Qp<'_, Hns>) -> Buffers {
    let (shape, qp) = (qp_shape(qp), hns_qp(qp));
    let (sge, receive, end) = (
        read!(qp, sge.offset),
        read!(qp, rq.offset),
        read!(qp, buff_size),
    );
    let kib = |from: u32, to: u32| u64::from(to.saturating_sub(from) / 1024);
    // The receiving end of XRC never sends, but the driver gives it a send buffer too.
    Buffers {
        send: Some(kib(0, sge)),
        sge: Some(kib(sge, receive)),
        receive: shape.receive_ring.then(|| kib(receive, end)),
    }
}

/// The KiB in the CQ's ring.
pub(super) fn cq_buffer(cq: Cq<'_, Hns>) -> u64 {
    let cq = hns_cq(cq);
    let bytes = u64::from(read!(cq, cq_depth)) * u64::from(read!(cq, cqe_size).unsigned_abs());
    bytes.next_multiple_of(sys::HNS_HW_PAGE_SIZE.into()) / 1024
}

/// # Safety
///
/// `doorbell` must be part of an object that is between its create op and its destroy op.
unsafe fn last_written(doorbell: Live<'_, hns_roce_db>) -> Doorbell {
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

/// The record doorbell of the QP's receive ring.
pub(super) fn rq_doorbell(qp: Qp<'_, Hns>) -> Doorbell {
    // SAFETY: By the invariant of `Qp`.
    unsafe { last_written(part!(hns_qp(qp), rdb)) }
}

/// The record doorbell of the CQ.
pub(super) fn cq_doorbell(cq: Cq<'_, Hns>) -> Doorbell {
    // SAFETY: By the invariant of `Cq`.
    unsafe { last_written(part!(hns_cq(cq), db)) }
}

/// The record doorbell of the SRQ.
pub(super) fn srq_doorbell(srq: Srq<'_, Hns>) -> Doorbell {
    // SAFETY: By the invariant of `Srq`.
    unsafe { last_written(part!(hns_srq(srq), rdb)) }
}

/// From the start of a reset until the device is replaced, the driver may skip a mailbox and report
/// success, with whatever the buffer held before. It sets one of these flags first.
pub(super) fn check_not_resetting(device: Device<'_, Hns>) -> Result {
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
pub(super) fn query_qp(qp: Listed<'_, Qps, Hns>) -> Result<QpContext> {
    static_assert!(size_of::<QpContext>() == sys::HNS_ROCE_V3_QPC_SZ as usize);
    let (device, qpn) = (qp.registered(), read!(hns_qp(qp.object()), qpn) as u32);
    // SAFETY: The op writes `caps.qpc_sz` bytes, and hip09's is the larger.
    unsafe { query(device, |hw| read!(hw, query_qpc), qpn, ("qp", qpn)) }
}

/// Asks the hardware for the MR's context.
pub(super) fn query_mr(mr: Listed<'_, Mrs, Hns>) -> Result<SmallContext> {
    let (device, mr) = (mr.registered(), mr.object().driver_part());
    let (key, mrn) = (read!(hns_mr(mr), key), Hns::mr_number(mr));
    // SAFETY: The op writes a `hns_roce_v2_mpt_entry`, of 16 words.
    unsafe { query(device, |hw| read!(hw, query_mpt), key, ("mr", mrn)) }
}

/// Asks the hardware for the CQ's context.
pub(super) fn query_cq(cq: Listed<'_, Cqs, Hns>) -> Result<SmallContext> {
    let (device, cqn) = (cq.registered(), read!(hns_cq(cq.object()), cqn) as u32);
    // SAFETY: The op writes a `hns_roce_v2_cq_context`, of 16 words.
    unsafe { query(device, |hw| read!(hw, query_cqc), cqn, ("cq", cqn)) }
}

/// Asks the hardware for the SRQ's context.
pub(super) fn query_srq(srq: Listed<'_, Srqs, Hns>) -> Result<SmallContext> {
    let (device, srqn) = (srq.registered(), read!(hns_srq(srq.object()), srqn) as u32);
    // SAFETY: The op writes a `hns_roce_srq_context`, of 16 words.
    unsafe { query(device, |hw| read!(hw, query_srqc), srqn, ("srq", srqn)) }
}

/// The address of the QP with this number, which nothing keeps alive.
pub(super) fn qp_address(device: Device<'_, Hns>, qpn: u32) -> usize {
    let table = part!(hns_device(device), qp_table_xa).as_ptr();
    // SAFETY: The table is initialised before the device registers, and a look-up needs no lock.
    unsafe { kernel::bindings::xa_load(table.cast(), qpn as usize) }.addr()
}

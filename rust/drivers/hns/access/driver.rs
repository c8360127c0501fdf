// SPDX-License-Identifier: GPL-2.0

//! The hns driver's private structures.
//!
//! An object with the brand [`Hns`] is the start of one of them, in the layout of our bindings.

use core::mem::offset_of;

use kernel::prelude::*;

use crate::base::live::{read, Live};
use crate::diag::{hns::decode::Chip, mr_settings::Extent, verbs::QpState};
use crate::ib::{
    cq::Cq,
    device::{Brand, Device, Registered},
    driver::{Build, Driver, ObjectSizes},
    modify::state_from_raw,
    mr::{DriverMr, Mr},
    pd::Pd,
    qp::Qp,
    srq::Srq,
};
use crate::sys::{self, hns_roce_dev};

/// The brand of the hns driver's devices and objects.
#[derive(Clone, Copy)]
pub(crate) struct Hns;

/// Whether the driver is part of the kernel's image.
pub(crate) const BUILT_IN: bool = cfg!(CONFIG_INFINIBAND_HNS_HIP08 = "y");

impl Brand for Hns {}

impl Driver for Hns {
    const MODULE: &'static str = "hns_roce_hw_v2";
    const IS_FOREIGN: bool = false;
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

    fn pd_number(pd: Pd<'_, Self>) -> Option<u32> {
        Some(read!(hns_pd(pd), pdn) as u32)
    }

    fn mr_number(mr: DriverMr<'_, Self>) -> Option<u32> {
        Some(mr_index(mr))
    }

    fn extent(mr: Mr<'_, Self>) -> Extent {
        mr.extent(false)
    }

    fn qp_state(qp: Qp<'_, Self>) -> Option<QpState> {
        Some(state_from_raw(read!(hns_qp(qp), state).into()))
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

/// The driver's structure for it.
pub(super) fn hns_device(device: Device<'_, Hns>) -> Live<'_, sys::hns_roce_dev> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(device.as_ptr().cast()) }
}

fn hns_pd(pd: Pd<'_, Hns>) -> Live<'_, sys::hns_roce_pd> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(pd.as_ptr().cast()) }
}

/// The driver's structure for it.
pub(super) fn hns_qp(qp: Qp<'_, Hns>) -> Live<'_, sys::hns_roce_qp> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(qp.as_ptr().cast()) }
}

/// The driver's structure for it.
pub(super) fn hns_mr(mr: DriverMr<'_, Hns>) -> Live<'_, sys::hns_roce_mr> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(mr.as_ptr().cast()) }
}

/// The driver's structure for it.
pub(super) fn hns_cq(cq: Cq<'_, Hns>) -> Live<'_, sys::hns_roce_cq> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(cq.as_ptr().cast()) }
}

/// The driver's structure for it.
pub(super) fn hns_srq(srq: Srq<'_, Hns>) -> Live<'_, sys::hns_roce_srq> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(srq.as_ptr().cast()) }
}

/// The device's number for an MR. This is what the driver's `key_to_hw_index()` does.
pub(super) fn mr_index(mr: DriverMr<'_, Hns>) -> u32 {
    read!(hns_mr(mr), key).rotate_right(8)
}

/// The generation of the device's hardware.
pub(crate) fn chip(device: Device<'_, Hns>) -> Chip {
    // The driver sets this by the PCI revision: hip08 has no such table.
    match read!(hns_device(device), caps.gmv_entry_sz) {
        0 => Chip::Hip08,
        _ => Chip::Hip09,
    }
}

/// The counts that the driver keeps for its debugfs.
pub(crate) fn software_counts(
    device: Registered<'_, Hns>,
) -> [u64; sys::HNS_ROCE_DFX_CNT_TOTAL as usize] {
    let counts = read!(hns_device(device.device()), dfx_cnt);
    // SAFETY: The driver allocates that many `atomic64_t` before it registers the device, and frees
    // them after it has unregistered it. Each is read whole.
    core::array::from_fn(|index| unsafe { Live::new(counts.add(index).cast::<u64>()) }.get())
}

// SPDX-License-Identifier: GPL-2.0

//! Recognising rxe, and getting from the core's part of an object to rxe's whole.
//!
//! An object with the brand [`Rxe`] lies in one of rxe's structures, in the layout of our bindings.

use core::mem::offset_of;

use kernel::{container_of, prelude::*};

use crate::base::live::{part, read, Live};
use crate::diag::{
    mr_settings::Extent,
    refusal::sizes::Limits,
    verbs::{Access, QpState},
};
use crate::ib::{
    device::{Brand, Device},
    driver::{Build, Driver, ObjectSizes},
    modify::state_from_raw,
    mr::{DriverMr, Mr},
    pd::Pd,
    qp::Qp,
    srq::Srq,
};
use crate::sys::{self, rxe_dev, rxe_mr, rxe_pd, rxe_qp};

/// The brand of rxe's devices and objects.
#[derive(Clone, Copy)]
pub(crate) struct Rxe;

impl Brand for Rxe {}

impl Driver for Rxe {
    const MODULE: &'static str = "rdma_rxe";
    const IS_FOREIGN: bool = false;
    const BUILD: Option<Build> = Some(Build {
        id: sys::RDMA_DRIVER_RXE,
        build_id: option_env!("RDMA_DFX_RXE_BUILD_ID"),
        sizes: ObjectSizes {
            qp: size_of::<rxe_qp>(),
            cq: size_of::<sys::rxe_cq>(),
            srq: size_of::<sys::rxe_srq>(),
            pd: size_of::<rxe_pd>(),
            context: size_of::<sys::rxe_ucontext>(),
        },
    });

    fn pd_number(pd: Pd<'_, Self>) -> Option<u32> {
        // SAFETY: By its brand, it lies in such a structure.
        let pd = unsafe { Live::new(container_of!(pd.as_ptr(), rxe_pd, ibpd)) };
        Some(read!(pd, elem.index))
    }

    fn mr_number(mr: DriverMr<'_, Self>) -> Option<u32> {
        Some(read!(rxe_mr_of(mr), elem.index))
    }

    fn extent(mr: Mr<'_, Self>) -> Extent {
        let access = Access(read!(rxe_mr_of(mr.driver_part()), access) as u32);
        mr.extent(access.contains(Access::ON_DEMAND))
    }

    fn qp_state(qp: Qp<'_, Self>) -> Option<QpState> {
        Some(state_of(qp))
    }

    fn bound_windows(mr: DriverMr<'_, Self>) -> u32 {
        read!(rxe_mr_of(mr), num_mw.counter).unsigned_abs()
    }

    fn srq_capacity(srq: Srq<'_, Self>) -> Option<u32> {
        // SAFETY: By its brand, it lies in such a structure.
        let srq = unsafe { Live::new(container_of!(srq.as_ptr(), sys::rxe_srq, ibsrq)) };
        Some(read!(srq, rq.max_wr).unsigned_abs())
    }

    fn enforced(device: Device<'_, Self>, told: Limits) -> Limits {
        Limits {
            inline_data: Some(read!(rxe_dev_of(device), max_inline_data).unsigned_abs()),
            peer_reads: None,
            ack_timeout: Some(31),
            ..told
        }
    }
}

// So the core's address for a QP is also rxe's, and either finds the QP's watch.
static_assert!(offset_of!(rxe_qp, ibqp) == 0);

/// rxe's structure for a device.
pub(crate) fn rxe_dev_of(device: Device<'_, Rxe>) -> Live<'_, rxe_dev> {
    // SAFETY: By its brand, it lies in such a structure.
    unsafe { Live::new(container_of!(device.as_ptr(), rxe_dev, ib_dev)) }
}

/// The address of the QP that takes packets for this QPN, which nothing keeps alive.
pub(crate) fn qp_address(device: Device<'_, Rxe>, qpn: u32) -> Option<usize> {
    let device = rxe_dev_of(device);
    let index = match qpn {
        0 => return None,
        1 => read!(device, port.qp_gsi_index),
        _ => qpn,
    };
    let table = part!(device, qp_pool.xa).as_ptr();
    // SAFETY: rxe initialises its pools before it registers the device, and a look-up needs no lock.
    let element = unsafe { kernel::bindings::xa_load(table.cast(), index as usize) };
    (!element.is_null()).then(|| element.addr().wrapping_sub(offset_of!(rxe_qp, elem)))
}

/// The state of a QP.
pub(super) fn state_of(qp: Qp<'_, Rxe>) -> QpState {
    state_from_raw(read!(rxe_qp_of(qp), attr.qp_state))
}

/// rxe's structure for a QP.
pub(super) fn rxe_qp_of(qp: Qp<'_, Rxe>) -> Live<'_, rxe_qp> {
    // SAFETY: By its brand, it lies in such a structure.
    unsafe { Live::new(container_of!(qp.as_ptr(), rxe_qp, ibqp)) }
}

/// rxe's structure for an MR.
pub(crate) fn rxe_mr_of(mr: DriverMr<'_, Rxe>) -> Live<'_, rxe_mr> {
    // SAFETY: By its brand, it lies in such a structure.
    unsafe { Live::new(container_of!(mr.as_ptr(), rxe_mr, ibmr)) }
}

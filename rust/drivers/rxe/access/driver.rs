// SPDX-License-Identifier: GPL-2.0

//! Recognising rxe, and getting from the core's part of an object to rxe's whole.
//!
//! An object with the brand [`Rxe`] lies in one of rxe's structures, in the layout of our bindings.

use core::mem::offset_of;

use kernel::{container_of, prelude::*};

use crate::base::live::{read, Live};
use crate::diag::verbs::QpState;
use crate::ib::{
    device::{Brand, Device},
    driver::{Build, Driver, ObjectSizes},
    mr::DriverMr,
    pd::Pd,
    qp::{state_from_raw, Qp},
};
use crate::sys::{self, rxe_dev, rxe_mr, rxe_pd, rxe_qp};

/// The brand of rxe's devices and objects.
#[derive(Clone, Copy)]
pub(crate) struct Rxe;

impl Brand for Rxe {}

impl Driver for Rxe {
    const MODULE: &'static str = "rdma_rxe";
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

    fn pd_number(pd: Pd<'_, Self>) -> u32 {
        // SAFETY: By its brand, it lies in such a structure.
        let pd = unsafe { Live::new(container_of!(pd.as_ptr(), rxe_pd, ibpd)) };
        read!(pd, elem.index)
    }

    fn mr_number(mr: DriverMr<'_, Self>) -> u32 {
        read!(rxe_mr_of(mr), elem.index)
    }

    fn qp_state(qp: Qp<'_, Self>) -> QpState {
        state_from_raw(read!(rxe_qp_of(qp), attr.qp_state))
    }
}

// So the core's address for a QP is also rxe's, and either finds the QP's watch.
static_assert!(offset_of!(rxe_qp, ibqp) == 0);

/// rxe's structure for a device.
pub(crate) fn rxe_dev_of(device: Device<'_, Rxe>) -> Live<'_, rxe_dev> {
    // SAFETY: By its brand, it lies in such a structure.
    unsafe { Live::new(container_of!(device.as_ptr(), rxe_dev, ib_dev)) }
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

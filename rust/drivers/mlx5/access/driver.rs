// SPDX-License-Identifier: GPL-2.0

//! mlx5_ib's private structures.
//!
//! An object with the brand [`Mlx5`] is the start of one of them, in the layout of our bindings.

use core::mem::offset_of;

use kernel::prelude::*;

use crate::base::live::Live;
use crate::ib::{
    cq::Cq,
    device::Brand,
    driver::{Build, ObjectSizes},
    qp::Qp,
    srq::Srq,
};
use crate::sys;

/// The brand of mlx5_ib's devices and objects.
#[derive(Clone, Copy)]
pub(crate) struct Mlx5;

impl Brand for Mlx5 {}

/// The build of mlx5_ib that our bindings are for.
pub(crate) const BUILD: Build = Build {
    id: sys::RDMA_DRIVER_MLX5,
    build_id: option_env!("RDMA_DFX_MLX5_BUILD_ID"),
    sizes: ObjectSizes {
        qp: size_of::<sys::mlx5_ib_qp>(),
        cq: size_of::<sys::mlx5_ib_cq>(),
        srq: size_of::<sys::mlx5_ib_srq>(),
        pd: size_of::<sys::mlx5_ib_pd>(),
        context: size_of::<sys::mlx5_ib_ucontext>(),
    },
};

static_assert!(offset_of!(sys::mlx5_ib_qp, ibqp) == 0);
static_assert!(offset_of!(sys::mlx5_ib_cq, ibcq) == 0);
static_assert!(offset_of!(sys::mlx5_ib_srq, ibsrq) == 0);

/// The driver's structure for a QP.
pub(super) fn mlx5_qp(qp: Qp<'_, Mlx5>) -> Live<'_, sys::mlx5_ib_qp> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(qp.as_ptr().cast()) }
}

/// The driver's structure for a CQ.
pub(super) fn mlx5_cq(cq: Cq<'_, Mlx5>) -> Live<'_, sys::mlx5_ib_cq> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(cq.as_ptr().cast()) }
}

/// The driver's structure for an SRQ.
pub(super) fn mlx5_srq(srq: Srq<'_, Mlx5>) -> Live<'_, sys::mlx5_ib_srq> {
    // SAFETY: By its brand, it is the start of such a structure.
    unsafe { Live::new(srq.as_ptr().cast()) }
}

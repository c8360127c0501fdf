// SPDX-License-Identifier: GPL-2.0

//! The RDMA core's objects as safe types.
//!
//! Each has a type parameter `D`, which names the driver of its device. Only [`driver`] can prove
//! that a device is a certain driver's, and every object inherits the proof from its device. So a
//! driver's private structure can be reached from its own objects and from no others.

pub(crate) mod attributes;
pub(crate) mod cm_id;
pub(crate) mod context;
pub(crate) mod core_build;
pub(crate) mod cq;
pub(crate) mod device;
pub(crate) mod driver;
pub(crate) mod dump;
pub(crate) mod held;
pub(crate) mod history;
pub(crate) mod modify;
pub(crate) mod mr;
pub(crate) mod pd;
pub(crate) mod qp;
pub(crate) mod reply;
pub(crate) mod requests;
pub(crate) mod restrack;
pub(crate) mod srq;
pub(crate) mod table;
pub(crate) mod trace;
#[cfg(any(hns, mlx5))]
pub(crate) mod umem;
pub(crate) mod uverbs;

// SPDX-License-Identifier: GPL-2.0

//! Safe views of mlx5_ib's private structures.

pub(super) mod cq;
pub(super) mod driver;
mod memory;
pub(super) mod qp;

// SPDX-License-Identifier: GPL-2.0

//! NVIDIA's ConnectX and BlueField, whose driver is foreign.
//!
//! A QP's context comes from the query that the driver makes for each dump anyway, and the cause of
//! a failure from the QP's CQs. Nothing here links against mlx5_core or mlx5_ib.

mod access;
mod backend;
mod find_failure;
mod probes;
pub(crate) mod state;

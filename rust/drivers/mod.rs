// SPDX-License-Identifier: GPL-2.0

//! A backend for each driver. It gathers evidence, and leaves the judging to `diag`.
//!
//! In each folder, only `access` and `probes` have `unsafe` code.

pub(crate) mod generic;
#[cfg(hns)]
pub(crate) mod hns;
#[cfg(mlx5)]
pub(crate) mod mlx5;
pub(crate) mod rxe;

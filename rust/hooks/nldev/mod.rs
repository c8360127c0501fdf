// SPDX-License-Identifier: GPL-2.0

//! Our part of what nldev answers to `rdma res show`.

pub(crate) mod admin_check;
mod details;
pub(crate) mod detours;
pub(crate) mod fill;
pub(crate) mod foreign_entries;

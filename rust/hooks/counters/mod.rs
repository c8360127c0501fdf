// SPDX-License-Identifier: GPL-2.0

//! Our part of what `rdma stat` shows.

pub(crate) mod ports;
pub(crate) mod sets;

// SPDX-License-Identifier: GPL-2.0

//! Any other driver, of which we know what passes through the RDMA core and nothing else.

mod backend;
pub(crate) mod state;

// SPDX-License-Identifier: GPL-2.0

//! The context that an mlx5 device keeps for a QP, and the entries of its rings.

pub mod completion;
pub mod context;
#[cfg(not(MODULE))]
pub mod dump;
mod layout;
pub mod request;
pub mod search;
#[cfg(not(MODULE))]
pub mod sends;

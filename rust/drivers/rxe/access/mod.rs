// SPDX-License-Identifier: GPL-2.0

//! rxe's private structures, as safe types. Every pointer of rxe's that we follow is followed here.
//!
//! A wrapper lends its structure's plain fields through `fields`, for `read!`.

pub(super) mod driver;
pub(super) mod keys;
pub(super) mod multicast;
pub(super) mod objects;
pub(super) mod packet;
pub(super) mod path;
mod pool;
pub(super) mod qp;
pub(super) mod queue;
pub(super) mod task;

// SPDX-License-Identifier: GPL-2.0

//! The functions that stand in for a device's ops.
//!
//! Each is generic over an observer `O`, and is installed only on a device that has been identified
//! as `O::Driver`'s. That is why it may brand the objects that the core passes to it.

pub(super) mod counter_set;
pub(super) mod fill;
mod mr;
mod pd;
mod qp;
mod queues;
pub(super) mod stats;
pub(super) mod verbs;

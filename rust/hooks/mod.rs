// SPDX-License-Identifier: GPL-2.0

//! The functions that the kernel calls: stand-ins for a device's ops, and the handlers of probes.
//!
//! Each turns its raw arguments into a safe call of an observer `O`. A stand-in is installed only on
//! a device that has been identified as `O::Driver`'s, so it may brand the objects that it is given.

mod call;
pub(crate) mod cm;
pub(crate) mod counters;
pub(crate) mod foreign_probes;
pub(crate) mod nldev;
pub(crate) mod verbs;

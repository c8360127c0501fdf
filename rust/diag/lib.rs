// SPDX-License-Identifier: GPL-2.0

//! The module's rules and tables, as a crate for programs on the host.

#![no_std]

// The files name each other by `crate::diag`, which is their place in the module.
#[path = "mod.rs"]
mod diag;

pub use diag::*;

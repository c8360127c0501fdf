// SPDX-License-Identifier: GPL-2.0

//! What is known of a machine, whether it was read from the kernel or from a file.

pub mod field;
pub mod history;
pub mod host;
pub mod name;
pub mod objects;
pub mod qp;

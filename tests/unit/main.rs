// SPDX-License-Identifier: GPL-2.0

//! Tests, on the host, of the parts of the module that do not use the kernel.

#[allow(dead_code, reason = "the kernel side uses more of it")]
#[path = "../../rust/diag/mod.rs"]
mod diag;

mod counts;
mod drops;
mod hns;
mod random;
mod record;
mod rejection;
mod request;
mod ring;
mod sequence;
mod wait;
mod wire;

// SPDX-License-Identifier: GPL-2.0

//! From evidence to a verdict, and the tables of everything that users see.
//!
//! Nothing here uses the kernel. The module has this folder as a `mod`, and programs on the host as
//! the crate whose root is `lib.rs`.

#![forbid(unsafe_code)]
#![allow(unreachable_pub, reason = "programs use it as a crate")]

pub mod cause;
pub mod closing;
pub mod column;
pub mod connection;
pub mod counts;
pub mod drops;
pub mod errno;
pub mod evidence;
pub mod fault;
pub mod field;
pub mod history;
#[cfg(any(hns, not(MODULE)))]
pub mod hns;
pub mod listener;
pub mod mad;
#[cfg(not(MODULE))]
pub mod manual;
#[cfg(any(mlx5, not(MODULE)))]
pub mod mlx5;
pub mod mr_settings;
pub mod netlink;
pub mod quoting;
pub mod record;
pub mod refusal;
pub mod region;
pub mod rejection;
pub mod report;
pub mod request;
pub mod ring;
pub mod routine;
pub mod sequence;
pub mod settings;
pub mod simultaneous;
pub mod throttle;
pub mod value;
pub mod verbs;
pub mod wait;
pub mod wire;
pub mod words;

// SPDX-License-Identifier: GPL-2.0

//! From evidence to a verdict, and the tables of everything that users see.
//!
//! Nothing here uses the kernel, so the module and programs on the host compile the same files.

#![forbid(unsafe_code)]

pub(crate) mod cause;
pub(crate) mod closing;
pub(crate) mod column;
pub(crate) mod connection;
pub(crate) mod counts;
pub(crate) mod drops;
pub(crate) mod errno;
pub(crate) mod evidence;
pub(crate) mod fault;
pub(crate) mod field;
pub(crate) mod grant;
#[cfg(any(hns, test))]
pub(crate) mod hns;
pub(crate) mod mad;
pub(crate) mod netlink;
pub(crate) mod quoting;
pub(crate) mod record;
pub(crate) mod refusal;
pub(crate) mod region;
pub(crate) mod rejection;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod ring;
pub(crate) mod sequence;
pub(crate) mod settings;
pub(crate) mod throttle;
pub(crate) mod value;
pub(crate) mod verbs;
pub(crate) mod wait;
pub(crate) mod wire;
pub(crate) mod words;

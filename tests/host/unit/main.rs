// SPDX-License-Identifier: GPL-2.0

//! Tests, on the host, of the parts of the module that do not use the kernel.

mod connection;
mod counts;
mod drops;
mod fault;
mod history;
mod hns;
mod hns_rings;
mod mlx5;
mod mr_settings;
mod netlink;
mod random;
mod record;
mod refusal;
mod rejection;
mod request;
mod ring;
mod sequence;
mod simultaneous;
mod throttle;
mod wait;
mod wire;

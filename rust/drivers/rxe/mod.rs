// SPDX-License-Identifier: GPL-2.0

//! Soft-RoCE, whose every packet and completion can be seen.

mod access;
mod backend;
mod completions;
mod datapath;
mod dropped;
mod evidence;
mod probes;
mod reports;
mod round_trip;
mod send_queue;
pub(crate) mod state;
mod tracking;
mod unreliable;

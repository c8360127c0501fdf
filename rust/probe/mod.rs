// SPDX-License-Identifier: GPL-2.0

//! The mechanisms by which our code gets to run inside the kernel, whatever it then does.

pub(crate) mod device_events;
pub(crate) mod driver_probes;
pub(crate) mod error;
pub(crate) mod freed_packets;
pub(crate) mod group;
pub(crate) mod in_module;
pub(crate) mod module_tracepoints;
pub(crate) mod on_entry;
pub(crate) mod on_return;
pub(crate) mod ops;
pub(crate) mod symbols;

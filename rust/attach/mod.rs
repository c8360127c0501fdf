// SPDX-License-Identifier: GPL-2.0

//! Getting into a live kernel, and out of it again.
//!
//! A [`client::Client`] attaches an [`observer::Observer`] to each device. Every
//! call from the core arrives in this folder, and leaves it as a safe call of the observer.

pub(crate) mod attachment;
mod call;
pub(crate) mod client;
mod cm_table;
mod companions;
mod connections;
mod counter_table;
mod cq_errors;
pub(crate) mod cq_table;
mod details;
mod detours;
mod device_events;
mod driver_probes;
mod error;
mod foreign;
pub(crate) mod freed_packets;
mod gate;
mod grants;
mod hooks;
mod in_module;
mod install;
mod module_tracepoints;
pub(crate) mod observer;
mod ops;
pub(crate) mod probe;
pub(crate) mod probe_group;
pub(crate) mod qp_table;
mod refused_modify;
mod refused_requests;
mod registration;
mod return_probe;
pub(crate) mod settings;
mod symbols;
mod unheard;

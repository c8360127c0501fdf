// SPDX-License-Identifier: GPL-2.0

//! What users get, for every driver alike: attributes, totals, counters, events and faults.
//!
//! A [`monitor::Monitor`] observes one device, and asks a [`backend::Backend`] for what only that
//! device's driver knows.

mod attributes;
pub(crate) mod backend;
pub(crate) mod drops;
mod events;
pub(crate) mod failure;
pub(crate) mod foreign;
pub(crate) mod history;
mod lifecycle;
pub(crate) mod monitor;
mod observer;
pub(crate) mod overflow;
mod qp_faults;
pub(crate) mod settings;
mod totals;
pub(crate) mod watch;

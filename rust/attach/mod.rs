// SPDX-License-Identifier: GPL-2.0

//! What is set up in a live kernel, when, and how it is taken down again.
//!
//! A [`client::Client`] sets the probes in the core, and attaches an observer to each device. A
//! device that exists at load is attached by an `ib_client`, and gets its own ops back at unload.
//! An rxe or hns device that registers later is attached sooner, by [`registration`], so that it
//! can have counters.
//!
//! An op may be running, or about to run, as we detach. Each hook therefore looks its device up,
//! holds a reference, and calls the restored op if it finds none. Unloading waits for a tasks-RCU
//! grace period, for the hooks to return, and for another grace period.

pub(crate) mod client;
mod install;
mod late_modules;
mod registration;
pub(crate) mod settings;

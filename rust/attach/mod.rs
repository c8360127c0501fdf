// SPDX-License-Identifier: GPL-2.0

//! What is set up in a live kernel, when, and how it is taken down again.
//!
//! A [`client::Client`] sets the probes in the core, and attaches an observer to each device.

pub(crate) mod client;
mod install;
mod late_modules;
mod registration;
pub(crate) mod settings;

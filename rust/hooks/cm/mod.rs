// SPDX-License-Identifier: GPL-2.0

//! The making and ending of connections.

pub(crate) mod connections;
mod listeners;
pub(crate) mod no_listener;

// SPDX-License-Identifier: GPL-2.0

//! HiSilicon's hip08 and hip09, whose state is in the hardware's contexts.

mod access;
mod backend;
mod completions;
mod events;
mod find_failure;
mod mailbox;
mod probes;
pub(crate) mod state;

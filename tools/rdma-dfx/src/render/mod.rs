// SPDX-License-Identifier: GPL-2.0

//! A report as text and as JSON, both from the same values. Nothing here decides anything.

mod clocks;
mod coverage;
mod evidence;
pub mod json;
mod setup;
mod story;
pub mod text;

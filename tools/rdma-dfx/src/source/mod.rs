// SPDX-License-Identifier: GPL-2.0

//! From a machine or a file to the facts of `model`. A source judges nothing.
//!
//! Each source gives a [`Host`](crate::model::host::Host) with gaps wherever it cannot tell, and
//! [`merge`] makes one host of all readings of a machine.

pub mod attributes;
pub mod bundle;
pub mod entries;
mod entry_list;
pub mod input;
pub mod json;
pub mod lines;
pub mod live;
pub mod merge;
mod qp_entry;
pub mod saved;
pub mod tasks;

// SPDX-License-Identifier: GPL-2.0

//! Safe views of the hns driver's private structures.

pub(super) mod contexts;
pub(super) mod driver;
pub(super) mod events;
pub(super) mod memory;
pub(super) mod rings;

// SPDX-License-Identifier: GPL-2.0

//! What the manual says of each attribute and counter. The module is built without this.

pub mod note;
pub mod unlisted;

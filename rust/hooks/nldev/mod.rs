// SPDX-License-Identifier: GPL-2.0

//! Our part of what nldev answers to `rdma res show`.
//!
//! | What | How |
//! |---|---|
//! | Attributes and raw records | [`fill`] stands in for the fill ops, and calls the driver's first. |
//! | The same on a foreign device | [`foreign_entries`] adds to an entry as nldev's function returns. |
//! | PDs and contexts, and long dumps | [`detours`] stands in for nldev's own functions. |
//! | Who may see them | [`admin_check`] catches the core's test of CAP_NET_ADMIN. |

pub(crate) mod admin_check;
mod details;
pub(crate) mod detours;
pub(crate) mod fill;
pub(crate) mod foreign_entries;

// SPDX-License-Identifier: GPL-2.0

//! What is still known after a process has died: its faults, and the QPs that it had.
//!
//! The module keeps both in its own memory, and shows them in one file. Two tracefs instances get a
//! copy for stock trace-cmd, but anyone who traces can stop, drain or reformat those.

mod closed_qps;
pub(crate) mod closings;
pub(crate) mod file;
pub(crate) mod journal;

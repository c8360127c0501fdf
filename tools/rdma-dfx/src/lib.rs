// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx`: one command that says what is wrong with RDMA, on one machine or across many.
//!
//! ```text
//! source -> model::Snapshot -> rules -> symptoms -> blame -> Report -> render
//!                                \----> gaps ----> coverage --/
//! ```
//!
//! Each folder uses only those that come before it there, and `commands` puts them together.
//! This is a library only so that tests can reach it, and none of it is a stable interface.

pub mod blame;
pub mod commands;
pub mod model;
pub mod render;
pub mod rules;
pub mod source;

// SPDX-License-Identifier: GPL-2.0

//! What is known of some hosts at one moment, in our own terms, whichever source gave it.

pub mod address;
pub mod conduct;
pub mod device;
pub mod fact;
pub mod field;
pub mod flow;
pub mod history;
pub mod host;
pub mod jobs;
pub mod name;
pub mod object;
pub mod objects;
pub mod peers;
pub mod process;
pub mod psn;
pub mod qp;
pub mod sample;
pub mod setup;
pub mod shared;
pub mod vendors;

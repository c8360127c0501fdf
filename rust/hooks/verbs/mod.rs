// SPDX-License-Identifier: GPL-2.0

//! The verbs that make, change and destroy objects, and those that are refused.

pub(crate) mod cq_errors;
pub(crate) mod list;
pub(crate) mod listing;
mod mr;
mod pd;
mod qp;
mod queues;
pub(crate) mod refused_modify;
pub(crate) mod refused_requests;

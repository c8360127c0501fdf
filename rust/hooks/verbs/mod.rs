// SPDX-License-Identifier: GPL-2.0

//! The verbs that make, change and destroy objects, and those that are refused.
//!
//! [`list`] wraps the driver's ops, where a hook sees the arguments and the result and may sleep.
//! Return probes and detours catch what the core or uverbs refuses before it calls the driver. If nested calls
//! fail, only the innermost is reported.

#[cfg(CONFIG_CGROUP_RDMA)]
pub(crate) mod cgroup;
pub(crate) mod cq_errors;
pub(crate) mod list;
pub(crate) mod listing;
mod mr;
mod pd;
mod qp;
mod queues;
pub(crate) mod refused_modify;
pub(crate) mod refused_qps;
pub(crate) mod refused_requests;

// SPDX-License-Identifier: GPL-2.0

//! What we keep for each device, and for each of its QPs, CQs, MRs, cm_ids and counters.

pub(crate) mod attachment;
pub(crate) mod cm_ids;
pub(crate) mod counters;
pub(crate) mod cqs;
pub(crate) mod mrs;
pub(crate) mod observer;
pub(crate) mod owners;
pub(crate) mod qp_events;
pub(crate) mod qps;
pub(crate) mod rejects;

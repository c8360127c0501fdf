// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions over the RDMA core. Nothing here knows a driver.
//!
//! A [`Client`] attaches a [`Backend`] to each device of a known [`Driver`], by replacing some of
//! the device's ops with hooks that call the driver's own and then the backend.

mod attachment;
mod attributes;
mod backend;
mod client;
mod clock;
mod counter_set;
mod details;
mod driver;
mod driver_probes;
mod live;
mod map;
mod object;
mod ops;
mod probe;
mod refusal;
mod registration;
mod reply;
mod restrack;
mod shared;
mod stats;
mod totals;
pub(crate) mod trace;
mod verbs;

pub(crate) use attributes::{Attributes, Count, Gid, Hex};
pub(crate) use backend::{Backend, Buffers, Modification, Object, Options, SetCounts};
pub(crate) use client::Client;
pub(crate) use clock::Tick;
pub(crate) use driver::{Driver, ObjectSizes};
pub(crate) use live::{part, read, Live};
pub(crate) use map::{AddressMap, Rcu};
pub(crate) use object::{Cq, Device, Mr, Pd, Qp, Srq};
pub(crate) use ops::store_function;
pub(crate) use probe::{Hit, Probe, ProbeList, ProbeSet};
pub(crate) use reply::RawReply;
pub(crate) use shared::Shared;

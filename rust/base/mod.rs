// SPDX-License-Identifier: GPL-2.0

//! Kernel facilities that the `kernel` crate lacks. Nothing here knows of RDMA.

pub(crate) mod clock;
pub(crate) mod compat;
pub(crate) mod global;
pub(crate) mod irq_lock;
pub(crate) mod live;
pub(crate) mod map;
pub(crate) mod module;
pub(crate) mod proc_file;
pub(crate) mod process;
pub(crate) mod rcu;
pub(crate) mod shared;
pub(crate) mod slab;
pub(crate) mod task_notes;
pub(crate) mod text;
pub(crate) mod thread;
pub(crate) mod trace_instance;

// SPDX-License-Identifier: GPL-2.0

//! Tells what the QPs, MRs and PDs of an RDMA device are doing, and why they stopped.

use kernel::prelude::*;

// From the top down. Each uses only those below it: see Documentation/architecture.md.
mod drivers;

mod features;

mod attach;

mod ib;

mod base;

mod sys;

mod diag;

use attach::{client::Client, observer::Options, settings::Served};
use base::compat;
use features::monitor::Monitor;

/// A device is served by the first of these that fits it.
static DRIVERS: &[Served] = &[
    Served::by::<Monitor<drivers::rxe::state::RxeBackend>>(),
    #[cfg(hns)]
    Served::by::<Monitor<drivers::hns::state::HnsBackend>>(),
];

#[cfg(CONFIG_CFI)]
compile_error!("CONFIG_CFI is not supported: our hooks' types do not hash like the core's ops");

#[cfg(CONFIG_LTO)]
compile_error!("CONFIG_LTO is not supported: it may inline the functions that we probe");

#[cfg(CONFIG_PREEMPT_RT)]
compile_error!("PREEMPT_RT is not supported: the probes take spinlocks with preemption off");

module! {
    type: RdmaDfx,
    name: "rdma_dfx",
    description: "Diagnostic attributes, counters and tracepoints for RDMA devices",
    license: "GPL",
    params: {
        hw_counters: u8 {
            default: 1,
            description: "Add counters to new devices, which then pin the module (default: 1)",
        },
        datapath: u8 {
            default: 1,
            description: "Probe the packet path, for per-QP counts and diagnosis (default: 1)",
        },
    },
}

struct RdmaDfx {
    _client: Client,
}

impl kernel::Module for RdmaDfx {
    fn init(module: &'static ThisModule) -> Result<Self> {
        let options = Options {
            hw_counters: compat::is_on(&module_parameters::hw_counters),
            datapath: compat::is_on(&module_parameters::datapath),
        };
        Ok(Self {
            // SAFETY: Nothing can fail after this, and the module's exit drops `Self`.
            _client: unsafe { Client::register(module, DRIVERS, options) }?,
        })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Tells what the QPs, MRs and PDs of an RDMA device are doing, and why they stopped.

use kernel::prelude::*;

mod bindings;
mod compat;
#[cfg(hns)]
mod hns;
mod ib;
mod rxe;

static DRIVERS: &[&ib::Driver] = &[
    &rxe::DRIVER,
    #[cfg(hns)]
    &hns::DRIVER,
];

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
    _client: ib::Client,
}

impl kernel::Module for RdmaDfx {
    fn init(module: &'static ThisModule) -> Result<Self> {
        let options = ib::Options {
            hw_counters: compat::is_on(&module_parameters::hw_counters),
            datapath: compat::is_on(&module_parameters::datapath),
        };
        Ok(Self {
            _client: ib::Client::register(module, DRIVERS, options)?,
        })
    }
}

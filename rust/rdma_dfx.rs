// SPDX-License-Identifier: GPL-2.0

//! Tells what the QPs, MRs and PDs of an RDMA device are doing, and why they stopped.

use kernel::prelude::*;

// From the top down. Each uses only those below it: see Documentation/architecture.md.
mod drivers;

mod features;

mod attach;

mod hooks;

mod tables;

mod probe;

mod ib;

mod base;

mod sys;

mod diag;

use attach::{client::Client, settings::Served};
use base::proc_file::ProcFile;
use features::{
    history::{
        self,
        closings::Closings,
        journal::{self, Journal},
    },
    monitor::Monitor,
};
use ib::core_build;
use tables::observer::{GenericFor, Options};

/// A device is served by the first of these that fits it.
static DRIVERS: &[Served] = &[
    Served::by::<Monitor<drivers::rxe::state::RxeBackend>>(),
    #[cfg(hns)]
    Served::by::<Monitor<drivers::hns::state::HnsBackend>>(),
    #[cfg(mlx5)]
    Served::by::<Monitor<drivers::mlx5::state::Mlx5Backend>>(),
    Served::by::<Monitor<drivers::generic::state::GenericBackend>>(),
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
}

struct RdmaDfx {
    // They are dropped in this order.
    _client: Client,
    _history_file: Option<ProcFile>,
    _journal: Journal,
    _closings: Option<Closings>,
}

impl kernel::Module for RdmaDfx {
    fn init(module: &'static ThisModule) -> Result<Self> {
        // SAFETY: The loader has set the parameters before this, and nothing writes them later.
        let given = unsafe { sys::rdma_dfx_options };
        let generic = match given.generic {
            0 => GenericFor::Nobody,
            1 => GenericFor::Others,
            2 => GenericFor::All,
            _ => {
                pr_err!("not loading: generic must be 0, 1 or 2\n");
                return Err(EINVAL);
            }
        };
        let options = Options {
            generic,
            hw_counters: given.hw_counters != 0,
            datapath: given.datapath != 0,
        };
        if let Some(name) = core_build::first_replaced() {
            pr_err!("not loading: {name} {}\n", core_build::MISMATCH);
            return Err(ENODEV);
        }
        let has_history = given.history != 0;
        let _journal = Journal::open(given.log != 0, has_history)?;
        let _closings = has_history.then(Closings::open).transpose()?;
        let _history_file = has_history.then(history::file::create).transpose()?;
        // SAFETY: Nothing can fail after this, and the module's exit drops `Self`.
        let _client = unsafe { Client::register(module, DRIVERS, options, journal::submit_stray) }?;
        Ok(Self {
            _client,
            _history_file,
            _journal,
            _closings,
        })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx bundle`: saving this machine's state, for a bug report or for `why` elsewhere.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process,
};

use anyhow::{ensure, Result};

use super::{cli, looks, output};
use crate::model::name::Name;
use crate::source::live::{
    collector::{Collector, Purpose},
    recorder::Recorder,
};

/// Saves the bundle, and warns of what it lacks.
pub fn run(options: &cli::Bundle) -> Result<()> {
    let is_for_terminal = options.output == Path::new("-") && io::stdout().is_terminal();
    ensure!(!is_for_terminal, "stdout: a bundle is not for a terminal");
    let mut collector =
        Collector::open(Purpose::Rules, options.dev.iter().map(Name::new).collect())?;
    looks::warn_unless_root(&collector);
    collector.recorder = Some(Recorder::new(options.keys));
    let look = looks::until_sure(&mut collector, (options.interval, None), |_| Ok(()))?;
    output::save(
        &options.output,
        0o600,
        &collector.bundle(&look, &[process::id()])?,
    )?;

    looks::unread_devices(look.host()).for_each(output::warn);
    if let Some(error) = &look.host().history.error {
        output::warn(format_args!(
            "the bundle has no history: {}",
            error.as_str()
        ));
    }
    Ok(())
}

// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx`: one command that says what is wrong with RDMA, on one machine or across many.
//!
//! `live` and `saved` each fill the types of `model`, from the kernel and from files. The commands
//! work on those.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use cli::{Cli, Command};

mod bundle;
mod cli;
mod decode;
mod faults;
mod live;
mod metrics;
mod model;
mod output;
mod saved;
mod top;
mod why;

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Why(options) => return why::run(&options),
        Command::Faults(options) => faults::run(&options),
        Command::Top(options) => top::run(&options),
        Command::Metrics(options) => metrics::run(&options),
        Command::Bundle(options) => bundle::run(&options),
        Command::Decode(options) => decode::run(&options),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        output::warn(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}

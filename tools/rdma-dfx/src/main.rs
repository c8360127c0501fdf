// SPDX-License-Identifier: GPL-2.0

//! The program `rdma-dfx`.

use std::process::ExitCode;

use clap::Parser;

use rdma_dfx::commands::{self, cli::Cli, output};

fn main() -> ExitCode {
    commands::run(Cli::parse().command).unwrap_or_else(|error| {
        output::warn(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}

// SPDX-License-Identifier: GPL-2.0

//! The commands, each of which picks its sources, has them judged, and prints the outcome.

mod bundle;
mod check;
pub mod cli;
mod decode;
mod explained;
mod faults;
mod looks;
mod metrics;
pub mod output;
mod top;
mod verdicts;
pub mod watch;
mod why;

use std::process::ExitCode;

use anyhow::Result;

use self::cli::Command;

/// Runs a command. Its status is 1 if it has findings.
pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Why(options) => return why::run(&options),
        Command::Check(options) => return check::run(&options),
        Command::Watch(options) => watch::run(&options),
        Command::Faults(options) => faults::run(&options),
        Command::Top(options) => top::run(&options),
        Command::Metrics(options) => metrics::run(&options),
        Command::Bundle(options) => bundle::run(&options),
        Command::Decode(options) => decode::run(&options),
    }?;
    Ok(ExitCode::SUCCESS)
}

// SPDX-License-Identifier: GPL-2.0

//! The command line. The manual pages and the completions are made from it too.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};
use humantime::parse_duration;

const NOTES: &str = "\
Examples:
  rdma-dfx why
  rdma-dfx faults --since 1h
  rdma-dfx bundle -o here.tar.gz

It works on a stock kernel, and sees more with the rdma_dfx module and as root.

The exit status is 0 if all is well, 1 if `why` or `check` has findings, and 2 after an error.";

/// Says why RDMA programs hang or fail
#[derive(Parser)]
#[command(name = "rdma-dfx", version, after_help = NOTES, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what is wrong and what to change, root cause first
    Why(Why),
    /// Find what in the set-up will make a job fail, before it starts
    Check(Check),
    /// Keep looking, and save a bundle when a finding first appears
    Watch(Watch),
    /// List the history of faults, oldest first
    Faults(Faults),
    /// Show processes and their QPs by rate, resends, round trip and wait
    Top(Top),
    /// Write Prometheus text
    Metrics(Metrics),
    /// Save all that a bug report needs, and that `why` reads on another machine
    Bundle(Bundle),
    /// Explain the error completions in a log, or turn a saved `rdma -j -r` dump into named attributes
    Decode(Decode),
}

/// A pause between two looks. A shorter one tells nothing, as the kernel's clock ticks too.
fn interval(text: &str) -> Result<Duration, String> {
    let interval = parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3600);
    match allowed.contains(&interval) {
        true => Ok(interval),
        false => Err("it must be from 100ms to 1h".into()),
    }
}

#[derive(Args)]
pub struct Why {
    /// Only the findings that involve this process
    #[arg(long, value_name = "N")]
    pub pid: Option<u32>,
    /// Print an array of findings
    #[arg(long)]
    pub json: bool,
    /// Print one object, with the findings and with what was and was not seen
    #[arg(long)]
    pub report: bool,
    /// How far back what is over still counts [default: 10m, and all of a log]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub since: Option<Duration>,
    /// The pause before the second look at this machine, if one is needed
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = interval)]
    pub interval: Duration,
    /// Bundles, kernel logs and saved `rdma -dd res show qp` to read instead of this machine, or
    /// folders and archives of them; - is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Check {
    /// Look from the namespaces and the limits of this process
    #[arg(long, value_name = "N")]
    pub pid: Option<u32>,
    /// Print an array of findings
    #[arg(long)]
    pub json: bool,
    /// Print one object, with the findings and with what was and was not seen
    #[arg(long)]
    pub report: bool,
    /// Bundles to read instead of this machine, or folders and archives of them; - is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Watch {
    /// The folder for the bundles, which is made if it is missing
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// How many of its own bundles to keep there, the newest
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub keep: u16,
    /// The time from the start of one round of looks to the start of the next [default: 8s, and
    /// 11s with more than 500 QPs]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    pub every: Option<Duration>,
}

#[derive(Args)]
pub struct Faults {
    /// Only those of the last so long, like 10m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub since: Option<Duration>,
    /// Go on to print each new one
    #[arg(short, long, conflicts_with = "files")]
    pub follow: bool,
    /// Print an array of faults, or with --follow an object on each line
    #[arg(long)]
    pub json: bool,
    /// Bundles and kernel logs to read instead of this machine, or folders and archives of them. -
    /// is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Order {
    /// Bytes sent and received in a second
    Rate,
    /// Packets sent again in a second
    Resends,
    /// The round trip
    Rtt,
    /// For how long work has been held up
    Wait,
}

#[derive(Args)]
#[command(
    after_help = "Keys: r s t w sort by rate, resends, round trip and wait. \
p hides or shows the QPs. The arrows and page keys scroll. q quits."
)]
pub struct Top {
    /// What to put first
    #[arg(short, long, default_value = "rate")]
    pub sort: Order,
    /// Only the processes, without their QPs
    #[arg(short, long)]
    pub processes: bool,
    /// The pause between two tables
    #[arg(short = 'd', long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    pub interval: Duration,
    /// Stop after this many tables [default: 1 in plain mode]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// Print plain text, as when the output is no terminal
    #[arg(long)]
    pub plain: bool,
    /// Only this process
    #[arg(long, value_name = "N")]
    pub pid: Option<u32>,
    /// Print each table as an array of processes, on one line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Metrics {
    /// Replace this file, all at once, instead of printing
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The idle_ms from which a send queue counts as stuck
    #[arg(long, value_name = "MS", default_value_t = 5000)]
    pub stuck_ms: u64,
}

#[derive(Args)]
pub struct Bundle {
    /// The .tar.gz to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Keep memory keys, addresses in memory, wr_ids and the drivers' own attributes, with which a
    /// peer could reach that memory
    #[arg(long)]
    pub keys: bool,
    /// Only this device; may be repeated
    #[arg(long, value_name = "NAME")]
    pub dev: Vec<String>,
    /// The pause between its two dumps
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = interval)]
    pub interval: Duration,
}

#[derive(Args)]
pub struct Decode {
    /// The saved output of `rdma -j -r res show qp|mr|cq|srq`, or a log with error completions; - is
    /// standard input
    #[arg(default_value = "-")]
    pub file: PathBuf,
}

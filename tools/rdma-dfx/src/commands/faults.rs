// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx faults`: the history, oldest first.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv6Addr,
    time::Duration,
};

use anyhow::{bail, ensure, Result};
use serde::Serialize;
use serde_json::Value as Json;

use super::{cli, output};
use crate::model::{
    fact::Gap,
    history,
    host::{Host, Snapshot},
    name::{Name, Printable},
    qp::lid_of,
};
use crate::rules::wording::date;
use crate::source::{input, live, saved};
use diag::quoting::Quoted;

/// The history cannot be waited for.
const POLL: Duration = Duration::from_millis(500);

#[derive(Serialize)]
struct Fault<'a> {
    host: &'a Name,
    time: Option<i64>,
    dev: Option<&'a Name>,
    kind: Option<&'a Name>,
    pid: Option<u32>,
    comm: Option<&'a Name>,
    qpn: Option<u32>,
    peer: Option<Ipv6Addr>,
    peer_qpn: Option<u32>,
    cause: Option<&'a Name>,
    detail: Option<&'a Name>,
    info: Option<&'a str>,
    figures: BTreeMap<&'a str, Json>,
}

impl<'a> Fault<'a> {
    fn new(host: &'a Host, fault: &'a history::Fault) -> Self {
        let value = |text: &str| text.parse::<u64>().map_or(text.into(), Json::from);
        let record = &fault.record;
        Self {
            host: &host.name,
            time: record.is_dated().then_some(record.time),
            dev: record.device.as_ref(),
            kind: Some(&fault.kind),
            pid: record.owner.pid,
            comm: record.owner.comm.as_ref(),
            qpn: record.qpn,
            peer: record.peer.filter(|&address| lid_of(address).is_none()),
            peer_qpn: record.peer_qpn,
            cause: fault.cause.as_ref(),
            detail: fault.detail.as_ref(),
            info: fault.info.as_deref(),
            figures: fault
                .figures()
                .map(|(name, text)| (name, value(text)))
                .collect(),
        }
    }
}

/// The faults of all hosts, oldest first.
fn objects(hosts: &[Host]) -> Vec<Fault<'_>> {
    let mut all = Vec::new();
    for host in hosts {
        all.extend(host.history.faults.iter().map(|fault| (host, fault)));
    }
    all.sort_by_key(|(_, fault)| fault.record.time_ms);
    all.into_iter()
        .map(|(host, fault)| Fault::new(host, fault))
        .collect()
}

/// A line for each fault and each storm, oldest first. It names its host if there are several.
fn lines(hosts: &[Host]) -> Vec<String> {
    let mut lines = Vec::new();
    for host in hosts {
        let name = match hosts.len() {
            1 => String::new(),
            _ => format!(" host={}", Quoted(host.name.as_str().as_bytes())),
        };
        let start = |time: i64| match time {
            0 => format!("undated{name}"),
            _ => date(time * 1000) + &name,
        };
        for history::Fault { record, text, .. } in &host.history.faults {
            lines.push((
                record.time_ms,
                format!("{} {}", start(record.time), Printable(text)),
            ));
        }
        for &history::Suppressed { time, faults } in &host.history.suppressed {
            let line = format!("{} faults left out of a storm: {faults}", start(time));
            lines.push((time * 1000 + 999, line));
        }
    }
    lines.sort_by_key(|&(time_ms, _)| time_ms);
    lines.into_iter().map(|(_, line)| line).collect()
}

/// Drops what is older than `--since`, which counts back from when the host was read. A log does
/// not tell that, and then `latest_ms` stands in.
fn keep_recent(host: &mut Host, options: &cli::Faults, latest_ms: i64) {
    let Some(since) = options.since else { return };
    let history = &mut host.history;
    let end_ms = history.read_ms.unwrap_or(latest_ms);
    let first_ms = end_ms.saturating_sub_unsigned(since.as_secs().saturating_mul(1000));
    history
        .faults
        .retain(|fault| fault.record.latest_ms() >= first_ms || !fault.record.is_dated());
    history
        .suppressed
        .retain(|storm| storm.time >= first_ms / 1000);
}

fn this_host(options: &cli::Faults) -> Result<[Host; 1]> {
    live::need_module()?;
    let mut host = Host::new(live::host_name());
    host.history = live::history::read(&[], &mut |_| {});
    if let Some(error) = &host.history.error {
        bail!("cannot read the history: {}", error.as_str());
    }
    keep_recent(&mut host, options, live::now_ms());
    Ok([host])
}

/// What the files lack of a host's history, if they show that they do.
fn shortfall(host: &Host) -> Option<&str> {
    match (host.history.span.gap()?, &host.history.error) {
        (_, Some(error)) => Some(error.as_str()),
        (Gap::NotInInput, _) => Some("it has no history; give a bundle or the kernel log"),
        (Gap::Throttled, _) => Some("the module has left faults of a storm out of this log"),
        _ => None,
    }
}

fn saved_hosts(options: &cli::Faults) -> Result<Vec<Host>> {
    let saved = saved::hosts(&options.files)?;
    let Snapshot {
        mut hosts,
        latest_ms,
    } = Snapshot::new(saved.found);
    let shortfalls: Vec<_> = hosts
        .iter()
        .filter_map(|host| Some((host, shortfall(host)?)))
        .collect();
    // An empty list would pass for a history without faults.
    let is_blank = hosts.iter().all(|host| host.history.faults.is_empty());
    if let (Some((_, reason)), [file, ..]) = (shortfalls.first(), &options.files[..]) {
        let has_none = is_blank && shortfalls.len() == hosts.len();
        ensure!(!has_none, "{}: {reason}", input::label(file).display());
    }
    saved.left_out.into_iter().for_each(output::warn);
    for (host, reason) in shortfalls {
        output::warn(format_args!("{}: {reason}", host.name));
    }
    for host in &mut hosts {
        keep_recent(host, options, latest_ms);
    }
    Ok(hosts)
}

fn print<'a>(mut lines: impl Iterator<Item = &'a String>) -> Result<()> {
    output::print(|out| lines.try_for_each(|line| writeln!(out, "{line}")))
}

fn follow(options: &cli::Faults) -> Result<()> {
    // Faults of one second may be alike in every field, so each line is counted.
    let mut shown = HashMap::<String, usize>::new();
    loop {
        let hosts = this_host(options)?;
        let lines = match options.json {
            true => objects(&hosts)
                .iter()
                .map(serde_json::to_string)
                .collect::<Result<_, _>>()?,
            false => lines(&hosts),
        };
        let mut present = HashMap::new();
        print(lines.iter().filter(|&line| {
            let count = present.entry(line.clone()).or_default();
            *count += 1;
            shown.get(line).is_none_or(|shown| *count > *shown)
        }))?;
        shown = present;
        output::pause(POLL)?;
    }
}

/// Prints the history of this machine, or else that in the files.
pub fn run(options: &cli::Faults) -> Result<()> {
    let hosts = match options.files.is_empty() {
        true if options.follow => return follow(options),
        true => this_host(options)?.into(),
        false => saved_hosts(options)?,
    };
    match options.json {
        true => output::print_json(&objects(&hosts)),
        false => print(lines(&hosts).iter()),
    }
}

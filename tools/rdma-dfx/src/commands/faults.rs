// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx faults`: the history, oldest first.

use std::{
    collections::{BTreeMap, HashSet},
    net::Ipv6Addr,
    time::Duration,
};

use anyhow::{bail, Result};
use serde::Serialize;
use serde_json::Value as Json;

use super::{cli, output};
use crate::model::{
    history::{self, History},
    name::{Name, Printable},
    qp::lid_of,
};
use crate::rules::wording::date;
use crate::source::{live, saved};

/// The history cannot be waited for.
const POLL: Duration = Duration::from_millis(500);

#[derive(Serialize)]
struct Fault<'a> {
    time: i64,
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

impl<'a> From<&'a history::Fault> for Fault<'a> {
    fn from(fault: &'a history::Fault) -> Self {
        let value = |text: &str| text.parse::<u64>().map_or(text.into(), Json::from);
        let record = &fault.record;
        Self {
            time: record.time,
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

/// The text of each line, or with `as_json` of each fault's object.
fn lines(history: &History, as_json: bool) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for fault in &history.faults {
        let line = match as_json {
            true => serde_json::to_string(&Fault::from(fault))?,
            false => format!(
                "{} {}",
                date(fault.record.time * 1000),
                Printable(&fault.text)
            ),
        };
        lines.push((fault.record.time_ms, line));
    }
    for storm in history.suppressed.iter().filter(|_| !as_json) {
        let time_ms = storm.time * 1000;
        lines.push((
            time_ms + 999,
            format!(
                "{} faults left out of a storm: {}",
                date(time_ms),
                storm.faults
            ),
        ));
    }
    lines.sort_by_key(|&(time_ms, _)| time_ms);
    Ok(lines.into_iter().map(|(_, line)| line).collect())
}

fn read(options: &cli::Faults, began_ms: i64) -> Result<History> {
    let mut history = match &options.file {
        Some(path) => saved::host(path)?.history,
        None => live::need_module().map(|()| live::history::read(&[], &mut |_| {}))?,
    };
    if let Some(error) = &history.error {
        bail!("cannot read the history: {}", error.as_str());
    }
    if let Some(since) = options.since {
        let first_ms = history
            .read_ms
            .unwrap_or(began_ms)
            .saturating_sub_unsigned(since.as_secs().saturating_mul(1000));
        history
            .faults
            .retain(|fault| fault.record.latest_ms() >= first_ms);
        history
            .suppressed
            .retain(|storm| storm.time >= first_ms / 1000);
    }
    Ok(history)
}

/// Prints the history.
pub fn run(options: &cli::Faults) -> Result<()> {
    let (began_ms, mut shown) = (live::now_ms(), HashSet::new());
    loop {
        let history = read(options, began_ms)?;
        if options.json && !options.follow {
            return output::print_json(&Vec::from_iter(history.faults.iter().map(Fault::from)));
        }
        let (mut counts, mut present) = (BTreeMap::<String, usize>::new(), HashSet::new());
        for line in lines(&history, options.json)? {
            let count = counts.entry(line.clone()).or_default();
            *count += 1;
            let key = (line, *count);
            if !shown.contains(&key) {
                output::print(|out| writeln!(out, "{}", key.0))?;
            }
            present.insert(key);
        }
        if !options.follow {
            return Ok(());
        }
        shown = present;
        output::pause(POLL)?;
    }
}

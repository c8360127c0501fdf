// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx faults`: the history, oldest first.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, Write},
    net::Ipv6Addr,
    thread,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{bail, ensure, Context, Result};
use serde::Serialize;
use serde_json::Value as Json;

use crate::live::{self, history::Trace};
use crate::model::{
    history::{Line, Record},
    name::{Name, Printable},
};
use crate::{cli, output, saved};

/// Only `trace_pipe` can be waited for, and reading that would empty the history.
const POLL: Duration = Duration::from_millis(500);

#[derive(Serialize)]
struct Fault<'a> {
    time: i64,
    dev: Option<Name>,
    kind: Option<Name>,
    pid: Option<u32>,
    comm: Option<Name>,
    qpn: Option<u32>,
    peer: Option<Ipv6Addr>,
    peer_qpn: Option<u32>,
    cause: Option<Name>,
    detail: Option<Name>,
    info: Option<&'a str>,
    figures: BTreeMap<&'a str, Json>,
}

impl<'a> From<&'a Record> for Fault<'a> {
    fn from(record: &'a Record) -> Self {
        let value = |text: &str| text.parse::<u64>().map_or(text.into(), Json::from);
        Self {
            time: record.time,
            dev: record.device,
            kind: record.kind,
            pid: record.owner.pid,
            comm: record.owner.comm,
            qpn: record.qpn,
            peer: record.peer,
            peer_qpn: record.peer_qpn,
            cause: record.cause,
            detail: record.detail,
            info: record.info.as_deref(),
            figures: record
                .figures()
                .map(|(name, text)| (name, value(text)))
                .collect(),
        }
    }
}

fn write_text(out: &mut dyn Write, line: &Line) -> io::Result<()> {
    let time =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(line.time() as u64));
    match line {
        Line::Fault(fault) => writeln!(out, "{time} {}", Printable(&fault.text)),
        Line::Suppressed { faults, .. } => {
            writeln!(out, "{time} faults left out of a storm: {faults}")
        }
        Line::Closing(_) => Ok(()),
    }
}

/// The first second of the last so long.
pub fn first_second(now_ms: i64, span: Duration) -> i64 {
    (now_ms / 1000).saturating_sub_unsigned(span.as_secs())
}

fn read() -> Result<Trace> {
    live::need_module()?;
    Trace::faults().context("cannot read the history")
}

fn follow(as_json: bool, first: i64) -> Result<()> {
    let mut shown = HashSet::new();
    loop {
        let (trace, mut present) = (read()?, HashSet::new());
        output::print(|out| {
            for (stamp, text, line) in trace.lines().filter(|it| it.2.time() >= first) {
                let key = [stamp, text].concat();
                match line.fault() {
                    _ if shown.contains(&key) => {}
                    _ if !as_json => write_text(out, &line)?,
                    Some(fault) => {
                        writeln!(out, "{}", serde_json::to_string(&Fault::from(fault))?)?
                    }
                    None => {}
                }
                present.insert(key);
            }
            Ok(())
        })?;
        shown = present;
        thread::sleep(POLL);
    }
}

pub fn run(options: &cli::Faults) -> Result<()> {
    let first = |now_ms| options.since.map_or(0, |span| first_second(now_ms, span));
    let (mut lines, first) = match &options.file {
        None if options.follow => return follow(options.json, first(live::now_ms())),
        None => (
            read()?.lines().map(|it| it.2).collect(),
            first(live::now_ms()),
        ),
        Some(path) => saved::open(path, |bytes| {
            ensure!(saved::bundle::is_archive(&bytes), "it is not a bundle");
            let host = saved::bundle::read(&bytes)?;
            match host.history_error {
                Some(error) => bail!("it has no history: {}", error.as_str()),
                None => Ok((host.history, first(host.time_ms.unwrap_or_default()))),
            }
        })?,
    };
    lines.retain(|line: &Line| line.time() >= first);
    if options.json {
        let faults: Vec<_> = lines
            .iter()
            .filter_map(Line::fault)
            .map(Fault::from)
            .collect();
        return output::print_json(&faults);
    }
    output::print(|out| lines.iter().try_for_each(|line| write_text(out, line)))
}

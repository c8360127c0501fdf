// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx watch`: saving a bundle when a finding first appears, before its job is killed.
//!
//! Each round looks as `why` does, and records what it reads. Only a round with a new finding
//! completes that record and packs it.

mod folder;
pub mod memory;

use std::{
    collections::VecDeque,
    sync::{
        atomic::{AtomicBool, Ordering::SeqCst},
        Arc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

use self::{folder::Folder, memory::Memory};
use super::{cli, looks, output};
use crate::blame::Report;
use crate::model::peers::Peers;
use crate::render::text;
use crate::rules::{self, context::Window};
use crate::source::live::{
    collector::{Collector, Purpose},
    now_ms,
    recorder::Recorder,
};

/// The pause before a second look, as in `why`.
const INTERVAL: Duration = Duration::from_secs(2);

/// The time from one round to the next. A round's cost grows with the QPs, and a bundle must still
/// come within 15 s.
fn period(qps: usize) -> Duration {
    Duration::from_secs(if qps <= 500 { 8 } else { 11 })
}

/// A bundle that is yet to be written.
struct Evidence {
    time_ms: i64,
    /// That of its first new finding.
    headline: String,
    bytes: Vec<u8>,
}

/// Looks, and gives the bundle of those looks if they show a finding that is new.
///
/// `qps` is how many there were in the last round, if there was one.
fn round(memory: &mut Memory, qps: &mut Option<usize>) -> Result<Option<Evidence>> {
    // The RDMA core may have been loaded anew since the last round, and the module too.
    let mut collector = Collector::open(Purpose::Rules, Vec::new())?;
    collector.recorder = Some(Recorder::default());
    let mut has_news = false;
    let looks = looks::sparingly(&mut collector, INTERVAL, |judgement| {
        let report = Report::new(judgement, None);
        has_news = memory.news(&report).is_some();
        let count = report.peers.devices().map(|device| device.qps.len()).sum();
        if qps.replace(count).is_none() {
            text::warnings(&report).into_iter().for_each(output::warn);
        }
        if !has_news {
            memory.note(&report);
        }
        Ok(())
    })?;
    if !has_news {
        return Ok(None);
    }
    let look = looks.complete(&mut collector, INTERVAL / 2)?;
    let peers = Peers::new(&look.snapshot);
    let judgement = rules::judge(&peers, Window::new(&look.snapshot, None));
    let report = Report::new(judgement, None);
    let Some(finding) = memory.news(&report) else {
        return Ok(None);
    };
    let evidence = Evidence {
        time_ms: look.snapshot.latest_ms,
        headline: text::headline(&report, finding),
        bytes: collector.bundle(&look, &[])?,
    };
    memory.note(&report);
    Ok(Some(evidence))
}

/// An error that is told once for as long as it lasts.
#[derive(Default)]
struct Complaint(Option<String>);

impl Complaint {
    fn about<T>(&mut self, outcome: Result<T>) -> Option<T> {
        // A draft's name differs each time, so only the start and the root cause count.
        let error = outcome.as_ref().err();
        let message = error.map(|error| match error.source() {
            Some(_) => format!("{error}: {}", error.root_cause()),
            None => error.to_string(),
        });
        if let Some(message) = message.as_ref().filter(|_| message != self.0) {
            output::warn(format_args!("{message}; trying again in each round"));
        }
        self.0 = message;
        outcome.ok()
    }
}

/// Watches until a signal ends it, which it does at once unless a bundle is being written.
pub fn run(options: &cli::Watch) -> Result<()> {
    let folder = Folder::open(&options.output, options.keep.into())?;
    let (is_idle, is_told) = (Arc::new(AtomicBool::new(true)), Arc::default());
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, Arc::clone(&is_told))?;
        flag::register_conditional_shutdown(signal, 0, Arc::clone(&is_idle))?;
    }
    let (mut memory, mut waiting) = (Memory::new(now_ms()), VecDeque::new());
    let (mut of_looks, mut of_disk) = (Complaint::default(), Complaint::default());
    let mut qps = None;
    loop {
        let began = Instant::now();
        waiting.extend(of_looks.about(round(&mut memory, &mut qps)).flatten());
        // While the disk is full, the bundles that it would have kept wait in memory.
        waiting.drain(..waiting.len().saturating_sub(options.keep.into()));
        is_idle.store(false, SeqCst);
        while let Some(Evidence {
            time_ms,
            headline,
            bytes,
        }) = waiting.front()
        {
            let Some(path) = of_disk.about(folder.add(*time_ms, bytes)) else {
                break;
            };
            // The evidence matters more than whether anybody reads this.
            _ = output::print(|out| writeln!(out, "{}: {headline}", path.display()));
            waiting.pop_front();
        }
        is_idle.store(true, SeqCst);
        if is_told.load(SeqCst) {
            return Ok(());
        }
        // A round that has taken long leaves the machine alone for a while all the same.
        let every = options.every.unwrap_or(period(qps.unwrap_or(0)));
        thread::sleep(every.saturating_sub(began.elapsed()).max(every / 10));
    }
}

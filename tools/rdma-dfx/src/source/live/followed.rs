// SPDX-License-Identifier: GPL-2.0

//! One thread over time: the calls that it is found in, and where it runs.

use std::{fs, ops::Range, time::Duration};

use cpu_samples::Sampler;

use super::{calls, tasks};
use crate::model::process::{Call, Thread};

const SAMPLE_PERIOD: Duration = Duration::from_millis(1);

/// Parts of the paths of the libraries in which a thread runs while it polls.
///
/// MPI's own are left out, as a rank that computes calls them too, for the time or its rank.
const LIBRARIES: &[&str] = &[
    "-rdmav",
    "/libibverbs",
    "/libmlx",
    "/libhns",
    "/libefa",
    "/libmana",
    "/libfabric",
    "/libuct",
    "/libucp",
    "/libpsm",
    "/pyverbs/",
];

/// The addresses of those libraries' code in a thread's process.
fn rdma_code(tid: u32) -> Vec<Range<u64>> {
    let maps = fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
    let range = |line: &str| {
        let (addresses, rest) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).ok());
        let is_ours = rest.starts_with("r-x") && LIBRARIES.iter().any(|part| rest.contains(part));
        is_ours.then_some(start?..end?)
    };
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(range)
        .collect()
}

fn sleeps(tid: u32) -> u64 {
    let status = tasks::status(tid);
    status
        .and_then(|status| status.voluntary_ctxt_switches)
        .unwrap_or(0)
}

/// A text that changes whenever a thread runs.
fn time_on_cpu(tid: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{tid}/schedstat")).ok()
}

/// A thread that is being observed.
pub(super) struct Followed {
    thread: Thread,
    first_sleeps: u64,
    /// It is tried once, when the thread is first seen to run.
    sampler: Option<Option<Sampler>>,
    /// How much it had run, if the latest glance found it in a timed sleep.
    asleep_after: Option<Vec<u8>>,
}

impl Followed {
    pub(super) fn new(tid: u32, is_leading: bool) -> Self {
        Self {
            thread: Thread {
                tid,
                is_leading,
                ..Thread::default()
            },
            first_sleeps: sleeps(tid),
            sampler: None,
            asleep_after: None,
        }
    }

    pub(super) fn glance(&mut self) {
        let tid = self.thread.tid;
        match note_call(&mut self.thread) {
            Some(Call::Running) => {
                self.sampler
                    .get_or_insert_with(|| Sampler::start(tid, SAMPLE_PERIOD).ok());
            }
            Some(Call::Sleep | Call::Descriptors) => self.asleep_after = time_on_cpu(tid),
            _ => {}
        }
    }

    pub(super) fn note_long_sleep(&mut self) {
        if let Some(before) = self.asleep_after.take() {
            self.thread.long_sleeps += u32::from(time_on_cpu(self.thread.tid) == Some(before));
        }
    }

    pub(super) fn so_far(&self) -> Thread {
        let tid = self.thread.tid;
        let addresses = self.sampler.iter().flatten().flat_map(Sampler::addresses);
        let addresses: Vec<_> = addresses.collect();
        let code = if addresses.is_empty() {
            Vec::new()
        } else {
            rdma_code(tid)
        };
        let is_rdma = |address: &&u64| code.iter().any(|range| range.contains(address));
        Thread {
            wakes: sleeps(tid).saturating_sub(self.first_sleeps) as u32,
            samples: addresses.len() as u32,
            rdma_samples: addresses.iter().filter(is_rdma).count() as u32,
            ..self.thread.clone()
        }
    }
}

/// Counts the call that a thread is in now.
pub(super) fn note_call(thread: &mut Thread) -> Option<Call> {
    let (call, function) = calls::of(thread.tid)?;
    *thread.seen.entry(call).or_default() += 1;
    thread.function = function.or(thread.function.take());
    Some(call)
}

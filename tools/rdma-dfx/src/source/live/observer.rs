// SPDX-License-Identifier: GPL-2.0

//! Observing what processes do between two looks. Nothing here stops a process or reads its memory.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use cpu_samples::Sampler;

use super::{calls, census::Censuses, identity, tasks};
use crate::model::{
    host::Host,
    process::{Behaviour, Call, Thread},
};
use crate::source::tasks::Tasks;

/// The mean pause between two glances at a thread.
const TICK: Duration = Duration::from_millis(40);

const SAMPLE_PERIOD: Duration = Duration::from_millis(1);

/// No more threads of one process are followed.
const MOST_THREADS: usize = 8;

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

struct Followed {
    thread: Thread,
    first_sleeps: u64,
    /// It is tried once, when the thread is first seen to run.
    sampler: Option<Option<Sampler>>,
}

impl Followed {
    fn new(tid: u32, is_leading: bool) -> Self {
        Self {
            thread: Thread {
                tid,
                is_leading,
                ..Thread::default()
            },
            first_sleeps: sleeps(tid),
            sampler: None,
        }
    }

    fn tick(&mut self) {
        let tid = self.thread.tid;
        if note_call(&mut self.thread) == Some(Call::Running) {
            self.sampler
                .get_or_insert_with(|| Sampler::start(tid, SAMPLE_PERIOD).ok());
        }
    }

    fn so_far(&self) -> Thread {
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

fn note_call(thread: &mut Thread) -> Option<Call> {
    let (call, function) = calls::of(thread.tid)?;
    *thread.seen.entry(call).or_default() += 1;
    thread.function = function.or(thread.function.take());
    Some(call)
}

/// It is `None` if the kernel has told nothing of any thread.
fn behaviour(mut threads: Vec<Thread>, observed_ms: u32) -> Option<Behaviour> {
    threads.retain(|thread| !thread.seen.is_empty());
    for thread in &mut threads {
        thread.fd = calls::descriptor(thread.tid, thread.usual());
    }
    let may_use_channel = |thread: &Thread| {
        thread.seen.contains_key(&Call::Lock)
            || observed_ms > 0 && thread.seen.contains_key(&Call::Descriptors)
    };
    let tid = threads.first()?.tid;
    Some(Behaviour {
        observed_ms,
        channels: if threads.iter().any(may_use_channel) {
            calls::channels(tid)
        } else {
            0
        },
        threads,
    })
}

/// What a process's main thread and these others are in at this moment.
fn glance(pid: u32, makers: &[u32]) -> Option<Behaviour> {
    let others = makers.iter().copied().filter(|&tid| tid != pid);
    let thread = |tid| {
        let mut thread = Thread {
            tid,
            is_leading: true,
            ..Thread::default()
        };
        note_call(&mut thread);
        thread
    };
    behaviour(
        [pid]
            .into_iter()
            .chain(others)
            .take(MOST_THREADS)
            .map(thread)
            .collect(),
        0,
    )
}

/// The threads that tell most of a process. Pools of idle ones come last.
fn choose_threads(pid: u32, host: &Host) -> Vec<Followed> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten();
    let tids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut tids: Vec<u32> = tids.collect();
    let is_leading = |tid| tid == pid || host.threads.contains_key(&tid);
    let has_many = tids.len() > MOST_THREADS;
    tids.sort_by_cached_key(|&tid| {
        let call = has_many
            .then(|| calls::of(tid))
            .flatten()
            .map(|(call, _)| call);
        let is_idle = matches!(call, Some(Call::Lock | Call::Descriptors));
        (
            tid != pid,
            !is_leading(tid),
            is_idle,
            Reverse(call == Some(Call::Completion)),
            tid,
        )
    });
    tids.truncate(MOST_THREADS);
    tids.into_iter()
        .map(|tid| Followed::new(tid, is_leading(tid)))
        .collect()
}

/// What is learnt of processes over a series of looks.
#[derive(Default)]
pub struct Observer {
    /// The threads of each process that is observed, and since when.
    followed: BTreeMap<u32, (Instant, Vec<Followed>)>,
    censuses: Censuses,
}

impl Observer {
    /// Lets `length` pass in steps of `pause`, and meanwhile observes these processes of this
    /// machine, and those that it did before.
    pub fn observe(
        &mut self,
        (host, pids): (&Host, &BTreeSet<u32>),
        length: Duration,
        pause: impl Fn(Duration) -> Result<()>,
    ) -> Result<()> {
        for &pid in pids {
            self.followed
                .entry(pid)
                .or_insert_with(|| (Instant::now(), choose_threads(pid, host)));
        }
        if self.followed.is_empty() {
            return pause(length);
        }
        let end = Instant::now() + length;
        for number in 1.. {
            let began = Instant::now();
            self.followed
                .values_mut()
                .flat_map(|(_, threads)| threads)
                .for_each(Followed::tick);
            let Some(left) = end.checked_duration_since(Instant::now()) else {
                break;
            };
            // Even steps could keep hitting one phase of a job's rounds. With very many threads the
            // steps grow, so that this takes no more than about half a CPU.
            let factor = 0.5 + (f64::from(number) * 0.618).fract();
            pause(TICK.max(began.elapsed()).mul_f64(factor).min(left))?;
        }
        Ok(())
    }

    /// Adds what is known of each process to the first of its tasks.
    pub(super) fn describe(&mut self, host: &Host, tasks: &mut Tasks, time_ms: i64) {
        self.censuses.take(host, tasks, time_ms);
        let mut makers: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for (&tid, task) in tasks.iter() {
            makers.entry(task.pid).or_default().push(tid);
        }
        for (pid, tids) in makers {
            tasks.entry(tids[0]).and_modify(|task| {
                task.identity = identity::of(tids[0]);
                task.behaviour = self.behaviour(pid).or_else(|| glance(pid, &tids));
                task.censuses = self.censuses.of(pid);
            });
        }
    }

    /// What a process has done since it was first observed, if it was.
    fn behaviour(&self, pid: u32) -> Option<Behaviour> {
        let (began, threads) = self.followed.get(&pid)?;
        let observed_ms = began.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
        behaviour(threads.iter().map(Followed::so_far).collect(), observed_ms)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        process::{Command, Stdio},
        thread,
    };

    use super::*;
    use crate::model::name::Name;

    /// Waits until a shell that runs a script is in this call, and gives the descriptor of that.
    fn comes_to(script: &str, call: Call) -> Option<u32> {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        let (pid, host) = (child.id(), Host::new(Name::new("here")));
        let found = (0..600).find_map(|_| {
            let mut observer = Observer::default();
            let pause = |length| Ok(thread::sleep(length));
            observer
                .observe((&host, &[pid].into()), TICK, pause)
                .unwrap();
            let thread = observer.behaviour(pid)?.threads.remove(0);
            (thread.share(call) == 1.0).then_some(thread.fd)
        });
        child.kill().unwrap();
        child.wait().unwrap();
        found.unwrap_or_else(|| panic!("`{script}` was never in {call:?}"))
    }

    #[test]
    fn what_a_shell_is_blocked_in() {
        assert_eq!(comes_to("exec sleep 100", Call::Sleep), None);
        assert_eq!(comes_to("while :; do :; done", Call::Running), None);
        // Only a process that may attach to another is told its descriptor.
        assert!(matches!(
            comes_to("read line", Call::PipeRead),
            Some(0) | None
        ));
        assert!(matches!(
            comes_to("exec yes", Call::PipeWrite),
            Some(1) | None
        ));
    }
}

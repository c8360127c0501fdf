// SPDX-License-Identifier: GPL-2.0

//! Observing what processes do between two looks. Nothing here stops a process or reads its memory.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
    io::ErrorKind,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    calls,
    census::Censuses,
    followed::{note_call, Followed},
    identity,
};
use crate::model::{
    host::Host,
    process::{Behaviour, Call, Thread},
};
use crate::source::tasks::Tasks;

/// The threads are glanced at in turn, for this long at a time, and then there is a pause of about
/// as much. So observing takes half a CPU at most, and a sleep that outlasts a step is no nap.
const STEP: Duration = Duration::from_millis(30);

/// No more threads of one process are followed.
const MOST_THREADS: usize = 8;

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

/// Whether we may ask what a process does. Even then a glance can fall between two of its states.
fn is_open(pid: u32) -> bool {
    let program = fs::read_link(format!("/proc/{pid}/exe"));
    !program.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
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
        let mut all: Vec<_> = self
            .followed
            .values_mut()
            .flat_map(|(_, threads)| threads)
            .collect();
        let (mut glances, mut jitter) = (0, 0.0_f64);
        // Each thread is seen at least once, however short the time is.
        while glances < all.len() || Instant::now() < end {
            let (began, mut count) = (Instant::now(), 0);
            while count < all.len() && began.elapsed() < STEP {
                all[count].glance();
                count += 1;
            }
            // Even steps could keep hitting one phase of a job's rounds.
            jitter = (jitter + 0.618).fract();
            pause(STEP.mul_f64(0.8 + jitter / 2.0))?;
            all[..count]
                .iter_mut()
                .for_each(|thread| thread.note_long_sleep());
            all.rotate_left(count);
            glances += count;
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
                task.behaviour = self
                    .behaviour(pid)
                    .or_else(|| glance(pid, &tids))
                    .or_else(|| is_open(pid).then(Behaviour::default));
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
            let pause = |length| {
                thread::sleep(length);
                Ok(())
            };
            observer
                .observe((&host, &[pid].into()), STEP, pause)
                .unwrap();
            let thread = observer.behaviour(pid).map(|mut it| it.threads.remove(0));
            thread.filter(|it| it.share(call) == 1.0).map(|it| it.fd)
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

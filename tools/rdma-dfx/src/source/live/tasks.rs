// SPDX-License-Identifier: GPL-2.0

//! Who a thread belongs to, and what that process does, from /proc.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    os::unix::fs::MetadataExt,
};

use procfs::{
    process::{Process, Status},
    FromRead,
};

use super::read_line;
use crate::model::{host::Stop, name::Name, process::Identity};
use crate::source::tasks::{Task, Tasks};

/// Whether we are in the initial pid namespace, whose numbers the history has.
pub fn has_hosts_pids() -> bool {
    /// This is `PROC_PID_INIT_INO`.
    const INITIAL: u64 = 0xEFFF_FFFC;

    // A kernel without pid namespaces has no such file.
    fs::metadata("/proc/self/ns/pid").map_or(true, |namespace| namespace.ino() == INITIAL)
}

/// Whether a thread or a process has this number.
pub fn exists(tid: u32) -> bool {
    status(tid).is_some()
}

/// The name of a thread's process.
pub(super) fn comm_of(tid: u32) -> Option<Name> {
    read_line(format!("/proc/{}/comm", status(tid)?.tgid))
}

/// procfs takes the file for UTF-8, which a process's name need not be.
pub(super) fn status(tid: u32) -> Option<Status> {
    let bytes = fs::read(format!("/proc/{tid}/status")).ok()?;
    Status::from_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()
}

/// Whether its cgroup is frozen, as `docker pause` and `systemctl freeze` leave it.
fn is_frozen(process: &Process) -> Option<bool> {
    let mut groups = process.cgroups().ok()?.into_iter();
    let group = groups.find(|group| group.hierarchy == 0)?.pathname;
    let events = fs::read_to_string(format!("/sys/fs/cgroup{group}/cgroup.events")).ok()?;
    Some(events.lines().any(|event| event == "frozen 1"))
}

/// How often the threads of a process have gone to sleep, if all are asleep now and none of them
/// is in a call that a completion event could end.
fn switches_while_asleep(process: &Process) -> Option<u64> {
    const MAY_WAIT_FOR_EVENT: [&str; 5] = ["poll", "select", "uverbs", "ucma", "io_cqring"];

    let mut switches = 0;
    for thread in process.tasks().ok()? {
        let tid = thread.ok()?.tid;
        let status = status(tid as u32).filter(|status| status.state.starts_with('S'))?;
        // The kernel gives 0 where it does not tell.
        let call = Process::new(tid)
            .ok()?
            .wchan()
            .ok()
            .filter(|call| call != "0")?;
        if MAY_WAIT_FOR_EVENT.iter().any(|part| call.contains(part)) {
            return None;
        }
        switches += status.voluntary_ctxt_switches?;
    }
    Some(switches)
}

fn task(tid: u32, sleeps: &mut HashMap<u32, Option<u64>>) -> Option<Task> {
    let (status, thread) = (status(tid)?, Process::new(tid as i32).ok()?);
    let pid = status.tgid as u32;
    let all_switches = *sleeps
        .entry(pid)
        .or_insert_with(|| switches_while_asleep(&thread));
    Some(Task {
        pid,
        comm: read_line(format!("/proc/{pid}/comm"))?,
        stop: match status.state.chars().next()? {
            'T' => Some(Stop::Signal),
            't' => Some(Stop::Debugger),
            _ => is_frozen(&thread).unwrap_or(false).then_some(Stop::Frozen),
        },
        asleep: all_switches.is_none().then_some(false),
        switches: status.voluntary_ctxt_switches.unwrap_or(0),
        all_switches,
        identity: Identity::default(),
        behaviour: None,
        censuses: Vec::new(),
    })
}

/// Those of these threads that still exist.
pub fn tasks(tids: impl IntoIterator<Item = u32>) -> Tasks {
    let (tids, mut sleeps) = (BTreeSet::from_iter(tids), HashMap::new());
    let known = |tid| Some((tid, task(tid, &mut sleeps)?));
    tids.into_iter().filter_map(known).collect()
}

/// Keeps only the stops and sleeps that have lasted since an earlier look.
///
/// strace stops a task at every call, and many programs sleep between two polls. So a sleep stays
/// unknown unless the looks are `far_apart`.
pub fn confirm(tasks: &mut Tasks, earlier: &Tasks, are_far_apart: bool) {
    for (tid, task) in tasks {
        let earlier = earlier.get(tid);
        if !earlier.is_some_and(|then| then.stop.is_some() && then.switches == task.switches) {
            task.stop = None;
        }
        if earlier.is_none_or(|then| then.all_switches != task.all_switches) {
            task.asleep = Some(false);
        }
        task.asleep = task.asleep.or(are_far_apart.then_some(true));
    }
}

#[cfg(test)]
mod tests {
    use std::{
        ffi::OsStr,
        os::unix::{ffi::OsStrExt, fs::symlink},
        process::Command,
    };

    use super::*;

    #[test]
    fn a_name_that_is_not_utf8_and_looks_like_a_field() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join(OsStr::from_bytes(b"\xff\nState:\tT"));
        symlink("/bin/sh", &program).unwrap();
        let stdin = std::process::Stdio::piped();
        let mut child = Command::new(program).stdin(stdin).spawn().unwrap();
        let found = tasks([child.id()]).remove(&child.id());
        child.wait().unwrap();
        let task = found.unwrap();
        assert_eq!((task.pid, task.stop), (child.id(), None));
    }
}

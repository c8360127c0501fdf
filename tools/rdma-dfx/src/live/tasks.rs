// SPDX-License-Identifier: GPL-2.0

//! Who a thread belongs to, and whether that process may run.

use std::{collections::BTreeSet, fs};

use super::read_line;
use crate::model::host::{Stop, Task, Tasks};

/// Whether its cgroup is frozen, as `docker pause` and `systemctl freeze` leave it.
fn is_frozen(tid: u32) -> Option<bool> {
    let groups = fs::read_to_string(format!("/proc/{tid}/cgroup")).ok()?;
    let group = groups.lines().find_map(|it| it.strip_prefix("0::"))?;
    let events = fs::read_to_string(format!("/sys/fs/cgroup{group}/cgroup.events")).ok()?;
    Some(events.lines().any(|it| it == "frozen 1"))
}

pub fn task(tid: u32) -> Option<Task> {
    // The kernel escapes a line feed in the name there, so no process can forge a field.
    let status = fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|it| it.strip_prefix(name));
    let pid = field("Tgid:\t")?.parse().ok()?;
    let stop = match field("State:\t")?.chars().next()? {
        'T' => Some(Stop::Signal),
        't' => Some(Stop::Debugger),
        _ => is_frozen(tid).unwrap_or(false).then_some(Stop::Frozen),
    };
    let switches = field("voluntary_ctxt_switches:\t").and_then(|it| it.parse().ok());
    Some(Task {
        switches: switches.unwrap_or(0),
        pid,
        comm: read_line(format!("/proc/{pid}/comm"))?,
        stop,
    })
}

/// Those of these threads that still exist.
pub fn tasks(tids: impl IntoIterator<Item = u32>) -> Tasks {
    let tids: BTreeSet<u32> = tids.into_iter().collect();
    tids.into_iter()
        .filter_map(|tid| Some((tid, task(tid)?)))
        .collect()
}

/// Keeps only the stops that have lasted since an earlier look. strace stops a task at every call.
pub fn confirm_stops(tasks: &mut Tasks, earlier: &Tasks) {
    for (tid, task) in tasks.iter_mut() {
        let has_lasted = |it: &Task| it.stop.is_some() && it.switches == task.switches;
        task.stop = task
            .stop
            .filter(|_| earlier.get(tid).is_some_and(has_lasted));
    }
}

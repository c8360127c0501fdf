// SPDX-License-Identifier: GPL-2.0

//! The threads that have made objects, as /proc shows them and as a bundle stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{
    fact::{Fact, Gap},
    host::{Host, ProcessState, Stop},
    name::Name,
    objects::Owner,
};

/// The process of a thread.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Task {
    pub pid: u32,
    pub comm: Name,
    pub stop: Option<Stop>,
    /// Whether all threads of the process slept, in calls that no completion can end.
    pub asleep: Option<bool>,
    /// How often the thread has gone to sleep or been stopped.
    #[serde(skip)]
    pub switches: u64,
    /// If the process is asleep, the same for all of its threads.
    #[serde(skip)]
    pub all_switches: Option<u64>,
}

/// The tasks, by the id of the thread.
pub type Tasks = BTreeMap<u32, Task>;

/// Gives a host its processes, and its objects their owners.
///
/// A stop or a sleep counts only once it has lasted. Until then each is the gap given for it.
pub fn fill(host: &mut Host, tasks: &Tasks, unsure_stop: Option<Gap>, unsure_sleep: Gap) {
    let mut processes = BTreeMap::new();
    for (&tid, task) in tasks {
        let owner = Owner {
            pid: Some(task.pid),
            comm: Some(task.comm.clone()),
        };
        host.threads.insert(tid, owner);
        let state = ProcessState {
            stop: task
                .stop
                .and(unsure_stop)
                .map_or(Fact::known(task.stop), Fact::missing),
            is_asleep: Fact::or_gap(task.asleep, unsure_sleep),
        };
        // A debugger may hold one thread and let another run.
        if task.stop.is_some() || !processes.contains_key(&task.pid) {
            processes.insert(task.pid, state);
        }
    }
    host.processes = Fact::known(processes);
    host.name_owners();
}

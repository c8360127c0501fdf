// SPDX-License-Identifier: GPL-2.0

//! The threads that have made objects, as /proc shows them and as a bundle stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{
    fact::{Fact, Gap},
    host::{Host, ProcessState, Stop},
    name::Name,
    objects::Owner,
    process::{Behaviour, Census, Identity},
};

/// The process of a thread.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Task {
    pub pid: u32,
    pub comm: Name,
    pub stop: Option<Stop>,
    /// Whether all threads of the process slept, in calls that no completion can end.
    pub asleep: Option<bool>,
    /// Only the first task of each process has these three.
    #[serde(default, flatten)]
    pub identity: Identity,
    pub behaviour: Option<Behaviour>,
    #[serde(default)]
    pub censuses: Vec<Census>,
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
        host.threads.insert(tid, owner.clone());
        let stop = task
            .stop
            .and(unsure_stop)
            .map_or(Fact::known(task.stop), Fact::missing);
        // A bundle that has no counts is from before processes were observed.
        let unseen = if task.censuses.is_empty() {
            Gap::NotInInput
        } else {
            Gap::OtherUser
        };
        let state = processes.entry(task.pid).or_insert_with(|| ProcessState {
            owner,
            stop,
            is_asleep: Fact::or_gap(task.asleep, unsure_sleep),
            identity: task.identity.clone(),
            behaviour: Fact::or_gap(task.behaviour.clone(), unseen),
            censuses: Fact::or_gap(
                (!task.censuses.is_empty()).then(|| task.censuses.clone()),
                Gap::NotInInput,
            ),
        });
        // A debugger may hold one thread and let another run.
        if task.stop.is_some() {
            state.stop = stop;
        }
    }
    host.processes = Fact::known(processes);
    host.name_owners();
}

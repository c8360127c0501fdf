// SPDX-License-Identifier: GPL-2.0

//! A host with its devices, processes and history, and the snapshot of all hosts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    device::Device,
    fact::{Fact, Gap, List},
    history::History,
    name::Name,
    objects::Owner,
    process::{Behaviour, Census, Identity},
    setup::Setup,
};

/// What keeps a process from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Signal,
    Debugger,
    Frozen,
}

/// The state of a process that owns RDMA objects.
#[derive(Clone, Debug, Default)]
pub struct ProcessState {
    pub owner: Owner,
    pub identity: Identity,
    /// What has kept it from running through both looks.
    pub stop: Fact<Option<Stop>>,
    /// Whether all of its threads slept through both looks, in calls that no completion can end.
    pub is_asleep: Fact<bool>,
    pub behaviour: Fact<Behaviour>,
    /// How many objects it had at each of the latest looks, oldest first.
    pub censuses: Fact<Vec<Census>>,
}

/// What a look at a machine had to do without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Lacks {
    pub module: bool,
    /// The reader had no CAP_NET_ADMIN, without which the module shows nothing.
    pub root: bool,
}

impl Lacks {
    /// The gap of each.
    pub fn gaps(self) -> impl Iterator<Item = Gap> {
        let module = self.module.then_some(Gap::NotLoaded);
        module.into_iter().chain(self.root.then_some(Gap::NotRoot))
    }

    /// Whether the module could answer.
    pub fn has_module(self) -> Fact<()> {
        self.gaps().next().map_or(Fact::known(()), Fact::missing)
    }

    /// The reasons behind a gap. What the module would have told is missing for want of it.
    pub fn behind(self, gap: Gap) -> impl Iterator<Item = Gap> {
        use Gap::{DeviceCannotTell, NoModule, NotLoaded, NotRoot, OlderThanModule};

        let is_of_module = matches!(
            gap,
            NotLoaded | NotRoot | NoModule | OlderThanModule | DeviceCannotTell
        );
        let is_ours = is_of_module && self != Self::default();
        let ours = self.gaps().filter(move |_| is_ours);
        ours.chain((!is_ours).then_some(gap))
    }
}

/// A host's place in its snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(usize);

/// One machine, between one boot and the next.
#[derive(Clone, Debug)]
pub struct Host {
    pub id: HostId,
    /// Its own name, or else that of its file.
    pub name: Name,
    pub has_own_name: bool,
    pub boot_id: Option<Name>,
    /// When it was last read, in milliseconds since 1970. Dumps and logs do not tell.
    pub time_ms: Option<i64>,
    /// Whether NTP or PTP is known to have kept its clock right.
    pub is_clock_synced: bool,
    pub devices: List<Device>,
    /// The processes that own its objects, by pid.
    pub processes: Fact<BTreeMap<u32, ProcessState>>,
    /// The process of each thread that has made an object, by the thread's id.
    pub threads: BTreeMap<u32, Owner>,
    /// The pids of its history that the kernel is known to have killed for memory.
    pub killed_for_memory: BTreeSet<u32>,
    /// Whether the reader saw every process, under the pid that the history has for it.
    pub pids: Fact<()>,
    /// Whether the kernel lets the module's probes run.
    pub probes: Fact<()>,
    pub history: History,
    pub setup: Fact<Setup>,
    /// What kept the module's help from the reader, if anything is known to have.
    pub lacks: Lacks,
}

impl Host {
    /// A host of which only the name of its file is known. A source fills in what it has.
    pub fn new(name: Name) -> Self {
        Self {
            id: HostId::default(),
            name,
            has_own_name: false,
            boot_id: None,
            time_ms: None,
            is_clock_synced: false,
            devices: List::default(),
            processes: Fact::default(),
            threads: BTreeMap::new(),
            killed_for_memory: BTreeSet::new(),
            pids: Fact::default(),
            probes: Fact::default(),
            history: History::default(),
            setup: Fact::default(),
            lacks: Lacks::default(),
        }
    }

    /// Notes what the reader had to do without. Either lack leaves it no history.
    pub fn do_without(&mut self, lacks: Lacks) {
        self.lacks = lacks;
        if let Some(gap) = lacks.has_module().gap() {
            (self.history.span, self.probes) = (Fact::missing(gap), Fact::missing(gap));
        }
    }

    /// A fact about an object's owner. It is `None` for a part of the kernel, and for a process
    /// that has ended since.
    pub fn about<T: Copy>(
        &self,
        owner: &Owner,
        fact: fn(&ProcessState) -> &Fact<T>,
    ) -> Fact<Option<T>> {
        Fact::derive(|| match (owner.pid, &owner.comm) {
            (None, Some(_)) => Ok(None),
            (None, None) => self.pids.get().and(Err(Gap::NoOwner)),
            (Some(pid), _) => {
                let state = self.processes.get()?.get(&pid);
                state.map(|state| fact(state).get().copied()).transpose()
            }
        })
    }

    /// What keeps an object's owner from running.
    pub fn stop_of(&self, owner: &Owner) -> Fact<Option<Stop>> {
        self.about(owner, |state| &state.stop)
            .map(|stop| stop.flatten())
    }

    /// Gives each object its process as its owner.
    ///
    /// The core names the thread that has made an object, and nobody once that has ended. The
    /// object's context then leads to the process.
    pub fn name_owners(&mut self) {
        for device in &mut self.devices.items {
            let mut by_context = BTreeMap::new();
            device.set_owners(|common| {
                let process = self.threads.get(&common.owner.pid?);
                let owner = process.unwrap_or(&common.owner);
                if let Some(context) = common.context {
                    by_context.entry(context).or_insert_with(|| owner.clone());
                }
                Some(owner.clone())
            });
            device.set_owners(|common| {
                let context = common.context.filter(|_| common.owner.pid.is_none());
                by_context.get(&context?).cloned()
            });
        }
    }

    /// Keeps only one copy of what its QPs have in common.
    pub fn share(&mut self) {
        self.devices.items.iter_mut().for_each(Device::share);
    }

    /// The process that a user means by this number. `rdma` shows the id of a thread as the pid.
    pub fn pid_of(&self, tid: u32) -> u32 {
        self.threads
            .get(&tid)
            .and_then(|owner| owner.pid)
            .unwrap_or(tid)
    }

    /// Whether anything here tells of this thread or process.
    pub fn knows(&self, tid: u32) -> bool {
        let commons = self.devices.iter().flat_map(Device::commons);
        let records = self.history.records().map(|record| &record.owner);
        let mut owners = commons.map(|common| &common.owner).chain(records);
        self.threads.contains_key(&tid) || owners.any(|owner| owner.pid == Some(tid))
    }
}

/// All that is known, and all that rules read.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub hosts: Vec<Host>,
    /// The latest time that any input has, in milliseconds since 1970.
    pub latest_ms: i64,
}

impl Snapshot {
    /// Puts the hosts into an order that does not depend on that of the inputs.
    ///
    /// A dump has no time, and is taken to be as new as the newest input.
    pub fn new(mut hosts: Vec<Host>) -> Self {
        hosts.sort_by_cached_key(|host| (host.name.clone(), host.time_ms, host.boot_id.clone()));
        let time_of = |host: &Host| {
            let records = host.history.records().map(|record| record.time_ms);
            host.time_ms.or_else(|| records.max())
        };
        let latest_ms = hosts.iter().filter_map(time_of).max().unwrap_or(0);
        for (index, host) in hosts.iter_mut().enumerate() {
            host.id = HostId(index);
            for device in &mut host.devices.items {
                device.time_ms = device.time_ms.or(host.time_ms).or(Some(latest_ms));
            }
        }
        Self { hosts, latest_ms }
    }
}

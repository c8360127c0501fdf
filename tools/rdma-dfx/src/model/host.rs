// SPDX-License-Identifier: GPL-2.0

//! A machine, its devices and its processes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::{IpAddr, Ipv6Addr},
};

use serde::{Deserialize, Serialize};

use super::{
    history::Line,
    name::Name,
    objects::{CmId, Common, Cq, Owner, Srq},
    qp::{address_of_lid, Qp},
};

/// An entry of a port's GID table.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Gid {
    pub index: u32,
    pub address: Ipv6Addr,
    #[serde(rename = "type")]
    pub kind: Option<Name>,
    pub netdev: Option<Name>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Port {
    pub port: u32,
    pub state: Option<Name>,
    pub lid: Option<u16>,
    pub netdev: Option<Name>,
    pub netdev_mtu: Option<u32>,
    pub gids: Vec<Gid>,
}

/// A device, without the objects on it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Link {
    pub ifname: Name,
    pub ifindex: Option<u32>,
    pub protocol: Option<Name>,
    pub fw: Option<Name>,
    #[serde(default)]
    pub ports: Vec<Port>,
    /// Why some or all of it could not be read.
    pub error: Option<Name>,
}

/// The counters of a device, by port and name.
pub type Counters = BTreeMap<u32, BTreeMap<Name, u64>>;

/// The objects of a device at one moment.
#[derive(Debug, Default)]
pub struct Look {
    /// The milliseconds since 1970. A saved dump does not tell.
    pub time_ms: Option<i64>,
    pub qps: Vec<Qp>,
    pub cqs: Vec<Cq>,
    pub srqs: Vec<Srq>,
    pub cm_ids: Vec<CmId>,
    pub contexts: Vec<Common>,
    pub counters: Counters,
    pub counters_before: Counters,
}

impl Look {
    /// Orders the objects for the look-ups below. `rdma` may have shown a QP twice.
    pub fn sort(&mut self) {
        self.qps.sort_by_key(Qp::id);
        self.qps.dedup_by_key(|qp| qp.id());
        self.qps.shrink_to_fit();
        self.cqs.sort_by_key(|cq| cq.id);
        self.srqs.sort_by_key(|srq| srq.id);
    }

    pub fn qp(&self, id: u32) -> Option<&Qp> {
        self.qps
            .get(self.qps.binary_search_by_key(&id, Qp::id).ok()?)
    }

    pub fn cq(&self, id: u32) -> Option<&Cq> {
        self.cqs
            .get(self.cqs.binary_search_by_key(&id, |it| it.id).ok()?)
    }

    /// The receives that a QP has left, in its own ring or its SRQ's.
    pub fn receives(&self, qp: &Qp) -> Option<u32> {
        let shared = |id| self.srqs.binary_search_by_key(&id, |it| it.id).ok();
        qp.rq_used
            .or_else(|| self.srqs.get(shared(qp.srq_id?)?)?.used)
    }

    /// Takes in what an earlier look has found. Both are sorted.
    pub fn remember(&mut self, earlier: Self) {
        for qp in &mut self.qps {
            earlier.qp(qp.id()).inspect(|earlier| qp.remember(earlier));
        }
        for cq in self.cqs.iter_mut().filter(|cq| cq.may_have_missed_event()) {
            let was_so = |it: &Cq| it.may_have_missed_event() && it.consumer == cq.consumer;
            cq.is_neglected = earlier.cq(cq.id).is_some_and(was_so);
        }
        self.counters_before = earlier.counters;
    }

    /// By how much a counter has risen between the two looks, on all ports.
    pub fn rise(&self, name: Name) -> u64 {
        let rises = self.counters.iter().filter_map(|(port, now)| {
            now.get(&name)?
                .checked_sub(*self.counters_before.get(port)?.get(&name)?)
        });
        rises.fold(0, u64::saturating_add)
    }

    /// The threads that have made its objects.
    pub fn tids(&self) -> impl Iterator<Item = u32> + '_ {
        let qps = self.qps.iter().map(|it| &it.common);
        let cqs = self.cqs.iter().map(|it| &it.common);
        let commons = qps
            .chain(cqs)
            .chain(self.cm_ids.iter().map(|it| &it.common));
        commons.chain(&self.contexts).filter_map(|it| it.owner.pid)
    }

    fn commons(&mut self) -> impl Iterator<Item = &mut Common> {
        let qps = self.qps.iter_mut().map(|it| &mut it.common);
        let cqs = self.cqs.iter_mut().map(|it| &mut it.common);
        let cm_ids = self.cm_ids.iter_mut().map(|it| &mut it.common);
        qps.chain(cqs).chain(cm_ids).chain(&mut self.contexts)
    }

    /// The core names the thread that has made an object, and nobody once that has ended. Its
    /// context then leads to the process.
    pub fn name_owners(&mut self, tasks: &Tasks) {
        let mut by_context = HashMap::new();
        for common in self.commons().filter(|it| it.owner.pid.is_some()) {
            if let Some(task) = common.owner.pid.and_then(|tid| tasks.get(&tid)) {
                common.owner = task.owner();
            }
            by_context.extend(common.context.map(|context| (context, common.owner)));
        }
        for common in self.commons().filter(|it| it.owner.pid.is_none()) {
            let owner = common.context.and_then(|context| by_context.get(&context));
            common.owner = owner.copied().unwrap_or(common.owner);
        }
    }
}

#[derive(Debug)]
pub struct Device {
    pub link: Link,
    pub look: Look,
}

impl Device {
    pub fn name(&self) -> Name {
        self.link.ifname
    }

    /// Whether all of its QPs are known. A saved dump may be of only some.
    pub fn is_whole(&self) -> bool {
        self.link.ifindex.is_some() && self.link.error.is_none()
    }

    pub fn is_down(&self, port: u32) -> bool {
        let is_down = |it: &Port| it.state.is_some_and(|state| state.as_str() == "DOWN");
        self.link
            .ports
            .iter()
            .any(|it| it.port == port && is_down(it))
    }

    /// Every address that it is known to have.
    pub fn addresses(&self) -> BTreeSet<Ipv6Addr> {
        let listed = self.link.ports.iter().flat_map(|port| &port.gids);
        let mut addresses: BTreeSet<_> = listed.map(|gid| gid.address).collect();
        addresses.extend(self.look.qps.iter().filter_map(|qp| qp.source));
        addresses.extend(
            self.link
                .ports
                .iter()
                .filter_map(|it| it.lid)
                .map(address_of_lid),
        );
        addresses
    }
}

/// The GID that stands for an IP address.
pub fn gid_of(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

/// What keeps a process from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Signal,
    Debugger,
    Frozen,
}

/// The process of a thread that has made an object.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Task {
    pub pid: u32,
    pub comm: Name,
    pub stop: Option<Stop>,
    /// How often the thread has gone to sleep or been stopped.
    #[serde(skip)]
    pub switches: u64,
}

impl Task {
    pub fn owner(&self) -> Owner {
        Owner {
            pid: Some(self.pid),
            comm: Some(self.comm),
        }
    }
}

/// The tasks, by the id of the thread.
pub type Tasks = BTreeMap<u32, Task>;

#[derive(Debug)]
pub struct Host {
    /// Its own name, or that of its saved dump.
    pub name: Name,
    pub boot_id: Option<Name>,
    /// When it was read, in milliseconds since 1970. A saved dump does not tell.
    pub time_ms: Option<i64>,
    pub devices: Vec<Device>,
    pub tasks: Tasks,
    pub history: Vec<Line>,
    /// Why there is no history.
    pub history_error: Option<Name>,
}

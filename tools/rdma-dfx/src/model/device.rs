// SPDX-License-Identifier: GPL-2.0

//! An RDMA device, its ports, and the objects on it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    net::{IpAddr, Ipv6Addr},
};

use serde::{Deserialize, Serialize};

use super::{
    fact::{Fact, Gap, List},
    name::{text, Name},
    objects::{CmId, Common, Cq, CqRing, Owner, Srq, UserContext},
    qp::{address_of_lid, Qp, Receives, Sight},
};
use glossary::Transport;

/// An entry of a port's GID table.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Gid {
    pub index: u32,
    pub address: Ipv6Addr,
    #[serde(rename = "type")]
    pub kind: Option<Name>,
    pub netdev: Option<Name>,
}

/// The GID that stands for an IP address.
pub fn gid_of(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

/// A port of a device.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Port {
    pub port: u32,
    pub state: Option<Name>,
    pub lid: Option<u16>,
    pub netdev: Option<Name>,
    pub netdev_mtu: Option<u32>,
    pub gids: Vec<Gid>,
    /// Whether `gids` is the whole table.
    pub has_all_gids: bool,
}

impl Port {
    /// Whether it is known to have no link.
    pub fn is_down(&self) -> bool {
        text(&self.state) == Some("DOWN")
    }
}

/// A device, without the objects on it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Link {
    /// No other device of its host has this name.
    pub ifname: Name,
    /// The kernel's name for it, if a device in another network namespace has that too.
    pub shared_name: Option<Name>,
    pub ifindex: Option<u32>,
    pub protocol: Option<Name>,
    pub fw: Option<Name>,
    /// The driver of the hardware that it belongs to. Older bundles do not tell.
    pub driver: Option<Name>,
    #[serde(default)]
    pub ports: Vec<Port>,
    /// Why some or all of it could not be read.
    pub error: Option<Name>,
}

impl Link {
    /// A device of which only the name is known.
    pub fn named(ifname: Name) -> Self {
        Self {
            ifname,
            shared_name: None,
            ifindex: None,
            protocol: None,
            fw: None,
            driver: None,
            ports: Vec::new(),
            error: None,
        }
    }

    /// What the kernel calls it.
    pub fn kernel_name(&self) -> &Name {
        self.shared_name.as_ref().unwrap_or(&self.ifname)
    }

    /// The protocol of its ports.
    pub fn transport(&self) -> Option<Transport> {
        match text(&self.protocol) {
            Some("roce") => Some(Transport::Roce),
            Some("ib" | "opa") => Some(Transport::InfiniBand),
            Some("iw") => Some(Transport::Iwarp),
            _ => None,
        }
    }

    /// Whether its ports have LIDs, and need no link of the IP stack.
    pub fn is_infiniband(&self) -> bool {
        self.transport() == Some(Transport::InfiniBand)
    }

    /// Whether its GIDs are the IP addresses of its links.
    pub fn is_roce(&self) -> bool {
        self.transport() == Some(Transport::Roce)
    }
}

/// The counters of a device, by port and name.
pub type Counters = BTreeMap<u32, BTreeMap<Name, u64>>;

/// A device with its objects, each list in the order of their ids.
#[derive(Clone, Debug)]
pub struct Device {
    pub link: Link,
    /// When its QPs were read, in milliseconds since 1970. A saved dump does not tell.
    pub time_ms: Option<i64>,
    pub qps: List<Qp>,
    pub cqs: List<Cq>,
    pub srqs: List<Srq>,
    pub cm_ids: List<CmId>,
    pub contexts: List<UserContext>,
    /// How many MRs each thread has registered. Only a live look has this, if there are many.
    pub mrs_by_thread: BTreeMap<u32, u32>,
    /// How many MRs it has. They are counted by thread only once this has grown.
    pub mr_total: Option<u32>,
    pub counters: Fact<Counters>,
    pub counters_before: Fact<Counters>,
    /// The time between the two readings of its counters.
    pub between_looks_ms: Option<u64>,
}

impl Device {
    /// A device of whose objects nothing is known yet.
    pub fn new(link: Link) -> Self {
        Self {
            link,
            time_ms: None,
            qps: List::default(),
            cqs: List::default(),
            srqs: List::default(),
            cm_ids: List::default(),
            contexts: List::default(),
            mrs_by_thread: BTreeMap::new(),
            mr_total: None,
            counters: Fact::default(),
            counters_before: Fact::missing(Gap::OneLook),
            between_looks_ms: None,
        }
    }

    /// A device that is known to have no object.
    pub fn empty(link: Link) -> Self {
        Self {
            qps: List::whole(Vec::new()),
            cqs: List::whole(Vec::new()),
            ..Self::new(link)
        }
    }

    /// The name that it had when it was read.
    pub fn name(&self) -> &Name {
        &self.link.ifname
    }

    /// Orders the objects for the look-ups below. `rdma` may have shown a QP twice.
    pub fn sort(&mut self) {
        self.qps.items.sort_by_cached_key(Qp::id);
        self.qps.items.dedup_by_key(|qp| qp.id());
        self.qps.items.shrink_to_fit();
        self.cqs.items.sort_by_key(|cq| cq.id);
        self.cqs.items.shrink_to_fit();
        self.srqs.items.sort_by_key(|srq| srq.id);
        self.cm_ids.items.sort_by_key(|cm_id| cm_id.id);
    }

    /// Keeps only one copy of what its QPs have in common.
    pub fn share(&mut self) {
        let (mut known, mut previous) = (HashSet::new(), None::<&Qp>);
        for qp in &mut self.qps.items {
            previous.inspect(|previous| qp.share_with(previous));
            if previous.is_none_or(|previous| previous.traits != qp.traits) {
                match known.get(&qp.traits) {
                    Some(traits) => qp.traits.clone_from(traits),
                    None => _ = known.insert(qp.traits.clone()),
                }
            }
            previous = Some(qp);
        }
    }

    /// The QP with this [id](Qp::id).
    pub fn qp(&self, id: u32) -> Option<&Qp> {
        find(&self.qps, id, Qp::id)
    }

    /// The CQ with this id of the core's.
    pub fn cq(&self, id: u32) -> Option<&Cq> {
        find(&self.cqs, id, |cq| cq.id)
    }

    /// The receives that a QP has left, in its own ring or its SRQ's.
    pub fn receives_left(&self, qp: &Qp) -> Fact<u32> {
        Fact::derive(|| match *qp.receives.get()? {
            Receives::Own { left, .. } => Ok(left),
            Receives::Shared(id) => {
                let gap = self.srqs.whole.gap().unwrap_or_default();
                let srq = find(&self.srqs, id, |srq| srq.id).ok_or(gap)?;
                srq.left.get().copied()
            }
            Receives::None => Err(Gap::DeviceCannotTell),
        })
    }

    /// Takes in what an earlier look has found. An object that this lacks has been made since.
    pub fn remember(&mut self, earlier: &Self) {
        self.between_looks_ms = self
            .time_ms
            .zip(earlier.time_ms)
            .map(|(now, then)| now.abs_diff(then));
        let apart_ms = self.between_looks_ms.unwrap_or(0);
        for qp in self.qps.items.iter_mut().filter(|qp| qp.lag_ms == 0) {
            match earlier.qp(qp.id()) {
                Some(twin) if qp.continues(twin) => qp.before = twin.as_before(),
                Some(twin) if qp.resembles(twin) => qp.follow(twin, apart_ms),
                Some(twin)
                    if qp
                        .now
                        .watched_ms
                        .peek()
                        .is_some_and(|ms| Some(ms) == twin.now.watched_ms.peek()) => {}
                None if !earlier.qps.is_whole() => {}
                _ => qp.before = Fact::known(qp.at_birth().aged_by(apart_ms)),
            }
        }
        for cq in self.cqs.items.iter_mut().filter(|_| earlier.cqs.is_whole()) {
            let new = Fact::known(CqRing::default());
            cq.before = earlier.cq(cq.id).map_or(new, |twin| twin.ring);
        }
        for cm_id in &mut self.cm_ids.items {
            cm_id.second_look = Fact::known(());
        }
        self.counters_before.fill(earlier.counters.clone());
    }

    /// A counter's sum over the ports.
    pub fn counter(&self, name: &str) -> Fact<u64> {
        sum(&self.counters, name)
    }

    /// By how much that has risen between the two looks.
    pub fn rise(&self, name: &str) -> Fact<u64> {
        Fact::derive(|| {
            let now = *self.counter(name).get()?;
            Ok(now.saturating_sub(*sum(&self.counters_before, name).get()?))
        })
    }

    /// Whether the module sees this much of the device.
    pub fn shows(&self, wanted: Sight) -> Fact<()> {
        Fact::derive(|| {
            let has = |counter| self.counter(counter).peek().is_some();
            let sight = match self.qps.iter().find_map(|qp| qp.sight.peek()) {
                Some(sight) => *sight,
                None if !self.qps.is_empty() => *self.qps[0].sight.get()?,
                None if has("rx_drop_no_qp") => Sight::Packets,
                None if has("qps_failed") => Sight::Rings,
                None => Sight::Verbs,
            };
            (sight >= wanted).then_some(()).ok_or(Gap::DeviceCannotTell)
        })
    }

    /// The protocol of its ports.
    pub fn transport(&self) -> Option<Transport> {
        self.link.transport()
    }

    /// Whether this port is known to have no link.
    pub fn is_down(&self, number: u32) -> bool {
        let mut ports = self.link.ports.iter();
        ports.any(|port| port.port == number && port.is_down())
    }

    /// Every address that it is known to have.
    pub fn addresses(&self) -> BTreeSet<Ipv6Addr> {
        let ports = self.link.ports.iter();
        let gids = ports.clone().flat_map(|port| &port.gids);
        let mut addresses: BTreeSet<_> = gids.map(|gid| gid.address).collect();
        addresses.extend(ports.filter_map(|port| port.lid).map(address_of_lid));
        addresses.extend(self.qps.iter().filter_map(|qp| qp.known_path().source));
        addresses
    }

    /// What each of its objects that has an owner has in common with the others.
    pub fn commons(&self) -> impl Iterator<Item = &Common> {
        let qps = self.qps.iter().map(|qp| &qp.common);
        let cqs = self.cqs.iter().map(|cq| &cq.common);
        let cm_ids = self.cm_ids.iter().map(|cm_id| &cm_id.common);
        let contexts = self.contexts.iter().map(|context| &context.common);
        qps.chain(cqs).chain(cm_ids).chain(contexts)
    }

    /// Gives each of those the owner that `choose` has for it, if that has one.
    pub fn set_owners(&mut self, mut choose: impl FnMut(&Common) -> Option<Owner>) {
        // A QP that is written to stops sharing its traits.
        for qp in &mut self.qps.items {
            if let Some(owner) = choose(&qp.common).filter(|it| *it != qp.common.owner) {
                qp.common.owner = owner;
            }
        }
        let cqs = self.cqs.items.iter_mut().map(|cq| &mut cq.common);
        let cm_ids = self.cm_ids.items.iter_mut().map(|id| &mut id.common);
        let contexts = self.contexts.items.iter_mut().map(|ctx| &mut ctx.common);
        for common in cqs.chain(cm_ids).chain(contexts) {
            if let Some(owner) = choose(common) {
                common.owner = owner;
            }
        }
    }
}

fn find<T>(sorted: &[T], id: u32, id_of: impl Fn(&T) -> u32) -> Option<&T> {
    sorted.get(sorted.binary_search_by_key(&id, id_of).ok()?)
}

/// Only a device that was added while the module was loaded has the module's counters.
fn sum(counters: &Fact<Counters>, name: &str) -> Fact<u64> {
    Fact::derive(|| {
        let values = counters.get()?.values().filter_map(|port| port.get(name));
        let sum = values.copied().reduce(u64::saturating_add);
        sum.ok_or(Gap::OlderThanModule)
    })
}

// SPDX-License-Identifier: GPL-2.0

//! How a host is set up for RDMA: the links of its network namespaces, and its processes' limits.
//!
//! A bundle stores these types as they are, so their fields only grow.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{
    device::{gid_of, Gid, Link, Port},
    host::Snapshot,
    name::Name,
    objects::Owner,
};

/// Whether a peer can reach an address without being told the link.
pub fn is_routable(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !address.is_link_local(),
        IpAddr::V6(address) => !address.is_unicast_link_local(),
    }
}

/// The addresses that begin with the same `prefix` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subnet {
    pub first: IpAddr,
    pub prefix: u8,
}

impl Subnet {
    /// The subnet of this size around an address.
    pub fn new(address: IpAddr, prefix: u8) -> Self {
        let host_part = u128::MAX.checked_shr(prefix.into()).unwrap_or(0);
        let first = match address {
            IpAddr::V4(own) => IpAddr::V4((own.to_bits() & !(host_part >> 96) as u32).into()),
            IpAddr::V6(own) => IpAddr::V6((own.to_bits() & !host_part).into()),
        };
        Self { first, prefix }
    }

    /// Whether an address lies in it.
    pub fn has(self, address: IpAddr) -> bool {
        Self::new(address, self.prefix) == self
    }
}

impl std::fmt::Display for Subnet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.first, self.prefix)
    }
}

/// An IP address of a link.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Address {
    pub address: IpAddr,
    pub prefix: u8,
    /// For IPv4, the link by which the routes send from this address to a neighbour in its subnet.
    pub leaves_by: Option<Name>,
}

impl Address {
    /// Its subnet, unless it is link-local or has that to itself.
    pub fn subnet(&self) -> Option<Subnet> {
        let bits = if self.address.is_ipv4() { 32 } else { 128 };
        (self.prefix < bits && is_routable(self.address))
            .then(|| Subnet::new(self.address, self.prefix))
    }
}

/// The settings in `net.ipv4.conf` of a link, or of `all`, that decide which link answers ARP.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Arp {
    pub arp_ignore: u32,
    pub arp_announce: u32,
    pub arp_filter: u32,
    pub rp_filter: u32,
}

/// The way to a peer that lies beyond a router.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct FarPeer {
    pub address: IpAddr,
    pub gateway: IpAddr,
    /// The route's own hop limit.
    pub route_hops: Option<u32>,
    /// The one that holds without that.
    pub default_hops: Option<u32>,
}

/// A link as `ip link` shows it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Interface {
    pub name: Name,
    pub index: u32,
    pub mtu: Option<u32>,
    /// Its type, like `vlan` or `bond`. Hardware has none.
    pub kind: Option<Name>,
    /// Whether somebody has set it up, with or without a carrier.
    pub is_up: bool,
    pub has_carrier: bool,
    pub has_had_carrier: bool,
    pub uses_arp: bool,
    /// The index and the type of the bond, bridge or VRF that it is a part of.
    pub master: Option<(u32, Name)>,
    /// The index of the link in the same namespace on which it is stacked.
    pub lower: Option<u32>,
    /// For IP over InfiniBand, its port's GUID.
    pub guid: Option<u64>,
    /// The ports that name it as their link, each by its device's index and its own number.
    pub ports: Vec<(u32, u32)>,
    pub addresses: Vec<Address>,
    pub arp: Option<Arp>,
    /// Some of the peers of its ports.
    #[serde(default)]
    pub far_peers: Vec<FarPeer>,
}

impl Interface {
    /// Whether a GID stands for one of its addresses. Other namespaces may have links of its name.
    pub fn has_gid(&self, gid: &Gid) -> bool {
        gid.netdev.as_ref() == Some(&self.name)
            && (self.addresses.iter()).any(|own| gid_of(own.address) == gid.address)
    }

    /// Whether it has an address that is not link-local.
    pub fn is_routable(&self) -> bool {
        self.addresses.iter().any(|own| is_routable(own.address))
    }

    /// The index of its master, if that is of this type.
    pub fn part_of(&self, kind: &str) -> Option<u32> {
        let (index, master_kind) = self.master.as_ref()?;
        (master_kind.as_str() == kind).then_some(*index)
    }
}

/// A network namespace.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Network {
    /// Its inode, as `lsns` shows it.
    pub id: u64,
    /// Its name in `ip netns`.
    pub name: Option<Name>,
    /// A process that is in it.
    pub pid: Option<u32>,
    pub is_hosts: bool,
    /// The indexes of the RDMA devices that it shows.
    pub devices: Vec<u32>,
    /// Those of its links that carry RDMA.
    pub interfaces: Vec<Interface>,
    pub arp: Option<Arp>,
}

impl Network {
    /// Whether its processes can open a device.
    pub fn shows(&self, link: &Link) -> bool {
        link.ifindex.is_some_and(|own| self.devices.contains(&own))
    }

    /// The link that a port names as its own, if that is here.
    pub fn netdev_of(&self, link: &Link, port: &Port) -> Option<&Interface> {
        let key = (link.ifindex?, port.port);
        self.interfaces.iter().find(|own| own.ports.contains(&key))
    }

    /// The links here whose addresses serve a port: its own, their bond, and what is on top.
    pub fn links_of<'a>(
        &'a self,
        link: &'a Link,
        port: &'a Port,
    ) -> impl Iterator<Item = &'a Interface> + Clone {
        let netdev = self.netdev_of(link, port);
        let bond = netdev.and_then(|netdev| netdev.part_of("bond"));
        let bases = [netdev.map(|netdev| netdev.index), bond];
        self.interfaces.iter().filter(move |interface| {
            let is_stacked = interface.lower.is_some() && bases.contains(&interface.lower);
            let is_of_gid = |gid: &Gid| match link.is_infiniband() {
                true => interface.guid == Some(gid.address.to_bits() as u64),
                false => interface.ports.is_empty() && interface.has_gid(gid),
            };
            bases.contains(&Some(interface.index)) || is_stacked || port.gids.iter().any(is_of_gid)
        })
    }
}

/// One limit in the `rdma.max` of a cgroup.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Quota {
    /// The cgroup's folder.
    pub cgroup: Name,
    pub device: Name,
    /// `hca_handle` or `hca_object`.
    pub field: Name,
    pub used: u64,
    pub limit: u64,
}

/// What a process may use. What could not be read is `None`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Limits {
    #[serde(flatten)]
    pub owner: Owner,
    /// The id of its network namespace.
    pub network: Option<u64>,
    /// Its soft limit on locked memory, with `u64::MAX` for none.
    pub memlock_bytes: Option<u64>,
    /// Whether it has CAP_IPC_LOCK in its own user namespace.
    pub has_ipc_lock: Option<bool>,
    pub in_initial_user_namespace: Option<bool>,
    /// The limits of its cgroup and of that one's ancestors.
    pub quotas: Option<Vec<Quota>>,
    pub mappings: Option<u64>,
    pub max_map_count: Option<u64>,
}

/// All of that, for one host.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Setup {
    /// The reader's network namespace comes first.
    pub networks: Vec<Network>,
    /// Whether a network namespace that may matter could not be entered.
    pub has_closed_namespace: bool,
    /// The reader's, and those of the processes that use RDMA.
    pub limits: Vec<Limits>,
    pub reader: Option<u32>,
    /// The one process that the user has asked about.
    #[serde(skip)]
    pub asked: Option<u32>,
}

impl Setup {
    /// The limits of a process.
    pub fn limits_of(&self, pid: u32) -> Option<&Limits> {
        self.limits.iter().find(|own| own.owner.pid == Some(pid))
    }

    /// The network namespace of the process that was asked about, or else the reader's.
    pub fn home(&self) -> Option<&Network> {
        let Some(pid) = self.asked else {
            return self.networks.first();
        };
        let id = self.limits_of(pid)?.network?;
        self.networks.iter().find(|network| network.id == id)
    }

    /// Adds what only an earlier reading of the host has.
    pub fn fill(&mut self, earlier: Self) {
        for network in earlier.networks {
            match self.networks.iter_mut().find(|own| own.id == network.id) {
                // Each reading may have been limited to some devices.
                Some(own) => {
                    let is_new =
                        |old: &Interface| own.interfaces.iter().all(|new| new.index != old.index);
                    let others: Vec<_> = network.interfaces.into_iter().filter(is_new).collect();
                    own.interfaces.extend(others);
                }
                None => self.networks.push(network),
            }
        }
    }
}

impl Snapshot {
    /// Has each host that knows a thread or a process seen from there. Says whether any does.
    pub fn check_from(&mut self, tid: u32) -> bool {
        let mut is_known = false;
        for host in &mut self.hosts {
            let pid = host.pid_of(tid);
            if let Some(setup) = host.setup.peek_mut() {
                setup.asked = setup.limits_of(pid).map(|_| pid);
                is_known |= setup.asked.is_some();
            }
        }
        is_known
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subnet_has_the_addresses_that_share_its_prefix() {
        let subnet = |address: &str, prefix| Subnet::new(address.parse().unwrap(), prefix);
        assert_eq!(subnet("10.7.1.130", 25).to_string(), "10.7.1.128/25");
        assert_eq!(subnet("10.7.1.130", 0).to_string(), "0.0.0.0/0");
        assert_eq!(subnet("fd00:1:2::9", 32).to_string(), "fd00:1::/32");
        assert!(subnet("10.7.0.1", 16).has("10.7.9.9".parse().unwrap()));
        assert!(!subnet("10.7.0.1", 24).has("10.7.9.9".parse().unwrap()));
        assert!(!subnet("::", 0).has("10.7.9.9".parse().unwrap()));
    }
}

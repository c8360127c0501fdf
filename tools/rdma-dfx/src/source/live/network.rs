// SPDX-License-Identifier: GPL-2.0

//! The links, addresses and routes of the calling thread's network namespace, over rtnetlink.

use std::{io, net::IpAddr};

use super::{
    netlink::{Netlink, Request},
    nldev::{find, find_number, text},
    read_line,
};
use crate::model::{
    name::Name,
    setup::{is_routable, Address, Arp, FarPeer, Interface},
};

const RTM_GETLINK: u16 = 18;
const RTM_GETADDR: u16 = 22;
const RTM_GETROUTE: u16 = 26;

/// The sizes of `struct ifinfomsg`, `struct ifaddrmsg` and `struct rtmsg`.
const LINK_HEADER: usize = 16;
const ADDRESS_HEADER: usize = 8;
const ROUTE_HEADER: usize = 12;

const IFLA_ADDRESS: u32 = 1;
const IFLA_IFNAME: u32 = 3;
const IFLA_MTU: u32 = 4;
const IFLA_LINK: u32 = 5;
const IFLA_MASTER: u32 = 10;
const IFLA_LINKINFO: u32 = 18;
const IFLA_EXT_MASK: u32 = 29;
const IFLA_LINK_NETNSID: u32 = 37;
const IFLA_CARRIER_UP_COUNT: u32 = 47;
const IFLA_INFO_KIND: u32 = 1;
const IFLA_INFO_SLAVE_KIND: u32 = 4;
const IFA_ADDRESS: u32 = 1;
const IFA_LOCAL: u32 = 2;
const RTA_DST: u32 = 1;
const RTA_SRC: u32 = 2;
const RTA_OIF: u32 = 4;
const RTA_GATEWAY: u32 = 5;
const RTA_METRICS: u32 = 8;
const RTAX_HOPLIMIT: u32 = 10;

const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const ARPHRD_INFINIBAND: u16 = 32;
const RTEXT_FILTER_SKIP_STATS: u32 = 1 << 3;
const IFF_UP: u32 = 1;
const IFF_NOARP: u32 = 1 << 7;
const IFF_LOWER_UP: u32 = 1 << 16;

/// These types of link send by the one that `IFLA_LINK` names. For a veth, that is its other end.
const STACKED: [&str; 3] = ["vlan", "macvlan", "ipvlan"];

fn word_at(header: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*header.get(offset..)?.first_chunk()?))
}

fn interface(message: &[u8]) -> Option<Interface> {
    let (header, attributes) = message.split_first_chunk::<LINK_HEADER>()?;
    let flags = word_at(header, 8)?;
    let info = |attribute| find(find(attributes, IFLA_LINKINFO)?, attribute).map(text);
    let kind = info(IFLA_INFO_KIND).map(Name::new);
    let is_stacked = kind
        .as_ref()
        .is_some_and(|it| STACKED.contains(&it.as_str()))
        && find(attributes, IFLA_LINK_NETNSID).is_none();
    let is_infiniband = u16::from_ne_bytes([header[2], header[3]]) == ARPHRD_INFINIBAND;
    let guid = find(attributes, IFLA_ADDRESS).and_then(<[u8]>::last_chunk);
    Some(Interface {
        name: Name::new(text(find(attributes, IFLA_IFNAME)?)),
        index: word_at(header, 4)?,
        mtu: find_number(attributes, IFLA_MTU),
        kind,
        is_up: flags & IFF_UP != 0,
        has_carrier: flags & IFF_LOWER_UP != 0,
        has_had_carrier: find_number(attributes, IFLA_CARRIER_UP_COUNT) != Some(0),
        uses_arp: flags & IFF_NOARP == 0,
        master: find_number(attributes, IFLA_MASTER).zip(info(IFLA_INFO_SLAVE_KIND).map(Name::new)),
        lower: find_number(attributes, IFLA_LINK).filter(|_| is_stacked),
        guid: guid
            .filter(|_| is_infiniband)
            .map(|it| u64::from_be_bytes(*it)),
        ports: Vec::new(),
        addresses: Vec::new(),
        arp: None,
        far_peers: Vec::new(),
    })
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    let short = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    short.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

/// Asks which route the kernel would take, whatever rules and tables lead there. It sends nothing.
fn route(source: IpAddr, destination: IpAddr) -> Request {
    let mut header = [0; ROUTE_HEADER];
    header[..3].copy_from_slice(match source {
        IpAddr::V4(_) => &[AF_INET, 32, 32],
        IpAddr::V6(_) => &[AF_INET6, 128, 128],
    });
    let request = Request::routing(RTM_GETROUTE, &header);
    request
        .with(RTA_DST, octets(destination))
        .with(RTA_SRC, octets(source))
}

/// An address, and the index of its link.
fn address(message: &[u8]) -> Option<(u32, Address)> {
    let (header, attributes) = message.split_first_chunk::<ADDRESS_HEADER>()?;
    let bytes = find(attributes, IFA_LOCAL).or(find(attributes, IFA_ADDRESS))?;
    let address = Address {
        address: ip_address(bytes)?,
        prefix: header[1],
        leaves_by: None,
    };
    Some((word_at(header, 4)?, address))
}

/// The settings of a link, or of `all`.
pub(super) fn arp(link: &str) -> Option<Arp> {
    let setting = |name| {
        let value = read_line(format!("/proc/sys/net/ipv4/conf/{link}/{name}"))?;
        value.as_str().parse().ok()
    };
    Some(Arp {
        arp_ignore: setting("arp_ignore")?,
        arp_announce: setting("arp_announce")?,
        arp_filter: setting("arp_filter")?,
        rp_filter: setting("rp_filter")?,
    })
}

/// All links of a namespace, in the order of their indexes, and the socket that has listed them.
pub(super) struct Interfaces {
    netlink: Netlink,
    pub(super) all: Vec<Interface>,
}

impl Interfaces {
    pub(super) fn read() -> io::Result<Self> {
        let (mut netlink, mut all) = (Netlink::open_routing()?, Vec::new());
        let request = Request::routing(RTM_GETLINK, &[0; LINK_HEADER]);
        let request = request.with_number(IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
        netlink.dump(&request, &mut |message| {
            all.extend(interface(message));
            true
        })?;
        all.sort_by_key(|link| link.index);
        let request = Request::routing(RTM_GETADDR, &[0; ADDRESS_HEADER]);
        netlink.dump(&request, &mut |message| {
            if let Some((index, address)) = address(message) {
                if let Ok(at) = all.binary_search_by_key(&index, |link| link.index) {
                    all[at].addresses.push(address);
                }
            }
            true
        })?;
        Ok(Self { netlink, all })
    }

    /// The attributes of a route.
    fn ask(&mut self, request: &Request) -> Option<Vec<u8>> {
        let mut answer = None;
        let mut take = |route: &[u8]| answer = route.get(ROUTE_HEADER..).map(Vec::from);
        self.netlink.get(request, &mut take).ok().and(answer)
    }

    /// The link by which the kernel would send from an IPv4 address to a neighbour. `arp_filter`
    /// and `rp_filter` ask the same.
    pub(super) fn route_from(&mut self, own: &Address) -> Option<Name> {
        let subnet = own.subnet()?;
        let IpAddr::V4(first) = subnet.first else {
            return None;
        };
        let locals = self.all.iter().flat_map(|link| &link.addresses);
        let is_local = |other: IpAddr| locals.clone().any(|local| local.address == other);
        // Only a subnet of two addresses has a host at its first.
        let neighbour = (first.to_bits() + u32::from(own.prefix < 31)..=u32::MAX)
            .map(|bits| IpAddr::V4(bits.into()))
            .take_while(|&other| subnet.has(other))
            .find(|&other| !is_local(other))?;
        let index = find_number(&self.ask(&route(own.address, neighbour))?, RTA_OIF);
        let link = self.all.iter().find(|link| Some(link.index) == index)?;
        Some(link.name.clone())
    }

    /// The way from a link to a peer, if that leads through a router.
    pub(super) fn far_peer(&mut self, link: &Interface, address: IpAddr) -> Option<FarPeer> {
        let mut sources = link.addresses.iter().map(|own| own.address);
        let source = sources.find(|&own| is_routable(own) && own.is_ipv4() == address.is_ipv4())?;
        let found = self.ask(&route(source, address).with_number(RTA_OIF, link.index))?;
        let gateway = ip_address(find(&found, RTA_GATEWAY)?)?;
        let default = match address {
            IpAddr::V4(_) => "/proc/sys/net/ipv4/ip_default_ttl".into(),
            IpAddr::V6(_) => format!("/proc/sys/net/ipv6/conf/{}/hop_limit", link.name.as_str()),
        };
        Some(FarPeer {
            address,
            gateway,
            route_hops: find(&found, RTA_METRICS).and_then(|all| find_number(all, RTAX_HOPLIMIT)),
            default_hops: read_line(default).and_then(|it| it.as_str().parse().ok()),
        })
    }
}

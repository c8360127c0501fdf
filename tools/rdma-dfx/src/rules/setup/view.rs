// SPDX-License-Identifier: GPL-2.0

//! The subjects of the set-up rules, and the network namespace from which they are seen.
//!
//! On the host, every port counts, in whichever namespace its links are. For a process, or from
//! within another namespace, only that namespace's links do.

use std::iter;

use crate::model::{
    device::{Link, Port},
    fact::{Fact, Gap},
    host::Host,
    object::{DeviceRef, LimitsRef, Object, PortRef},
    setup::{is_routable, Address, Interface, Network, Setup},
};
use crate::rules::{
    context::{Listing, Subject, Window},
    subjects::by_device,
};

impl<'a> Subject<'a> for PortRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        by_device(host, |device| {
            let has_ports = (!device.link.ports.is_empty()).then_some(());
            let gap = (device.link.error.as_ref()).map_or(Gap::NotInInput, |_| Gap::Unreadable);
            (Fact::or_gap(has_ports, gap), Box::new(device.each_port()))
        })
    }

    fn object(self) -> Object<'a> {
        Object::Port(self)
    }
}

impl<'a> Subject<'a> for LimitsRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        let asked = host.setup.peek().and_then(|setup| setup.asked);
        let all = (host.setup.peek().into_iter()).flat_map(|setup| host.each(&setup.limits));
        iter::once(Listing {
            device: None,
            whole: host.setup.map(|_| ()),
            subjects: Box::new(all.filter(move |it| asked.is_none() || it.owner.pid == asked)),
        })
    }

    fn object(self) -> Object<'a> {
        Object::Limits(self)
    }
}

/// The ports of all of a host's devices.
pub(super) fn ports(host: &Host) -> impl Iterator<Item = PortRef<'_>> + Clone {
    host.each(&host.devices).flat_map(DeviceRef::each_port)
}

/// A port with its device's link, as a `Network` takes them.
pub(super) fn parts(port: PortRef<'_>) -> (&Link, &Port) {
    (&port.device.item.link, port.item)
}

/// Whether a port can carry traffic, as far as its state tells.
pub(super) fn is_active(port: &Port) -> bool {
    (port.state.as_ref()).is_none_or(|state| state.as_str().starts_with("ACTIVE"))
}

/// Whether a process in a namespace has an address on a port that a peer can reach.
pub(super) fn has_address(network: &Network, port: PortRef<'_>) -> bool {
    let (link, port) = parts(port);
    let has_gid = |interface: &Interface| {
        let mut gids = port.gids.iter().filter(|it| is_routable(it.address.into()));
        gids.any(|gid| interface.has_gid(gid))
    };
    // A bond's GIDs are only on the port that it sends by at present.
    let is_bonded = (network.netdev_of(link, port)).is_some_and(|it| it.part_of("bond").is_some());
    let mut links = network.links_of(link, port);
    network.shows(link)
        && match link.is_roce() && !is_bonded {
            true => links.any(has_gid),
            false => link.is_infiniband() || links.any(Interface::is_routable),
        }
}

/// An address by which a port can be reached.
#[derive(Clone, Copy)]
pub(super) struct Rail<'a> {
    pub(super) port: PortRef<'a>,
    pub(super) network: &'a Network,
    pub(super) interface: &'a Interface,
    pub(super) address: &'a Address,
}

/// Where a host is seen from.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    host: &'a Host,
    pub(super) setup: &'a Setup,
    pub(super) home: &'a Network,
}

impl<'a> View<'a> {
    pub(super) fn of(host: &'a Host) -> Fact<Self> {
        let view = |setup: &'a Setup| setup.home().map(|home| Self { host, setup, home });
        let gap = host.setup.gap().unwrap_or(Gap::ClosedNamespace);
        Fact::or_gap(host.setup.peek().and_then(view), gap)
    }

    /// Whether the question is about the whole host.
    pub(super) fn is_wide(self) -> bool {
        self.setup.asked.is_none() && self.home.is_hosts
    }

    /// The namespaces whose links count. Without `--pid`, those are all that were read.
    pub(super) fn networks(self) -> impl Iterator<Item = &'a Network> + Clone {
        let counts = move |it: &&Network| self.setup.asked.is_none() || it.id == self.home.id;
        self.setup.networks.iter().filter(counts)
    }

    /// The link that a port names as its own, in whichever namespace that is.
    pub(super) fn netdev_of(self, port: PortRef<'a>) -> Option<(&'a Network, &'a Interface)> {
        let (link, port) = parts(port);
        let mut networks = self.setup.networks.iter();
        networks.find_map(|network| Some((network, network.netdev_of(link, port)?)))
    }

    /// It is a gap if a port's links may be in a namespace that was not read.
    pub(super) fn has_links_of(self, port: PortRef<'a>) -> Fact<()> {
        let is_hidden = self.setup.has_closed_namespace
            && self.is_wide()
            && !port.device.link.is_infiniband()
            && self.netdev_of(port).is_none();
        Fact::or_gap((!is_hidden).then_some(()), Gap::ClosedNamespace)
    }

    /// The addresses of a port's links.
    pub(super) fn rails(self, port: PortRef<'a>) -> impl Iterator<Item = Rail<'a>> + Clone {
        let (link, own) = parts(port);
        self.networks().flat_map(move |network| {
            network.links_of(link, own).flat_map(move |interface| {
                interface.addresses.iter().map(move |address| Rail {
                    port,
                    network,
                    interface,
                    address,
                })
            })
        })
    }

    /// Whether any port is fit for a job.
    pub(super) fn has_good_port(self) -> bool {
        let is_near = |network: &&Network| self.is_wide() || network.id == self.home.id;
        let networks = self.networks().filter(is_near);
        ports(self.host).any(|port| {
            is_active(&port) && networks.clone().any(|network| has_address(network, port))
        })
    }

    /// Whether a job would try to use a port. One whose links are all elsewhere is most likely
    /// another's, unless the job has no better one.
    pub(super) fn concerns(self, port: PortRef<'a>) -> bool {
        let (link, own) = parts(port);
        let is_ours = || link.is_infiniband() || self.home.links_of(link, own).next().is_some();
        self.is_wide() || self.home.shows(link) && (is_ours() || !self.has_good_port())
    }
}

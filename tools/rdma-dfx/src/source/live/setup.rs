// SPDX-License-Identifier: GPL-2.0

//! Reading how this machine is set up, in each network namespace that matters.

use std::{collections::BTreeSet, net::IpAddr, process};

use anyhow::Result;

use super::{
    limits,
    namespaces::{self, Namespace, Others},
    network::{self, Interfaces},
    tasks, Machine,
};
use crate::model::{
    device::{Link, Port},
    fact::{Fact, Gap},
    host::Host,
    setup::{is_routable, Network, Setup},
};

/// The calling thread's namespace, with those of its links that serve one of these devices.
fn network(namespace: &Namespace, devices: &[&Link], peers: &BTreeSet<IpAddr>) -> Result<Network> {
    let (shown, mut interfaces) = (Machine::open()?.links()?, Interfaces::read()?);
    let mut network = Network {
        id: namespace.id,
        name: namespace.name.clone(),
        pid: namespace.pid,
        is_hosts: false,
        devices: shown.iter().filter_map(|link| link.ifindex).collect(),
        interfaces: interfaces.all.clone(),
        arp: network::arp("all"),
    };
    // The core names a port's link only in the namespace that has it.
    for link in &shown {
        for port in &link.ports {
            let mut all = network.interfaces.iter_mut();
            if let Some(netdev) = all.find(|it| Some(&it.name) == port.netdev.as_ref()) {
                let key = link.ifindex.map(|device| (device, port.port));
                netdev.ports.extend(key);
            }
        }
    }
    let used = ports(devices).flat_map(|(link, port)| network.links_of(link, port));
    let used: BTreeSet<u32> = used.map(|interface| interface.index).collect();
    network.interfaces.retain(|it| used.contains(&it.index));
    for interface in &mut network.interfaces {
        interface.arp = network::arp(interface.name.as_str());
        for address in &mut interface.addresses {
            address.leaves_by = interfaces.route_from(address);
        }
        let far = peers
            .iter()
            .filter_map(|&peer| interfaces.far_peer(interface, peer));
        interface.far_peers = far.collect();
    }
    Ok(network)
}

fn ports<'a>(devices: &'a [&Link]) -> impl Iterator<Item = (&'a Link, &'a Port)> {
    let ports_of = |&link: &&'a Link| link.ports.iter().map(move |port| (link, port));
    devices.iter().flat_map(ports_of)
}

/// Whether a namespace has every link of these devices, so that no other one need be entered.
fn has_all_links(network: &Network, devices: &[&Link]) -> bool {
    ports(devices).all(|(link, port)| {
        let mut gids = port.gids.iter().filter(|it| is_routable(it.address.into()));
        let has_netdev = link.is_infiniband() || network.netdev_of(link, port).is_some();
        let is_here = |gid| network.interfaces.iter().any(|own| own.has_gid(gid));
        network.shows(link) && has_netdev && (!link.is_roce() || gids.all(is_here))
    })
}

/// Some of the addresses that may not have answered: those of faults, and of QPs that hold work.
fn silent_peers(host: &Host) -> BTreeSet<IpAddr> {
    const MOST: usize = 16;

    let qps = host.devices.iter().flat_map(|device| device.qps.iter());
    let qps =
        qps.filter(|qp| qp.is_in_error() || qp.now.rings.peek().is_some_and(|it| it.sends > 0));
    let of_faults = host
        .history
        .faults
        .iter()
        .rev()
        .map(|fault| fault.record.peer);
    let mut peers = BTreeSet::new();
    for peer in qps
        .map(|qp| qp.known_path().peer)
        .chain(of_faults)
        .flatten()
    {
        if peers.len() < MOST {
            peers.insert(peer.to_canonical());
        }
    }
    peers
}

/// A host's set-up. With `pids`, it has the limits of those processes and of the users of RDMA,
/// and their namespaces.
pub(super) fn read(host: &Host, pids: Option<&[u32]>) -> Fact<Setup> {
    let devices: Vec<_> = host.devices.iter().map(|device| &device.link).collect();
    let peers = silent_peers(host);
    let own = Namespace::of(process::id()).unwrap_or_default();
    let Ok(mut home) = network(&own, &devices, &peers) else {
        return Fact::missing(Gap::ClosedNamespace);
    };
    let is_confined = namespaces::are_we_confined();
    home.is_hosts = !is_confined && tasks::has_hosts_pids();
    let mut setup = Setup::default();
    if let Some(pids) = pids {
        let users = host.threads.values().filter_map(|owner| owner.pid);
        let all = users.chain(pids.iter().copied());
        setup.limits = Vec::from_iter(BTreeSet::from_iter(all).into_iter().filter_map(limits::of));
        setup.reader = Some(process::id()).filter(|own| pids.contains(own));
    }

    let is_inhabited = |id| setup.limits.iter().any(|limits| limits.network == Some(id));
    let is_away = |id: u64| id != home.id;
    let lacks_links = !is_confined && !has_all_links(&home, &devices);
    let Others { found, is_partial } =
        match lacks_links || setup.limits.iter().filter_map(|it| it.network).any(is_away) {
            true => namespaces::others(),
            false => Others::default(),
        };
    let (mut networks, mut is_closed) = (vec![home], is_partial);
    let first_id = namespaces::id_of(1, "net").ok();
    for namespace in found.iter().filter(|it| lacks_links || is_inhabited(it.id)) {
        match namespace.enter(|| network(namespace, &devices, &peers)) {
            Ok(Ok(network)) if network.interfaces.is_empty() && !is_inhabited(network.id) => {}
            Ok(Ok(network)) => networks.push(Network {
                is_hosts: first_id == Some(network.id) && tasks::has_hosts_pids(),
                ..network
            }),
            Err(error) if namespaces::has_ended(&error) => {}
            _ => is_closed = true,
        }
    }
    Fact::known(Setup {
        networks,
        has_closed_namespace: lacks_links && is_closed,
        ..setup
    })
}

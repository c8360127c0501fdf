// SPDX-License-Identifier: GPL-2.0

//! What a symptom of `why` has in common with those that a bad set-up causes.

use std::{
    net::{IpAddr, Ipv6Addr},
    ptr,
};

use super::view::Rail;
use crate::model::{
    device::gid_of,
    host::Host,
    object::{Peer, PortRef},
    peers::Peers,
    setup::Subnet,
};
use crate::rules::{found::Found, prelude::*};

/// How a bad set-up shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sign {
    /// The host has no route to the peer, or no address to send from.
    NoWay,
    /// The peer does not answer, or its address does not resolve.
    Silence,
    TooLarge,
    /// Packets arrive that are for another address.
    Strays,
}

/// A symptom that the set-up may explain.
pub struct Trouble<'a> {
    pub(super) sign: Sign,
    host: &'a Host,
    pub(super) device: Option<DeviceRef<'a>>,
    source: Option<Ipv6Addr>,
    peer: Option<Ipv6Addr>,
    /// The devices that the other end may be on.
    peer_devices: Vec<DeviceRef<'a>>,
    /// The length of the request that got no answer.
    pub(super) bytes: Option<u64>,
}

fn sign(symptom: &Found<'_>) -> Option<Sign> {
    Some(match (symptom.kind, symptom.detail.or(symptom.cause)) {
        ("setup", _) => return None,
        // The other end has a better explanation.
        _ if matches!(symptom.peer, Peer::Absent(_) | Peer::Stranger(_)) => return None,
        (_, Some("no_route" | "no_sgid" | "no_address" | "no_device")) => Sign::NoWay,
        (_, Some("larger_than_acked" | "exceeds_link_mtu" | "tx_refused")) => Sign::TooLarge,
        ("packets_dropped", Some("address")) => Sign::Strays,
        ("verb_refused", Some("unreachable"))
        | ("cm_failed", Some("no_answer" | "timeout"))
        | ("cm_waiting", Some("peer")) => Sign::Silence,
        _ if symptom.is_unanswered() => Sign::Silence,
        _ => return None,
    })
}

fn bytes(object: Object<'_>) -> Option<u64> {
    match object {
        Object::Qp(qp) => {
            let wait = qp.activity.peek().and_then(|it| it.wait.as_ref());
            let verdict = wait.or(qp.failure.peek().and_then(Option::as_ref))?;
            verdict.request.as_ref().map(|&(_, len)| len)
        }
        Object::Fault(fault) => fault.figure("len"),
        _ => None,
    }
}

impl<'a> Trouble<'a> {
    /// It is `None` for a symptom that no set-up causes.
    pub fn of(symptom: &Found<'a>, peers: &Peers<'a>) -> Option<Self> {
        let (sign, object) = (sign(symptom)?, symptom.object);
        let (source, aim) = match object {
            Object::Qp(qp) => (qp.known_path().source, None),
            Object::CmId(cm_id) => (cm_id.source.map(|own| gid_of(own.ip())), None),
            Object::Fault(it) => (it.figure("src").or(it.figure("sgid")), it.figure("dgid")),
            _ => (None, None),
        };
        let (peer, host) = (object.peer_address().or(aim), object.host());
        let at_address = peer.into_iter().flat_map(|it| peers.devices_at(it, host));
        let joined = symptom.peer.object().and_then(Object::device);
        // What a device sends to itself never reaches the network.
        (source.is_none() || source != peer).then(|| Self {
            sign,
            host,
            device: peers.device_of(object),
            source,
            peer,
            peer_devices: joined.map_or_else(|| at_address.copied().collect(), |it| vec![it]),
            bytes: bytes(object),
        })
    }

    /// The hosts whose set-up bears on it.
    pub fn hosts(&self) -> impl Iterator<Item = &'a Host> + '_ {
        let others = self.peer_devices.iter().map(|device| device.host);
        [self.host].into_iter().chain(others)
    }

    pub(super) fn is_on_host_of(&self, port: PortRef<'_>) -> bool {
        self.host.id == port.device.host.id
    }

    pub(super) fn begins_at(&self, port: PortRef<'_>) -> bool {
        (self.device).is_some_and(|device| ptr::eq(device.item, port.device.item))
    }

    pub(super) fn aims_into(&self, subnet: Subnet) -> bool {
        self.peer
            .is_some_and(|peer| subnet.has(peer.to_canonical()))
    }

    /// Whether its packets, or the answers to them, go from a port to this address.
    pub(super) fn passes(&self, port: PortRef<'_>, to: IpAddr) -> bool {
        let is_peer = (self.peer_devices.iter()).any(|it| ptr::eq(it.item, port.device.item));
        self.begins_at(port) && self.peer == Some(gid_of(to))
            || is_peer && self.source == Some(gid_of(to))
    }

    /// Whether one of its two ends has this address, or may have.
    pub(super) fn has_end_at(&self, rail: Rail<'_>) -> bool {
        let (address, device) = (gid_of(rail.address.address), rail.port.device);
        let is_source = match self.source {
            Some(source) => source == address && self.is_on_host_of(rail.port),
            None => self.begins_at(rail.port),
        };
        let is_peer = match self.peer {
            Some(peer) => peer == address,
            None => (self.peer_devices.iter()).any(|it| ptr::eq(it.item, device.item)),
        };
        is_source || is_peer
    }
}

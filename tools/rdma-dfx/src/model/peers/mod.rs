// SPDX-License-Identifier: GPL-2.0

//! Finding the other end of a connection, on any host of a snapshot.
//!
//! Two ends are joined only if each names the other. This file joins what exists, and `past` what
//! only a history has.

mod index;
mod past;

use std::{
    collections::HashMap,
    net::{Ipv6Addr, SocketAddr},
    ptr,
};

use self::index::Past;
use super::{
    host::{Host, HostId, Snapshot},
    jobs::Jobs,
    object::{CmIdRef, DeviceRef, Object, ObjectId, Peer, QpRef},
    qp::lid_of,
};
use diag::fault::FaultKind;

/// An address that more devices have is of use only on its own host.
const MOST_SHARERS: usize = 16;

/// A snapshot, with the indexes that lead from one end to the other.
pub struct Peers<'a> {
    pub snapshot: &'a Snapshot,
    pub jobs: Jobs<'a>,
    /// The devices that have each address, in the order of their hosts.
    by_address: HashMap<Ipv6Addr, Vec<DeviceRef<'a>>>,
    /// The cm_ids, by their own address and their peer's, likewise.
    cm_ids: HashMap<(SocketAddr, SocketAddr), Vec<CmIdRef<'a>>>,
    cm_id_of_qp: HashMap<ObjectId, CmIdRef<'a>>,
    past: Past<'a>,
}

/// The only candidate on this host, or else the only one. Addresses repeat in separate networks.
fn only<'a>(candidates: impl Iterator<Item = Object<'a>>, host: &Host) -> Option<Object<'a>> {
    let (mut near, mut far) = ((0, None), (0, None));
    for candidate in candidates {
        let is_near = candidate.host().id == host.id;
        let side = if is_near { &mut near } else { &mut far };
        *side = (side.0 + 1, Some(candidate));
    }
    match (near, far) {
        ((1, one), _) | ((0, _), (1, one)) => one,
        _ => None,
    }
}

/// All of a few things that are sorted by host, and of many only this host's.
fn within_reach<'a, T>(all: &'a [T], host: &Host, host_of: impl Fn(&T) -> HostId) -> &'a [T] {
    if all.len() <= MOST_SHARERS {
        return all;
    }
    let own = &all[all.partition_point(|one| host_of(one) < host.id)..];
    &own[..own.partition_point(|one| host_of(one) == host.id)]
}

impl<'a> Peers<'a> {
    /// Indexes a snapshot.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut peers = Self {
            snapshot,
            jobs: Jobs::default(),
            by_address: HashMap::new(),
            cm_ids: HashMap::new(),
            cm_id_of_qp: HashMap::new(),
            past: Past::new(snapshot),
        };
        for device in peers.devices() {
            for address in device.addresses() {
                peers.by_address.entry(address).or_default().push(device);
            }
            for cm_id in device.item.cm_ids.iter().map(|cm_id| device.with(cm_id)) {
                if let Some(ends) = cm_id.source.zip(cm_id.peer) {
                    peers.cm_ids.entry(ends).or_default().push(cm_id);
                }
                if let Some(qp) = cm_id.qpn.and_then(|qpn| device.find_qp(qpn)) {
                    peers.cm_id_of_qp.insert(Object::Qp(qp).id(), cm_id);
                }
            }
        }
        peers.jobs = Jobs::new(&peers);
        peers
    }

    /// The devices of all hosts.
    pub fn devices(&self) -> impl Iterator<Item = DeviceRef<'a>> + Clone + use<'a> {
        let hosts = self.snapshot.hosts.iter();
        hosts.flat_map(|host| host.each(&host.devices))
    }

    /// The cm_id that has connected a QP.
    pub fn cm_id_of(&self, qp: QpRef<'_>) -> Option<CmIdRef<'a>> {
        self.cm_id_of_qp.get(&Object::Qp(qp).id()).copied()
    }

    /// The devices that an object on this host can mean by an address.
    pub fn devices_at(&self, address: Ipv6Addr, host: &Host) -> &[DeviceRef<'a>] {
        let all = self.by_address.get(&address).map_or(&[][..], Vec::as_slice);
        within_reach(all, host, |device| device.host.id)
    }

    /// What is known of an object's other end.
    pub fn of(&self, object: Object<'a>) -> Peer<'a> {
        let (address, host) = (object.peer_address(), object.host());
        let found = match (object, address.zip(object.peer_qpn())) {
            (Object::CmId(cm_id), _) => match self.other_cm_id(cm_id) {
                Some(other) => Some(Peer::Live(other)),
                None => self.refusal_of(cm_id),
            },
            (Object::Fault(fault), _) if fault.is(FaultKind::CmFailed) => self.other_connect(fault),
            (_, Some((address, qpn))) => self.other_qp(object, address, qpn),
            (Object::Qp(qp), None) => {
                let other = self.through_cm_ids(qp).or_else(|| self.by_numbers(qp));
                other.map(Peer::Live)
            }
            (_, None) => None,
        };
        let is_known = |address| {
            let mut devices = self.devices_at(address, host).iter();
            devices.any(|device| device.qps.is_whole())
        };
        found.unwrap_or_else(|| match address.is_none_or(is_known) {
            true => Peer::Unknown,
            false => Peer::Missing,
        })
    }

    fn other_cm_id(&self, ours: CmIdRef<'a>) -> Option<Object<'a>> {
        let all = self.cm_ids.get(&ours.peer.zip(ours.source)?)?;
        let near = within_reach(all, ours.device.host, |cm_id| cm_id.device.host.id);
        only(near.iter().copied().map(Object::CmId), ours.device.host)
    }

    /// An iWARP QP does not know its peer's number, nor one that is older than the module its
    /// peer's address. The two cm_ids know both.
    fn through_cm_ids(&self, ours: QpRef<'a>) -> Option<Object<'a>> {
        let other = self.other_cm_id(self.cm_id_of(ours)?)?;
        other.device()?.find_qp(other.qpn()?).map(Object::Qp)
    }

    /// Without an address, only the two numbers are left. Every device of every host has the same
    /// ones, so this takes a pair that is the only one to fit.
    fn by_numbers(&self, ours: QpRef<'a>) -> Option<Object<'a>> {
        if ours.path.peek().is_some() || self.snapshot.hosts.len() > MOST_SHARERS {
            return None;
        }
        let the_one = |end: QpRef<'a>| {
            let numbered = self
                .devices()
                .filter_map(|device| device.find_qp(end.peer_qpn?));
            let mut fitting = numbered.filter(|&other| self.may_be_peers(end, other));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let theirs = the_one(ours)?;
        the_one(theirs).and(Some(Object::Qp(theirs)))
    }

    /// Whether nothing that is known of two QPs speaks against their being connected.
    fn may_be_peers(&self, one: QpRef<'a>, other: QpRef<'a>) -> bool {
        let may_aim_at = |from: QpRef<'a>, to: QpRef<'a>| {
            let host = from.device.host;
            let is_elsewhere = |address| {
                let is_placed = to
                    .device
                    .link
                    .ports
                    .iter()
                    .any(|port| !port.gids.is_empty());
                is_placed && !self.is_at(Object::Qp(to), address, host)
            };
            let by_cm_id = || Object::CmId(self.cm_id_of(from)?).peer_address();
            let address = from.known_path().peer.or_else(by_cm_id);
            from.peer_qpn == Some(to.qpn) && !address.is_some_and(is_elsewhere)
        };
        let psns = one.now.psns.zip(other.now.psns);
        Object::Qp(one).id() != Object::Qp(other).id()
            && may_aim_at(one, other)
            && may_aim_at(other, one)
            && psns.is_none_or(|(ours, theirs)| ours.is_close_to(theirs))
    }

    /// Whether an object is at the address that one on the host `asker` has for it.
    fn is_at(&self, object: Object<'a>, address: Ipv6Addr, asker: &Host) -> bool {
        if let (Object::Qp(qp), None) = (object, lid_of(address)) {
            if let Some(source) = qp.known_path().source {
                return source == address;
            }
        }
        let (host, devices) = (object.host(), self.devices_at(address, asker));
        if devices.is_empty() {
            // The device or its address has gone since, or only a log tells of the host.
            return object.record().is_some() && (host.id == asker.id || host.devices.is_empty());
        }
        let mut on_its_host = devices.iter().filter(|device| device.host.id == host.id);
        match self.device_of(object) {
            Some(own) => on_its_host.any(|device| device.name() == own.name()),
            // No device has the record's name now, so any may have been renamed from it.
            None => on_its_host.next().is_some(),
        }
    }

    fn are_connected(&self, one: Object<'a>, other: Object<'a>) -> bool {
        let aims_at = |from: Object<'a>, to: Object<'a>| {
            let is_there = |address| self.is_at(to, address, from.host());
            from.peer_qpn() == to.qpn() && from.peer_address().is_some_and(is_there)
        };
        aims_at(one, other) && aims_at(other, one)
    }

    fn other_qp(&self, ours: Object<'a>, address: Ipv6Addr, qpn: u32) -> Option<Peer<'a>> {
        let devices = self.devices_at(address, ours.host()).iter().copied();
        // Containers may all have one address, and each then means itself by that.
        let is_own = |device: &DeviceRef<'a>| {
            ours.device()
                .is_some_and(|own| ptr::eq(own.item, device.item))
        };
        let is_to_itself = devices.clone().any(|device| is_own(&device));
        let devices = devices
            .filter(|device| !is_to_itself || device.host.id != ours.host().id || is_own(device));
        let numbered = devices.clone().filter_map(|device| device.find_qp(qpn));
        let connected = numbered.filter(|&qp| {
            let is_old_enough = ours.record().is_none_or(|it| qp.existed_at(it.latest_ms()));
            // One that is older than the module has its peer's number, and no address.
            let is_older = qp.path.peek().is_none() && qp.peer_qpn == ours.qpn();
            is_old_enough && (is_older || self.are_connected(ours, Object::Qp(qp)))
        });
        if let Some(other) = only(connected.map(Object::Qp), ours.host()) {
            return Some(Peer::Live(other));
        }
        self.in_history(ours, address, qpn).or_else(|| {
            // What is there now tells nothing of a QP that has itself gone.
            ours.device()?;
            let device = only(devices.map(Object::Device), ours.host())?.device()?;
            match device.find_qp(qpn) {
                Some(qp) => Some(Peer::Stranger(qp)),
                None if device.hides_no_qp().gap().is_some() => None,
                None => device.qps.is_whole().then_some(Peer::Absent(device)),
            }
        })
    }
}

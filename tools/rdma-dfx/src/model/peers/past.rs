// SPDX-License-Identifier: GPL-2.0

//! Joining ends of which one or both have gone.
//!
//! QPNs are used again and devices are renamed, so equal numbers and names are not enough.

use std::net::Ipv6Addr;

use super::{index::connect_key, Peers};
use crate::model::{
    device::gid_of,
    history::Fault,
    host::HostId,
    object::{ClosedRef, CmIdRef, DeviceRef, FaultRef, Object, Peer, QpRef},
    qp::{id_on_port, GSI_QPN},
};

/// The two ends record one event within this time, by clocks that agree.
const SAME_EVENT_MS: i64 = 3_000;

/// Two hosts' clocks are assumed to differ by less than this.
const CLOCKS_MS: i64 = 120_000;

/// When an object was last known to exist.
fn time_of(object: Object<'_>) -> i64 {
    match object {
        Object::Qp(qp) => qp.ago(0),
        _ => object.record().map_or(0, |record| record.time_ms),
    }
}

fn nearest<'a>(all: impl Iterator<Item = Object<'a>>, time_ms: i64) -> Option<Object<'a>> {
    all.min_by_key(|&object| (time_of(object) - time_ms).abs())
}

impl Object<'_> {
    /// When a packet last came from its peer, if one ever did and the device tells.
    pub fn heard_at_ms(self) -> Option<i64> {
        match self {
            Self::Qp(qp) => Some(qp.ago(qp.activity.peek()?.heard_ms?)),
            Self::Fault(fault) => {
                Some(fault.record.time_ms - i64::from(fault.figure::<u32>("heard_ms")?))
            }
            _ => None,
        }
    }
}

impl<'a> Peers<'a> {
    /// The QP that a record is about, if that still exists, whatever its device is called now.
    pub fn qp_of(&self, object: Object<'a>) -> Option<QpRef<'a>> {
        let (record, host) = (object.record()?, object.host());
        let qpn = record.qpn?;
        let on = |device: DeviceRef<'a>| {
            // The fault of a GSI QP does not tell its port.
            let ports = device.item.link.ports.iter().filter(|_| qpn == GSI_QPN);
            let mut ids = [qpn]
                .into_iter()
                .chain(ports.map(|it| id_on_port(qpn, it.port)));
            let qp = ids.find_map(|id| device.find_qp(id))?;
            qp.existed_at(record.latest_ms()).then_some(qp)
        };
        let is_same = |qp: &QpRef<'a>| {
            let ends = (qp.known_path().peer, qp.peer_qpn, &qp.common.owner.pid);
            ends == (record.peer, record.peer_qpn, &record.owner.pid)
        };
        let named = object
            .device_name()
            .and_then(|name| host.device_named(name));
        let named = named.map(on);
        let renamed = || {
            let mut fitting = host.each(&host.devices).filter_map(on).filter(is_same);
            fitting.next().filter(|_| fitting.next().is_none())
        };
        match named {
            Some(Some(qp)) if is_same(&qp) => Some(qp),
            // A closed QP's twin on another device is no sign that the names were swapped.
            Some(qp) if !matches!(object, Object::Fault(_)) || record.peer.is_none() => qp,
            _ => renamed().or(named.flatten()),
        }
    }

    /// An object's device. For a record that is the device of its QP, or else that of its name.
    pub fn device_of(&self, object: Object<'a>) -> Option<DeviceRef<'a>> {
        let host = object.host();
        let own = object.device().or_else(|| Some(self.qp_of(object)?.device));
        own.or_else(|| host.device_named(object.device_name()?))
    }

    /// The other end of a connect that has failed.
    pub(super) fn other_connect(&self, ours: FaultRef<'a>) -> Option<Peer<'a>> {
        let (source, peer, port) = connect_key(&ours)?;
        let side = |fault: &Fault| fault.figure::<String>("side");
        let numbers_agree = |one: &Fault, other: &Fault| {
            let numbers = one.record.peer_qpn.zip(other.record.qpn);
            numbers.is_none_or(|(expected, found)| expected == found)
        };
        let began_ms = |fault: &Fault| {
            fault.record.time_ms - i64::from(fault.figure::<u32>("waited_ms").unwrap_or(0))
        };
        let overlaps =
            |one: &Fault, other: &Fault| began_ms(one) <= other.record.latest_ms() + SAME_EVENT_MS;
        let near = self
            .past
            .connects
            .around((peer, source, port), ours.record.time_ms);
        let fitting = near.filter(|theirs| {
            side(theirs) != side(&ours)
                && overlaps(theirs, &ours)
                && overlaps(&ours, theirs)
                && numbers_agree(theirs, &ours)
                && numbers_agree(&ours, theirs)
        });
        let fault = fitting.min_by_key(|theirs| {
            let distance_ms = (theirs.record.time_ms - ours.record.time_ms).abs();
            (theirs.host.id != ours.host.id, distance_ms)
        });
        fault.map(|_| Peer::Past {
            closed: None,
            fault,
        })
    }

    /// The fault of a listener that has dropped the request for which a cm_id still waits.
    pub(super) fn refusal_of(&self, ours: CmIdRef<'a>) -> Option<Peer<'a>> {
        let (source, peer) = ours.source.zip(ours.peer)?;
        let began_ms = ours.device.ago(ours.turn.peek()?.as_ref()?.ms);
        let key = (gid_of(peer.ip()), gid_of(source.ip()), peer.port());
        let fault = self.past.connects.around(key, began_ms).find(|theirs| {
            let numbers = theirs.record.peer_qpn.zip(ours.qpn);
            // Without the client's QPN, only a fault that came after its request can be about it.
            let slack_ms = numbers.map_or(100, |_| SAME_EVENT_MS);
            numbers.is_none_or(|(expected, found)| expected == found)
                && theirs.record.latest_ms() + slack_ms >= began_ms
        });
        fault.map(|_| Peer::Past {
            closed: None,
            fault,
        })
    }

    /// The records of a QP's peer, of which those nearest in time count.
    pub(super) fn in_history(
        &self,
        ours: Object<'a>,
        address: Ipv6Addr,
        qpn: u32,
    ) -> Option<Peer<'a>> {
        let (own_qpn, time_ms) = (ours.qpn()?, time_of(ours));
        let devices = self.devices_at(address, ours.host());
        let mut hosts: Vec<_> = devices.iter().map(|device| Some(device.host.id)).collect();
        hosts.dedup();
        if hosts.is_empty() {
            hosts = vec![Some(ours.host().id), None];
        }
        let records = |host: Option<HostId>| {
            let closed = self.past.closed.around((host, qpn, own_qpn), time_ms);
            let faults = self.past.qp_faults.around((host, qpn, own_qpn), time_ms);
            closed.map(Object::Closed).chain(faults.map(Object::Fault))
        };
        let mut fitting: Vec<_> = hosts.into_iter().flat_map(records).collect();
        fitting.retain(|&theirs| self.can_be_peers(ours, theirs));
        if let Some(earlier) = self.earlier_life(ours).filter(|_| !fitting.is_empty()) {
            fitting = self.after(earlier, ours, fitting);
        }

        let process = nearest(fitting.iter().copied(), time_ms)?.process();
        // Two logs that fit equally well prove nothing.
        let is_rival = |other: &Object<'a>| other.host().id != process.host.id;
        if process.host.devices.is_empty() && fitting.iter().any(is_rival) {
            return None;
        }
        let (mut closed, mut fault) = (None, None);
        fitting.retain(|theirs| theirs.process() == process);
        fitting.sort_by_key(|&theirs| (time_of(theirs) - time_ms).abs());
        for theirs in fitting {
            match theirs {
                Object::Closed(note) => closed = closed.or(Some(note)),
                Object::Fault(own) => fault = fault.or(Some(own)),
                _ => {}
            }
        }
        Some(Peer::Past { closed, fault })
    }

    /// Whether a record is of a QP that was connected to an object, as far as places and ages tell.
    fn can_be_peers(&self, ours: Object<'a>, theirs: Object<'a>) -> bool {
        let Some(record) = theirs.record() else {
            return false;
        };
        let is_far = theirs.host().id != ours.host().id;
        let is_placed = |address| !self.devices_at(address, ours.host()).is_empty();
        let has_address = ours.peer_address().is_some_and(is_placed);
        let is_same_end = !is_far
            && (ours.device_name(), ours.qpn(), ours.peer_address())
                == (theirs.device_name(), theirs.qpn(), theirs.peer_address());
        let is_in_time = match ours {
            // A peer that was heard from is no earlier QP, though its host's clock may be behind.
            Object::Qp(qp) if is_far && has_address && ours.heard_at_ms().is_some() => {
                qp.existed_at(record.latest_ms() + CLOCKS_MS)
            }
            Object::Qp(qp) => qp.existed_at(record.latest_ms()),
            // With no address to go by, only a shared moment joins the logs of two hosts.
            _ if is_far && !has_address => {
                (record.time_ms - time_of(ours)).abs() <= SAME_EVENT_MS
                    && record.peer != ours.peer_address()
            }
            _ => !self.was_added_between(ours, theirs),
        };
        is_in_time && !is_same_end && self.are_connected(ours, theirs)
    }

    /// Whether a device of two records was added anew between them. Its GSI QP is as old as it.
    fn was_added_between(&self, one: Object<'a>, other: Object<'a>) -> bool {
        let times = [one, other].map(time_of);
        let between = times[0].min(times[1]) + 1000..times[0].max(times[1]);
        let devices = [one, other]
            .into_iter()
            .filter_map(|end| self.device_of(end));
        let gsi_qps = devices.filter_map(|device| device.find_qp(id_on_port(GSI_QPN, 1)));
        let mut births = gsi_qps.filter_map(QpRef::born_ms);
        one.host().id == other.host().id && births.any(|born_ms| between.contains(&born_ms))
    }

    /// The note of the last QP before this one that had its number and its peer.
    fn earlier_life(&self, ours: Object<'a>) -> Option<ClosedRef<'a>> {
        /// A QP's fault and its own note can come in either order within this time.
        const OWN_MS: i64 = 50;

        let (key, time_ms) = (
            (Some(ours.host().id), ours.qpn()?, ours.peer_qpn()?),
            time_of(ours),
        );
        let earlier = self.past.closed.around(key, time_ms).filter(|&note| {
            let (theirs, is_own_process) = (
                Object::Closed(note),
                note.record.owner == *ours.process().owner,
            );
            let latest_ms = ours.record().map_or(time_ms, |record| record.latest_ms());
            let before_ms = if is_own_process {
                time_ms - OWN_MS
            } else {
                latest_ms
            };
            note.record.time_ms < before_ms
                && (theirs.device_name(), theirs.peer_address())
                    == (ours.device_name(), ours.peer_address())
        });
        earlier.last()
    }

    /// Leaves out the records of the peer that an earlier QP with our number had.
    ///
    /// That peer is the one that closed nearest to the earlier QP. It stays if we heard from it
    /// later, since then the earlier QP's own peer has left no note.
    fn after(
        &self,
        earlier: ClosedRef<'a>,
        ours: Object<'a>,
        mut records: Vec<Object<'a>>,
    ) -> Vec<Object<'a>> {
        let earlier_ms = earlier.record.time_ms;
        let notes = records.iter().filter(|it| matches!(it, Object::Closed(_)));
        let taken_ms = nearest(notes.copied(), earlier_ms).map_or(earlier_ms, time_of);
        let is_ours = ours
            .heard_at_ms()
            .is_some_and(|heard_ms| taken_ms >= heard_ms);
        let last_ms = if is_ours {
            earlier_ms
        } else {
            taken_ms.max(earlier_ms)
        };
        records.retain(|&record| time_of(record) > last_ms);
        records
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The histories of all hosts, indexed so that a record is found in a time that does not grow.

use std::{collections::HashMap, hash::Hash, net::Ipv6Addr};

use crate::model::{
    history::Fault,
    host::{HostId, Snapshot},
    object::{ClosedRef, FaultRef, Object},
};
use diag::fault::FaultKind;

/// Of the records under one key, only this many on each side of a time are looked at.
const NEIGHBOURS: usize = 32;

/// Records under their keys, each key's in the order of time.
pub(super) struct Index<K, T>(HashMap<K, Vec<(i64, T)>>);

impl<K: Hash + Eq, T: Copy> Index<K, T> {
    fn new(entries: impl Iterator<Item = (K, i64, T)>) -> Self {
        let mut index: HashMap<K, Vec<_>> = HashMap::new();
        for (key, time_ms, record) in entries {
            index.entry(key).or_default().push((time_ms, record));
        }
        for records in index.values_mut() {
            records.sort_by_key(|&(time_ms, _)| time_ms);
        }
        Self(index)
    }

    /// The records that are nearest to a time, oldest first.
    pub(super) fn around(&self, key: K, time_ms: i64) -> impl Iterator<Item = T> + Clone + '_ {
        let records = self.0.get(&key).map_or(&[][..], Vec::as_slice);
        let middle = records.partition_point(|&(at_ms, _)| at_ms < time_ms);
        let near = records[middle.saturating_sub(NEIGHBOURS)..].iter();
        near.take(2 * NEIGHBOURS).map(|&(_, record)| record)
    }
}

/// A QP's host, its number and its peer's. Hosts whose addresses are not known share `None`.
pub(super) type QpKey = (Option<HostId>, u32, u32);

/// One end's own address, its peer's, and the listener's port.
pub(super) type ConnectKey = (Ipv6Addr, Ipv6Addr, u16);

pub(super) fn connect_key(fault: &Fault) -> Option<ConnectKey> {
    let peer = fault
        .record
        .peer
        .filter(|_| fault.is(FaultKind::CmFailed))?;
    Some((fault.figure("src")?, peer, fault.figure("port")?))
}

pub(super) struct Past<'a> {
    pub(super) closed: Index<QpKey, ClosedRef<'a>>,
    pub(super) qp_faults: Index<QpKey, FaultRef<'a>>,
    pub(super) connects: Index<ConnectKey, FaultRef<'a>>,
}

/// A record's entries: one under its host, and one more if that has no known address.
fn by_numbers<T: Copy>(object: Object<'_>, record: T) -> impl Iterator<Item = (QpKey, i64, T)> {
    let host = object.host();
    let hosts = [Some(Some(host.id)), host.devices.is_empty().then_some(None)];
    let numbers = object.qpn().zip(object.peer_qpn());
    let known = numbers.zip(object.record().map(|record| record.time_ms));
    hosts.into_iter().filter_map(move |host| {
        let ((qpn, peer_qpn), time_ms) = known?;
        Some(((host?, qpn, peer_qpn), time_ms, record))
    })
}

impl<'a> Past<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let hosts = snapshot.hosts.iter();
        let closed = hosts
            .clone()
            .flat_map(|host| host.each(&host.history.closed));
        let faults = hosts.flat_map(|host| host.each(&host.history.faults));
        let qp_faults = faults.clone().filter(|fault| fault.is_of_qp());
        let connect =
            |fault: FaultRef<'a>| Some((connect_key(&fault)?, fault.record.time_ms, fault));
        Self {
            closed: Index::new(closed.flat_map(|note| by_numbers(Object::Closed(note), note))),
            qp_faults: Index::new(qp_faults.flat_map(|it| by_numbers(Object::Fault(it), it))),
            connects: Index::new(
                faults
                    .filter(|fault| !fault.is_repeated)
                    .filter_map(connect),
            ),
        }
    }
}

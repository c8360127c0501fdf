// SPDX-License-Identifier: GPL-2.0

//! Making one host of all the readings of a machine, in a time that is linear in their number.

mod absorb;

use std::{
    collections::{BTreeMap, HashMap},
    net::{IpAddr, Ipv6Addr},
};

use crate::model::{host::Host, name::Name, objects::Owner, qp::Path};

/// What two readings have in common only if they are of one machine.
#[derive(PartialEq, Eq, Hash)]
enum Mark<'a> {
    Boot(&'a Name),
    /// A QP's device, id, addresses, peer and owner.
    Connection(&'a Name, u32, Path, Option<u32>, Option<u32>),
    /// Without the module, a QP's device, id, peer, protection domain and owner.
    Owned(&'a Name, u32, u32, Option<u32>, &'a Owner),
    /// A fault's second and its text.
    Fault(i64, &'a str),
    /// A failed QP's device, number, peer and owner, which a log and a dump both have.
    Failure(&'a Name, u32, Option<Ipv6Addr>, Option<u32>, Option<u32>),
    /// A host's name up to its first dot, as syslog gives it.
    Name(&'a str),
}

fn short_name(host: &Host) -> Option<&str> {
    let name = host.name.as_str();
    let is_address = name.parse::<IpAddr>().is_ok();
    let short = name
        .split('.')
        .next()
        .filter(|_| !is_address)
        .unwrap_or(name);
    host.has_own_name.then_some(short)
}

/// Sets of readings, each of one machine.
struct Groups<'a> {
    leaders: Vec<usize>,
    /// The boot id and the name of each leader's set, as far as a member has them.
    identities: Vec<(Option<&'a Name>, Option<&'a str>)>,
    firsts: HashMap<Mark<'a>, usize>,
}

impl<'a> Groups<'a> {
    fn leader(&mut self, mut reading: usize) -> usize {
        while self.leaders[reading] != reading {
            self.leaders[reading] = self.leaders[self.leaders[reading]];
            reading = self.leaders[reading];
        }
        reading
    }

    /// Joins two sets, unless they are known to be of different boots or hosts.
    ///
    /// pdsh may know a host by another name than its bundle has, so a proof overrules that name.
    fn join(&mut self, one: usize, other: usize, is_proof: bool) {
        let (one, other) = (self.leader(one), self.leader(other));
        let ((our_boot, our_name), (boot, name)) = (self.identities[one], self.identities[other]);
        let differ = match (our_boot, boot) {
            (Some(ours), Some(theirs)) => ours != theirs,
            (Some(_), None) | (None, Some(_)) if is_proof => false,
            _ => our_name
                .zip(name)
                .is_some_and(|(ours, theirs)| ours != theirs),
        };
        if !differ {
            self.leaders[other] = one;
            self.identities[one] = (our_boot.or(boot), our_name.or(name));
        }
    }

    /// Joins a reading to the first that had this mark, if another had.
    fn follow(&mut self, reading: usize, mark: &Mark<'a>, is_proof: bool) {
        if let Some(&first) = self.firsts.get(mark) {
            self.join(first, reading, is_proof);
        }
    }

    /// Likewise, and otherwise makes it the first.
    fn mark(&mut self, reading: usize, mark: Mark<'a>) {
        self.follow(reading, &mark, true);
        self.firsts.entry(mark).or_insert(reading);
    }

    fn mark_faults(&mut self, reading: usize, host: &'a Host) {
        for fault in &host.history.faults {
            let (record, mark) = (&fault.record, Mark::Fault(fault.record.time, &fault.text));
            match (record.owner.pid, &host.boot_id) {
                (Some(_), _) => self.mark(reading, mark),
                // A device's fault could be every host's at once, if a switch fails.
                (None, Some(_)) => _ = self.firsts.entry(mark).or_insert(reading),
                (None, None) => self.follow(reading, &mark, false),
            }
            if let Some((device, qpn)) = record
                .device
                .as_ref()
                .zip(record.qpn)
                .filter(|_| fault.is_of_qp())
            {
                let mark =
                    Mark::Failure(device, qpn, record.peer, record.peer_qpn, record.owner.pid);
                self.firsts.entry(mark).or_insert(reading);
            }
        }
    }

    fn mark_owned(&mut self, reading: usize, host: &'a Host) {
        for device in host.devices.iter() {
            for qp in device.qps.iter().filter(|qp| qp.common.owner.pid.is_some()) {
                if let Some(peer_qpn) = qp.peer_qpn {
                    self.mark(
                        reading,
                        Mark::Owned(device.name(), qp.id(), peer_qpn, qp.pd, &qp.common.owner),
                    );
                }
            }
        }
    }

    fn mark_qps(&mut self, reading: usize, host: &'a Host) {
        for device in host.devices.iter() {
            for qp in device
                .qps
                .iter()
                .filter(|qp| qp.known_path().peer.is_some())
            {
                let (name, path, pid) = (device.name(), qp.known_path(), qp.common.owner.pid);
                self.mark(
                    reading,
                    Mark::Connection(name, qp.id(), path, qp.peer_qpn, pid),
                );
                if qp.is_in_error() {
                    self.follow(
                        reading,
                        &Mark::Failure(name, qp.qpn, path.peer, qp.peer_qpn, pid),
                        true,
                    );
                }
            }
        }
    }
}

/// The number of a reading that stands for each one's machine.
fn leaders(readings: &[Host]) -> Vec<usize> {
    let identities = readings
        .iter()
        .map(|host| (host.boot_id.as_ref(), short_name(host)));
    let mut groups = Groups {
        leaders: (0..readings.len()).collect(),
        identities: identities.collect(),
        firsts: HashMap::new(),
    };
    // The latest bundle of a name is the one that a log or a dump of that name most likely joins.
    let numbered = readings.iter().enumerate();
    let bundles = numbered
        .clone()
        .rev()
        .filter(|(_, host)| host.boot_id.is_some());
    let others = numbered.filter(|(_, host)| host.boot_id.is_none());
    for (index, host) in bundles.clone() {
        host.boot_id
            .iter()
            .for_each(|id| groups.mark(index, Mark::Boot(id)));
    }
    let has_dump = others.clone().any(|(_, host)| !host.devices.is_empty());
    let has_log = others
        .clone()
        .any(|(_, host)| !host.history.faults.is_empty());
    let mut dumped = others
        .clone()
        .flat_map(|(_, host)| host.devices.iter())
        .flat_map(|device| device.qps.iter());
    let has_stock_dump = dumped.any(|qp| qp.sight.gap().is_some());
    let all = bundles.chain(others);
    for (index, host) in all.clone().filter(|_| has_stock_dump) {
        groups.mark_owned(index, host);
    }
    for (index, host) in all.clone().filter(|_| has_log) {
        groups.mark_faults(index, host);
    }
    for (index, host) in all.clone().filter(|_| has_dump) {
        groups.mark_qps(index, host);
    }
    for (index, host) in all {
        short_name(host)
            .into_iter()
            .for_each(|name| groups.mark(index, Mark::Name(name)));
    }
    (0..readings.len())
        .map(|index| groups.leader(index))
        .collect()
}

/// The machines that some readings tell of. The order of the readings does not matter.
pub fn hosts(mut readings: Vec<Host>) -> Vec<Host> {
    readings.sort_by_cached_key(|host| {
        let qps = host.devices.iter().flat_map(|device| device.qps.iter());
        let clock_ms = qps.filter_map(|qp| qp.now.watched_ms.peek().copied()).max();
        let time = (host.time_ms.is_none(), host.time_ms, clock_ms);
        (
            time,
            host.name.clone(),
            host.boot_id.clone(),
            host.history.faults.len(),
        )
    });
    let mut groups: BTreeMap<usize, Vec<Host>> = BTreeMap::new();
    for (leader, reading) in leaders(&readings).into_iter().zip(readings) {
        groups.entry(leader).or_default().push(reading);
    }
    groups.into_values().filter_map(absorb::all).collect()
}

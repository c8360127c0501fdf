// SPDX-License-Identifier: GPL-2.0

//! All of the hosts together, and finding the other end of a connection among them.

use std::{
    collections::HashMap,
    net::{Ipv6Addr, SocketAddr},
    time::Duration,
};

use super::trouble::{Object, Peer, Process, Site};
use crate::faults::first_second;
use crate::model::{
    history::{Line, Record},
    host::{Host, Stop},
    objects::CmId,
    qp::{lid_of, Qp, GSI_QPN},
};
use diag::fault::FaultKind;

/// The two ends of a failed connect are recorded within this many seconds, by clocks that agree.
const CONNECT_SECONDS: i64 = 3;

type Records<'a> = Vec<(usize, &'a Record)>;

pub struct World<'a> {
    pub hosts: &'a [Host],
    pub sites: Vec<Site<'a>>,
    pub since: Duration,
    /// A saved dump has no time, and is taken to be as new as the newest bundle.
    latest_ms: i64,
    by_address: HashMap<Ipv6Addr, Vec<Site<'a>>>,
    /// The closings and faults of QPs, by their own number and their peer's.
    by_numbers: HashMap<(u32, u32), Records<'a>>,
    /// The faults of connects, by their own address, their peer's, and the listener's port.
    connects: HashMap<(Ipv6Addr, Ipv6Addr, u16), Records<'a>>,
    cm_ids: HashMap<(SocketAddr, SocketAddr), Vec<(Site<'a>, &'a CmId)>>,
    /// The cm_id of a QP, by the identity of that.
    cm_id_of: HashMap<usize, &'a CmId>,
    stops: HashMap<(usize, u32), Stop>,
}

/// The only candidate, or else the only one on this host. Addresses repeat in separate networks.
fn only<T: Copy>(candidates: impl Iterator<Item = T>, is_near: impl Fn(&T) -> bool) -> Option<T> {
    let (near, far): (Vec<T>, Vec<T>) = candidates.partition(is_near);
    match (&near[..], &far[..]) {
        ([one], _) | ([], [one]) => Some(*one),
        _ => None,
    }
}

fn connect_key(record: &Record) -> Option<(Ipv6Addr, Ipv6Addr, u16)> {
    Some((record.figure("src")?, record.peer?, record.figure("port")?))
}

impl<'a> World<'a> {
    pub fn new(hosts: &'a [Host], since: Duration) -> Self {
        let mut world = Self {
            hosts,
            sites: Vec::new(),
            since,
            latest_ms: hosts
                .iter()
                .filter_map(|it| it.time_ms)
                .max()
                .unwrap_or_default(),
            by_address: HashMap::new(),
            by_numbers: HashMap::new(),
            connects: HashMap::new(),
            cm_ids: HashMap::new(),
            cm_id_of: HashMap::new(),
            stops: HashMap::new(),
        };
        for (index, host) in hosts.iter().enumerate() {
            for device in &host.devices {
                let time_ms = device.look.time_ms.unwrap_or(world.latest_ms);
                world.add_site(Site {
                    host: index,
                    device,
                    time_ms,
                });
            }
            for line in &host.history {
                if let Line::Fault(record) | Line::Closing(record) = line {
                    world.add_record(index, record);
                }
            }
            let stops = host
                .tasks
                .values()
                .filter_map(|it| Some(((index, it.pid), it.stop?)));
            world.stops.extend(stops);
        }
        world
    }

    fn add_site(&mut self, site: Site<'a>) {
        self.sites.push(site);
        for address in site.device.addresses() {
            self.by_address.entry(address).or_default().push(site);
        }
        for id in &site.device.look.cm_ids {
            if let Some(ends) = id.source.zip(id.peer) {
                self.cm_ids.entry(ends).or_default().push((site, id));
            }
            let qp = id.qpn.and_then(|qpn| site.device.look.qp(qpn));
            self.cm_id_of
                .extend(qp.map(|qp| (Object::Qp(site, qp).identity(), id)));
        }
    }

    fn add_record(&mut self, host: usize, record: &'a Record) {
        let is_of_qp = record.kind.is_none()
            || record.is(FaultKind::QpFailed)
            || record.is(FaultKind::QpAbandoned);
        if let Some(numbers) = record.qpn.zip(record.peer_qpn).filter(|_| is_of_qp) {
            self.by_numbers
                .entry(numbers)
                .or_default()
                .push((host, record));
        } else if let Some(key) = connect_key(record) {
            self.connects.entry(key).or_default().push((host, record));
        }
    }

    /// When a host was looked at.
    pub fn time_ms(&self, host: usize) -> i64 {
        self.hosts[host].time_ms.unwrap_or(self.latest_ms)
    }

    /// The lines of a host's history that are recent enough to count.
    pub fn recent(&self, host: usize) -> impl Iterator<Item = &'a Line> {
        let first = first_second(self.time_ms(host), self.since);
        self.hosts[host]
            .history
            .iter()
            .filter(move |line| line.time() >= first)
    }

    pub fn stop_of(&self, process: Process) -> Option<Stop> {
        self.stops.get(&(process.host, process.owner.pid?)).copied()
    }

    fn sites_at(&self, address: Ipv6Addr) -> &[Site<'a>] {
        self.by_address.get(&address).map_or(&[], Vec::as_slice)
    }

    /// When a fault came, by the note that its QP has left. Otherwise it is the start of its
    /// second, so that nothing within that second is taken for its cause.
    pub fn moment_of(&self, host: usize, fault: &Record) -> i64 {
        /// The seconds and `err_ms` are each up to a tick off.
        const TICKS_MS: i64 = 25;

        let second = fault.time * 1000;
        let records = fault
            .qpn
            .zip(fault.peer_qpn)
            .and_then(|it| self.by_numbers.get(&it));
        let notes = records.into_iter().flatten().filter(|(at, it)| {
            (*at, it.device, it.owner) == (host, fault.device, fault.owner) && it.ms.is_some()
        });
        let mut moments =
            notes.map(|(_, it)| it.time_ms().saturating_sub_unsigned(it.err_ms.unwrap_or(0)));
        let fits = |it: &i64| (second - TICKS_MS..second + 1000 + TICKS_MS).contains(it);
        moments.find(fits).unwrap_or(second)
    }

    /// The QP that a record is about, if that still exists.
    pub fn qp_of(&self, host: usize, record: &Record) -> Option<(Site<'a>, &'a Qp)> {
        let first = self.sites.partition_point(|it| it.host < host);
        let mut sites = self.sites[first..].iter().take_while(|it| it.host == host);
        let site = *sites.find(|it| Some(it.device.name()) == record.device)?;
        let look = &site.device.look;
        // The fault of a GSI QP does not tell its port.
        let qp = look.qp(record.qpn?).or_else(|| {
            look.qps
                .iter()
                .rev()
                .find(|it| it.is_gsi() && record.qpn == Some(GSI_QPN))
        })?;
        site.had(qp, record).then_some((site, qp))
    }

    /// Whether an object is at the address that one on the host `asker` has for it.
    fn is_at(&self, object: Object<'_>, address: Option<Ipv6Addr>, asker: usize) -> bool {
        let host = object.process().host;
        match (object, address.map(|it| self.sites_at(it))) {
            (Object::Qp(_, qp), _) if qp.source.is_some() && qp.source == address => true,
            (_, None) => false,
            // Its device or its address has gone since.
            (Object::Record(..), Some([])) => host == asker,
            (Object::Qp(_, qp), _) if qp.source.is_some() && address.and_then(lid_of).is_none() => {
                false
            }
            (_, Some(sites)) => sites
                .iter()
                .any(|it| it.host == host && Some(it.device.name()) == object.device()),
        }
    }

    fn are_connected(&self, one: Object<'_>, other: Object<'_>) -> bool {
        let aims_at = |from: Object<'_>, to: Object<'_>| {
            let (address, qpn) = from.aim();
            qpn == to.qpn() && self.is_at(to, address, from.process().host)
        };
        aims_at(one, other) && aims_at(other, one)
    }

    pub fn peer_of(&self, object: Object<'a>) -> Peer<'a> {
        let (Some(address), qpn) = object.aim() else {
            return Peer::Unknown;
        };
        let found = match (object, qpn) {
            (Object::CmId(site, id), _) => self
                .other_cm_id(site, id)
                .map(|it| Peer::Live(Object::CmId(it.0, it.1))),
            (Object::Record(host, record), _) if record.is(FaultKind::CmFailed) => {
                self.other_connect(host, record)
            }
            (Object::Qp(site, _), None) => self.through_cm_ids(site, object),
            (_, Some(qpn)) => self.other_qp(object, address, qpn),
            (_, None) => None,
        };
        found.unwrap_or(
            match self.sites_at(address).iter().any(|it| it.device.is_whole()) {
                true => Peer::Unknown,
                false => Peer::Missing,
            },
        )
    }

    fn other_cm_id(&self, site: Site<'_>, id: &CmId) -> Option<(Site<'a>, &'a CmId)> {
        only(
            self.cm_ids.get(&id.peer.zip(id.source)?)?.iter().copied(),
            |it| it.0.host == site.host,
        )
    }

    /// An iWARP QP does not know its peer's number, and the two cm_ids do.
    fn through_cm_ids(&self, site: Site<'_>, qp: Object<'_>) -> Option<Peer<'a>> {
        let (site, id) = self.other_cm_id(site, self.cm_id_of.get(&qp.identity())?)?;
        Some(Peer::Live(Object::Qp(site, site.device.look.qp(id.qpn?)?)))
    }

    fn other_connect(&self, host: usize, ours: &Record) -> Option<Peer<'a>> {
        let (source, peer, port) = connect_key(ours)?;
        let side = |it: &'_ Record| it.figure::<String>("side");
        let numbers_agree = |one: &Record, other: &Record| {
            one.peer_qpn.zip(other.qpn).is_none_or(|it| it.0 == it.1)
        };
        let fitting = self
            .connects
            .get(&(peer, source, port))?
            .iter()
            .filter(|(_, it)| {
                (it.time - ours.time).abs() <= CONNECT_SECONDS
                    && side(it) != side(ours)
                    && numbers_agree(it, ours)
                    && numbers_agree(ours, it)
            });
        let (host, fault) =
            *fitting.min_by_key(|(at, it)| (*at != host, (it.time - ours.time).abs()))?;
        Some(Peer::Past {
            host,
            closing: None,
            fault: Some(fault),
        })
    }

    fn other_qp(&self, ours: Object<'a>, address: Ipv6Addr, qpn: u32) -> Option<Peer<'a>> {
        let host = ours.process().host;
        let sites = self.sites_at(address).iter().copied();
        let numbered = sites
            .clone()
            .filter_map(|site| Some((site, site.device.look.qp(qpn)?)));
        let connected = numbered.clone().filter(|&(site, qp)| {
            let is_old_enough = !matches!(ours, Object::Record(_, record) if !site.had(qp, record));
            is_old_enough && self.are_connected(ours, Object::Qp(site, qp))
        });
        if let Some((site, qp)) = only(connected, |it| it.0.host == host) {
            return Some(Peer::Live(Object::Qp(site, qp)));
        }
        self.in_history(ours, qpn).or_else(|| {
            // What is there now tells nothing of a QP that has itself gone.
            ours.site()?;
            let site = only(sites, |it| it.host == host)?;
            match site.device.look.qp(qpn) {
                Some(qp) => Some(Peer::Stranger(site, qp)),
                None => site.device.is_whole().then_some(Peer::Absent(site)),
            }
        })
    }

    /// QPNs are used again, so of the records that fit, those nearest in time count.
    fn in_history(&self, ours: Object<'a>, qpn: u32) -> Option<Peer<'a>> {
        let fitting = self
            .by_numbers
            .get(&(qpn, ours.qpn()?))?
            .iter()
            .copied()
            .filter(|&(host, record)| {
                let is_new_enough = !matches!(ours, Object::Qp(site, qp) if !site.had(qp, record));
                is_new_enough && self.are_connected(ours, Object::Record(host, record))
            });
        let time_ms = match ours {
            Object::Record(_, record) => record.time_ms(),
            _ => ours.site()?.time_ms,
        };
        let distance = |it: &(usize, &Record)| (it.1.time_ms() - time_ms).abs();
        let (host, nearest) = fitting.clone().min_by_key(distance)?;
        let nearest_of = |is_fault: bool| {
            let alike = |it: &(usize, &Record)| {
                (it.0, it.1.owner, it.1.kind.is_some()) == (host, nearest.owner, is_fault)
            };
            fitting
                .clone()
                .filter(alike)
                .min_by_key(distance)
                .map(|it| it.1)
        };
        Some(Peer::Past {
            host,
            closing: nearest_of(false),
            fault: nearest_of(true),
        })
    }
}

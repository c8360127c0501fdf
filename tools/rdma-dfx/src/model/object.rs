// SPDX-License-Identifier: GPL-2.0

//! References into a snapshot, each of which knows where its object is.

use std::{
    hash::{Hash, Hasher},
    net::Ipv6Addr,
    ops::Deref,
};

use super::{
    device::{gid_of, Device, Port},
    history::{ClosedQp, Fault, Record},
    host::{Host, HostId, ProcessState},
    name::{text, Name},
    objects::{CmId, Cq, Owner, NOBODY},
    process::{Identity, ANONYMOUS},
    qp::{id_on_port, Qp, GSI_QPN},
    setup::Limits,
};

/// Something of a host's: a device, or a record of its history.
pub struct OnHost<'a, T> {
    pub host: &'a Host,
    pub item: &'a T,
}

/// An object on a device.
pub struct OnDevice<'a, T> {
    pub device: DeviceRef<'a>,
    pub item: &'a T,
}

macro_rules! acts_as_reference {
    ($($reference:ident)+) => {$(
        impl<T> Clone for $reference<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $reference<'_, T> {}

        impl<T> Deref for $reference<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                self.item
            }
        }
    )+};
}

acts_as_reference!(OnHost OnDevice);

impl<T> PartialEq for OnHost<'_, T> {
    /// Whether the two lead to the same thing.
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.item, other.item)
    }
}

/// A device, with its host.
pub type DeviceRef<'a> = OnHost<'a, Device>;
/// A fault, with its host.
pub type FaultRef<'a> = OnHost<'a, Fault>;
/// The note of a closed QP, with its host.
pub type ClosedRef<'a> = OnHost<'a, ClosedQp>;
/// A process that exists, with its host.
pub type ProcessRef<'a> = OnHost<'a, ProcessState>;
/// A QP, with its device.
pub type QpRef<'a> = OnDevice<'a, Qp>;
/// A CQ, with its device.
pub type CqRef<'a> = OnDevice<'a, Cq>;
/// A cm_id, with its device.
pub type CmIdRef<'a> = OnDevice<'a, CmId>;
/// A port, with its device.
pub type PortRef<'a> = OnDevice<'a, Port>;
/// The limits of a process, with its host.
pub type LimitsRef<'a> = OnHost<'a, Limits>;

impl Host {
    /// The device that a record means by a name, unless several network namespaces have one.
    pub fn device_named(&self, name: &str) -> Option<DeviceRef<'_>> {
        let has_name = |device: &DeviceRef<'_>| device.link.kernel_name().as_str() == name;
        let mut named = self.each(&self.devices).filter(has_name);
        named.next().filter(|_| named.next().is_none())
    }

    /// References to some things of this host's.
    pub fn each<'a, T>(&'a self, items: &'a [T]) -> impl Iterator<Item = OnHost<'a, T>> + Clone {
        items.iter().map(move |item| OnHost { host: self, item })
    }
}

impl<'a> DeviceRef<'a> {
    /// A reference to one of its objects.
    pub fn with<T>(self, item: &'a T) -> OnDevice<'a, T> {
        OnDevice { device: self, item }
    }

    /// Its QPs.
    pub fn each_qp(self) -> impl Iterator<Item = QpRef<'a>> + Clone {
        self.item.qps.iter().map(move |qp| self.with(qp))
    }

    /// Its ports.
    pub fn each_port(self) -> impl Iterator<Item = PortRef<'a>> + Clone {
        self.item.link.ports.iter().map(move |port| self.with(port))
    }

    /// Its QP with this id.
    pub fn find_qp(self, id: u32) -> Option<QpRef<'a>> {
        Some(self.with(self.item.qp(id)?))
    }

    /// The time this long before it was read.
    pub fn ago(self, ms: u64) -> i64 {
        self.time_ms.unwrap_or(0).saturating_sub_unsigned(ms)
    }
}

impl QpRef<'_> {
    /// The time this long before it was read.
    pub fn ago(self, ms: u64) -> i64 {
        self.device.ago(ms.saturating_add(self.lag_ms))
    }

    /// When it was made, or when the module found it.
    pub fn born_ms(self) -> Option<i64> {
        self.now.watched_ms.peek().map(|&ms| self.ago(ms))
    }

    /// Whether its counts are known to go back to when it was made.
    pub fn is_counted_from_birth(self) -> bool {
        /// The module finds all the older QPs of a device within this time.
        const SEARCH_MS: i64 = 1_000;

        // Only a device that is younger than the module has its counters.
        let is_device_younger = self.device.counter("rx_drop_no_qp").peek().is_some();
        let oldest = self.device.find_qp(id_on_port(GSI_QPN, self.port));
        let ages = oldest.and_then(QpRef::born_ms).zip(self.born_ms());
        is_device_younger
            || ages.is_some_and(|(oldest, own)| own > oldest.saturating_add(SEARCH_MS))
    }

    /// Whether it can have existed at this time. Otherwise another QP had its number then.
    pub fn existed_at(self, time_ms: i64) -> bool {
        /// The QP's clock is in ticks, and is read a moment apart from the wall clock.
        const SLACK_MS: i64 = 100;

        self.born_ms()
            .is_none_or(|born_ms| born_ms <= time_ms + SLACK_MS)
    }
}

/// A process, or a part of the kernel, on one of the hosts.
#[derive(Clone, Copy)]
pub struct Process<'a> {
    pub host: &'a Host,
    pub owner: &'a Owner,
}

impl<'a> Process<'a> {
    /// Its state, if it still exists. A process of another name may have got its pid since.
    pub fn state(self) -> Option<ProcessRef<'a>> {
        let item = self.host.processes.peek()?.get(&self.owner.pid?)?;
        (item.owner == *self.owner).then_some(OnHost {
            host: self.host,
            item,
        })
    }

    /// Whether the kernel is known to have killed it for lack of memory.
    pub fn was_killed_for_memory(self) -> bool {
        self.owner
            .pid
            .is_some_and(|pid| self.host.killed_for_memory.contains(&pid))
    }

    /// Its job, rank and container, as far as they are known.
    pub fn identity(self) -> &'a Identity {
        self.state()
            .map_or(&ANONYMOUS, |state| &state.item.identity)
    }

    /// Whether it stands for a device or a host, and not for a user of RDMA.
    pub fn is_nobody(self) -> bool {
        *self.owner == NOBODY
    }

    fn key(&self) -> (HostId, &Owner) {
        (self.host.id, self.owner)
    }
}

impl PartialEq for Process<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Process<'_> {}

impl Hash for Process<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.host.id, self.owner.pid).hash(state);
    }
}

/// What tells an object from every other of its snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(usize);

/// Anything that a finding can be about.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    Host(&'a Host),
    Process(ProcessRef<'a>),
    Device(DeviceRef<'a>),
    Port(PortRef<'a>),
    Limits(LimitsRef<'a>),
    Qp(QpRef<'a>),
    Cq(CqRef<'a>),
    CmId(CmIdRef<'a>),
    Fault(FaultRef<'a>),
    Closed(ClosedRef<'a>),
}

impl<'a> Object<'a> {
    /// Its device, unless it is a record or a host.
    pub fn device(self) -> Option<DeviceRef<'a>> {
        match self {
            Self::Device(device)
            | Self::Port(OnDevice { device, .. })
            | Self::Qp(OnDevice { device, .. })
            | Self::Cq(OnDevice { device, .. })
            | Self::CmId(OnDevice { device, .. }) => Some(device),
            Self::Host(_)
            | Self::Process(_)
            | Self::Limits(_)
            | Self::Fault(_)
            | Self::Closed(_) => None,
        }
    }

    /// Its record, if it is of the history.
    pub fn record(self) -> Option<&'a Record> {
        match self {
            Self::Fault(fault) => Some(&fault.item.record),
            Self::Closed(closed) => Some(&closed.item.record),
            _ => None,
        }
    }

    /// Its host and its owner.
    pub fn process(self) -> Process<'a> {
        let (host, owner) = match self {
            Self::Host(host) | Self::Device(OnHost { host, .. }) => (host, &NOBODY),
            Self::Process(process) => (process.host, &process.item.owner),
            Self::Port(port) => (port.device.host, &NOBODY),
            Self::Limits(limits) => (limits.host, &limits.item.owner),
            Self::Qp(qp) => (qp.device.host, &qp.item.common.owner),
            Self::Cq(cq) => (cq.device.host, &cq.item.common.owner),
            Self::CmId(cm_id) => (cm_id.device.host, &cm_id.item.common.owner),
            Self::Fault(fault) => (fault.host, &fault.item.record.owner),
            Self::Closed(closed) => (closed.host, &closed.item.record.owner),
        };
        Process { host, owner }
    }

    /// Its host.
    pub fn host(self) -> &'a Host {
        self.process().host
    }

    /// The name of its device. A record has the name that the device had then.
    pub fn device_name(self) -> Option<&'a str> {
        match self.record() {
            Some(record) => text(&record.device),
            None => self.device().map(|it| it.item.name()).map(Name::as_str),
        }
    }

    /// The number of its QP.
    pub fn qpn(self) -> Option<u32> {
        match self {
            Self::Qp(qp) => Some(qp.qpn),
            Self::CmId(cm_id) => cm_id.qpn,
            _ => self.record()?.qpn,
        }
    }

    /// The address that it has for its other end.
    pub fn peer_address(self) -> Option<Ipv6Addr> {
        match self {
            Self::Qp(qp) => qp.known_path().peer,
            Self::CmId(cm_id) => cm_id.peer.map(|peer| gid_of(peer.ip())),
            _ => self.record()?.peer,
        }
    }

    /// The QPN that it has for its other end.
    pub fn peer_qpn(self) -> Option<u32> {
        match self {
            Self::Qp(qp) => qp.peer_qpn,
            _ => self.record()?.peer_qpn,
        }
    }

    /// Its identity. No two objects of a snapshot overlap in memory.
    pub fn id(self) -> ObjectId {
        ObjectId(match self {
            Self::Host(host) => (&raw const *host).addr(),
            Self::Process(process) => (&raw const *process.item).addr(),
            Self::Device(device) => (&raw const *device.item).addr(),
            Self::Port(port) => (&raw const *port.item).addr(),
            Self::Limits(limits) => (&raw const *limits.item).addr(),
            Self::Qp(qp) => (&raw const *qp.item).addr(),
            Self::Cq(cq) => (&raw const *cq.item).addr(),
            Self::CmId(cm_id) => (&raw const *cm_id.item).addr(),
            Self::Fault(fault) => (&raw const *fault.item).addr(),
            Self::Closed(closed) => (&raw const *closed.item).addr(),
        })
    }
}

/// What is known of an object's other end.
#[derive(Clone, Copy)]
pub enum Peer<'a> {
    /// There is no one other end, or its host has nothing about it.
    Unknown,
    /// No host that we know of has it.
    Missing,
    /// Its device has no QP of that number.
    Absent(DeviceRef<'a>),
    /// A QP has that number, and is not connected to ours.
    Stranger(QpRef<'a>),
    /// It exists, as a QP or a cm_id.
    Live(Object<'a>),
    /// Only its host's history has it, by one or both of these.
    Past {
        closed: Option<ClosedRef<'a>>,
        fault: Option<FaultRef<'a>>,
    },
}

impl<'a> Peer<'a> {
    /// The object that tells most about it.
    pub fn object(self) -> Option<Object<'a>> {
        match self {
            Self::Live(object) => Some(object),
            Self::Stranger(qp) => Some(Object::Qp(qp)),
            Self::Past { closed, fault } => fault.map(Object::Fault).or(closed.map(Object::Closed)),
            Self::Unknown | Self::Missing | Self::Absent(_) => None,
        }
    }

    /// Its owner, if that has a name or a number.
    pub fn process(self) -> Option<Process<'a>> {
        Some(self.object()?.process()).filter(|process| !process.is_nobody())
    }

    /// The QP that is connected to ours, if that exists.
    pub fn qp(self) -> Option<QpRef<'a>> {
        match self {
            Self::Live(Object::Qp(qp)) => Some(qp),
            _ => None,
        }
    }

    /// The note that it left, if it has closed.
    pub fn closed(self) -> Option<ClosedRef<'a>> {
        match self {
            Self::Past { closed, .. } => closed,
            _ => None,
        }
    }
}

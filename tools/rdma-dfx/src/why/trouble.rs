// SPDX-License-Identifier: GPL-2.0

//! One thing that is wrong with one object, before anybody is blamed for it.

use std::net::Ipv6Addr;

use crate::model::{
    history::Record,
    host::{gid_of, Device},
    name::Name,
    objects::{CmId, Cq, Owner},
    qp::Qp,
};
use diag::{
    cause::{Cause, Detail},
    connection::CmWait,
    fault::FaultKind,
    wait::SendWait,
    words::Word,
};

/// The cause of a send queue that has not moved, on a device that cannot tell what it waits for.
pub const NO_PROGRESS: &str = "no_progress";

/// Documentation/tool.md defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// One of the kinds of fault, of which a later module may have more.
    Fault(Name),
    QpStuck,
    QpWaiting,
    ProcessStopped,
    CqUnpolled,
    CmWaiting,
    GsiFailed,
    PacketLoss,
    PacketsDropped,
    Unreadable,
}

impl Kind {
    pub fn name(self) -> Name {
        Name::new(match self {
            Self::Fault(name) => return name,
            Self::QpStuck => "qp_stuck",
            Self::QpWaiting => "qp_waiting",
            Self::ProcessStopped => "process_stopped",
            Self::CqUnpolled => "cq_unpolled",
            Self::CmWaiting => "cm_waiting",
            Self::GsiFailed => "gsi_failed",
            Self::PacketLoss => "packet_loss",
            Self::PacketsDropped => "packets_dropped",
            Self::Unreadable => "unreadable",
        })
    }

    pub fn fault(self) -> Option<FaultKind> {
        match self {
            Self::Fault(name) => name.word(),
            _ => None,
        }
    }

    /// Whether something waits now, and may go on to wait for ever.
    pub fn is_hang(self) -> bool {
        matches!(
            self,
            Self::QpStuck | Self::QpWaiting | Self::CqUnpolled | Self::CmWaiting
        )
    }
}

/// A process, or a part of the kernel, on one of the hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Process {
    pub host: usize,
    pub owner: Owner,
}

/// A device that one of the hosts has now.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub host: usize,
    pub device: &'a Device,
    /// When it was looked at, in milliseconds since 1970.
    pub time_ms: i64,
}

impl Site<'_> {
    pub fn ago(&self, ms: u64) -> i64 {
        self.time_ms.saturating_sub_unsigned(ms)
    }

    /// Whether a QP was there at the time of a record, and so is the one that has its number.
    pub fn had(&self, qp: &Qp, record: &Record) -> bool {
        self.ago(qp.now.watched_ms) <= record.time_ms() + 600
    }
}

/// An object, or what the history has of one.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    Qp(Site<'a>, &'a Qp),
    Cq(Site<'a>, &'a Cq),
    CmId(Site<'a>, &'a CmId),
    Device(Site<'a>),
    /// The number is the host's.
    Record(usize, &'a Record),
}

impl<'a> Object<'a> {
    pub fn site(&self) -> Option<Site<'a>> {
        match *self {
            Self::Qp(site, _) | Self::Cq(site, _) | Self::CmId(site, _) | Self::Device(site) => {
                Some(site)
            }
            Self::Record(..) => None,
        }
    }

    pub fn process(&self) -> Process {
        let (host, owner) = match *self {
            Self::Qp(site, it) => (site.host, it.common.owner),
            Self::Cq(site, it) => (site.host, it.common.owner),
            Self::CmId(site, it) => (site.host, it.common.owner),
            Self::Device(site) => (site.host, Owner::default()),
            Self::Record(host, it) => (host, it.owner),
        };
        Process { host, owner }
    }

    pub fn device(&self) -> Option<Name> {
        match self {
            Self::Record(_, record) => record.device,
            _ => self.site().map(|it| it.device.name()),
        }
    }

    pub fn qpn(&self) -> Option<u32> {
        match self {
            Self::Qp(_, qp) => Some(qp.qpn),
            Self::CmId(_, id) => id.qpn,
            Self::Record(_, record) => record.qpn,
            Self::Cq(..) | Self::Device(_) => None,
        }
    }

    /// The address and the QPN that it has for its other end.
    pub fn aim(&self) -> (Option<Ipv6Addr>, Option<u32>) {
        match self {
            Self::Qp(_, qp) => (qp.peer, qp.peer_qpn),
            Self::CmId(_, id) => (id.peer.map(|it| gid_of(it.ip())), None),
            Self::Record(_, record) => (record.peer, record.peer_qpn),
            Self::Cq(..) | Self::Device(_) => (None, None),
        }
    }

    /// What tells it from every other object.
    pub fn identity(&self) -> usize {
        match *self {
            Self::Qp(_, it) => (&raw const *it).addr(),
            Self::Cq(_, it) => (&raw const *it).addr(),
            Self::CmId(_, it) => (&raw const *it).addr(),
            Self::Device(site) => (&raw const *site.device).addr(),
            Self::Record(_, it) => (&raw const *it).addr(),
        }
    }
}

/// What is known of the other end.
#[derive(Clone, Copy)]
pub enum Peer<'a> {
    /// There is no one other end, or its host has nothing about it.
    Unknown,
    /// No host that we know of has it.
    Missing,
    /// Its device has no QP of that number.
    Absent(Site<'a>),
    /// A QP has that number, and is not connected to ours.
    Stranger(Site<'a>, &'a Qp),
    /// It exists, as a QP or a cm_id.
    Live(Object<'a>),
    /// Only its host's history has it, by one or both of these.
    Past {
        host: usize,
        closing: Option<&'a Record>,
        fault: Option<&'a Record>,
    },
}

impl<'a> Peer<'a> {
    pub fn object(&self) -> Option<Object<'a>> {
        match *self {
            Self::Live(object) => Some(object),
            Self::Stranger(site, qp) => Some(Object::Qp(site, qp)),
            Self::Past {
                host,
                closing,
                fault,
            } => Some(Object::Record(host, fault.or(closing)?)),
            Self::Unknown | Self::Missing | Self::Absent(_) => None,
        }
    }

    /// Its owner, if that has a name or a number.
    pub fn process(&self) -> Option<Process> {
        Some(self.object()?.process()).filter(|it| it.owner != Owner::default())
    }
}

#[derive(Clone, Copy)]
pub struct Trouble<'a> {
    pub object: Object<'a>,
    pub kind: Kind,
    pub cause: Option<Name>,
    pub detail: Option<Name>,
    /// When it began, in milliseconds since 1970.
    pub began_ms: i64,
    /// When it was last known to go on. For a failure, that is when it began.
    pub seen_ms: i64,
    /// How many packets, or finished QPs, stand behind the verdict.
    pub count: u64,
    pub peer: Peer<'a>,
}

impl<'a> Trouble<'a> {
    pub fn new(
        object: Object<'a>,
        kind: Kind,
        cause: impl Into<Option<Name>>,
        began_ms: i64,
    ) -> Self {
        Self {
            object,
            kind,
            cause: cause.into(),
            detail: None,
            began_ms,
            seen_ms: object.site().map_or(began_ms, |it| it.time_ms),
            count: 0,
            peer: Peer::Unknown,
        }
    }

    pub fn has_cause(&self, cause: &str) -> bool {
        self.cause.is_some_and(|it| it.as_str() == cause)
    }

    pub fn is(&self, kind: FaultKind) -> bool {
        self.kind.fault() == Some(kind)
    }

    /// What its send queue waits for, or did until it was given up.
    pub fn wait(&self) -> Option<SendWait> {
        let has_one = self.kind == Kind::QpStuck || self.is(FaultKind::QpAbandoned);
        self.cause.filter(|_| has_one)?.word()
    }

    /// Why its QP has failed.
    pub fn failure(&self) -> Option<Cause> {
        self.cause.filter(|_| self.is(FaultKind::QpFailed))?.word()
    }

    fn qp_detail(&self) -> Option<Detail> {
        self.detail?.word()
    }

    /// The number of the QP at the other end.
    pub fn peer_qpn(&self) -> Option<u32> {
        self.object.aim().1.or_else(|| self.peer.object()?.qpn())
    }

    /// Whether its peer has answered that it has no receive.
    pub fn is_starved(&self) -> bool {
        let is_rnr =
            self.wait() == Some(SendWait::Rnr) || self.failure() == Some(Cause::RnrRetryExceeded);
        match self.qp_detail() {
            Some(detail) => detail == Detail::PeerNotReady,
            None => is_rnr,
        }
    }

    /// Whether it waits, or has waited in vain, for any answer at all.
    pub fn is_unanswered(&self) -> bool {
        use Detail::{LargerThanAcked, NeverAnswered, PeerWentSilent};
        use SendWait::{Ack, Fence, RdAtomic, Window};

        let wants_answer = matches!(self.wait(), Some(Ack | Fence | RdAtomic | Window))
            || self.failure() == Some(Cause::RetryExceeded)
            || self.has_cause(NO_PROGRESS);
        wants_answer
            && matches!(
                self.qp_detail(),
                None | Some(NeverAnswered | PeerWentSilent | LargerThanAcked)
            )
    }

    /// Whether its peer has refused a request, and so knows the reason.
    pub fn is_refused(&self) -> bool {
        use Cause::{RemoteAccess, RemoteInvalidRequest, RemoteOperation};
        matches!(
            self.failure(),
            Some(RemoteAccess | RemoteInvalidRequest | RemoteOperation)
        )
    }

    /// Whether the reason may well lie at the other end.
    pub fn needs_peer(&self) -> bool {
        self.is_starved()
            || self.is_unanswered()
            || self.is_refused()
            || self.kind == Kind::QpWaiting
            || self.kind == Kind::CmWaiting && self.has_cause(CmWait::Peer.word())
    }
}

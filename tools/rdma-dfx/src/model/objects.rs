// SPDX-License-Identifier: GPL-2.0

//! The objects around QPs, with what a rule or a metric needs of each.

use std::{
    fmt::{self, Display, Formatter},
    net::SocketAddr,
};

use serde::{Deserialize, Serialize};

use super::{fact::Fact, name::Name};

/// Who has made an object. A part of the kernel has only a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Owner {
    pub pid: Option<u32>,
    pub comm: Option<Name>,
}

/// The owner of what belongs to a device or a host.
pub static NOBODY: Owner = Owner {
    pid: None,
    comm: None,
};

impl Display for Owner {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.comm, self.pid) {
            (Some(comm), Some(pid)) => write!(f, "{comm} (pid {pid})"),
            (Some(comm), None) => comm.fmt(f),
            (None, Some(pid)) => write!(f, "pid {pid}"),
            (None, None) => f.write_str("an unknown process"),
        }
    }
}

/// What every kind of object has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Common {
    pub owner: Owner,
    /// The core's id of its context. A kernel object has none.
    pub context: Option<u32>,
}

/// A completion queue.
#[derive(Clone, Debug, Default)]
pub struct Cq {
    pub common: Common,
    pub id: u32,
    pub ring: Fact<CqRing>,
    /// The ring at an earlier look.
    pub before: Fact<CqRing>,
    pub arming: Fact<Arming>,
}

/// How far a CQ has been polled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CqRing {
    /// The completions that are not yet polled.
    pub used: u32,
    pub consumer: u32,
}

/// Which completion would make a CQ raise an event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arming {
    None,
    Next,
    /// Only a message that its sender has marked would, or an error.
    Solicited,
}

/// A receive queue that QPs share.
#[derive(Clone, Debug, Default)]
pub struct Srq {
    pub id: u32,
    /// The receives that are posted and not consumed.
    pub left: Fact<u32>,
}

/// One end of an rdma_cm connection, or a listener.
#[derive(Clone, Debug, Default)]
pub struct CmId {
    pub common: Common,
    pub id: u32,
    pub qpn: Option<u32>,
    pub source: Option<SocketAddr>,
    pub peer: Option<SocketAddr>,
    pub stage: Stage,
    /// Whose turn it is in the handshake, if one is under way.
    pub turn: Fact<Option<Turn>>,
    /// Whether it was read once more after a pause.
    pub second_look: Fact<()>,
}

/// The part of a cm_id's state that matters to us.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    Listening,
    /// It is connecting or connected, which the core does not tell apart.
    Connecting,
    Disconnected,
    #[default]
    Other,
}

/// Whom a handshake waits for, in the module's word, and for how long it has.
#[derive(Clone, Debug)]
pub struct Turn {
    pub wait: Name,
    pub ms: u64,
}

/// A process's handle on a device.
#[derive(Clone, Debug, Default)]
pub struct UserContext {
    pub common: Common,
    pub pinned_bytes: Fact<u64>,
    /// How many objects it has made through DEVX, if the module has told.
    pub devx_objs: Option<u32>,
}

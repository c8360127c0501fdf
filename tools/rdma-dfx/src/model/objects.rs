// SPDX-License-Identifier: GPL-2.0

//! The objects around QPs, with the attributes that a finding or a metric needs.

use std::{
    fmt::{self, Display, Formatter},
    net::SocketAddr,
};

use super::{
    field::{FromFields, Key, Value},
    name::Name,
};

/// Who has made an object. A part of the kernel has only a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub pid: Option<u32>,
    pub comm: Option<Name>,
}

impl Display for Owner {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.comm, self.pid) {
            (Some(comm), Some(pid)) => write!(f, "{comm} (pid {pid})"),
            (Some(comm), None) => comm.fmt(f),
            (None, Some(pid)) => write!(f, "pid {pid}"),
            (None, None) => f.write_str("an unknown process"),
        }
    }
}

/// What every kind of object has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Common {
    pub device: Option<Name>,
    pub owner: Owner,
    /// The core's id of its context. A kernel object has none.
    pub context: Option<u32>,
}

impl FromFields for Common {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Core(b"ifname") => self.device = Some(value.name()?),
            Key::Core(b"pid") => self.owner.pid = Some(value.number()?),
            Key::Core(b"comm") => self.owner.comm = Some(value.name()?),
            Key::Core(b"ctxn") | Key::Driver(b"ctxn") => self.context = Some(value.number()?),
            _ => {}
        }
        Some(())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cq {
    pub common: Common,
    pub id: u32,
    /// The completions that are not yet polled.
    pub used: u32,
    pub consumer: u32,
    pub is_armed: bool,
    /// An earlier look found it armed, with the same completion first.
    pub is_neglected: bool,
}

impl Cq {
    /// Whether a process may be asleep on it, although it holds a completion.
    pub fn may_have_missed_event(&self) -> bool {
        self.is_armed && self.used > 0 && self.common.context.is_some()
    }
}

impl FromFields for Cq {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Core(b"cqn") => self.id = value.number()?,
            Key::Driver(b"cq_used") => self.used = value.number()?,
            Key::Driver(b"cq_ci") => self.consumer = value.number()?,
            Key::Driver(b"armed") => self.is_armed = value.number::<u32>()? != 0,
            _ => self.common.set(key, value)?,
        }
        Some(())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Srq {
    pub common: Common,
    pub id: u32,
    pub used: Option<u32>,
}

impl FromFields for Srq {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Core(b"srqn") => self.id = value.number()?,
            Key::Driver(b"srq_used") => self.used = Some(value.number()?),
            _ => self.common.set(key, value)?,
        }
        Some(())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CmId {
    pub common: Common,
    pub id: u32,
    pub qpn: Option<u32>,
    pub source: Option<SocketAddr>,
    pub peer: Option<SocketAddr>,
    pub wait: Option<Name>,
    pub state_ms: u64,
}

impl FromFields for CmId {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Core(b"cm-idn") => self.id = value.number()?,
            Key::Core(b"lqpn") => self.qpn = Some(value.number()?),
            Key::Core(b"src-addr") => self.source = value.parsed(),
            Key::Core(b"dst-addr") => self.peer = value.parsed(),
            Key::Driver(b"cm_wait") => self.wait = value.verdict()?,
            Key::Driver(b"state_ms") => self.state_ms = value.milliseconds()?,
            _ => self.common.set(key, value)?,
        }
        Some(())
    }
}

/// A process's handle on a device.
#[derive(Clone, Copy, Debug, Default)]
pub struct UserContext {
    pub common: Common,
    pub pinned_bytes: Option<u64>,
}

impl FromFields for UserContext {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Driver(b"pinned_bytes") => self.pinned_bytes = Some(value.number()?),
            _ => self.common.set(key, value)?,
        }
        Some(())
    }
}

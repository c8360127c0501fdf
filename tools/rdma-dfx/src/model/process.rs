// SPDX-License-Identifier: GPL-2.0

//! Who a process is within its job, and what its threads were seen to do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{fact::Fact, name::Name, qp::too_soon};

/// What a process's launcher and its container runtime call it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Identity {
    pub job: Option<Name>,
    pub rank: Option<u32>,
    /// The first 12 digits of its container's id.
    pub container: Option<Name>,
}

/// The identity of a process of which nothing is known.
pub static ANONYMOUS: Identity = Identity {
    job: None,
    rank: None,
    container: None,
};

impl Identity {
    /// Whether a launcher has started it as a part of a job.
    pub fn is_launched(&self) -> bool {
        self.job.is_some() || self.rank.is_some()
    }
}

/// What a thread is in at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// It is on a CPU or waits for one, whether it polls or computes.
    Running,
    /// It reads a completion channel.
    Completion,
    /// It reads rdma_cm's event channel.
    Connection,
    /// It is in `poll`, `select` or `epoll_wait`.
    Descriptors,
    Sleep,
    PipeWrite,
    PipeRead,
    Terminal,
    Socket,
    FileLock,
    /// It opens, reads or writes a file, or is in any other wait that no signal ends.
    File,
    /// It waits on a futex: for a mutex, a condition variable or another thread's end.
    Lock,
    Child,
    #[serde(other)]
    Other,
}

/// What one thread was seen to do.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Thread {
    pub tid: u32,
    /// Whether it is the main thread, or has made an RDMA object.
    pub is_leading: bool,
    /// How often it was found in each call.
    pub seen: BTreeMap<Call, u32>,
    /// How many of the sleeps that it was found in went on for another 30 ms or so.
    pub long_sleeps: u32,
    /// The kernel function in which it last slept, and the descriptor that it had passed.
    pub function: Option<Name>,
    pub fd: Option<u32>,
    /// How often it went to sleep meanwhile.
    pub wakes: u32,
    /// How often its place in user space was sampled, and how often that was in an RDMA library.
    pub samples: u32,
    pub rdma_samples: u32,
}

impl Thread {
    /// The call in which it was found most often.
    pub fn usual(&self) -> Call {
        let most = self.seen.iter().max_by_key(|&(_, count)| count);
        most.map_or(Call::Other, |(&call, _)| call)
    }

    /// The share of the time that it spent in a call, from 0 to 1.
    pub fn share(&self, call: Call) -> f64 {
        self.share_of(self.seen.get(&call).copied().unwrap_or(0))
    }

    /// The share of the time that so many glances stand for.
    pub fn share_of(&self, glances: u32) -> f64 {
        let all: f64 = self.seen.values().copied().map(f64::from).sum();
        f64::from(glances) / all.max(1.0)
    }
}

/// What a process was seen to do, up to the latest look.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Behaviour {
    /// For how long it was observed. It is 0 after a single glance.
    pub observed_ms: u32,
    /// Its completion channels. They are counted only if a thread may be waiting for one.
    pub channels: u32,
    /// The threads that matter most, beginning with the main one.
    pub threads: Vec<Thread>,
}

/// How many objects of each kind a process had at one look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Census {
    pub time_ms: i64,
    pub qps: u32,
    pub cqs: u32,
    pub cm_ids: u32,
    /// They are counted only on a device that has [`Census::MANY`].
    pub mrs: u32,
}

impl Census {
    /// With fewer objects of a kind, nobody suspects a leak.
    pub const MANY: u32 = 1000;
}

impl Fact<Behaviour> {
    /// The same, if the process was observed for at least this long.
    pub fn over(&self, least_ms: u32) -> Fact<&Behaviour> {
        Fact::derive(|| {
            let behaviour = self.get()?;
            match behaviour.observed_ms {
                ms if ms >= least_ms => Ok(behaviour),
                ms => Err(too_soon((least_ms - ms).into())),
            }
        })
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What a process does, and whether that is waiting for the network, from its threads and its CQs.

use super::{
    fact::Fact,
    jobs::Member,
    object::{CqRef, Object},
    objects::Arming,
    process::{Behaviour, Call, Thread},
    psn::distance,
};
use diag::verbs::{QpState, QpType};

/// A thread that runs for this share of the time is doing more than waking up.
const BUSY: f64 = 0.3;

/// Even an interpreter that polls is found in an RDMA library within this many samples.
const ENOUGH_SAMPLES: u32 = 150;

/// A thread that wakes this often in a second may be pausing between two polls.
const NAPS_PER_SECOND: u64 = 3;

/// What a thread does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doing {
    Polls,
    Computes,
    /// It does one of those two, and there are too few samples to tell which.
    Runs,
    Naps,
    In(Call),
}

impl Doing {
    fn of(thread: &Thread, observed_ms: u32) -> Self {
        let (samples, hits) = (thread.samples, thread.rdma_samples);
        let is_busy = thread.share(Call::Running) >= BUSY;
        let naps = matches!(thread.usual(), Call::Sleep | Call::Descriptors | Call::Lock)
            && u64::from(thread.wakes) * 1000 >= NAPS_PER_SECOND * u64::from(observed_ms.max(1000));
        match (is_busy, naps) {
            (true, _) if hits >= 2 && hits >= samples / 200 => Self::Polls,
            (true, _) if samples >= ENOUGH_SAMPLES && hits <= samples / 1000 => Self::Computes,
            (true, _) => Self::Runs,
            (_, true) => Self::Naps,
            _ => Self::In(thread.usual()),
        }
    }

    /// Its word in the JSON.
    pub fn word(self) -> &'static str {
        match self {
            Self::Polls => "polling",
            Self::Computes => "computing",
            Self::Runs | Self::In(Call::Running) => "running",
            Self::Naps | Self::In(Call::Sleep) => "sleep",
            Self::In(Call::Completion) => "completion",
            Self::In(Call::Connection) => "connection",
            Self::In(Call::Descriptors) => "descriptors",
            Self::In(Call::PipeWrite) => "pipe_write",
            Self::In(Call::PipeRead) => "pipe_read",
            Self::In(Call::Terminal) => "terminal",
            Self::In(Call::Socket) => "socket",
            Self::In(Call::FileLock) => "file_lock",
            Self::In(Call::File) => "file",
            Self::In(Call::Lock) => "lock",
            Self::In(Call::Child) => "child",
            Self::In(Call::Other) => "other",
        }
    }
}

/// Whether a process waits for the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waits {
    No,
    Perhaps,
    Surely,
}

/// What a process does.
#[derive(Clone, Copy)]
pub struct Conduct<'a> {
    /// The thread that tells most, and what that does.
    pub thread: &'a Thread,
    pub doing: Doing,
    /// It counts all threads, so another one may be what waits.
    pub waits: Waits,
    /// The completions that it has left in its receive CQs through both looks.
    pub unpolled: u32,
}

impl Conduct<'_> {
    /// Whether its leading thread is taken up by something other than the network and its threads.
    pub fn is_elsewhere(&self) -> bool {
        use Call::{Completion, Connection, Descriptors, Lock};

        match self.doing {
            Doing::Computes => true,
            Doing::In(call) => !matches!(call, Completion | Connection | Descriptors | Lock),
            _ => false,
        }
    }
}

/// The main thread, unless that only waits for the others.
fn leading_thread(behaviour: &Behaviour) -> Option<&Thread> {
    let main = behaviour.threads.first()?;
    let telling = |thread: &&Thread| match thread.usual() {
        Call::PipeWrite | Call::File | Call::FileLock => 0,
        Call::Lock | Call::Other => 5,
        _ if thread.is_leading => 1,
        Call::Running | Call::Completion => 2,
        Call::Sleep => 3,
        Call::Descriptors if behaviour.channels > 0 => 4,
        _ => 6,
    };
    match main.usual() {
        Call::Lock => behaviour.threads.iter().min_by_key(telling),
        _ => Some(main),
    }
}

impl<'a> Member<'a> {
    /// The CQs to which its QPs' messages come.
    fn receive_cqs(&self) -> Vec<CqRef<'a>> {
        let in_use = self
            .qps()
            .filter(|qp| qp.is_connected().peek() == Some(&true));
        let cqs = in_use.filter_map(|qp| Some(qp.device.with(qp.device.item.cq(qp.cq_ids[1]?)?)));
        let mut cqs: Vec<_> = cqs.collect();
        cqs.sort_by_key(|cq| (cq.device.item.name(), cq.id));
        cqs.dedup_by_key(|&mut cq| Object::Cq(cq).id());
        cqs
    }

    /// The completions that wait in those CQs now, if its device tells.
    pub fn unpolled(&self) -> Option<u32> {
        let cqs = self.receive_cqs();
        let each = cqs.iter().filter_map(|cq| Some(cq.ring.peek()?.used));
        each.reduce(u32::saturating_add)
    }

    /// Whether those CQs were seen at both looks.
    pub fn knows_unpolled(&self) -> Fact<()> {
        let gap = self
            .receive_cqs()
            .iter()
            .find_map(|cq| cq.ring.gap().or(cq.before.gap()));
        gap.map_or(Fact::known(()), Fact::missing)
    }

    /// Whether it has left a completion for a message unpolled at either look.
    pub fn has_had_unpolled(&self) -> bool {
        let cqs = self.receive_cqs();
        let mut rings = cqs.iter().flat_map(|cq| [cq.ring.peek(), cq.before.peek()]);
        rings.any(|ring| ring.is_some_and(|ring| ring.used > 0))
    }

    /// What it does, as far as it was observed.
    pub fn conduct(&self) -> Option<Conduct<'a>> {
        let behaviour = self.process.item.behaviour.peek()?;
        let doing = |thread| Doing::of(thread, behaviour.observed_ms);
        let (lead, cqs) = (leading_thread(behaviour)?, self.receive_cqs());
        let left = |cq: &CqRef<'_>| match cq.ring.peek().zip(cq.before.peek()) {
            Some((now, before)) if now.consumer == before.consumer => now.used.min(before.used),
            _ => 0,
        };
        let is_armed = |cq: &CqRef<'_>| cq.arming.peek().map(|&arming| arming != Arming::None);
        let at_channel = match behaviour.channels {
            0 => Waits::No,
            _ if cqs.iter().any(|cq| is_armed(cq) == Some(true)) => Waits::Surely,
            _ if cqs.is_empty() || cqs.iter().any(|cq| is_armed(cq).is_none()) => Waits::Perhaps,
            _ => Waits::No,
        };
        let waits = |thread: &'a Thread| {
            // Libraries have threads that sleep on descriptors and timers whatever the program does.
            let matters = thread.tid == lead.tid || thread.is_leading || lead.usual() == Call::Lock;
            match doing(thread) {
                Doing::Polls | Doing::In(Call::Completion) => Waits::Surely,
                Doing::Runs => Waits::Perhaps,
                _ if !matters => Waits::No,
                Doing::Naps | Doing::In(Call::Connection) => Waits::Perhaps,
                Doing::In(Call::Descriptors) => at_channel,
                _ => Waits::No,
            }
        };
        // A process with several CQs may be polling one that is empty.
        let polls_none = !cqs.is_empty() && cqs.iter().all(|cq| left(cq) > 0);
        Some(Conduct {
            thread: lead,
            doing: doing(lead),
            waits: match behaviour.threads.iter().map(waits).max()? {
                Waits::Perhaps if polls_none => Waits::No,
                waits => waits,
            },
            unpolled: cqs.iter().map(left).fold(0, u32::saturating_add),
        })
    }

    /// For how long none of its QPs has moved. It is `None` if none of them can.
    pub fn still_for_ms(&self) -> Fact<Option<u64>> {
        Fact::derive(|| {
            let mut least = None;
            for qp in self.qps() {
                let still_ms = qp.still_for_ms();
                // Without the module, a datagram QP tells nothing.
                let is_telling = qp.transport.is_some_and(QpType::is_datagram)
                    && qp.state.peek() == Some(&QpState::ReadyToSend)
                    && still_ms.peek().is_some();
                if is_telling || *qp.is_connected().get()? {
                    let still_ms = *still_ms.get()?;
                    least = Some(least.map_or(still_ms, |ms: u64| ms.min(still_ms)));
                }
            }
            Ok(least)
        })
    }

    /// The request packets in a second that its QPs have sent and accepted between the looks.
    pub fn packet_rate(&self) -> Fact<f64> {
        Fact::derive(|| {
            let mut rate = 0.0;
            for qp in self.qps() {
                let Some(now) = qp.now.psns else { continue };
                let Some(before) = qp.before.get()?.psns else {
                    continue;
                };
                let packets = distance(now.send, before.send).max(0)
                    + distance(now.receive, before.receive).max(0);
                rate += f64::from(packets) * 1000.0 / (*qp.between_looks_ms().get()?).max(1) as f64;
            }
            Ok(rate)
        })
    }
}

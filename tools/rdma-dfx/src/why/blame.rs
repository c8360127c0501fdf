// SPDX-License-Identifier: GPL-2.0

//! One step from a trouble towards its root: to another trouble, or to whom it ends with.

use std::collections::HashMap;

use super::{
    survey::Survey,
    trouble::{Kind, Object, Peer, Process, Trouble, NO_PROGRESS},
};
use crate::model::{history::Record, host::Stop, name::Name, qp::GSI_QPN};
use diag::{
    cause::{Cause, Detail},
    connection::CmReason,
    fault::{DeviceTrouble, FaultKind},
    words::Word,
};

/// A process's own trouble explains what it has left undone only within this time.
const RELATED_MS: i64 = 60_000;

/// Most faults are known only to the second.
const SLACK_MS: i64 = 2_000;

/// Where a chain of troubles ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// The last trouble is its own cause.
    Itself,
    Stopped(Process, Stop),
    /// It has closed its QP, by dying of this signal or by itself.
    Gone(Process, Option<u32>),
    /// It runs and waits for nobody, and does not do its part.
    Idle(Process, Omission),
    /// The waits go round, and this process has started that.
    Circle(Process),
    /// This host's device has lost its link.
    LinkDown(usize, Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Omission {
    Receives,
    Message,
    Connection,
}

impl Root {
    pub fn culprit(self) -> Option<Process> {
        match self {
            Self::Stopped(it, _) | Self::Gone(it, _) | Self::Idle(it, _) | Self::Circle(it) => {
                Some(it)
            }
            Self::Itself | Self::LinkDown(..) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    To(usize),
    End(Root),
}

/// The troubles that may keep one process from doing its part.
#[derive(Clone, Copy, Default)]
struct Excuses {
    hang: Option<usize>,
    /// The first of its last burst of faults.
    fault: Option<usize>,
}

pub struct Blame<'a> {
    survey: &'a Survey<'a>,
    excuses: HashMap<Process, Excuses>,
    /// The failed QPs that explain a trouble beside them: GSI QPs, and those whose CQ was full.
    /// The key is the host, the device and the QPN.
    beside: HashMap<(usize, Option<Name>, Option<u32>), usize>,
}

/// How much a trouble tells of why its connection has broken, from the most to the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Insight {
    /// It has a cause of its own.
    Cause,
    /// It is the end that wanted the connection.
    Complaint,
    Refusal,
    /// It is unanswered, and knows which packets are.
    Pattern,
    Silence,
    Idleness,
    Loss,
}

/// It is `None` if the trouble is with a process, or with no connection.
fn insight(trouble: &Trouble<'_>) -> Option<Insight> {
    let is_active = |fault: &Record| fault.figures().any(|it| it == ("side", "active"));
    Some(match (trouble.kind, trouble.object) {
        (Kind::QpStuck, _) if trouble.is_starved() => return None,
        (Kind::PacketsDropped | Kind::ProcessStopped, _) => return None,
        (Kind::QpWaiting, _) => Insight::Idleness,
        (Kind::PacketLoss, _) => Insight::Loss,
        (Kind::CmWaiting, _) if trouble.needs_peer() => Insight::Complaint,
        (_, Object::Record(_, fault)) if trouble.is(FaultKind::CmFailed) => {
            match trouble.detail.and_then(Name::word) {
                _ if is_active(fault) => Insight::Complaint,
                // Only the listening end knows these two.
                Some(CmReason::NotAccepted | CmReason::NoRoute) => Insight::Cause,
                _ => Insight::Refusal,
            }
        }
        _ if trouble.is_unanswered() => match trouble.detail.and_then(Name::word) {
            Some(Detail::LargerThanAcked) => Insight::Pattern,
            _ => Insight::Silence,
        },
        _ if trouble.is_refused() => Insight::Refusal,
        _ => Insight::Cause,
    })
}

fn is_link_down(trouble: &Trouble<'_>) -> bool {
    match trouble.object {
        // Linux 7.2 leaves rxe's QPs running, and so does most hardware.
        Object::Qp(site, qp) if trouble.kind == Kind::QpStuck => {
            trouble.is_unanswered() && site.device.is_down(qp.port)
        }
        _ if trouble.is(FaultKind::Device) => trouble.has_cause(DeviceTrouble::PortDown.word()),
        _ => trouble.failure() == Some(Cause::LinkDown),
    }
}

impl<'a> Blame<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        let mut blame = Self {
            survey,
            excuses: HashMap::new(),
            beside: HashMap::new(),
        };
        let troubles = survey.troubles.iter().enumerate();
        let mut last_fault_ms: HashMap<Process, i64> = HashMap::new();
        for (_, trouble) in troubles.clone().filter(|it| it.1.kind.fault().is_some()) {
            let last = last_fault_ms
                .entry(trouble.object.process())
                .or_insert(i64::MIN);
            *last = trouble.seen_ms.max(*last);
        }
        for (index, trouble) in troubles {
            let process = trouble.object.process();
            let mut excuses = blame.excuses.get(&process).copied().unwrap_or_default();
            let first = |known: Option<usize>| {
                known
                    .into_iter()
                    .chain([index])
                    .min_by_key(|&it| blame.precedence(it))
            };
            if trouble.kind.is_hang() {
                excuses.hang = first(excuses.hang);
            } else if trouble.kind.fault().is_some()
                && trouble.seen_ms + RELATED_MS >= last_fault_ms[&process]
            {
                excuses.fault = first(excuses.fault);
            }
            if trouble.kind == Kind::GsiFailed || trouble.failure() == Some(Cause::CqOverflow) {
                let place = (process.host, trouble.object.device(), trouble.object.qpn());
                blame.beside.insert(place, index);
            }
            // Parts of the kernel share a name, and serve many unrelated connections.
            if process.owner.pid.is_some() {
                blame.excuses.insert(process, excuses);
            }
        }
        blame
    }

    /// A trouble with a peer that cannot answer comes first, and then the oldest.
    fn precedence(&self, index: usize) -> (bool, bool, i64) {
        let trouble = &self.survey.troubles[index];
        let is_stopped = trouble
            .peer
            .process()
            .and_then(|it| self.survey.world.stop_of(it))
            .is_some();
        let is_hopeless = trouble.needs_peer() && (is_stopped || closing_behind(trouble).is_some());
        (
            !is_hopeless,
            trouble.is(FaultKind::VerbRefused),
            trouble.began_ms,
        )
    }

    pub fn step(&self, index: usize) -> Step {
        let trouble = &self.survey.troubles[index];
        let step = self
            .at_home(trouble)
            .or_else(|| self.at_other_end(index))
            .or_else(|| self.with_peer(trouble));
        step.unwrap_or(Step::End(Root::Itself))
    }

    /// What explains a trouble on its own host.
    fn at_home(&self, trouble: &Trouble<'_>) -> Option<Step> {
        let (process, device) = (trouble.object.process(), trouble.object.device());
        let beside = |qpn| {
            self.beside
                .get(&(process.host, device, qpn))
                .copied()
                .map(Step::To)
        };
        let root = match (trouble.kind, trouble.object) {
            _ if is_link_down(trouble) => Root::LinkDown(process.host, device),
            (Kind::CmWaiting, _) if trouble.needs_peer() => return beside(Some(GSI_QPN)),
            _ if trouble.is(FaultKind::CqOverflow) => return beside(trouble.object.qpn()),
            (Kind::ProcessStopped | Kind::CqUnpolled | Kind::CmWaiting, _) => {
                Root::Stopped(process, self.survey.world.stop_of(process)?)
            }
            (_, Object::Record(_, fault)) if trouble.is(FaultKind::CmFailed) => {
                Root::Gone(process, Some(fault.figure("signal")?))
            }
            (_, Object::Record(_, fault)) => Root::Gone(process, Some(fault.figure("dying_of")?)),
            _ => return None,
        };
        Some(Step::End(root))
    }

    /// The trouble of the same connection that tells more.
    fn at_other_end(&self, index: usize) -> Option<Step> {
        let rank = |index: usize| {
            let trouble = &self.survey.troubles[index];
            Some((insight(trouble)?, trouble.began_ms, index))
        };
        let peer = self.survey.troubles[index].peer;
        let theirs = self.survey.trouble_of(
            peer.object()
                .filter(|_| !matches!(peer, Peer::Stranger(..)))?,
        )?;
        // Two ends that each know their own cause have two faults.
        let ours = rank(index).filter(|it| it.0 != Insight::Cause)?;
        (rank(theirs)? < ours).then_some(Step::To(theirs))
    }

    /// What the process at the other end has done, or left undone.
    fn with_peer(&self, trouble: &Trouble<'_>) -> Option<Step> {
        let other = trouble.peer.process().filter(|_| trouble.needs_peer())?;
        if let Some(closing) = closing_behind(trouble) {
            return Some(self.after_closing(other, closing));
        }
        let stop = self
            .survey
            .world
            .stop_of(other)
            .filter(|_| trouble.peer.object().and_then(|it| it.site()).is_some());
        let excuse = self
            .excuse_for(trouble, other)
            .filter(|_| other != trouble.object.process());
        let omission = match trouble.peer {
            _ if trouble.is_starved() => Omission::Receives,
            Peer::Live(_) if trouble.kind == Kind::QpWaiting => Omission::Message,
            Peer::Stranger(_, qp)
                if trouble.is_unanswered() && qp.peer.is_none() && !qp.is_in_error() =>
            {
                Omission::Connection
            }
            // An empty receive ring is only a hint, since the request may need no receive.
            Peer::Live(Object::Qp(site, qp))
                if trouble.has_cause(NO_PROGRESS)
                    && qp.rq_pi > 0
                    && site.device.look.receives(qp) == Some(0) =>
            {
                return stop
                    .map(|stop| Step::End(Root::Stopped(other, stop)))
                    .or(excuse.map(Step::To));
            }
            _ => return None,
        };
        Some(match (stop, excuse) {
            (Some(stop), _) => Step::End(Root::Stopped(other, stop)),
            (_, Some(excuse)) => Step::To(excuse),
            _ => Step::End(Root::Idle(other, omission)),
        })
    }

    /// The trouble that was holding a process up while another waited for it.
    fn excuse_for(&self, waiting: &Trouble<'_>, process: Process) -> Option<usize> {
        let (excuses, troubles) = (self.excuses.get(&process)?, &self.survey.troubles);
        let hang = excuses
            .hang
            .filter(|&it| waiting.kind.is_hang() || troubles[it].began_ms <= waiting.seen_ms);
        hang.or(excuses.fault.filter(|&it| {
            let fault = &troubles[it];
            // A QP that has given up on its peer was holding the process up before that.
            let has_waited = fault.is(FaultKind::QpAbandoned) || fault.needs_peer();
            let latest_ms = if has_waited {
                waiting.seen_ms
            } else {
                waiting.began_ms
            };
            let is_in_time = fault.began_ms <= latest_ms + SLACK_MS;
            // Programs get over most refusals, though not one of the very QP that is waited for.
            let matters = !fault.is(FaultKind::VerbRefused)
                || fault.object.qpn().is_some() && fault.object.qpn() == waiting.object.aim().1;
            is_in_time && matters && fault.seen_ms + RELATED_MS >= waiting.began_ms
        }))
    }

    /// A process that ends after a fault of its own has most likely ended because of that.
    fn after_closing(&self, process: Process, closing: &Record) -> Step {
        const SIGABRT: u32 = 6;

        let fault = self
            .excuses
            .get(&process)
            .and_then(|it| it.fault)
            .filter(|&it| {
                let fault = &self.survey.troubles[it];
                let is_grave = match fault.kind.fault() {
                    Some(FaultKind::QpFailed) => true,
                    Some(FaultKind::QpAbandoned) => fault.is_unanswered(),
                    _ => matches!(closing.signal, None | Some(SIGABRT)),
                };
                is_grave && (-SLACK_MS..=RELATED_MS).contains(&(closing.time_ms() - fault.seen_ms))
            });
        fault.map_or(Step::End(Root::Gone(process, closing.signal)), Step::To)
    }
}

/// The closing of a trouble's peer, if that came first and so explains it.
fn closing_behind<'a>(trouble: &Trouble<'a>) -> Option<&'a Record> {
    /// A live peer that has no receive is heard again after 655 ms at most.
    const LONGEST_RNR_PAUSE_MS: i64 = 750;

    let Peer::Past {
        closing: Some(closing),
        ..
    } = trouble.peer
    else {
        return None;
    };
    let heard_ms = match trouble.object {
        Object::Qp(site, qp) => qp.heard_ms.map(|ms| site.ago(ms)),
        Object::Record(_, fault) => fault
            .figure::<u32>("heard_ms")
            .map(|ms| trouble.seen_ms - i64::from(ms)),
        _ => None,
    };
    // A peer that was silent for a while before it ended is a victim of the same fault.
    let silent_since = heard_ms
        .map_or(i64::MIN, |ms| ms + LONGEST_RNR_PAUSE_MS)
        .max(trouble.began_ms);
    let was_first = closing.time_ms() <= silent_since.min(trouble.seen_ms);
    let is_explained = match trouble.kind {
        Kind::QpWaiting => true,
        Kind::QpStuck => was_first,
        _ => was_first && trouble.is_unanswered(),
    };
    is_explained.then_some(closing)
}

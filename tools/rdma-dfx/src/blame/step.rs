// SPDX-License-Identifier: GPL-2.0

//! One step from a symptom towards its root: to another symptom, or to whom it ends with.

use std::collections::HashMap;

use super::{clocks::Clocks, jobs::Standstills};
use crate::model::{
    host::{HostId, Stop},
    object::{ClosedRef, Object, ObjectId, Peer, Process},
    peers::Peers,
    qp::Receives,
};
use crate::rules::{
    found::Found,
    symptom::{Harm, Insight, Local, Part, Role, Want, Weight},
};

/// A process's own fault explains what it has left undone only within this time.
const RELATED_MS: i64 = 60_000;

/// Some faults are known only to the second.
const SLACK_MS: i64 = 2_000;

/// Where a chain of symptoms ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Root<'a> {
    /// The last symptom is its own cause.
    Itself,
    Stopped(Process<'a>, Stop),
    /// It has closed its QP, by dying of this signal or by itself.
    Gone(Process<'a>, Option<u32>),
    /// It runs and waits for nobody, and does not do its part.
    Idle(Process<'a>, Omission),
    /// The waits go round, and this process has started that.
    Circle(Process<'a>),
    /// A rule has compared it with its peers. This is the JSON's word for what it does.
    Named(Process<'a>, &'static str),
    /// This host's device has lost its link.
    LinkDown(HostId, Option<&'a str>),
}

/// What a process has not done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Omission {
    Receives,
    Message,
    Connection,
}

impl<'a> Root<'a> {
    /// The process at which the chain ends, if it ends at one.
    pub fn culprit(self) -> Option<Process<'a>> {
        match self {
            Self::Stopped(process, _) | Self::Gone(process, _) => Some(process),
            Self::Idle(process, _) | Self::Circle(process) => Some(process),
            Self::Named(process, _) => Some(process),
            Self::Itself | Self::LinkDown(..) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    To(usize),
    End(Root<'a>),
}

/// The symptoms that may keep one process from doing its part.
#[derive(Clone, Copy, Default)]
struct Excuses {
    hang: Option<usize>,
    /// The first of its last burst of faults.
    fault: Option<usize>,
}

/// The symptoms, indexed for the steps between them.
pub(super) struct Blame<'a, 'f> {
    pub(super) peers: &'a Peers<'a>,
    standstills: Standstills<'a>,
    pub(super) found: &'f [Found<'a>],
    pub(super) clocks: Clocks<'a>,
    /// The first symptom of each object, sorted. A hash table would take three times the room.
    by_object: Vec<(ObjectId, usize)>,
    excuses: HashMap<Process<'a>, Excuses>,
    /// The symptom that tells of each broken part of a device.
    broken: HashMap<(HostId, Option<&'a str>, Part), usize>,
}

fn stop_of(process: Process<'_>) -> Option<Stop> {
    *process.host.stop_of(process.owner).peek()?
}

impl<'a, 'f> Blame<'a, 'f> {
    pub(super) fn new(peers: &'a Peers<'a>, found: &'f [Found<'a>]) -> Self {
        let mut blame = Self {
            peers,
            found,
            standstills: Standstills::new(peers, found),
            clocks: Clocks::new(found),
            by_object: Vec::new(),
            excuses: HashMap::new(),
            broken: HashMap::new(),
        };
        for (index, symptom) in found
            .iter()
            .enumerate()
            .filter(|(_, it)| it.role != Role::Bystander)
        {
            blame.by_object.push((symptom.object.id(), index));
            // A QP that was moved to ERR after its fault has no symptom of its own.
            if let Some(qp) = peers.qp_of(symptom.object).filter(|qp| qp.is_in_error()) {
                blame.by_object.push((Object::Qp(qp).id(), index));
            }
            if let Some(part) = symptom.breaks {
                let (host, device) = blame.place(symptom);
                blame.broken.insert((host, device, part), index);
            }
        }
        blame.by_object.sort_unstable();
        blame.by_object.dedup_by_key(|&mut (id, _)| id);
        blame.find_excuses();
        blame
    }

    /// A symptom's host and device, by the name that the device has now.
    fn place(&self, symptom: &Found<'a>) -> (HostId, Option<&'a str>) {
        let device = self
            .peers
            .device_of(symptom.object)
            .map_or(symptom.object, Object::Device);
        (symptom.object.host().id, device.device_name())
    }

    fn find_excuses(&mut self) {
        // Parts of the kernel share a name, and serve many unrelated connections.
        let counts =
            |it: &Found<'_>| it.weight > Weight::Remark && it.object.process().owner.pid.is_some();
        let symptoms = self
            .found
            .iter()
            .enumerate()
            .filter(|(_, symptom)| counts(symptom));
        let is_fault = |symptom: &Found<'_>| matches!(symptom.role, Role::Fault(_));
        let mut last_fault_ms: HashMap<Process<'a>, i64> = HashMap::new();
        for (_, fault) in symptoms.clone().filter(|(_, symptom)| is_fault(symptom)) {
            let last_ms = last_fault_ms
                .entry(fault.object.process())
                .or_insert(i64::MIN);
            *last_ms = fault.seen_ms.max(*last_ms);
        }
        let mut all: HashMap<Process<'a>, Excuses> = HashMap::new();
        for (index, symptom) in symptoms {
            let process = symptom.object.process();
            let excuses = all.entry(process).or_default();
            let first = |known: Option<usize>| {
                known
                    .into_iter()
                    .chain([index])
                    .min_by_key(|&it| self.precedence(it))
            };
            if symptom.is_hang() {
                excuses.hang = first(excuses.hang);
            } else if is_fault(symptom) && symptom.seen_ms + RELATED_MS >= last_fault_ms[&process] {
                excuses.fault = first(excuses.fault);
            }
        }
        self.excuses = all;
    }

    /// A symptom whose peer cannot answer comes first, and then the oldest.
    fn precedence(&self, index: usize) -> (bool, bool, i64) {
        let symptom = &self.found[index];
        let is_stopped = symptom.peer.process().and_then(stop_of).is_some();
        let is_hopeless = symptom.wants.is_some()
            && (is_stopped || self.clocks.closing_behind(symptom).is_some());
        (
            !is_hopeless,
            symptom.role == Role::Fault(Harm::Call),
            symptom.began_ms,
        )
    }

    pub(super) fn step(&self, index: usize) -> Step<'a> {
        let symptom = &self.found[index];
        let step = (self.standstills.step(symptom).map(Step::To))
            .or_else(|| self.at_home(symptom))
            .or_else(|| self.at_other_end(index))
            .or_else(|| self.with_peer(symptom));
        step.unwrap_or(Step::End(Root::Itself))
    }

    /// What explains a symptom on its own host.
    fn at_home(&self, symptom: &Found<'a>) -> Option<Step<'a>> {
        let (local, process) = (symptom.local?, symptom.object.process());
        let (host, device) = self.place(symptom);
        Some(match local {
            Local::LinkDown => Step::End(Root::LinkDown(host, device)),
            Local::Owner => match self.standstills.holdup_of(process) {
                Some((holdup, culprit)) if culprit == process => Step::To(holdup),
                _ => Step::End(Root::Stopped(process, stop_of(process)?)),
            },
            Local::Death(signal) => Step::End(Root::Gone(process, Some(signal))),
            Local::Culprit(word) => Step::End(Root::Named(process, word)),
            Local::Needs(part) => Step::To(*self.broken.get(&(host, device, part))?),
        })
    }

    /// The symptom of the same connection that tells more.
    fn at_other_end(&self, index: usize) -> Option<Step<'a>> {
        let rank = |index: usize| {
            Some((
                self.found[index].insight?,
                self.found[index].began_ms,
                index,
            ))
        };
        let peer = self.found[index].peer;
        let object = peer
            .object()
            .filter(|_| !matches!(peer, Peer::Stranger(_)))?;
        let of = |object: Object<'a>| {
            let at = (self.by_object).binary_search_by_key(&object.id(), |&(id, _)| id);
            Some(self.by_object[at.ok()?].1)
        };
        let theirs = of(object).or_else(|| of(Object::Qp(self.peers.qp_of(object)?)))?;
        // Two ends that each know their own cause have two faults.
        let ours = rank(index).filter(|&(insight, ..)| insight != Insight::Cause)?;
        (rank(theirs)? < ours).then_some(Step::To(theirs))
    }

    /// What the process at the other end has done, or left undone.
    fn with_peer(&self, symptom: &Found<'a>) -> Option<Step<'a>> {
        // Nobody is to blame for what is most likely harmless.
        let wants = symptom.wants.filter(|_| symptom.weight > Weight::Remark);
        let (want, other) = wants.zip(symptom.peer.process())?;
        if let Some(closed) = self.clocks.closing_behind(symptom) {
            return Some(self.after_closing(other, closed));
        }
        let exists = symptom.peer.object()?.record().is_none();
        let stopped = stop_of(other)
            .filter(|_| exists)
            .map(|stop| Step::End(Root::Stopped(other, stop)));
        let excuse = self
            .excuse_for(symptom, other)
            .filter(|_| other != symptom.object.process());
        let reason = stopped.or(excuse.map(Step::To));
        let omission = match (want, symptom.peer) {
            (Want::Receive, _) => Omission::Receives,
            (Want::Message, Peer::Live(_)) => Omission::Message,
            (Want::Answer | Want::Progress, Peer::Stranger(qp))
                if qp.path.peek()?.peer.is_none() && !qp.is_in_error() =>
            {
                Omission::Connection
            }
            // An empty receive ring is only a hint, since the request may need no receive.
            (Want::Progress, Peer::Live(Object::Qp(qp))) => {
                let has_run_out = matches!(
                    qp.receives.peek()?,
                    Receives::Own {
                        left: 0,
                        posted: 1..
                    }
                );
                return reason.filter(|_| has_run_out);
            }
            _ => return None,
        };
        // A process that waits with the rest of its job is not idle, and the one that holds them all
        // up has no excuse.
        let idle = Step::End(Root::Idle(other, omission));
        Some(
            match self
                .standstills
                .holdup_of(other)
                .filter(|_| exists && stopped.is_none())
            {
                Some((_, culprit)) if culprit == other => idle,
                Some((holdup, _)) => Step::To(holdup),
                None => reason.unwrap_or(idle),
            },
        )
    }

    /// The symptom that was holding a process up while another waited for it.
    fn excuse_for(&self, waiting: &Found<'a>, process: Process<'a>) -> Option<usize> {
        let excuses = self.excuses.get(&process)?;
        let hang = excuses
            .hang
            .filter(|&it| waiting.is_hang() || self.found[it].began_ms <= waiting.seen_ms);
        hang.or(excuses.fault.filter(|&index| {
            let fault = &self.found[index];
            // A QP that has given up on its peer was holding the process up before that.
            let has_waited = fault.symptom().lasted_ms() > 0 || fault.wants.is_some();
            let latest_ms = if has_waited {
                waiting.seen_ms
            } else {
                waiting.began_ms
            };
            // Programs get over most refusals, though not one of the very QP that is waited for.
            let matters = fault.role != Role::Fault(Harm::Call)
                || fault.object.qpn().is_some() && fault.object.qpn() == waiting.object.peer_qpn();
            matters
                && fault.began_ms <= latest_ms + SLACK_MS
                && fault.seen_ms + RELATED_MS >= waiting.began_ms
        }))
    }

    /// A process that ends after a fault of its own has most likely ended because of that.
    fn after_closing(&self, process: Process<'a>, closed: ClosedRef<'a>) -> Step<'a> {
        const SIGABRT: u32 = 6;

        let is_reason = |&index: &usize| {
            let fault = &self.found[index];
            let is_grave = match fault.role {
                Role::Fault(Harm::Connection) => true,
                // A wait that was given up is only a result of the closing.
                _ => fault.wants.is_none() && matches!(closed.signal, None | Some(SIGABRT)),
            };
            is_grave && (-SLACK_MS..=RELATED_MS).contains(&(closed.record.time_ms - fault.seen_ms))
        };
        let fault = self
            .excuses
            .get(&process)
            .and_then(|excuses| excuses.fault)
            .filter(is_reason);
        fault.map_or(Step::End(Root::Gone(process, closed.signal)), Step::To)
    }
}

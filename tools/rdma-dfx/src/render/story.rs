// SPDX-License-Identifier: GPL-2.0

//! A finding in sentences: what happened and to whom, the evidence, and one thing to do.

use super::evidence::{self, device_of, far_end, who_in_full};
use crate::blame::{
    findings::Finding,
    step::{Omission, Root},
    Report,
};
use crate::model::{history::is_orderly, host::Stop, name::Printable, object::Peer};
use crate::rules::{
    found::Found,
    symptom::{Role, Want},
    wording::{counted, signal, Teller, Wording},
};
use diag::{connection::CmReason, fault::DeviceTrouble, quoting::OrDash};
use glossary::Explain;

/// A finding shows no more of its symptoms than this.
const MOST_LINES: usize = 8;

const SIGKILL: u32 = 9;

/// A finding, with what it takes to tell it.
pub(super) struct Story<'a> {
    pub(super) report: &'a Report<'a>,
    pub(super) finding: &'a Finding<'a>,
}

impl<'a> Story<'a> {
    /// Its symptoms, from the root outwards.
    pub(super) fn symptoms(&self) -> impl Iterator<Item = &'a Found<'a>> + Clone + use<'a> {
        let found = &self.report.found;
        self.finding.members.iter().map(move |&index| &found[index])
    }

    /// The symptom that is nearest to the root.
    pub(super) fn lead(&self) -> &'a Found<'a> {
        &self.report.found[self.finding.lead()]
    }

    /// The owners of the symptoms that are their own cause.
    fn owners(&self) -> String {
        let (peers, lead) = (self.report.peers, self.lead().object);
        let first = lead.process();
        let mut owners = self
            .symptoms()
            .take(self.finding.leads)
            .map(|symptom| symptom.object.process());
        match &first.owner.comm {
            _ if first.is_nobody() => device_of(peers, lead),
            _ if owners.clone().all(|owner| owner == first) => who_in_full(peers, first),
            Some(comm) if owners.all(|it| it.owner.comm == first.owner.comm) => {
                format!("several {comm} processes")
            }
            _ => "several processes".into(),
        }
    }

    fn teller(&self) -> Teller<'a> {
        Teller {
            peers: self.report.peers,
            count: self.finding.leads,
            owners: self.owners(),
            device: device_of(self.report.peers, self.lead().object),
        }
    }

    fn wording(&self) -> Wording {
        self.lead().tell(&self.teller())
    }

    /// The first sentence.
    pub(super) fn headline(&self) -> String {
        let (root, lead) = (self.finding.root, self.lead());
        let is_now = self
            .symptoms()
            .any(|symptom| symptom.is_hang() || symptom.is_of_standstill());
        let deed = match root {
            Root::Itself | Root::Named(..) => {
                let Wording {
                    headline, reason, ..
                } = self.wording();
                return format!("{headline}: {reason}.");
            }
            Root::LinkDown(..) => {
                return format!("The link of {} went down.", self.teller().device)
            }
            Root::Stopped(_, Stop::Signal) => "is stopped",
            Root::Stopped(_, Stop::Debugger) => "is stopped in a debugger",
            Root::Stopped(_, Stop::Frozen) => "is stopped in a frozen cgroup",
            Root::Gone(process, Some(SIGKILL)) if process.was_killed_for_memory() => {
                "was killed by the kernel for lack of memory (SIGKILL)"
            }
            Root::Gone(_, Some(number)) => &format!("was killed by {}", signal(number)),
            Root::Gone(_, None) => "has exited or closed its QP",
            Root::Idle(_, Omission::Message) => "has not sent a message that is expected",
            Root::Idle(_, Omission::Connection) => "has not connected its QP",
            Root::Circle(_) if lead.wants != Some(Want::Receive) => "has not done its part",
            Root::Idle(_, Omission::Receives) | Root::Circle(_) if is_now => {
                "has no receive posted"
            }
            Root::Idle(_, Omission::Receives) | Root::Circle(_) => "had no receive posted",
        };
        let victims = counted(self.finding.victims as u64, "process");
        let likely = if lead.is_guess { " most likely" } else { "" };
        let waiting = match self.finding.victims {
            0 => String::new(),
            _ if !is_now => format!(", and {victims} waited for it in vain"),
            1 => format!(", and {victims}{likely} waits for it"),
            _ => format!(", and {victims}{likely} wait for it"),
        };
        let circle = match root {
            Root::Circle(_) => " The waits go round in a circle, and most likely began with it.",
            _ => "",
        };
        let culprit = who_in_full(
            self.report.peers,
            root.culprit().unwrap_or(lead.object.process()),
        );
        format!("{culprit} {deed}{waiting}.{circle}")
    }

    /// The end that would tell more, if none of the hosts has it.
    pub(super) fn missing_end(&self) -> Option<String> {
        let lead = self.lead();
        let is_needed = self.finding.root == Root::Itself && lead.wants.is_some();
        let address = lead
            .object
            .peer_address()
            .filter(|_| is_needed && matches!(lead.peer, Peer::Missing))?;
        Some(far_end(address, lead.object.peer_qpn()))
    }

    /// The headline, and then the evidence.
    pub(super) fn lines(&self) -> Vec<String> {
        let (peers, teller) = (self.report.peers, self.teller());
        let told = matches!(self.finding.root, Root::Itself | Root::Named(..))
            .then(|| self.wording().reason);
        let line = |symptom: &Found<'_>| {
            let Wording { reason, facts, .. } = symptom.tell(&teller);
            let is_news = symptom.role == Role::Follower || Some(&reason) != told.as_ref();
            let reason = Some(reason).filter(|_| is_news);
            let parts: Vec<_> = reason
                .into_iter()
                .chain(facts)
                .chain(evidence::at_other_end(peers, symptom))
                .collect();
            (!parts.is_empty())
                .then(|| format!("{}: {}", evidence::ends(peers, symptom), parts.join("; ")))
        };
        let mut lines = vec![self.headline()];
        lines.extend(self.symptoms().take(MOST_LINES).filter_map(line));
        if let Some(more @ 1..) = self.finding.members.len().checked_sub(MOST_LINES) {
            lines.push(format!("... and {more} more"));
        }
        let (host, doubt) = (self.lead().object.host(), self.finding.clock_doubt);
        lines.extend(doubt.map(|doubt| super::clocks::sentence(peers, host, doubt)));
        lines.extend(self.missing_end().map(|end| {
            format!(
                "The other end, {end}, is missing here. Run `rdma-dfx bundle` on both hosts, and \
                 `why` on the two files."
            )
        }));
        lines
            .iter()
            .map(|line| Printable(line).to_string())
            .collect()
    }

    /// One thing to do.
    pub(super) fn advice(&self) -> String {
        let (root, lead) = (self.finding.root, self.lead());
        let pid = OrDash(root.culprit().and_then(|culprit| culprit.owner.pid));
        let situation = self.teller().situation(&lead.symptom());
        match root {
            Root::Stopped(_, Stop::Signal) => format!("Continue or end pid {pid}."),
            Root::Stopped(_, Stop::Debugger) => format!("Let pid {pid} run on, or detach from it."),
            Root::Stopped(_, Stop::Frozen) => format!("Thaw the container or unit of pid {pid}."),
            Root::Gone(_, Some(signal)) if is_orderly(signal) => {
                "Somebody has told it to stop. Stop its peers too, or start it again.".into()
            }
            Root::Gone(process, Some(SIGKILL)) if process.was_killed_for_memory() => {
                "Give it more memory, or have it use less. The kernel log tells which limit it met."
                    .into()
            }
            Root::Gone(_, Some(_)) => CmReason::Killed.explain(situation).advice,
            Root::Gone(_, None) => {
                "See its log. It must keep its QPs until its peers are done.".into()
            }
            Root::Idle(_, Omission::Message) => format!("Find why pid {pid} has not sent it."),
            Root::Idle(_, Omission::Connection) => {
                "Bring its QP to the ready-to-receive state (RTR) before its peer sends.".into()
            }
            Root::Circle(_) => {
                format!("Start with pid {pid}. Each must post its receives before it waits.")
            }
            Root::LinkDown(..) => DeviceTrouble::PortDown.explain(situation).advice,
            Root::Idle(_, Omission::Receives) | Root::Named(..) => self.wording().advice,
            Root::Itself => evidence::nearer_advice(lead).unwrap_or_else(|| self.wording().advice),
        }
    }
}

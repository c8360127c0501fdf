// SPDX-License-Identifier: GPL-2.0

//! A finding in sentences: the verdict, the evidence, and what to change.

use super::{
    blame::{Omission, Root},
    evidence::{counted, far_end},
    findings::Finding,
    trouble::{Kind, Object, Peer, Trouble},
    words::{self, explain},
    world::World,
};
use crate::model::{
    host::Stop,
    name::{Name, Printable},
    objects::Owner,
};
use diag::{fault::FaultKind, quoting::OrDash};

/// A finding shows no more of its troubles than this.
const MOST_LINES: usize = 8;

const CIRCLE: &str = " The waits go round in a circle, and most likely began with it.";
const FETCH: &str = "Run `rdma-dfx bundle` on both hosts, and `why` on the two files.";

pub struct Story<'a> {
    pub world: &'a World<'a>,
    pub finding: &'a Finding<'a>,
}

impl Story<'_> {
    fn headline(&self) -> String {
        let (root, lead) = (self.finding.root, self.finding.lead);
        let is_now = self.finding.troubles.iter().any(|it| it.kind.is_hang());
        let deed = match root {
            Root::Itself => return format!("{}: {}.", self.subject(), explain(lead).0),
            Root::LinkDown(..) => {
                return format!(
                    "The link of {} went down.",
                    self.world.device_of(lead.object)
                )
            }
            Root::Stopped(_, Stop::Signal) => "is stopped",
            Root::Stopped(_, Stop::Debugger) => "is stopped in a debugger",
            Root::Stopped(_, Stop::Frozen) => "is stopped in a frozen cgroup",
            Root::Gone(_, Some(signal)) => &format!("was killed by signal {signal}"),
            Root::Gone(_, None) => "has exited or closed its QP",
            Root::Idle(_, Omission::Message) => "has not sent a message that is expected",
            Root::Idle(_, Omission::Connection) => "has not connected its QP",
            Root::Circle(_) if !lead.is_starved() => "has not done its part",
            Root::Idle(_, Omission::Receives) | Root::Circle(_) if is_now => {
                "has no receive posted"
            }
            Root::Idle(_, Omission::Receives) | Root::Circle(_) => "had no receive posted",
        };
        let waiting = match self.finding.victims {
            0 => String::new(),
            count if is_now => format!(
                ", and {} for it",
                counted(count, "process waits", "processes wait")
            ),
            count => format!(
                ", and {} waited for it in vain",
                counted(count, "process", "processes")
            ),
        };
        let who = self
            .world
            .who(root.culprit().unwrap_or(lead.object.process()));
        let circle = if let Root::Circle(_) = root {
            CIRCLE
        } else {
            ""
        };
        format!("{who} {deed}{waiting}.{circle}")
    }

    /// The owners of the troubles that are their own cause.
    fn owners(&self) -> String {
        let (lead, leads) = (
            self.finding.lead.object,
            &self.finding.troubles[..self.finding.leads],
        );
        let (first, owners) = (lead.process(), leads.iter().map(|it| it.object.process()));
        match first.owner.comm {
            _ if first.owner == Owner::default() => self.world.device_of(lead),
            _ if owners.clone().all(|it| it == first) => self.world.who(first),
            Some(comm) if owners.clone().all(|it| it.owner.comm == Some(comm)) => {
                format!("several {comm} processes")
            }
            _ => "several processes".into(),
        }
    }

    /// What has happened to them, without the reason.
    fn subject(&self) -> String {
        let (lead, count) = (self.finding.lead, self.finding.leads);
        let (owners, device) = (self.owners(), self.world.device_of(lead.object));
        let (plural, is) = if count == 1 { ("", "is") } else { ("s", "are") };
        let some =
            |object: &str, what: &str| format!("{count} {object}{plural} of {owners} {what}");
        match (lead.kind, lead.kind.fault()) {
            (Kind::QpStuck, _) => some("QP", &format!("{is} stuck")),
            (Kind::QpWaiting, _) => some("QP", &format!("{is} waiting")),
            (Kind::CqUnpolled, _) => {
                some("armed CQ", &format!("{is} holding an unpolled completion"))
            }
            (Kind::CmWaiting, _) => some("connect", &format!("{is} hanging")),
            (Kind::PacketLoss, _) => some("QP", &format!("{is} losing packets")),
            (Kind::PacketsDropped, _) => format!("Packets for {owners} are dropped"),
            (Kind::GsiFailed, _) => format!("The GSI QP of {device} has failed"),
            (Kind::Unreadable, _) => format!("{device} could not be read whole"),
            (_, Some(FaultKind::QpFailed)) => some("QP", "failed"),
            (_, Some(FaultKind::QpAbandoned)) => some("QP", "hung until the end"),
            (_, Some(FaultKind::VerbRefused)) => {
                some(&format!("{} call", OrDash(lead.cause)), "failed")
            }
            (_, Some(FaultKind::CmFailed)) => some("connection", "failed"),
            (_, Some(FaultKind::CqOverflow | FaultKind::CqError)) => some("CQ", "failed"),
            (_, _) => format!("{owners} had a fault"),
        }
    }

    /// The end that would tell more, if none of the hosts has it.
    pub fn missing_end(&self) -> Option<String> {
        let lead = self.finding.lead;
        let (address, qpn) = lead.object.aim();
        let is_needed = self.finding.root == Root::Itself && lead.needs_peer();
        let address = address.filter(|_| is_needed && matches!(lead.peer, Peer::Missing))?;
        Some(far_end(address, qpn))
    }

    /// The headline, and then the evidence.
    pub fn lines(&self) -> Vec<String> {
        let (mut lines, troubles) = (vec![self.headline()], &self.finding.troubles);
        lines.extend(
            troubles
                .iter()
                .take(MOST_LINES)
                .map(|it| self.world.evidence(it)),
        );
        if troubles.len() > MOST_LINES {
            lines.push(format!("... and {} more", troubles.len() - MOST_LINES));
        }
        if let Some(end) = self.missing_end() {
            lines.push(format!("The other end, {end}, is missing here. {FETCH}"));
        }
        lines.iter().map(|it| Printable(it).to_string()).collect()
    }

    pub fn advice(&self) -> String {
        let (root, lead) = (self.finding.root, self.finding.lead);
        let pid = OrDash(root.culprit().and_then(|it| it.owner.pid));
        let advice = match root {
            Root::Stopped(_, Stop::Signal) => &format!("Continue or end pid {pid}."),
            Root::Stopped(_, Stop::Debugger) => {
                &format!("Let pid {pid} run on, or detach from it.")
            }
            Root::Stopped(_, Stop::Frozen) => &format!("Thaw the container or unit of pid {pid}."),
            Root::Gone(_, Some(_)) => words::FIND_KILLER,
            Root::Gone(..) => "See its log. It must keep its QPs until its peers are done.",
            Root::Idle(_, Omission::Receives) => explain(lead).1,
            Root::Idle(_, Omission::Message) => &format!("Find why pid {pid} has not sent it."),
            Root::Idle(_, Omission::Connection) => "Bring its QP to RTR before its peer sends.",
            Root::Circle(_) => &format!("Start with pid {pid}. Each must post before it waits."),
            Root::LinkDown(..) => words::LINK_DOWN.1,
            Root::Itself => nearer_advice(lead).unwrap_or(explain(lead).1),
        };
        advice.into()
    }
}

/// The other end may show a nearer reason for silence than the path.
fn nearer_advice(lead: &Trouble<'_>) -> Option<&'static str> {
    Some(match lead.peer {
        _ if !lead.is_unanswered() => return None,
        Peer::Absent(_) => "Correct the destination QPN, or find why the peer's QP has gone.",
        Peer::Stranger(_, qp) if qp.peer.is_some() => "Give each end the other's QPN and GID.",
        Peer::Live(Object::Qp(_, qp)) if qp.is_in_error() => "Find why the peer's QP is in ERR.",
        Peer::Live(Object::Qp(_, qp)) if qp.now.rx_pkts == 0 => {
            words::of_drop(qp.drop_reason.and_then(Name::word)?).1
        }
        _ => return None,
    })
}

// SPDX-License-Identifier: GPL-2.0

//! One trouble as a line: its two ends, its figures, and what the other end shows.

use std::net::Ipv6Addr;

use super::{
    loss::TO_PEER,
    trouble::{Kind, Object, Peer, Process, Site, Trouble, NO_PROGRESS},
    world::World,
};
use crate::model::{
    history::Record,
    objects::Owner,
    qp::{lid_of, Qp},
};
use diag::{fault::FaultKind, quoting::OrDash, words::Word};

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> Option<String> {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(separator))
}

fn span(ms: i64) -> String {
    match ms.max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

fn numbered(qpn: Option<u32>) -> String {
    qpn.map_or(String::new(), |qpn| format!(" qp {qpn}"))
}

/// An end of which only the address and the number are known.
pub fn far_end(address: Ipv6Addr, qpn: Option<u32>) -> String {
    match lid_of(address) {
        Some(lid) => format!("LID {lid}{}", numbered(qpn)),
        None => format!("{}{}", address.to_canonical(), numbered(qpn)),
    }
}

fn request(qp: &Qp) -> Option<String> {
    Some(format!("{} of {} B", qp.opcode?, qp.wr_len))
}

/// The figures of a fault. A request reads as it does for a live QP, and its counts are left out.
fn figures(fault: &Record) -> Option<String> {
    let opcode = fault.figure::<String>("opcode");
    let request = opcode.zip(fault.figure::<u64>("len"));
    let is_told = |name: &str| match name {
        "opcode" | "len" => request.is_none(),
        _ => name != "idle_ms" && !name.ends_with("_pkts") && !name.ends_with("_rcvd"),
    };
    let rest = fault.figures().filter(|it| is_told(it.0));
    let rest = joined(
        rest.map(|(name, value)| Some(format!("{name}={value}"))),
        " ",
    );
    joined(
        [
            request.map(|(opcode, len)| format!("{opcode} of {len} B")),
            rest,
        ],
        ", ",
    )
}

/// The module's words for a trouble.
fn words(trouble: &Trouble<'_>) -> String {
    let words = [trouble.cause, trouble.detail].map(|it| it.map(|it| it.to_string()));
    match joined(words, " ") {
        None => trouble.kind.name().to_string(),
        Some(words) if trouble.is_starved() => format!("no receive posted ({words})"),
        Some(words) => words,
    }
}

fn waiting(site: Site<'_>, qp: &Qp, finished: u64) -> Option<String> {
    let idle = qp
        .still_ms()
        .map(|ms| format!("idle for {}", span(ms as i64)));
    let receives = site.device.look.receives(qp);
    let parts = [
        idle.or(Some("connected".into())),
        receives.map(|it| counted(it as usize, "receive posted", "receives posted")),
        (finished > 0).then(|| format!("{finished} QPs like it have finished")),
    ];
    joined(parts, "; ")
}

impl World<'_> {
    fn on_host(&self, host: usize) -> String {
        match self.hosts {
            [_] => String::new(),
            hosts => format!(" on {}", hosts[host].name),
        }
    }

    pub fn who(&self, process: Process) -> String {
        format!("{}{}", process.owner, self.on_host(process.host))
    }

    pub fn device_of(&self, object: Object<'_>) -> String {
        let host = self.on_host(object.process().host);
        format!("{}{host}", OrDash(object.device()))
    }

    fn own_end(&self, object: Object<'_>) -> String {
        let process = object.process();
        let place = match object.device() {
            _ if process.owner == Owner::default() => self.device_of(object),
            Some(device) => format!("{} {device}", self.who(process)),
            None => self.who(process),
        };
        match object {
            Object::Cq(_, cq) => format!("{place} cq {}", cq.id),
            _ => place + &numbered(object.qpn()),
        }
    }

    fn other_end(&self, trouble: &Trouble<'_>) -> Option<String> {
        let qpn = trouble.peer_qpn();
        Some(match (trouble.peer.process(), trouble.object) {
            (Some(peer), ours) if peer == ours.process() && qpn.is_some() => {
                format!("its own{}", numbered(qpn))
            }
            (Some(peer), _) => self.who(peer) + &numbered(qpn),
            (None, Object::CmId(_, id)) => id.peer?.to_string(),
            (None, ours) => far_end(ours.aim().0?, qpn),
        })
    }

    fn at_own_end(&self, trouble: &Trouble<'_>) -> Option<String> {
        let (words, count) = (words(trouble), trouble.count);
        let lasted = span(trouble.seen_ms - trouble.began_ms);
        let ago = span(self.time_ms(trouble.object.process().host) - trouble.seen_ms);
        let (what, more) = match (trouble.kind, trouble.object) {
            (Kind::QpWaiting | Kind::ProcessStopped, Object::Qp(site, qp)) => {
                return waiting(site, qp, count)
            }
            (Kind::QpStuck, Object::Qp(_, qp)) => {
                let queued = [request(qp), Some(format!("{} queued", qp.now.sq_used))];
                (format!("{words} for {lasted}"), joined(queued, ", "))
            }
            (Kind::PacketLoss, Object::Qp(_, qp)) => {
                let way = if trouble.has_cause(TO_PEER) {
                    "to"
                } else {
                    "from"
                };
                let (resends, all) = (qp.now.resends, qp.now.tx_pkts);
                let resent = format!("{resends} of its {all} packets were resends");
                (format!("{count} losses {way} the peer"), Some(resent))
            }
            (Kind::PacketsDropped, Object::Qp(..)) => {
                (format!("{count} dropped, the last for {words}"), None)
            }
            (Kind::PacketsDropped, _) => (
                format!("{count} dropped for {words} between two looks"),
                None,
            ),
            (_, Object::Qp(_, qp)) if qp.err_ms.is_none() => (words, request(qp)),
            (_, Object::Qp(_, qp)) => (format!("{words} {ago} ago"), request(qp)),
            (_, Object::Cq(_, cq)) => (format!("{} unpolled for {lasted}", cq.used), None),
            (_, Object::CmId(..)) => (format!("waiting for the {words} for {lasted}"), None),
            (_, Object::Device(site)) => (site.device.link.error?.as_str().into(), None),
            (_, Object::Record(_, fault)) if trouble.is(FaultKind::QpAbandoned) => (
                format!("{words} for {lasted}, given up {ago} ago"),
                figures(fault),
            ),
            (_, Object::Record(_, fault)) => (format!("{words} {ago} ago"), figures(fault)),
        };
        joined([Some(what), more], "; ")
    }

    /// What the other end shows, where that bears on the trouble.
    fn at_other_end(&self, trouble: &Trouble<'_>) -> Option<String> {
        let state = |qp: &Qp| qp.state.map_or("an unknown state", Word::word);
        let fact = match trouble.peer {
            _ if !trouble.needs_peer() => return None,
            Peer::Absent(site) => {
                format!("does not exist on {}", self.device_of(Object::Device(site)))
            }
            Peer::Stranger(_, qp) => match qp.peer {
                Some(aim) => format!("is connected to {}", far_end(aim, qp.peer_qpn)),
                None => format!("is in {} and has no peer", state(qp)),
            },
            Peer::Live(Object::Qp(_, qp)) if qp.is_in_error() => format!("is in {}", state(qp)),
            Peer::Live(Object::Qp(site, qp)) if trouble.has_cause(NO_PROGRESS) => {
                site.device.look.receives(qp).filter(|&it| it == 0)?;
                "has no receive".into()
            }
            Peer::Live(Object::Qp(_, qp)) if trouble.is_unanswered() => {
                format!("has dropped {} for {}", qp.now.dropped, qp.drop_reason?)
            }
            Peer::Live(Object::Qp(site, qp)) if trouble.is_starved() => {
                let cq = site
                    .device
                    .look
                    .cq(qp.cq_ids[1]?)
                    .filter(|it| it.used > 0)?;
                format!("has {} unpolled in its CQ", cq.used)
            }
            Peer::Past { host, closing, .. } => {
                format!(
                    "was closed {} ago",
                    span(self.time_ms(host) - closing?.time_ms())
                )
            }
            _ => return None,
        };
        Some(format!("that QP {fact}"))
    }

    pub fn evidence(&self, trouble: &Trouble<'_>) -> String {
        let ends = joined(
            [Some(self.own_end(trouble.object)), self.other_end(trouble)],
            " -> ",
        );
        let facts = joined([self.at_own_end(trouble), self.at_other_end(trouble)], "; ");
        joined([ends, facts], ": ").unwrap_or_default()
    }
}

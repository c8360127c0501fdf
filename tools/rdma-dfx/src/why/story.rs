// SPDX-License-Identifier: GPL-2.0

//! A finding in sentences: the verdict, the evidence, and what to change.

use std::net::Ipv6Addr;

use super::{
    blame::{Omission, Root},
    findings::Finding,
    trouble::{Kind, Object, Peer, Process, Trouble},
    words::{self, explain},
    world::World,
};
use crate::diag::{fault::FaultKind, quoting::OrDash, words::Word};
use crate::model::{
    history::Record,
    host::Stop,
    name::{Name, Printable},
    qp::{lid_of, Qp},
};

/// A finding shows no more of its troubles than this.
const MOST_LINES: usize = 8;

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn span(ms: i64) -> String {
    match ms.max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

fn address(address: Ipv6Addr) -> String {
    lid_of(address).map_or(address.to_canonical().to_string(), |lid| {
        format!("LID {lid}")
    })
}

fn request(qp: &Qp) -> Option<String> {
    Some(format!("{} of {} B", qp.opcode?, qp.wr_len))
}

/// The figures of a fault. A request reads as it does for a live QP, and its counts are left out.
fn figures(fault: &Record) -> Option<String> {
    let request = fault
        .figure::<String>("opcode")
        .zip(fault.figure::<u64>("len"));
    let is_told = |name: &str| match request {
        _ if name.ends_with("_pkts") || name.ends_with("_rcvd") || name == "idle_ms" => false,
        Some(_) => name != "opcode" && name != "len",
        None => true,
    };
    let rest: Vec<_> = fault
        .figures()
        .filter(|it| is_told(it.0))
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    let parts = [
        request.map(|(opcode, len)| format!("{opcode} of {len} B")),
        Some(rest.join(" ")),
    ];
    Some(
        parts
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join(", "),
    )
    .filter(|it| !it.is_empty())
}

pub struct Story<'a> {
    pub world: &'a World<'a>,
    pub finding: &'a Finding<'a>,
}

impl Story<'_> {
    fn on_host(&self, host: usize) -> String {
        match self.world.hosts {
            [_] => String::new(),
            hosts => format!(" on {}", hosts[host].name),
        }
    }

    fn who(&self, process: Process) -> String {
        format!("{}{}", process.owner, self.on_host(process.host))
    }

    fn device(&self, object: Object<'_>) -> String {
        format!(
            "{}{}",
            OrDash(object.device()),
            self.on_host(object.process().host)
        )
    }

    fn headline(&self) -> String {
        let Finding {
            root,
            lead,
            victims,
            troubles,
            ..
        } = self.finding;
        let is_now = troubles.iter().any(|it| it.kind.is_hang());
        let waiting = match (victims, is_now) {
            (0, _) => String::new(),
            (_, true) => format!(
                ", and {} for it",
                counted(*victims, "process waits", "processes wait")
            ),
            (_, false) => format!(
                ", and {} for it in vain",
                counted(*victims, "process waited", "processes waited")
            ),
        };
        let (process, deed) = match *root {
            Root::Itself => return self.own_headline(),
            Root::LinkDown(..) => {
                return format!("The link of {} went down.", self.device(lead.object))
            }
            Root::Circle(process) => {
                let deed = match (lead.is_starved(), is_now) {
                    (true, true) => "has no receive posted",
                    (true, false) => "had no receive posted",
                    (false, _) => "has not done its part",
                };
                let circle = "The waits go round in a circle, and that one began first.";
                return format!("{} {deed}{waiting}. {circle}", self.who(process));
            }
            Root::Stopped(it, Stop::Signal) => (it, "is stopped".into()),
            Root::Stopped(it, Stop::Debugger) => (it, "is stopped in a debugger".into()),
            Root::Stopped(it, Stop::Frozen) => (it, "is stopped in a frozen cgroup".into()),
            Root::Gone(it, Some(signal)) => (it, format!("was killed by signal {signal}")),
            Root::Gone(it, None) => (it, "has exited or closed its QP".into()),
            Root::Idle(it, Omission::Receives) if is_now => (it, "has no receive posted".into()),
            Root::Idle(it, Omission::Receives) => (it, "had no receive posted".into()),
            Root::Idle(it, Omission::Message) => {
                (it, "has not sent a message that is expected".into())
            }
            Root::Idle(it, Omission::Connection) => (it, "has not connected its QP".into()),
        };
        format!("{} {deed}{waiting}.", self.who(process))
    }

    fn own_headline(&self) -> String {
        let Finding {
            lead,
            leads,
            troubles,
            ..
        } = self.finding;
        let (process, device) = (lead.object.process(), self.device(lead.object));
        let whose = match process.owner.comm {
            _ if troubles[..*leads]
                .iter()
                .all(|it| it.object.process() == process) =>
            {
                self.who(process)
            }
            Some(comm)
                if troubles[..*leads]
                    .iter()
                    .all(|it| it.object.process().owner.comm == Some(comm)) =>
            {
                format!("several {comm} processes")
            }
            _ => "several processes".into(),
        };
        let is_nobodys = process.owner == Default::default();
        let whose = if is_nobodys { &device } else { &whose };
        let some = |one: &str, many: &str| counted(*leads, one, many);
        let is = if *leads == 1 { "is" } else { "are" };
        let what = match (lead.kind, lead.kind.fault()) {
            (Kind::QpStuck, _) => format!("{} of {whose} {is} stuck", some("QP", "QPs")),
            (Kind::QpWaiting, _) => format!("{} of {whose} {is} waiting", some("QP", "QPs")),
            (Kind::CqUnpolled, _) => format!(
                "{} of {whose} {is} armed with an unpolled completion",
                some("CQ", "CQs")
            ),
            (Kind::CmWaiting, _) => {
                format!("{} of {whose} {is} hanging", some("connect", "connects"))
            }
            (Kind::GsiFailed, _) => format!("The GSI QP of {device} has failed"),
            (Kind::PacketLoss, _) => {
                format!("{} of {whose} {is} losing packets", some("QP", "QPs"))
            }
            (Kind::PacketsDropped, _) => format!("Packets for {whose} are dropped"),
            (Kind::Unreadable, _) => format!("{device} could not be read whole"),
            (_, Some(FaultKind::QpFailed)) => format!("{} of {whose} failed", some("QP", "QPs")),
            (_, Some(FaultKind::QpAbandoned)) => {
                format!("{} of {whose} hung until the end", some("QP", "QPs"))
            }
            (_, Some(FaultKind::VerbRefused)) => format!(
                "{} of {whose} failed",
                some(
                    &format!("{} call", OrDash(lead.cause)),
                    &format!("{} calls", OrDash(lead.cause))
                )
            ),
            (_, Some(FaultKind::CmFailed)) => {
                format!("{} of {whose} failed", some("connection", "connections"))
            }
            (_, Some(FaultKind::CqOverflow | FaultKind::CqError)) => {
                format!("{} of {whose} failed", some("CQ", "CQs"))
            }
            (_, _) => format!("{whose} had a fault"),
        };
        format!("{what}: {}.", explain(lead).0)
    }

    /// The object and its other end.
    fn ends(&self, trouble: &Trouble<'_>) -> String {
        let (object, process) = (trouble.object, trouble.object.process());
        let qp = |qpn: Option<u32>| qpn.map_or(String::new(), |qpn| format!(" qp {qpn}"));
        let mut text = match object.device() {
            _ if process.owner == Default::default() => self.device(object),
            Some(device) => format!("{} {device}", self.who(process)),
            None => self.who(process),
        };
        text += &match object {
            Object::Cq(_, cq) => format!(" cq {}", cq.id),
            _ => qp(object.qpn()),
        };
        let (aim, aimed_qpn) = object.aim();
        let qpn = qp(aimed_qpn.or(trouble.peer.object().and_then(|it| it.qpn())));
        match (trouble.peer.process(), object) {
            (Some(peer), _) if peer == process && !qpn.is_empty() => {
                format!("{text} -> its own{qpn}")
            }
            (Some(peer), _) => format!("{text} -> {}{qpn}", self.who(peer)),
            (_, Object::CmId(_, id)) => format!("{text} -> {}", OrDash(id.peer)),
            _ => aim.map_or(text.clone(), |aim| {
                format!("{text} -> {}{qpn}", address(aim))
            }),
        }
    }

    fn evidence(&self, trouble: &Trouble<'_>) -> Vec<Option<String>> {
        let words = [trouble.cause, trouble.detail]
            .into_iter()
            .flatten()
            .map(|it| it.to_string());
        let words = Some(words.collect::<Vec<_>>().join(" "))
            .filter(|it| !it.is_empty())
            .unwrap_or(trouble.kind.name().to_string());
        let words = if trouble.is_starved() && trouble.detail.is_none() {
            format!("no receive posted ({words})")
        } else {
            words
        };
        let lasted = span(trouble.seen_ms() - trouble.began_ms);
        let ago = span(self.world.time_ms(trouble.object.process().host) - trouble.seen_ms());
        let count = trouble.count;
        match (trouble.kind, trouble.object) {
            (Kind::QpStuck, Object::Qp(_, qp)) => {
                let queued = [request(qp), Some(format!("{} queued", qp.now.sq_used))];
                vec![
                    Some(format!("{words} for {lasted}")),
                    Some(queued.into_iter().flatten().collect::<Vec<_>>().join(", ")),
                ]
            }
            (Kind::QpWaiting | Kind::ProcessStopped, Object::Qp(site, qp)) => vec![
                Some(
                    qp.still_ms()
                        .map_or("connected".into(), |_| format!("idle for {lasted}")),
                ),
                site.device
                    .look
                    .receives(qp)
                    .map(|it| counted(it as usize, "receive posted", "receives posted")),
                (count > 0).then(|| format!("{count} QPs like it have finished")),
            ],
            (Kind::PacketLoss, Object::Qp(_, qp)) => vec![
                Some(format!("{count} losses {}", words.replace('_', " the "))),
                Some(format!(
                    "{} of its {} packets were resends",
                    qp.now.resends, qp.now.tx_pkts
                )),
            ],
            (Kind::PacketsDropped, Object::Qp(..)) => {
                vec![Some(format!("{count} dropped, the last for {words}"))]
            }
            (Kind::PacketsDropped, _) => vec![Some(format!(
                "{count} dropped for {words} between two looks"
            ))],
            (_, Object::Qp(_, qp)) => vec![
                Some(
                    qp.err_ms
                        .map_or(words.clone(), |_| format!("{words} {ago} ago")),
                ),
                request(qp),
            ],
            (_, Object::Cq(_, cq)) => vec![Some(format!("{} unpolled for {lasted}", cq.used))],
            (_, Object::CmId(..)) => vec![Some(format!("waiting for the {words} for {lasted}"))],
            (_, Object::Device(site)) => vec![site.device.link.error.map(|it| it.as_str().into())],
            (_, Object::Record(_, fault)) if trouble.is(FaultKind::QpAbandoned) => {
                vec![
                    Some(format!("{words} for {lasted}, given up {ago} ago")),
                    figures(fault),
                ]
            }
            (_, Object::Record(_, fault)) => {
                vec![Some(format!("{words} {ago} ago")), figures(fault)]
            }
        }
    }

    /// What the other end shows, where that bears on the trouble.
    fn of_peer(&self, trouble: &Trouble<'_>) -> Option<String> {
        let state = |qp: &Qp| qp.state.map_or("an unknown state", Word::word);
        match trouble.peer {
            _ if !trouble.needs_peer() => None,
            Peer::Absent(site) => Some(format!(
                "{} has no such QP",
                self.device(Object::Device(site))
            )),
            Peer::Stranger(_, qp) => Some(match qp.peer {
                Some(aim) => format!(
                    "that QP is connected to {} qp {}",
                    address(aim),
                    OrDash(qp.peer_qpn)
                ),
                None => format!("that QP is in {} and has no peer", state(qp)),
            }),
            Peer::Live(Object::Qp(_, qp)) if qp.is_in_error() => {
                Some(format!("that QP is in {}", state(qp)))
            }
            Peer::Live(Object::Qp(site, qp)) if trouble.is_unanswered() => match qp.drop_reason {
                Some(reason) => Some(format!(
                    "that QP has dropped {} for {reason}",
                    qp.now.dropped
                )),
                None => (qp.idle_ms.is_none() && site.device.look.receives(qp) == Some(0))
                    .then(|| "that QP has no receive".into()),
            },
            Peer::Live(Object::Qp(site, qp)) if trouble.is_starved() => {
                let unpolled = site.device.look.cq(qp.cq_ids[1]?)?.used;
                (unpolled > 0).then(|| format!("the peer's CQ holds {unpolled} unpolled"))
            }
            Peer::Past {
                host,
                closing: Some(closing),
                ..
            } => Some(format!(
                "that QP was closed {} ago",
                span(self.world.time_ms(host) - closing.time_ms())
            )),
            _ => None,
        }
    }

    /// The end that would tell more, if none of the hosts has it.
    pub fn missing_end(&self) -> Option<String> {
        let Finding { root, lead, .. } = self.finding;
        let is_missing =
            *root == Root::Itself && lead.needs_peer() && matches!(lead.peer, Peer::Missing);
        let (aim, qpn) = lead.object.aim();
        let aim = address(aim.filter(|_| is_missing)?);
        Some(qpn.map_or(aim.clone(), |qpn| format!("{aim} qp {qpn}")))
    }

    /// The headline, and then the evidence.
    pub fn lines(&self) -> Vec<String> {
        let troubles = &self.finding.troubles;
        let evidence = troubles.iter().take(MOST_LINES).map(|trouble| {
            let parts = self
                .evidence(trouble)
                .into_iter()
                .chain([self.of_peer(trouble)])
                .flatten();
            format!(
                "{}: {}",
                self.ends(trouble),
                parts.collect::<Vec<_>>().join("; ")
            )
        });
        let more = troubles
            .len()
            .checked_sub(MOST_LINES)
            .filter(|&it| it > 0)
            .map(|it| format!("... and {it} more"));
        let missing = self.missing_end().map(|end| {
            format!("The other end, {end}, is missing here. Run `rdma-dfx bundle` on both hosts, and `why` on the two files.")
        });
        let lines = [self.headline()]
            .into_iter()
            .chain(evidence)
            .chain(more)
            .chain(missing);
        lines.map(|line| Printable(&line).to_string()).collect()
    }

    pub fn advice(&self) -> String {
        let Finding { root, lead, .. } = self.finding;
        let pid = |it: Process| OrDash(it.owner.pid);
        match *root {
            Root::Stopped(it, Stop::Signal) => format!("Continue or end pid {}.", pid(it)),
            Root::Stopped(it, Stop::Debugger) => format!("Let pid {} run on, or detach its debugger.", pid(it)),
            Root::Stopped(it, Stop::Frozen) => format!("Thaw the container or the unit of pid {}.", pid(it)),
            Root::Gone(_, Some(_)) => "Find who sent the signal: 9 is often the OOM killer, and 6 or 11 a crash. Then restart the job.".into(),
            Root::Gone(..) => "See its own log for why it ended. It must keep its QPs until its peers are done.".into(),
            Root::Idle(_, Omission::Receives) if lead.detail.is_some() => explain(lead).1.into(),
            Root::Idle(_, Omission::Receives) => words::POST_RECEIVES.into(),
            Root::Idle(it, Omission::Message) => format!("Find why pid {} has not sent it.", pid(it)),
            Root::Idle(_, Omission::Connection) => "It must bring its QP to RTR before its peer sends.".into(),
            Root::Circle(it) => format!("Start with pid {}. Each process must post its receives before it waits for anything.", pid(it)),
            Root::LinkDown(..) => words::LINK_DOWN.1.into(),
            Root::Itself => own_advice(lead).into(),
        }
    }
}

/// The other end may show a nearer reason for silence than the path.
fn own_advice(lead: &Trouble<'_>) -> &'static str {
    let nearer = match lead.peer {
        _ if !lead.is_unanswered() => None,
        Peer::Absent(_) => Some("Correct the destination QPN, or find why the peer's QP has gone."),
        Peer::Stranger(_, qp) if qp.peer.is_some() => Some(
            "Give each end the other's QPN, and as its destination GID the other's source GID.",
        ),
        Peer::Live(Object::Qp(_, qp)) if qp.is_in_error() => {
            Some("Find why the peer's QP was moved to ERR.")
        }
        Peer::Live(Object::Qp(_, qp)) if qp.now.rx_pkts == 0 => qp
            .drop_reason
            .and_then(Name::word)
            .map(|it| words::of_drop(it).1),
        _ => None,
    };
    nearer.unwrap_or(explain(lead).1)
}

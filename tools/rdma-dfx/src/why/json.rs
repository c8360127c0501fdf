// SPDX-License-Identifier: GPL-2.0

//! A finding for programs. Documentation/tool.md defines the fields.

use std::net::Ipv6Addr;

use serde::{Serialize, Serializer};

use super::{
    blame::{Omission, Root},
    story::Story,
    trouble::Trouble,
    world::World,
};
use crate::model::{name::Name, qp::lid_of};

#[derive(Serialize)]
struct Member {
    host: Name,
    dev: Option<Name>,
    qpn: Option<u32>,
    pid: Option<u32>,
    comm: Option<Name>,
    kind: Name,
    cause: Option<Name>,
    detail: Option<Name>,
    peer: Option<Ipv6Addr>,
    peer_qpn: Option<u32>,
    peer_pid: Option<u32>,
    peer_comm: Option<Name>,
    peer_host: Option<Name>,
}

impl Member {
    fn new(world: &World<'_>, trouble: &Trouble<'_>) -> Self {
        let (process, peer) = (trouble.object.process(), trouble.peer.process());
        Self {
            host: world.hosts[process.host].name,
            dev: trouble.object.device(),
            qpn: trouble.object.qpn(),
            pid: process.owner.pid,
            comm: process.owner.comm,
            kind: trouble.kind.name(),
            cause: trouble.cause,
            detail: trouble.detail,
            peer: trouble.object.aim().0.filter(|&it| lid_of(it).is_none()),
            peer_qpn: trouble.peer_qpn(),
            peer_pid: peer.and_then(|it| it.owner.pid),
            peer_comm: peer.and_then(|it| it.owner.comm),
            peer_host: peer.map(|it| world.hosts[it.host].name),
        }
    }
}

#[derive(Serialize)]
struct Culprit {
    host: Name,
    pid: Option<u32>,
    comm: Option<Name>,
}

/// There can be a million, so each is made as it is written.
struct Members<'a>(&'a Story<'a>);

impl Serialize for Members<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(
            self.0
                .finding
                .troubles
                .iter()
                .map(|it| Member::new(self.0.world, it)),
        )
    }
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    lead: Member,
    text: String,
    advice: String,
    root: Option<&'static str>,
    culprit: Option<Culprit>,
    missing: Option<String>,
    count: usize,
    all: Members<'a>,
}

impl Serialize for Story<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let finding = self.finding;
        let shown = Shown {
            lead: Member::new(self.world, finding.lead),
            text: self.lines().join("\n"),
            advice: self.advice(),
            root: match finding.root {
                Root::Itself => None,
                Root::Stopped(..) => Some("stopped"),
                Root::Gone(_, Some(_)) => Some("killed"),
                Root::Gone(_, None) => Some("closed"),
                Root::Idle(_, Omission::Receives) => Some("no_receive"),
                Root::Idle(_, Omission::Message) => Some("no_message"),
                Root::Idle(_, Omission::Connection) => Some("not_connected"),
                Root::Circle(_) => Some("circle"),
                Root::LinkDown(..) => Some("link_down"),
            },
            culprit: finding.root.culprit().map(|it| Culprit {
                host: self.world.hosts[it.host].name,
                pid: it.owner.pid,
                comm: it.owner.comm,
            }),
            missing: self.missing_end(),
            count: finding.troubles.len(),
            all: Members(self),
        };
        shown.serialize(out)
    }
}

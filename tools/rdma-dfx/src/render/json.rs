// SPDX-License-Identifier: GPL-2.0

//! A report for programs. Documentation/tool.md defines the fields.

use std::net::Ipv6Addr;

use serde::{Serialize, Serializer};

use super::{coverage, evidence::peer_qpn, story::Story};
use crate::blame::{
    step::{Omission, Root},
    Report,
};
use crate::model::{
    name::{Name, Quoted},
    process::Identity,
    qp::lid_of,
};
use crate::rules::{
    coverage::{Row, Seen, Topic},
    found::Found,
};

/// An array whose elements are made as they are written. There can be a million.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct Member<'a> {
    host: &'a Name,
    dev: Option<Quoted<'a>>,
    qpn: Option<u32>,
    pid: Option<u32>,
    comm: Option<&'a Name>,
    #[serde(flatten)]
    identity: &'a Identity,
    kind: Quoted<'a>,
    cause: Option<Quoted<'a>>,
    detail: Option<Quoted<'a>>,
    peer: Option<Ipv6Addr>,
    peer_qpn: Option<u32>,
    peer_pid: Option<u32>,
    peer_comm: Option<&'a Name>,
    peer_host: Option<&'a Name>,
}

fn member<'a>(symptom: &Found<'a>) -> Member<'a> {
    let (object, peer) = (symptom.object, symptom.peer.process());
    let process = object.process();
    Member {
        host: &process.host.name,
        dev: object.device_name().map(Quoted),
        qpn: object.qpn(),
        pid: process.owner.pid,
        comm: process.owner.comm.as_ref(),
        identity: process.identity(),
        kind: Quoted(symptom.kind),
        cause: symptom.cause.map(Quoted),
        detail: symptom.detail.map(Quoted),
        peer: object
            .peer_address()
            .filter(|&address| lid_of(address).is_none()),
        peer_qpn: peer_qpn(symptom),
        peer_pid: peer.and_then(|peer| peer.owner.pid),
        peer_comm: peer.and_then(|peer| peer.owner.comm.as_ref()),
        peer_host: peer.map(|peer| &peer.host.name),
    }
}

#[derive(Serialize)]
struct Culprit<'a> {
    host: &'a Name,
    pid: Option<u32>,
    comm: Option<&'a Name>,
    job: Option<&'a Name>,
    rank: Option<u32>,
    container: Option<&'a Name>,
}

#[derive(Serialize)]
struct Finding<'a, All> {
    #[serde(flatten)]
    lead: Member<'a>,
    text: String,
    advice: String,
    root: Option<&'static str>,
    culprit: Option<Culprit<'a>>,
    missing: Option<String>,
    over: bool,
    count: usize,
    all: All,
}

fn root_word(root: Root<'_>) -> Option<&'static str> {
    Some(match root {
        Root::Itself => return None,
        Root::Stopped(..) => "stopped",
        Root::Gone(_, Some(_)) => "killed",
        Root::Gone(_, None) => "closed",
        Root::Idle(_, Omission::Receives) => "no_receive",
        Root::Idle(_, Omission::Message) => "no_message",
        Root::Idle(_, Omission::Connection) => "not_connected",
        Root::Named(_, word) => word,
        Root::Circle(_) => "circle",
        Root::LinkDown(..) => "link_down",
    })
}

fn finding(story: Story<'_>) -> impl Serialize + '_ {
    let finding = story.finding;
    Finding {
        lead: member(story.lead()),
        text: story.lines().join("\n"),
        advice: story.advice(),
        root: root_word(finding.root),
        culprit: finding.root.culprit().map(|culprit| Culprit {
            host: &culprit.host.name,
            pid: culprit.owner.pid,
            comm: culprit.owner.comm.as_ref(),
            job: story.report.peers.jobs.name_of(culprit),
            rank: culprit.identity().rank,
            container: culprit.identity().container.as_ref(),
        }),
        missing: story.missing_end(),
        over: finding.is_over,
        count: finding.members.len(),
        all: Each(story.symptoms().map(member)),
    }
}

#[derive(Serialize)]
struct Coverage<'a> {
    host: &'a Name,
    dev: Option<&'a Name>,
    topic: Topic,
    seen: Seen,
    since: Option<i64>,
    reason: Option<String>,
}

fn row<'a>(row: &Row<'a>) -> Coverage<'a> {
    let span = row
        .host
        .history
        .span
        .peek()
        .filter(|_| row.topic == Topic::History);
    Coverage {
        host: &row.host.name,
        dev: row.device,
        topic: row.topic,
        seen: row.seen(),
        since: span.map(|span| span.whole_since_ms().div_euclid(1000)),
        reason: coverage::reason(row),
    }
}

/// The array of findings.
pub fn findings<'a>(report: &'a Report<'a>) -> impl Serialize + 'a {
    Each(report.findings.iter().map(move |one| {
        finding(Story {
            report,
            finding: one,
        })
    }))
}

/// The object with the findings and the coverage.
pub fn report<'a>(report: &'a Report<'a>) -> impl Serialize + 'a {
    #[derive(Serialize)]
    struct Whole<Findings, Rows> {
        findings: Findings,
        coverage: Rows,
    }

    Whole {
        findings: findings(report),
        coverage: Each(report.coverage.iter().map(row)),
    }
}

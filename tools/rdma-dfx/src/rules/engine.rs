// SPDX-License-Identifier: GPL-2.0

//! Running rules, and keeping the books on what they could not see.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    context::{Context, Rule, Subject, Trail, Window},
    coverage::{Row, Topic},
    found::Found,
    symptom::Weight,
};
use crate::model::{
    fact::Gap,
    host::{Host, HostId},
    name::Name,
    object::{Object, Peer, QpRef},
    peers::Peers,
};

/// What a later look at a live host would settle.
#[derive(Default)]
pub struct Doubts<'a> {
    /// The least time after which all of it can be known.
    pub pause_ms: u64,
    pub qps: Vec<QpRef<'a>>,
    /// The processes to observe meanwhile.
    pub pids: BTreeSet<u32>,
}

/// All that the rules have made of a snapshot.
pub struct Judgement<'a> {
    pub peers: &'a Peers<'a>,
    pub window: Window,
    pub found: Vec<Found<'a>>,
    pub coverage: Vec<Row<'a>>,
    pub doubts: Option<Doubts<'a>>,
}

/// The state between one rule and the next, of which a rule sees nothing.
pub(super) struct Engine<'a> {
    cx: Context<'a>,
    found: Vec<Found<'a>>,
    /// How many of those are not the running rule's.
    by_earlier_rules: usize,
    rows: BTreeMap<(HostId, Option<&'a Name>, Topic), Row<'a>>,
    doubts: Option<Doubts<'a>>,
}

impl<'a> Engine<'a> {
    pub(super) fn new(peers: &'a Peers<'a>, window: Window) -> Self {
        let trail = Trail::default();
        Self {
            cx: Context {
                peers,
                window,
                trail,
            },
            found: Vec::new(),
            by_earlier_rules: 0,
            rows: BTreeMap::new(),
            doubts: None,
        }
    }

    /// Runs one rule on all of its subjects.
    pub(super) fn run<R: Rule<'a>>(&mut self) {
        let mut rule = R::default();
        rule.prepare(&self.cx);
        self.by_earlier_rules = self.found.len();
        for host in &self.cx.peers.snapshot.hosts {
            for listing in R::Subject::listings(host, self.cx.window) {
                let lacking = listing.device.and_then(|device| R::needs(device).gap());
                let is_of_qps = matches!(R::TOPIC, Topic::Sends | Topic::Failures);
                let hidden = listing.device.filter(|_| is_of_qps);
                let hidden = hidden.and_then(|device| device.hides_no_qp().gap());
                let mut gaps: BTreeSet<Gap> = [listing.whole.gap(), lacking, hidden]
                    .into_iter()
                    .flatten()
                    .collect();
                let mut has_opened = false;
                for subject in listing.subjects {
                    has_opened |= self.judge(&rule, subject, &mut gaps);
                }
                // The rows of a host's devices say enough, unless its processes were asked about.
                if R::TOPIC == Topic::Processes
                    && listing.device.is_none()
                    && !has_opened
                    && gaps.is_empty()
                {
                    continue;
                }
                let row = self.row(
                    host,
                    listing.device.map(|device| device.item.name()),
                    R::TOPIC,
                );
                row.has_opened |= has_opened;
                row.gaps
                    .extend(gaps.into_iter().flat_map(|gap| host.lacks.behind(gap)));
            }
        }
    }

    /// Judges one subject, and adds what was missed to `gaps`. Says whether any fact was known.
    fn judge<R: Rule<'a>>(
        &mut self,
        rule: &R,
        subject: R::Subject,
        gaps: &mut BTreeSet<Gap>,
    ) -> bool {
        let symptom = rule.judge(subject, &mut self.cx);
        let trail = &mut self.cx.trail;
        // What a finding has done without no longer hides anything, unless it was lost.
        let is_finding = symptom
            .as_ref()
            .is_some_and(|symptom| symptom.weight == Weight::Finding);
        let misses = trail
            .misses
            .drain(..)
            .filter(|gap| !is_finding || matches!(gap, Gap::Lost(_)));
        gaps.extend(misses.map(|gap| {
            if gap.ends_with_time() {
                Gap::OneLook
            } else {
                gap
            }
        }));

        let pauses = trail.doubts.drain(..).map(|gap| match gap {
            Gap::TooSoon(ms) => ms.into(),
            _ => 0,
        });
        if let Some(pause_ms) = pauses.max() {
            let doubts = self.doubts.get_or_insert_default();
            doubts.pause_ms = doubts.pause_ms.max(pause_ms);
            doubts.qps.append(&mut trail.others);
            match subject.object() {
                Object::Qp(qp) if !trail.spares_qps => doubts.qps.push(qp),
                Object::Process(process) if !trail.spares_qps => {
                    doubts.pids.extend(process.owner.pid)
                }
                _ => {}
            }
        }
        trail.others.clear();
        trail.spares_qps = false;
        if let Some(symptom) = symptom {
            let peer = match symptom.awaits {
                None => self.cx.peers.of(symptom.object),
                closed => Peer::Past {
                    closed,
                    fault: None,
                },
            };
            let previous = self.found[self.by_earlier_rules..].last();
            let found = Found::new((symptom, peer), R::tell, previous);
            self.found.push(found);
        }
        std::mem::take(&mut trail.has_opened)
    }

    fn row(&mut self, host: &'a Host, device: Option<&'a Name>, topic: Topic) -> &mut Row<'a> {
        self.rows.entry((host.id, device, topic)).or_insert(Row {
            host,
            device,
            topic,
            gaps: BTreeSet::new(),
            has_opened: false,
        })
    }

    pub(super) fn finish(self) -> Judgement<'a> {
        Judgement {
            peers: self.cx.peers,
            window: self.cx.window,
            found: self.found,
            coverage: self.rows.into_values().collect(),
            doubts: self.doubts,
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Telling a new finding from one that has its bundle already.
//!
//! A finding is known by its kind, its cause and its object. What has not shown for a minute is
//! forgotten, so the memory is never much larger than the latest report.

use std::collections::HashMap;

use crate::blame::{findings::Finding, step::Root, Report};
use crate::model::{name::Name, object::Process};
use crate::rules::{
    found::Found,
    symptom::{Harm, Role},
};
use diag::{fault::FaultKind, words::Word};

/// A finding that comes back within this time has only wavered.
const FORGET_MS: i64 = 60_000;

/// What joins a finding within this time of its bundle is a part of the same event.
const SAME_EVENT_MS: i64 = 5_000;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Symptom {
        kind: Name,
        cause: Option<Name>,
        device: Option<Name>,
        qpn: Option<u32>,
        pid: Option<u32>,
    },
    /// The process that is to blame for findings of a kind.
    Culprit(Name, u32),
    /// A process that has a part in a hang.
    Party(u32),
}

fn key(symptom: &Found<'_>) -> Key {
    // A program that tries a call or a connection again has a new QP each time.
    let is_of_qp = !matches!(symptom.role, Role::Fault(Harm::Call | Harm::Work));
    let device = symptom.object.device();
    Key::Symptom {
        kind: Name::new(symptom.kind),
        cause: symptom.cause.map(Name::new),
        // The history has only the kernel's name for a device.
        device: (device.map(|it| it.item.link.kernel_name().clone()))
            .or(symptom.object.device_name().map(Name::new)),
        qpn: symptom.object.qpn().filter(|_| is_of_qp),
        pid: symptom.object.process().owner.pid,
    }
}

fn pid(process: Option<Process<'_>>) -> Option<u32> {
    process?.owner.pid
}

struct Times {
    first_ms: i64,
    last_ms: i64,
}

/// The findings that have a bundle.
pub struct Memory {
    began_ms: i64,
    known: HashMap<Key, Times>,
}

impl Memory {
    /// What was over before this time is no news.
    pub fn new(began_ms: i64) -> Self {
        let known = HashMap::new();
        Self { began_ms, known }
    }

    /// A finding's symptoms, but for those that were over before we began.
    fn symptoms<'r, 'a>(
        &self,
        report: &'r Report<'a>,
        finding: &'r Finding<'a>,
    ) -> impl Iterator<Item = &'r Found<'a>> + Clone + use<'r, 'a> {
        let (all, began_ms) = (finding.members.iter(), self.began_ms);
        (all.map(|&index| &report.found[index]))
            .filter(move |it| !it.is_over || it.seen_ms >= began_ms)
    }

    /// Whether a finding only tells how a hang that has its bundle came to an end.
    fn is_aftermath(&self, report: &Report<'_>, finding: &Finding<'_>) -> bool {
        let is_party =
            |process| pid(process).is_some_and(|it| self.known.contains_key(&Key::Party(it)));
        let is_given_up = |&index: &usize| {
            let symptom = &report.found[index];
            symptom.kind == FaultKind::QpAbandoned.word()
                && is_party(Some(symptom.object.process()))
        };
        matches!(finding.root, Root::Gone(process, _) if is_party(Some(process)))
            || finding.members.iter().all(is_given_up)
    }

    fn is_new(&self, report: &Report<'_>, finding: &Finding<'_>) -> bool {
        let mut symptoms = self.symptoms(report, finding);
        if symptoms.clone().next().is_none() || self.is_aftermath(report, finding) {
            return false;
        }
        let lead = &report.found[finding.lead()];
        if let Some(culprit) = pid(finding.root.culprit()) {
            return !(self.known).contains_key(&Key::Culprit(Name::new(lead.kind), culprit));
        }
        // Like troubles of one program are one finding, though they may be hours apart.
        let first_ms = |symptom: &Found<'_>| Some(self.known.get(&key(symptom))?.first_ms);
        let saved_ms = symptoms.clone().filter_map(first_ms).max();
        let is_later = |symptom: &Found<'_>| {
            first_ms(symptom).is_none()
                && saved_ms.is_none_or(|ms| symptom.began_ms > ms + SAME_EVENT_MS)
        };
        symptoms.any(is_later)
    }

    /// The first of a report's findings that has no bundle yet.
    pub fn news<'r, 'a>(&self, report: &'r Report<'a>) -> Option<&'r Finding<'a>> {
        (report.findings.iter()).find(|finding| self.is_new(report, finding))
    }

    /// Notes that a report's findings need no further bundle.
    pub fn note(&mut self, report: &Report<'_>) {
        let now_ms = report.peers.snapshot.latest_ms;
        let mut keys = Vec::new();
        for finding in &report.findings {
            let symptoms = self.symptoms(report, finding);
            if symptoms.clone().next().is_none() {
                continue;
            }
            let culprit = pid(finding.root.culprit());
            let kind = Name::new(report.found[finding.lead()].kind);
            keys.extend(culprit.map(|pid| Key::Culprit(kind, pid)));
            keys.extend(symptoms.clone().map(key));
            if !finding.is_over {
                let ends = symptoms.flat_map(|it| [Some(it.object.process()), it.peer.process()]);
                keys.extend(ends.filter_map(pid).chain(culprit).map(Key::Party));
            }
        }
        for key in keys {
            let (first_ms, last_ms) = (now_ms, now_ms);
            self.known
                .entry(key)
                .or_insert(Times { first_ms, last_ms })
                .last_ms = now_ms;
        }
        self.known
            .retain(|_, times| (now_ms - times.last_ms).abs() <= FORGET_MS);
    }
}

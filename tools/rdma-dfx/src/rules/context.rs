// SPDX-License-Identifier: GPL-2.0

//! What a rule is given beside its subject, and the way in which it opens facts.

use std::time::Duration;

use super::symptom::Symptom;
use super::{
    coverage::Topic,
    wording::{Teller, Wording},
};
use crate::model::{
    fact::{Fact, Gap},
    history::Fault,
    host::{Host, Snapshot},
    object::{DeviceRef, FaultRef, Object, Peer, QpRef},
    peers::Peers,
};

/// One thing that can be wrong, with its evidence and its sentences.
pub trait Rule<'a>: Default {
    /// What it judges, one at a time.
    type Subject: Subject<'a>;

    /// The part of the coverage against which a missing fact counts.
    const TOPIC: Topic;

    /// Builds what it needs to judge each subject in a time that does not grow with the snapshot.
    fn prepare(&mut self, _: &Context<'a>) {}

    /// What a device must show for this rule to be of use there, even while it has no subject.
    fn needs(_: DeviceRef<'a>) -> Fact<()> {
        Fact::known(())
    }

    /// What is wrong with a subject. `None` after a missing fact means "not seen".
    ///
    /// It should test first what one look can tell, since a gap may cost a second.
    fn judge(&self, subject: Self::Subject, cx: &mut Context<'a>) -> Option<Symptom<'a>>;

    /// One of its symptoms in plain words.
    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording;
}

/// Something that rules judge.
pub trait Subject<'a>: Copy + 'a {
    /// Those of a host, list by list.
    fn listings(host: &'a Host, window: Window) -> impl Iterator<Item = Listing<'a, Self>>;

    /// The object that it is, or is a part of.
    fn object(self) -> Object<'a>;
}

/// The subjects of one device, or of a whole host.
pub struct Listing<'a, S> {
    pub device: Option<DeviceRef<'a>>,
    /// It is a gap if there may be more.
    pub whole: Fact<()>,
    pub subjects: Box<dyn Iterator<Item = S> + 'a>,
}

/// How far back what is over still counts.
#[derive(Clone, Copy)]
pub struct Window {
    /// What the user has asked for.
    since: Option<Duration>,
    latest_ms: i64,
}

impl Window {
    const DEFAULT: Duration = Duration::from_secs(600);

    /// Without `since`, it is ten minutes of a history, and all of a log.
    pub fn new(snapshot: &Snapshot, since: Option<Duration>) -> Self {
        let latest_ms = snapshot.latest_ms;
        Self { since, latest_ms }
    }

    /// Its length.
    pub fn length_ms(self) -> u64 {
        let length = self.since.unwrap_or(Self::DEFAULT);
        length.as_millis().try_into().unwrap_or(u64::MAX)
    }

    /// When it begins on a host. It ends where the history was read, or else at the newest input.
    pub fn first_ms(self, host: &Host) -> i64 {
        let end_ms = host.history.read_ms.unwrap_or(self.latest_ms);
        end_ms.saturating_sub_unsigned(self.length_ms())
    }

    /// A host's faults that lie in it.
    pub fn faults(self, host: &Host) -> impl Iterator<Item = FaultRef<'_>> + Clone {
        let first_ms = self.first_ms(host);
        let counts = move |fault: &Fault| {
            let is_handed_in =
                fault.is_from_log && self.since.is_none() || !fault.record.is_dated();
            !fault.is_repeated && (is_handed_in || fault.record.latest_ms() >= first_ms)
        };
        host.each(&host.history.faults)
            .filter(move |fault| counts(fault))
    }
}

/// What a rule has asked for while it judged one subject.
#[derive(Default)]
pub(super) struct Trail<'a> {
    pub(super) has_opened: bool,
    pub(super) misses: Vec<Gap>,
    /// The gaps that a later look would close, whether they were misses or not.
    pub(super) doubts: Vec<Gap>,
    pub(super) others: Vec<QpRef<'a>>,
    /// Whether the doubt is only about a process, so that no QP need be read again for it.
    pub(super) spares_qps: bool,
}

/// The snapshot, and the means to open its facts.
pub struct Context<'a> {
    pub peers: &'a Peers<'a>,
    pub window: Window,
    pub(super) trail: Trail<'a>,
}

impl<'a> Context<'a> {
    /// Opens a fact that the verdict depends on. A gap is noted before the rule sees `None`.
    pub fn need<T>(&mut self, fact: Fact<T>) -> Option<T> {
        self.trail.misses.extend(fact.gap());
        self.prefer(fact)
    }

    /// Opens a fact that the rule can do without. On a live host it is still worth a second look.
    pub fn prefer<T>(&mut self, fact: Fact<T>) -> Option<T> {
        let gap = fact.gap();
        self.trail.has_opened |= gap.is_none();
        self.trail
            .doubts
            .extend(gap.filter(|gap| gap.ends_with_time()));
        fact.open().ok()
    }

    /// Needs a fact about a process, whose gap a later look closes without reading QPs.
    pub fn need_of_process<T>(&mut self, fact: Fact<T>) -> Option<T> {
        self.trail.spares_qps = self.trail.doubts.is_empty() && fact.gap().is_some();
        self.need(fact)
    }

    /// Opens a fact that could clear the subject. That is needed if a later look would give it, and
    /// otherwise the rule goes on with `Some(None)`.
    pub fn need_if_coming<T>(&mut self, fact: Fact<T>) -> Option<Option<T>> {
        match fact.gap() {
            Some(gap) if !gap.ends_with_time() => Some(None),
            _ => self.need(fact).map(Some),
        }
    }

    /// A QP's other end. If none is found, that may be for want of the QP's addresses.
    pub fn peer_of(&mut self, qp: QpRef<'a>) -> Peer<'a> {
        let peer = self.peers.of(Object::Qp(qp));
        if matches!(peer, Peer::Unknown | Peer::Missing) {
            self.need(qp.path);
        }
        peer
    }

    /// Has this QP read again too, if the subject gets a second look.
    pub fn look_again_at(&mut self, qp: QpRef<'a>) {
        self.trail.others.push(qp);
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Whom a job waits for, once all of its connections stand still.
//!
//! Idle jobs stand still too. So somebody must be waiting for the network, and a member is named
//! only if it alone is not.

use crate::model::{
    conduct::{Conduct, Doing, Waits},
    jobs::{is_unconnected, Job, Member},
    object::{ClosedRef, ProcessRef, QpRef},
    process::Call,
};
use diag::wait::SendWait;

/// The others go on for a while after a member has gone. If they did for longer, they could do
/// without it.
const AFTERMATH_MS: i64 = 10_000;

/// Who holds a job up.
#[derive(Clone, Copy)]
pub(super) enum Holdup<'a> {
    Blocked(ProcessRef<'a>),
    NotConnected(ProcessRef<'a>),
    /// The first is a member that waits for it.
    Gone(ProcessRef<'a>, ClosedRef<'a>),
    /// More than one member does not wait. This is one that does.
    Several(ProcessRef<'a>),
}

/// A job's members, by whether they wait for the network.
pub(super) struct Sides<'a, 'j> {
    job: &'j Job<'a>,
    pub(super) away: Vec<(&'j Member<'a>, Conduct<'a>)>,
    waiting: Vec<(&'j Member<'a>, Conduct<'a>)>,
}

/// Whether a QP shows trouble that is not for its peer's program to end.
fn is_troubled(qp: QpRef<'_>) -> bool {
    let wait = qp
        .activity
        .peek()
        .and_then(|activity| activity.wait.as_ref());
    let lacks_receive = wait.map_or(qp.retrying, |wait| wait.cause.word()) == Some(SendWait::Rnr);
    let has_work = qp.now.rings.peek().is_some_and(|rings| rings.sends > 0);
    qp.failure.peek().is_some_and(Option::is_some) || has_work && !lacks_receive
}

impl<'a, 'j> Sides<'a, 'j> {
    /// It is `None` unless it is known of every member what it does.
    pub(super) fn new(job: &'j Job<'a>) -> Option<Self> {
        let all = job
            .members
            .iter()
            .map(|member| Some((member, member.conduct()?)));
        let all: Vec<_> = all.collect::<Option<_>>()?;
        // Where each member has a thread for the network, only their leading threads differ.
        let all_wait = all.iter().all(|(_, conduct)| conduct.waits != Waits::No);
        let (away, waiting) = all.into_iter().partition(|(_, conduct)| match all_wait {
            true => conduct.is_elsewhere(),
            false => conduct.waits == Waits::No,
        });
        Some(Self { job, away, waiting })
    }

    fn sure_waiters(&self) -> usize {
        let sure = self
            .waiting
            .iter()
            .filter(|(_, conduct)| conduct.waits == Waits::Surely);
        sure.count()
    }

    /// The member that went as the traffic ended: the first that a signal ended, or the only one.
    fn gone(&self, still_ms: u64) -> Option<ClosedRef<'a>> {
        let stopped_ms = self
            .job
            .members
            .iter()
            .find_map(|member| Some(member.qps().next()?.ago(still_ms)))?;
        let departed = self.job.departed.iter().copied();
        let mut recent = departed.filter(|note| note.record.time_ms + AFTERMATH_MS >= stopped_ms);
        let killed = recent.clone().filter(|note| note.signal.is_some());
        let killed = killed.min_by_key(|note| note.record.time_ms);
        let only = recent.next().filter(|_| recent.next().is_none());
        killed.or(only.filter(|_| self.away.is_empty() && self.sure_waiters() > 0))
    }

    /// The only member that has not connected. Without the module, the others' QPs lead nowhere.
    fn not_connected(&self) -> Option<ProcessRef<'a>> {
        let has_none = |member: &Member<'_>| {
            let is_connected = |qp: QpRef<'_>| qp.is_connected().peek() != Some(&false);
            member.qps().any(is_unconnected) && !member.qps().any(is_connected)
        };
        let is_late =
            |member: &&Member<'a>| member.awaited_by > 0 || self.job.is_partial && has_none(member);
        let mut late = self.job.members.iter().filter(is_late);
        let one = late.next().filter(|_| late.next().is_none())?;
        let is_it = |(member, _): &(&Member<'a>, _)| std::ptr::eq(*member, one);
        (self.away.iter().all(is_it) && !self.waiting.iter().all(is_it)).then_some(one.process)
    }

    /// Whether a member that does not wait differs enough from those that only may.
    fn stands_out(&self, conduct: &Conduct<'_>) -> bool {
        let wakes_more = |(_, other): &(_, Conduct<'_>)| {
            other.doing != Doing::Naps || other.thread.wakes / 3 > conduct.thread.wakes
        };
        match conduct.doing {
            _ if self.sure_waiters() > 0 => true,
            Doing::In(_) => true,
            // The completion that is left may be of its own last send.
            Doing::Naps => conduct.unpolled > 1 && self.waiting.iter().all(wakes_more),
            // Those that only run may be computing too.
            Doing::Computes => {
                conduct.unpolled > 0
                    && self
                        .waiting
                        .iter()
                        .all(|(_, other)| other.doing != Doing::Runs)
            }
            Doing::Polls | Doing::Runs => false,
        }
    }

    /// Those that poll their own memory look like those that compute. Messages that pile up at the
    /// only member that is blocked still point to it.
    fn among_spinners(&self) -> Option<ProcessRef<'a>> {
        let mut blocked = self
            .away
            .iter()
            .filter(|(_, conduct)| conduct.doing != Doing::Computes);
        let (member, conduct) = blocked.next().filter(|_| blocked.next().is_none())?;
        let with_unpolled = self.away.iter().filter(|(_, conduct)| conduct.unpolled > 0);
        let is_pile = conduct.unpolled > 1 && with_unpolled.count() == 1;
        (is_pile && self.job.is_launched && conduct.doing != Doing::In(Call::Lock))
            .then_some(member.process)
    }

    /// Who holds the job up, and whether the evidence only suggests that.
    pub(super) fn holdup(&self, still_ms: u64) -> Option<(Holdup<'a>, bool)> {
        let job = self.job;
        if self.waiting.is_empty() {
            return self
                .among_spinners()
                .map(|one| (Holdup::Blocked(one), true));
        }
        if let Some(note) = self.gone(still_ms).filter(|_| job.is_launched) {
            return Some((
                Holdup::Gone(self.waiting[0].0.process, note),
                note.signal.is_none(),
            ));
        }
        let can_run = |member: &Member<'_>| member.process.stop.peek() == Some(&None);
        if !job.members.iter().all(can_run) {
            return None;
        }
        let is_guess =
            !job.is_launched || job.is_partial || self.sure_waiters() < self.waiting.len();
        if let Some(late) = self.not_connected() {
            return Some((Holdup::NotConnected(late), is_guess));
        }
        if !job.is_team()
            || job
                .members
                .iter()
                .flat_map(|member| member.qps())
                .any(is_troubled)
        {
            return None;
        }
        // A member without a connection may have no part in what the others wait for.
        let connected: Vec<_> = self
            .away
            .iter()
            .filter(|(member, _)| member.is_joined)
            .collect();
        let (member, conduct) = match (&self.away[..], &connected[..]) {
            ([], _) => return None,
            ([one], _) => one,
            (_, [one]) if self.away.len() <= self.waiting.len() => *one,
            _ => {
                let are_few = job.is_launched && self.away.len() < self.sure_waiters();
                return are_few.then(|| (Holdup::Several(self.waiting[0].0.process), true));
            }
        };
        // Without a launcher, it may be an idle client among servers that talk to each other.
        let is_due = job.is_launched || conduct.unpolled > 0 && self.waiting.len() > 1;
        let is_unproven =
            conduct.waits != Waits::No || conduct.doing == Doing::Computes && conduct.unpolled == 0;
        let is_guess = is_guess || is_unproven || self.away.len() > 1 || !member.is_joined;
        // A library that connects on demand makes no QP in a rank that never gets that far.
        let holdup = match member
            .qps()
            .any(|qp| qp.is_connected().peek() != Some(&false))
        {
            true => Holdup::Blocked(member.process),
            false => Holdup::NotConnected(member.process),
        };
        (is_due && self.stands_out(conduct)).then_some((holdup, is_guess))
    }
}

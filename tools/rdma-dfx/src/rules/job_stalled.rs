// SPDX-License-Identifier: GPL-2.0

//! `job_stalled`: no connection of a job has moved for 5 s, and its members wait for one of them.
//!
//! The verdict is the whole job's, and `standstill` finds it. Each member then gets a symptom of its
//! own, so that what is missing counts against its host.

use std::collections::{HashMap, HashSet};

use super::{
    doing,
    prelude::*,
    standstill::{Holdup, Sides},
};
use crate::model::{
    conduct::{Conduct, Waits},
    jobs::{is_unconnected, Job, JobId},
    object::{ObjectId, ProcessRef},
    qp::too_soon,
    vendors::Meaning,
};

const KIND: &str = "job_stalled";
const NOT_CONNECTED: &str = "not_connected";

/// Healthy jobs pause for less than this all the time.
pub(super) const STALL_MS: u64 = 5_000;

/// In less time, a sleep cannot be told from a pause between two polls.
pub(super) const OBSERVED_MS: u32 = 1_000;

/// The text lists no more of the members that do not wait.
const MOST_LISTED: usize = 4;

fn can_stall(job: &Job<'_>) -> bool {
    job.is_team() || job.members.len() > 2 && job.members.iter().any(|member| member.awaited_by > 0)
}

/// For how long a job is known to have moved no data.
pub(super) fn still_for_ms(job: &Job<'_>) -> Option<u64> {
    let each = job
        .members
        .iter()
        .map(|member| member.still_for_ms().peek().copied());
    each.collect::<Option<Vec<_>>>()?
        .into_iter()
        .flatten()
        .min()
}

/// Some drivers' PSNs never move. Such a device sends packets while all of its QPs seem to rest.
fn hides_traffic(device: DeviceRef<'_>) -> bool {
    /// rdma_cm and other datagrams account for a few.
    const STRAY_PACKETS: u64 = 10;

    let seems_still = |qp: QpRef<'_>| {
        qp.now.rings.gap().is_some()
            && qp
                .before
                .peek()
                .is_none_or(|before| before.psns == qp.now.psns)
    };
    device.each_qp().all(seems_still)
        && device
            .rises()
            .peek()
            .is_some_and(|rises| rises.by(Meaning::PacketSent) > STRAY_PACKETS)
}

struct Standstill<'a> {
    still_ms: u64,
    holdup: Option<(Holdup<'a>, bool)>,
}

#[derive(Default)]
pub(super) struct JobStalled<'a> {
    /// The jobs that can stall, each with its standstill if it is known to be at one.
    jobs: HashMap<JobId, Option<Standstill<'a>>>,
    hiding: HashSet<ObjectId>,
}

impl<'a> Rule<'a> for JobStalled<'a> {
    type Subject = ProcessRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn prepare(&mut self, cx: &Context<'a>) {
        let hiding = cx.peers.devices().filter(|&device| hides_traffic(device));
        self.hiding = hiding.map(|device| Object::Device(device).id()).collect();
        for (id, job) in cx.peers.jobs.iter().filter(|(_, job)| can_stall(job)) {
            let mut qps = job.members.iter().flat_map(|member| member.qps());
            let is_hidden = !self.hiding.is_empty()
                && qps.any(|qp| self.hiding.contains(&Object::Device(qp.device).id()));
            let still_ms = still_for_ms(job).filter(|&ms| ms >= STUCK_MS && !is_hidden);
            let is_observed = job
                .members
                .iter()
                .all(|it| it.process.behaviour.over(OBSERVED_MS).peek().is_some());
            let standstill = still_ms.map(|still_ms| Standstill {
                still_ms,
                holdup: is_observed
                    .then(|| Sides::new(job)?.holdup(still_ms))
                    .flatten(),
            });
            self.jobs.insert(id, standstill);
        }
    }

    fn judge(&self, process: ProcessRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let (object, jobs) = (Object::Process(process), &cx.peers.jobs);
        let ((id, job), member) = (jobs.of(object.process())?, jobs.member(object.process())?);
        let standstill = self.jobs.get(&id)?;
        member.qps().for_each(|qp| cx.look_again_at(qp));
        cx.need(member.still_for_ms())?;
        cx.need(process.item.behaviour.over(OBSERVED_MS))?;
        let &Standstill { still_ms, holdup } = standstill.as_ref()?;
        cx.need(process.stop)?;
        if holdup.is_none() {
            cx.need(member.knows_unpolled());
        }
        let left_ms = STALL_MS.saturating_sub(still_ms);
        let has_lasted = Fact::or_gap((left_ms == 0).then_some(()), too_soon(left_ms));
        let holdup = match holdup {
            Some(holdup) => cx.need(has_lasted).map(|()| holdup),
            // The other hosts' bundles may show whom this one's members wait for.
            None if job.is_partial => cx.prefer(has_lasted).and(None),
            None => None,
        };

        let conduct = member.conduct()?;
        let symptom = |object, role| Symptom {
            is_guess: holdup.is_some_and(|(_, is_guess)| is_guess),
            count: job.members.len() as u64,
            ..Symptom::lasting(object, KIND, role, still_ms)
        };
        let is_it = |other: ProcessRef<'a>| Object::Process(other).id() == object.id();
        let culprit = |root| Symptom {
            detail: Some(conduct.doing.word()),
            local: Some(Local::Culprit(root)),
            ..symptom(object, Role::Holdup)
        };
        Some(match holdup.map(|(holdup, _)| holdup) {
            Some(Holdup::Blocked(one)) if is_it(one) => culprit("blocked"),
            Some(Holdup::NotConnected(one)) if is_it(one) => culprit(NOT_CONNECTED),
            Some(Holdup::Several(one)) if is_it(one) => symptom(object, Role::Holdup),
            _ if conduct.waits == Waits::No && !is_lone_culprit(holdup) => return None,
            Some(Holdup::Gone(one, note)) if is_it(one) => Symptom {
                kind: note.signal.map_or(KIND, |_| "qp_waiting"),
                cause: note.signal.map(|_| "peer_killed"),
                wants: Some(Want::Message),
                awaits: Some(note),
                ..symptom(object, Role::Holdup)
            },
            _ => Symptom {
                weight: Weight::Remark,
                ..symptom(object, Role::Follower)
            },
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let (jobs, process) = (&teller.peers.jobs, symptom.object.process());
        let age = format!("no data has moved for {}", span(symptom.lasted_ms()));
        let member = jobs.member(process);
        let Some((member, conduct)) = member.and_then(|member| Some((member, member.conduct()?)))
        else {
            return Wording::new(
                format!("The job of {} stands still", teller.owners),
                age,
                "",
            );
        };
        let Conduct {
            doing,
            thread,
            unpolled,
            ..
        } = conduct;
        let what = format!("it {}", doing::phrase(doing, thread));
        let Some(Local::Culprit(root)) = symptom.local else {
            let headline = format!("The job of {} stands still", teller.owners);
            let is_unnamed = symptom.role == Role::Holdup && symptom.awaits.is_none();
            let sides = jobs
                .of(process)
                .filter(|_| is_unnamed)
                .and_then(|(_, job)| Sides::new(job));
            return match sides {
                Some(sides) => tell_several(headline, age, &sides),
                None => Wording::new(headline, what, "Find which member should send next."),
            };
        };

        let others = counted(symptom.count - 1, "other process");
        let subject = doing::hedged(&teller.owners, symptom.is_guess);
        let headline = format!("{subject} holds up {others}");
        if root == NOT_CONNECTED {
            let count = member.qps().filter(|&qp| is_unconnected(qp)).count();
            let advice = "Find why it has not brought its QPs to the ready-to-receive state (RTR).";
            return Wording::new(headline, "it has never connected to them", advice).with([
                Some(age),
                (count > 0).then(|| format!("{} not connected", counted(count as u64, "QP"))),
                Some(what),
            ]);
        }
        let left = (unpolled > 0)
            .then(|| format!("{} not polled", counted(unpolled.into(), "completion")));
        Wording::new(headline, what, doing::advice(doing, thread, member.process))
            .with([Some(age), left])
    }
}

/// Whether all other members wait for one, whatever they seem to do.
fn is_lone_culprit(holdup: Option<(Holdup<'_>, bool)>) -> bool {
    matches!(holdup, Some((Holdup::Blocked(_), _)))
}

fn tell_several(headline: String, age: String, sides: &Sides<'_, '_>) -> Wording {
    let reason = format!(
        "{} processes do not wait for the network, and the others do",
        sides.away.len()
    );
    let deeds = sides
        .away
        .iter()
        .take(MOST_LISTED)
        .map(|(member, conduct)| {
            let name = doing::short_name(member.process);
            Some(format!(
                "{name} {}",
                doing::phrase(conduct.doing, conduct.thread)
            ))
        });
    Wording::new(
        headline,
        reason,
        "Look at each of those. The evidence singles out none of them.",
    )
    .with([Some(age)])
    .with(deeds)
}

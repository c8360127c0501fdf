// SPDX-License-Identifier: GPL-2.0

//! `slow`, `straggler`: a job moves, and one member spends its time elsewhere while the others wait.
//!
//! In a collective all members send at one rate, so only how each spends its time tells them apart.

use std::collections::HashMap;

use super::{
    doing,
    job_stalled::{still_for_ms, OBSERVED_MS, STALL_MS},
    prelude::*,
};
use crate::model::{
    conduct::Doing,
    jobs::{Job, JobId, Member},
    object::{ObjectId, ProcessRef},
    process::{Behaviour, Call, Thread},
};

/// A straggler is away for at least this share of the time, and each other member for half as much.
const AWAY: f64 = 0.7;

/// Samples tell less exactly, so one that computes must do so for longer.
const COMPUTING: f64 = 0.85;

/// A thread that only polls is taken to have at least this share of its samples in RDMA libraries.
///
/// Where all compute about as long, each still polls a little. So the low share that an interpreter
/// may have counts only beside a member that is blocked, and has messages waiting.
const LEAST_POLLING: f64 = 0.15;
const LEAST_INTERPRETED: f64 = 0.04;

/// The thread that does a process's rounds. A main thread may only wait for the end of that.
fn worker(behaviour: &Behaviour) -> Option<&Thread> {
    let is_active = |thread: &&Thread| thread.wakes > 1 || thread.seen.contains_key(&Call::Running);
    behaviour
        .threads
        .iter()
        .filter(is_active)
        .min_by_key(|thread| !thread.is_leading)
}

fn polling(thread: &Thread) -> f64 {
    f64::from(thread.rdma_samples) / f64::from(thread.samples.max(1))
}

/// The shares of its time in which a member does not wait for the network.
struct Absence {
    blocked: f64,
    computing: f64,
    /// It runs, and there are too few samples to tell whether it polls.
    unknown: f64,
}

impl Absence {
    /// `usual_polling` is the share of a thread's samples in RDMA libraries while it only polls.
    fn new(behaviour: &Behaviour, usual_polling: f64) -> Self {
        let Some(thread) = worker(behaviour) else {
            return Self {
                blocked: 0.0,
                computing: 0.0,
                unknown: 0.0,
            };
        };
        let share_in = |is_wanted: &dyn Fn(Call) -> bool| -> f64 {
            let calls = thread.seen.keys().filter(|&&call| is_wanted(call));
            calls.map(|&call| thread.share(call)).sum()
        };
        let is_timed =
            |call| call == Call::Sleep || call == Call::Descriptors && behaviour.channels == 0;
        let is_foreign = |call| match call {
            Call::Running | Call::Completion | Call::Connection => false,
            Call::Sleep | Call::Descriptors => false,
            Call::Lock => behaviour.threads.len() == 1,
            _ => true,
        };
        // Short sleeps may be pauses between two polls. A glance near the end of a long one cannot
        // tell that it was long, so each that was seen to be counts for more.
        let asleep = share_in(&is_timed).min(1.5 * thread.share_of(thread.long_sleeps));
        let running = thread.share(Call::Running);
        let is_sampled = f64::from(thread.samples) * usual_polling >= 8.0;
        Self {
            blocked: asleep + share_in(&is_foreign),
            computing: if is_sampled {
                running * (1.0 - polling(thread) / usual_polling).max(0.0)
            } else {
                0.0
            },
            unknown: if is_sampled || thread.rdma_samples > 0 {
                0.0
            } else {
                running
            },
        }
    }

    fn known(&self) -> f64 {
        self.blocked + self.computing
    }
}

/// The member that sets a job's pace.
struct Laggard {
    process: ObjectId,
    doing: Doing,
    /// Its share of time away, and the largest of the others'.
    shares: [f64; 2],
    has_had_unpolled: bool,
    is_guess: bool,
}

fn find(job: &Job<'_>) -> Option<Laggard> {
    let is_blocked =
        |laggard: &Laggard| laggard.doing != Doing::Computes && laggard.has_had_unpolled;
    compare(job, LEAST_POLLING).or_else(|| compare(job, LEAST_INTERPRETED).filter(is_blocked))
}

fn compare(job: &Job<'_>, least_polling: f64) -> Option<Laggard> {
    let behaviours = job.members.iter().map(|member| {
        member
            .process
            .item
            .behaviour
            .over(OBSERVED_MS)
            .peek()
            .copied()
    });
    let behaviours: Vec<_> = behaviours.collect::<Option<_>>()?;
    let workers = behaviours.iter().filter_map(|behaviour| worker(behaviour));
    let best = workers
        .filter(|thread| thread.rdma_samples >= 20)
        .map(polling)
        .fold(0.0, f64::max);
    // The member that polls most also has luck on its side.
    let usual_polling = (0.7 * best).max(least_polling);
    let absences: Vec<_> = behaviours
        .iter()
        .map(|it| Absence::new(it, usual_polling))
        .collect();
    let (index, own) = absences
        .iter()
        .enumerate()
        .max_by(|(_, a), (_, b)| a.known().total_cmp(&b.known()))?;
    let others = || {
        absences
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != index)
            .map(|(_, it)| it)
    };
    let known = others().map(Absence::known).fold(0.0, f64::max);
    let possible = others()
        .map(|other| other.known() + other.unknown)
        .fold(0.0, f64::max);

    let (member, limit) = (&job.members[index], own.known() / 2.0);
    // Those that run may be computing as long. Messages that wait at the member speak against that.
    let stands_out = possible <= limit || known <= limit && member.has_had_unpolled();
    let least = if own.blocked > own.computing {
        AWAY
    } else {
        COMPUTING
    };
    (own.known() >= least && stands_out && keeps_step(member, job)?).then(|| {
        let seen = worker(behaviours[index])
            .into_iter()
            .flat_map(|thread| &thread.seen);
        let calls = seen.filter(|&(&call, _)| call != Call::Running);
        let call = calls
            .max_by_key(|&(_, count)| count)
            .filter(|_| own.blocked > own.computing);
        Laggard {
            process: Object::Process(member.process).id(),
            doing: call.map_or(Doing::Computes, |(&call, _)| Doing::In(call)),
            shares: [own.known(), known],
            has_had_unpolled: member.has_had_unpolled(),
            is_guess: possible > limit || job.is_partial || !job.is_launched,
        }
    })
}

/// A member that moves far less than most others does not hold them up. It may be a monitor.
fn keeps_step(member: &Member<'_>, job: &Job<'_>) -> Option<bool> {
    let rate = |member: &Member<'_>| member.packet_rate().peek().copied();
    let mut rates: Vec<_> = job.members.iter().map(rate).collect::<Option<_>>()?;
    rates.sort_by(f64::total_cmp);
    let own = rate(member)?;
    Some(own > 0.0 && own * 3.0 >= rates[rates.len() / 2])
}

#[derive(Default)]
pub(super) struct Straggler(HashMap<JobId, Laggard>);

impl<'a> Rule<'a> for Straggler {
    type Subject = ProcessRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn prepare(&mut self, cx: &Context<'a>) {
        let teams = cx
            .peers
            .jobs
            .iter()
            .filter(|(_, job)| job.is_team() && job.members.len() > 2);
        let moving = teams.filter(|(_, job)| still_for_ms(job).is_some_and(|ms| ms < STALL_MS));
        self.0 = moving
            .filter_map(|(id, job)| Some((id, find(job)?)))
            .collect();
    }

    fn judge(&self, process: ProcessRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let (object, jobs) = (Object::Process(process), &cx.peers.jobs);
        let (id, job) = jobs.of(object.process()).filter(|(_, job)| job.is_team())?;
        let member = jobs.member(object.process())?;
        member.qps().for_each(|qp| cx.look_again_at(qp));
        let behaviour = cx.need(process.item.behaviour.over(OBSERVED_MS))?;
        let rate = cx.need(member.packet_rate())?;
        // A single long pause looks the same for a while.
        let has_lasted = process.item.behaviour.over(STALL_MS as u32);
        let Some(laggard) = self
            .0
            .get(&id)
            .filter(|laggard| laggard.process == object.id())
        else {
            // The other hosts' bundles may show that their members wait for this one.
            let absence = Absence::new(behaviour, LEAST_INTERPRETED);
            if job.is_partial && rate > 0.0 && absence.known() >= AWAY / 2.0 {
                cx.prefer(has_lasted);
            }
            return None;
        };
        let observed_ms = cx.need(has_lasted)?.observed_ms;
        Some(Symptom {
            cause: Some("straggler"),
            detail: Some(laggard.doing.word()),
            local: Some(Local::Culprit("slow")),
            count: job.members.len() as u64,
            figures: laggard.shares.map(|share| (share * 100.0).round() as u64),
            is_guess: laggard.is_guess,
            ..Symptom::lasting(object, "slow", Role::Slow, observed_ms.into())
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let others = counted(symptom.count - 1, "other process");
        let subject = doing::hedged(&teller.owners, symptom.is_guess);
        let headline = format!("{subject} sets the pace for {others}");
        let [own, most] = symptom.figures;
        let figures = format!(
            "for {own}% of the last {} it did not wait for the network, and the others for {most}% at most",
            span(symptom.lasted_ms())
        );
        let process = symptom.object.process().state();
        let thread = process.and_then(|process| worker(process.item.behaviour.peek()?));
        let Some((process, thread)) = process.zip(thread) else {
            return Wording::new(headline, figures, "");
        };
        let calls = thread.seen.keys().map(|&call| Doing::In(call));
        let doing = { calls }
            .find(|doing| Some(doing.word()) == symptom.detail)
            .unwrap_or(Doing::Computes);
        let reason = format!("it {} while they wait", doing::phrase(doing, thread));
        Wording::new(headline, reason, doing::advice(doing, thread, process)).with([Some(figures)])
    }
}

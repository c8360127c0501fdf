// SPDX-License-Identifier: GPL-2.0

//! `leak`: a process has 1,000 objects of a kind, far more than it uses or than its peers have, and
//! still makes more.
//!
//! A job that is starting makes thousands too. It does so on all ranks, and before it sends.

use std::collections::{HashMap, HashSet};

use super::{job_stalled::STALL_MS, prelude::*};
use crate::model::{
    device::Device,
    fact::Gap,
    jobs::{JobId, Member},
    object::{Peer, ProcessRef},
    objects::Stage,
    process::Census,
    qp::too_soon,
};

/// A kind of object: its word, its name for people, how to count it, and what frees one.
struct Kind(&'static str, &'static str, fn(&Census) -> u32, &'static str);

/// A QP comes first, as the others leak along with it.
const KINDS: [Kind; 4] = [
    Kind("qp", "QP", |all| all.qps, "ibv_destroy_qp"),
    Kind("cm_id", "rdma_cm id", |all| all.cm_ids, "rdma_destroy_id"),
    Kind("cq", "completion queue", |all| all.cqs, "ibv_destroy_cq"),
    Kind("mr", "memory region", |all| all.mrs, "ibv_dereg_mr"),
];

/// No program needs more idle connections to one peer.
const POOL: usize = 64;

/// A burst is over within this time.
const GROWTH_MS: i64 = 4_000;

/// A figure that is not known.
const UNKNOWN: u64 = u64::MAX;

fn moves(qp: QpRef<'_>) -> bool {
    let has_carried = qp.now.traffic.peek().is_none_or(|all| all.tx_pkts > 0);
    let is_recent = qp
        .activity
        .peek()
        .map(|activity| activity.idle_ms < STALL_MS);
    let has_advanced = || {
        qp.before
            .peek()
            .is_some_and(|it| it.psns.is_some() && it.psns != qp.now.psns)
    };
    has_carried && !qp.is_in_error() && is_recent.unwrap_or_else(has_advanced)
}

/// How many of a member's QPs move, or may be kept for a peer.
fn qps_in_use<'a>(member: &Member<'a>, cx: &Context<'a>) -> usize {
    let (mut count, mut idle, mut peers) = (0, 0, HashSet::new());
    for qp in member.qps() {
        if moves(qp) {
            count += 1;
        } else if qp.is_connected().peek() != Some(&false) {
            match cx.peers.of(Object::Qp(qp)) {
                Peer::Live(other) => {
                    peers.insert(other.process());
                    idle += 1;
                }
                Peer::Missing | Peer::Unknown => count += 1,
                _ => {}
            }
        }
    }
    count + idle.min(POOL * peers.len())
}

/// How many objects of a kind a member uses. Nothing tells that of a memory region.
fn in_use<'a>(word: &str, member: &Member<'a>, cx: &Context<'a>) -> Option<usize> {
    let process = member.process;
    match word {
        "qp" => Some(qps_in_use(member, cx)),
        "cq" => Some(2 * member.qps().count()),
        "cm_id" => {
            let all = process
                .host
                .devices
                .iter()
                .flat_map(|device| device.cm_ids.iter());
            let own = all.filter(|id| id.common.owner == process.owner);
            Some(
                own.filter(|id| matches!(id.stage, Stage::Listening | Stage::Connecting))
                    .count(),
            )
        }
        _ => None,
    }
}

fn latest(member: &Member<'_>, count: fn(&Census) -> u32) -> u32 {
    member
        .process
        .censuses
        .peek()
        .and_then(|all| all.last())
        .map_or(0, count)
}

#[derive(Default)]
pub(super) struct Leak {
    /// For each job of several members, the two largest counts of each kind.
    largest: HashMap<JobId, [[u32; 2]; 4]>,
}

impl Leak {
    fn judge_kind<'a>(
        &self,
        index: usize,
        member: &Member<'a>,
        cx: &mut Context<'a>,
    ) -> Option<Symptom<'a>> {
        let (Kind(word, _, count, _), object) = (&KINDS[index], Object::Process(member.process));
        let now = Some(latest(member, *count)).filter(|&now| now >= Census::MANY)?;
        // A QP tells its age, which spares a second look at a process that makes no more.
        let age_ms = |qp: QpRef<'_>| qp.now.watched_ms.peek().copied().unwrap_or(0);
        if *word == "qp" && member.qps().all(|qp| age_ms(qp) > GROWTH_MS as u64) {
            return None;
        }
        let (id, job) = cx.peers.jobs.of(object.process())?;
        let peers = self
            .largest
            .get(&id)
            .map(|all| all[index][usize::from(all[index][0] == now)]);
        let is_alone = peers.is_none_or(|most| most <= now / 4);
        let used = in_use(word, member, cx);
        let is_excess = match used {
            Some(used) => used <= now as usize / 4 && (is_alone || member.qps().any(moves)),
            None => is_alone,
        };
        if !is_excess {
            return None;
        }

        let censuses = cx.need(member.process.item.censuses.as_ref())?;
        // Memory regions are counted only once their total has grown.
        let looks = censuses.len();
        let counted: Vec<_> = censuses.iter().filter(|census| count(census) > 0).collect();
        if counted
            .windows(2)
            .any(|pair| count(pair[1]) <= count(pair[0]))
        {
            return None;
        }
        let (first, last) = censuses.first().zip(censuses.last())?;
        let lasted_ms = last.time_ms.saturating_sub(first.time_ms).max(0);
        // The last of three looks shows that it did not stop soon after the first.
        let left_ms = (GROWTH_MS - lasted_ms).max(if looks < 3 || counted.len() < 2 {
            1000
        } else {
            0
        });
        cx.need_of_process(Fact::or_gap(
            (left_ms == 0).then_some(()),
            too_soon(left_ms as u64),
        ))?;
        Some(Symptom {
            cause: Some(word),
            local: Some(Local::Culprit("leak")),
            count: now.into(),
            figures: [
                used.map_or(UNKNOWN, |used| used as u64),
                peers.map_or(UNKNOWN, u64::from),
            ],
            is_guess: used.is_none() && (peers.is_none() || job.is_partial),
            ..Symptom::lasting(object, "leak", Role::Private, lasted_ms as u64)
        })
    }
}

impl<'a> Rule<'a> for Leak {
    type Subject = ProcessRef<'a>;

    const TOPIC: Topic = Topic::Processes;

    fn prepare(&mut self, cx: &Context<'a>) {
        for (id, job) in cx
            .peers
            .jobs
            .iter()
            .filter(|(_, job)| job.members.len() > 1)
        {
            let largest = KINDS.each_ref().map(|&Kind(_, _, count, _)| {
                let counts = job.members.iter().map(|member| latest(member, count));
                counts.fold([0, 0], |[first, second], count| {
                    [first.max(count), second.max(first.min(count))]
                })
            });
            self.largest.insert(id, largest);
        }
    }

    fn judge(&self, process: ProcessRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let member = cx.peers.jobs.member(Object::Process(process).process())?;
        // Only a bundle from before processes were observed has no counts.
        if process.behaviour.peek().is_some() && process.censuses.gap().is_some() {
            cx.need(process.censuses.as_ref())?;
        }
        // A first look has only each device's total of memory regions.
        let has_many_mrs = |device: &Device| device.mr_total >= Some(Census::MANY);
        if process.censuses.peek().is_some_and(|all| all.len() == 1)
            && process.host.devices.iter().any(has_many_mrs)
        {
            cx.need_of_process(Fact::<()>::missing(Gap::OneLook));
        }
        (0..KINDS.len()).find_map(|index| self.judge_kind(index, member, cx))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let kind = KINDS.iter().find(|kind| Some(kind.0) == symptom.cause);
        let Kind(_, noun, count, call) = kind.unwrap_or(&KINDS[0]);
        let censuses = symptom
            .object
            .process()
            .state()
            .and_then(|it| it.item.censuses.peek());
        let first = censuses.and_then(|all| all.iter().find(|&census| count(census) > 0));
        let made = symptom.count.saturating_sub(first.map_or(0, count).into());
        let ends = first.zip(censuses.and_then(|all| all.last()));
        let made_ms = ends.map_or(0, |(first, last)| {
            last.time_ms.saturating_sub(first.time_ms)
        });
        let [used, peers] = symptom
            .figures
            .map(|figure| Some(figure).filter(|&it| it != UNKNOWN));
        Wording::new(
            format!(
                "{} leaks {noun}s",
                super::doing::hedged(&teller.owners, symptom.is_guess)
            ),
            format!("it has {}, and still makes more", symptom.count),
            format!("Call `{call}` on each that it no longer needs, before the device runs out."),
        )
        .with([
            Some(format!("{made} more in {}", span(made_ms))),
            used.map(|used| format!("it uses {used} at most")),
            peers.map(|most| format!("the job's other processes have {most} at most")),
        ])
    }
}

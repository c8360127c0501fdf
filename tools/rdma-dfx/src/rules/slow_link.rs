// SPDX-License-Identifier: GPL-2.0

//! `slow`, `link`: a job's requests take far longer to be answered through one device than elsewhere.

use std::collections::HashMap;

use super::{prelude::*, wording::milliseconds};
use crate::model::{
    jobs::Job,
    object::ObjectId,
    peers::Peers,
    psn::distance,
    sample::{Sample, Traffic},
};

/// A busy host answers this late now and then, on several paths or on a single one.
const SEVERAL_US: u64 = 30_000;
const SINGLE_US: u64 = 100_000;

/// One direction of a connection between two devices, which has carried requests between the looks.
#[derive(Clone, Copy)]
struct Path<'a> {
    ends: [QpRef<'a>; 2],
    answer_us: u64,
    packets_per_s: f64,
    /// Whether a send was outstanding at the first look, and at the last.
    is_busy: [bool; 2],
}

/// By how much a QP's count has risen in a second.
fn rate(qp: QpRef<'_>, count: fn(&Traffic) -> u64) -> Option<f64> {
    let (now, before) = (qp.now.traffic.peek()?, qp.before.peek()?.traffic.peek()?);
    let rise = count(now).saturating_sub(count(before));
    Some(rise as f64 * 1000.0 / (*qp.between_looks_ms().peek()?).max(1) as f64)
}

impl<'a> Path<'a> {
    fn new(qp: QpRef<'a>, peers: &Peers<'a>) -> Option<Self> {
        let before = qp.before.peek()?;
        let unacked = |sample: &Sample| sample.rings.peek()?.requester.1;
        let packets =
            Some(distance(unacked(&qp.now)?, unacked(before)?)).filter(|&count| count > 0)?;
        let packets_per_s =
            f64::from(packets) * 1000.0 / (*qp.between_looks_ms().peek()?).max(1) as f64;
        let peer = peers.of(Object::Qp(qp)).qp()?;
        // A peer without a receive delays its answers by itself.
        if device(peer) == device(qp) || rate(qp, |all| all.rnr_naks)? > 0.0 {
            return None;
        }

        // A request that is sent again is not timed. If all copies arrive, none was lost, and their
        // number tells how many timeouts its answer took.
        let arrives =
            |from, to| Some(rate(to, |all| all.rx_pkts)? >= 0.75 * rate(from, |all| all.tx_pkts)?);
        let copies = rate(qp, |all| all.resends)? / packets_per_s;
        let by_copies = match copies >= 0.9 && arrives(qp, peer)? && arrives(peer, qp)? {
            true => Some((copies * f64::from(qp.ack_timeout_ms?) * 1000.0) as u64),
            false => None,
        };
        let timed = qp.activity.peek()?.rtt_us.map(u64::from);
        let is_busy = |sample: &Sample| sample.rings.peek().is_some_and(|rings| rings.sends > 0);
        Some(Self {
            ends: [qp, peer],
            answer_us: timed.max(by_copies)?,
            packets_per_s,
            is_busy: [before, &qp.now].map(is_busy),
        })
    }

    fn passes(&self, wanted: ObjectId) -> bool {
        self.ends.iter().any(|&end| device(end) == wanted)
    }
}

fn device(qp: QpRef<'_>) -> ObjectId {
    Object::Device(qp.device).id()
}

/// The usual time of the paths that avoid a device, if it alone accounts for the slowest.
fn usual_without(paths: &[Path<'_>], slowest: &Path<'_>, suspect: ObjectId) -> Option<u64> {
    // Large messages take long on any path, so those that carry far less are no measure.
    let is_measure = |path: &&Path<'_>| {
        !path.passes(suspect) && path.packets_per_s * 4.0 >= slowest.packets_per_s
    };
    let mut times: Vec<_> = paths
        .iter()
        .filter(is_measure)
        .map(|path| path.answer_us)
        .collect();
    times.sort_unstable();
    let (usual, worst) = (*times.get(times.len() / 2)?, *times.last()?);
    let slow = paths
        .iter()
        .filter(|path| path.passes(suspect) && path.answer_us >= slowest.answer_us / 4);
    let least_us = if slow.clone().count() > 1 {
        SEVERAL_US
    } else {
        SINGLE_US
    };
    let stands_out = slowest.answer_us >= least_us.max(10 * usual).max(4 * worst);
    // The steps of a collective take turns on the paths, so it need not be the same one each time.
    let is_waited_for = (0..2).all(|look| slow.clone().any(|path| path.is_busy[look]));
    (stands_out && is_waited_for).then_some(usual)
}

/// The symptom of the slowest path's QP on the device that is to blame.
fn find<'a>(job: &Job<'a>, peers: &Peers<'a>) -> Option<Symptom<'a>> {
    let qps = job.members.iter().flat_map(|member| member.qps());
    let may_be_slow = |qp: QpRef<'_>| {
        let rtt_us = qp.activity.peek().and_then(|activity| activity.rtt_us);
        u64::from(rtt_us.unwrap_or(0)) >= SEVERAL_US || rate(qp, |all| all.resends) > Some(0.0)
    };
    if !qps.clone().any(may_be_slow) {
        return None;
    }
    let paths: Vec<_> = qps.filter_map(|qp| Path::new(qp, peers)).collect();
    let slowest = paths.iter().max_by_key(|path| path.answer_us)?;
    let [sender, receiver] = slowest.ends;
    let (qp, usual_us, is_guess) = match slowest
        .ends
        .map(|end| usual_without(&paths, slowest, device(end)))
    {
        [Some(usual_us), other] => (sender, usual_us, other.is_some()),
        [None, usual_us] => (receiver, usual_us?, false),
    };
    Some(Symptom {
        cause: Some("link"),
        figures: [slowest.answer_us, usual_us],
        is_guess,
        ..Symptom::lasting(Object::Qp(qp), "slow", Role::Slow, 0)
    })
}

#[derive(Default)]
pub(super) struct SlowLink<'a>(HashMap<ObjectId, Symptom<'a>>);

impl<'a> Rule<'a> for SlowLink<'a> {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Loss;

    fn prepare(&mut self, cx: &Context<'a>) {
        let teams = cx.peers.jobs.iter().filter(|(_, job)| job.is_team());
        let symptoms = teams.filter_map(|(_, job)| find(job, cx.peers));
        self.0 = symptoms
            .map(|symptom| (symptom.object.id(), symptom))
            .collect();
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let object = Object::Qp(qp);
        cx.peers
            .jobs
            .of(object.process())
            .filter(|(_, job)| job.is_team())?;
        cx.need(qp.is_connected())
            .filter(|&is_connected| is_connected)?;
        cx.need(qp.activity.as_ref())?;
        cx.need(qp.between_looks_ms())?;
        self.0.get(&object.id()).copied()
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let [own, usual] = symptom.figures.map(milliseconds);
        let subject =
            super::doing::hedged(&format!("The link of {}", teller.device), symptom.is_guess);
        let doubt = symptom.is_guess.then(|| {
            "no other path is slow, so it may as well be the link at its other end".into()
        });
        Wording::new(
            format!("{subject} slows down the job of {}", teller.owners),
            format!("an answer takes {own} through it, and {usual} on the job's other paths"),
            "Check that link's speed and queues: `ethtool`, `tc -s qdisc`, its port of the switch.",
        )
        .with([Some("this is the slowest path".into()), doubt])
    }
}

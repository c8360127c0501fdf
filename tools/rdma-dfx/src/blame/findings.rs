// SPDX-License-Identifier: GPL-2.0

//! Making one finding of all chains that end alike, and putting the findings in order.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    net::Ipv6Addr,
};

use super::{
    chains::{endings, Ending, Endings},
    clocks::ClockDoubt,
    step::{Blame, Root},
};
use crate::model::{
    history::is_orderly,
    host::HostId,
    jobs::JobId,
    name::Name,
    object::{Object, Process},
};
use crate::rules::{
    found::Found,
    symptom::{Harm, Role, Weight},
};

/// What the chains of one finding have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Root(Root<'a>),
    /// The kind, the cause and the detail of their last symptoms, and their weight.
    Words([Option<&'a str>; 3], Scope<'a>, Weight),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    /// The answer lies with a host of which nothing is known.
    Peer(Option<Ipv6Addr>),
    /// The ranks of a job share a name.
    Program(&'a Name),
    Device(HostId, Option<&'a str>),
    Job(Option<JobId>),
}

fn likeness<'a>(blame: &Blame<'a, '_>, ending: Ending<'a>, weight: Weight) -> Likeness<'a> {
    let (last, root) = (&blame.found[ending.last], ending.root);
    let Process { host, owner } = last.object.process();
    let scope = match owner
        .comm
        .as_ref()
        .filter(|_| !matches!(last.role, Role::Fault(Harm::Device) | Role::Slow))
    {
        _ if root != Root::Itself => return Likeness::Root(root),
        _ if last.is_of_standstill() => {
            Scope::Job(blame.peers.jobs.of(last.object.process()).map(|(id, _)| id))
        }
        _ if last.wants.is_some() && last.peer.object().is_none() => {
            Scope::Peer(last.object.peer_address())
        }
        Some(comm) => Scope::Program(comm),
        None => Scope::Device(host.id, last.object.device_name()),
    };
    Likeness::Words([Some(last.kind), last.cause, last.detail], scope, weight)
}

/// One thing that is wrong, with all that follows from it.
pub struct Finding<'a> {
    pub root: Root<'a>,
    pub weight: Weight,
    /// The positions of its symptoms, from the root outwards.
    pub members: Vec<usize>,
    /// How many of those are the end of their own chain.
    pub leads: usize,
    /// The processes that suffer, other than the culprit.
    pub victims: usize,
    /// Whether all of its symptoms are over.
    pub is_over: bool,
    pub clock_doubt: Option<ClockDoubt<'a>>,
}

impl<'a> Finding<'a> {
    fn new(blame: &Blame<'a, '_>, endings: &Endings<'a>, mut members: Vec<usize>) -> Option<Self> {
        let found = blame.found;
        let is_bystander = |&index: &usize| found[index].role == Role::Bystander;
        let steps = |index: usize| endings.get(index).map_or(0, |it| it.steps);
        // Those that wait for a stopped process say all that its own QPs would.
        if !members.iter().all(is_bystander) {
            members.retain(|member| !is_bystander(member));
        }
        members.sort_unstable_by_key(|&index| {
            let symptom = &found[index];
            let is_of_device = symptom.role == Role::Fault(Harm::Device);
            // What goes on is told ahead of its like that is over.
            let is_past_traffic = symptom.role == Role::Traffic && symptom.is_over;
            let is_minor = symptom.role == Role::Wait || is_past_traffic;
            (
                !is_of_device,
                steps(index),
                is_minor,
                symptom.began_ms,
                index,
            )
        });
        let &lead = members.first()?;
        let root = endings.get(lead)?.root;
        let symptoms = members.iter().map(|&index| &found[index]);
        let owners = symptoms.clone().map(|symptom| symptom.object.process());
        let mut previous = None;
        let victims: HashSet<_> = owners
            .filter(|&it| previous.replace(it) != Some(it))
            .filter(|&it| it.owner.pid.is_some() && Some(it) != root.culprit())
            .collect();
        let is_over = symptoms.clone().all(|symptom| symptom.is_over);
        Some(Self {
            root,
            weight: match root {
                // That is how people stop a healthy job, one process after the other.
                Root::Gone(_, Some(signal)) if is_over && is_orderly(signal) => Weight::Remark,
                _ => symptoms.map(|symptom| symptom.weight).max()?,
            },
            leads: members.iter().filter(|&&index| steps(index) == 0).count(),
            members,
            victims: victims.len(),
            is_over,
            clock_doubt: match root {
                Root::Itself => blame.clocks.doubt(&found[lead]),
                Root::Gone(..) => blame.clocks.caveat(&found[lead]),
                _ => None,
            },
        })
    }

    /// The finding of one symptom that is its own cause.
    pub(super) fn alone(index: usize, symptom: &Found<'a>) -> Self {
        Self {
            root: Root::Itself,
            weight: symptom.weight,
            members: vec![index],
            leads: 1,
            victims: 0,
            is_over: symptom.is_over,
            clock_doubt: None,
        }
    }

    /// The position of the symptom that is nearest to the root.
    pub fn lead(&self) -> usize {
        self.members[0]
    }

    /// What is wrong now comes before what is over, and within each, missing packets come last.
    fn rank(&self, found: &[Found<'_>]) -> impl Ord {
        let is_minor = found[self.lead()].role == Role::Traffic;
        let began_ms = self
            .members
            .iter()
            .map(|&index| found[index].began_ms)
            .min();
        let reach = self.victims + usize::from(self.root.culprit().is_some());
        (
            self.is_over,
            is_minor,
            Reverse(reach),
            began_ms,
            self.lead(),
        )
    }
}

/// The findings of every weight, root cause first. Only chains that pass a wanted process count.
pub(super) fn fold<'a>(
    blame: &Blame<'a, '_>,
    is_wanted: impl Fn(Process<'a>) -> bool,
) -> Vec<Finding<'a>> {
    let found = blame.found;
    let wanted_jobs: HashSet<_> = (blame.peers.jobs.iter())
        .filter(|(_, job)| {
            job.is_team()
                && job
                    .members
                    .iter()
                    .any(|it| is_wanted(Object::Process(it.process).process()))
        })
        .map(|(id, _)| id)
        .collect();
    // What holds up one member of a job, or slows it down, does so for all.
    let holds_up_wanted = |symptom: &Found<'a>| {
        let is_shared = symptom.is_hang() || matches!(symptom.role, Role::Holdup | Role::Slow);
        let job = blame.peers.jobs.of(symptom.object.process());
        is_shared
            && symptom.weight == Weight::Finding
            && job.is_some_and(|(id, _)| wanted_jobs.contains(&id))
    };
    let endings = endings(blame);
    // The chains that end at one symptom stand or fall together.
    let (mut weights, mut is_involved) =
        (vec![Weight::Remark; found.len()], vec![false; found.len()]);
    for (index, Ending { last, .. }) in endings.iter() {
        let symptom = &found[index];
        weights[last] = weights[last].max(symptom.weight);
        is_involved[last] |= symptom.role == Role::Blindness
            || is_wanted(symptom.object.process())
            || symptom.peer.process().is_some_and(&is_wanted)
            || holds_up_wanted(symptom);
    }
    let mut groups: HashMap<Likeness<'a>, Vec<_>> = HashMap::new();
    let likeness = |ending: Ending<'a>| likeness(blame, ending, weights[ending.last]);
    let mut chains = (endings.iter().map(|(index, it)| (index, likeness(it)))).peekable();
    // Neighbours mostly end alike, and comparing is cheaper than hashing.
    while let Some((index, likeness)) = chains.next() {
        let members = groups.entry(likeness).or_default();
        members.push(index);
        while let Some((index, _)) = chains.next_if(|(_, next)| *next == likeness) {
            members.push(index);
        }
    }
    let findings = groups.into_iter().filter_map(|(likeness, mut members)| {
        let counts = |&index: &usize| endings.get(index).is_some_and(|it| is_involved[it.last]);
        if !(matches!(likeness, Likeness::Root(_)) && members.iter().any(counts)) {
            members.retain(counts);
        }
        Finding::new(blame, &endings, members)
    });
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by_cached_key(|finding| finding.rank(found));
    findings
}

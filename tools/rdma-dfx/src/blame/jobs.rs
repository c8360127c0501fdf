// SPDX-License-Identifier: GPL-2.0

//! The steps within a job that stands still: from each member that waits to what holds it up.

use std::collections::HashMap;

use crate::model::{
    jobs::{JobId, Jobs},
    object::{Peer, Process},
    peers::Peers,
};
use crate::rules::{
    found::Found,
    symptom::{Role, Want, Weight},
};

/// The process that a job's holdup names.
fn culprit<'a>(holdup: &Found<'a>) -> Option<Process<'a>> {
    let own = holdup.local.map(|_| holdup.object.process());
    own.or(holdup.peer.process())
}

/// The positions of the symptoms that matter to jobs.
pub(super) struct Standstills<'a> {
    jobs: &'a Jobs<'a>,
    /// What holds each job up, and whom that names.
    holdups: HashMap<JobId, (usize, Option<Process<'a>>)>,
    /// The oldest hang of any member of each job.
    hangs: HashMap<JobId, usize>,
    /// The oldest symptom that waits for each process.
    complaints: HashMap<Process<'a>, usize>,
}

impl<'a> Standstills<'a> {
    pub(super) fn new(peers: &'a Peers<'a>, found: &[Found<'a>]) -> Self {
        let mut all = Self {
            jobs: &peers.jobs,
            holdups: HashMap::new(),
            hangs: HashMap::new(),
            complaints: HashMap::new(),
        };
        if !found.iter().any(|symptom| symptom.is_of_standstill()) {
            return all;
        }
        let symptoms = found.iter().enumerate();
        for (index, symptom) in symptoms.filter(|(_, it)| it.weight == Weight::Finding) {
            let Some((job, _)) = all.jobs.of(symptom.object.process()) else {
                continue;
            };
            let keep_older = |known: &mut usize| {
                if symptom.began_ms < found[*known].began_ms {
                    *known = index;
                }
            };
            if symptom.role == Role::Holdup {
                all.holdups.insert(job, (index, culprit(symptom)));
                continue;
            }
            if symptom.is_hang() {
                keep_older(all.hangs.entry(job).or_insert(index));
            }
            let blames_peer = match symptom.peer {
                Peer::Live(_) => {
                    symptom.is_hang()
                        && matches!(symptom.wants, Some(Want::Receive | Want::Message))
                }
                Peer::Stranger(_) => symptom.is_hang(),
                peer => {
                    symptom.wants.is_some() && peer.process().is_some_and(|it| it.state().is_none())
                }
            };
            if let Some(peer) = symptom.peer.process().filter(|_| blames_peer) {
                keep_older(all.complaints.entry(peer).or_insert(index));
            }
        }
        all
    }

    /// The symptom that names who holds up a process's job, and that culprit.
    pub(super) fn holdup_of(&self, process: Process<'a>) -> Option<(usize, Process<'a>)> {
        let &(index, culprit) = self.holdups.get(&self.jobs.of(process)?.0)?;
        Some((index, culprit?))
    }

    /// The symptom that says more than one of a job that stands still.
    pub(super) fn step(&self, symptom: &Found<'a>) -> Option<usize> {
        let job = || Some(self.jobs.of(symptom.object.process())?.0);
        let hang = || self.hangs.get(&job()?).copied();
        match symptom.role {
            Role::Follower => self
                .holdups
                .get(&job()?)
                .map(|&(index, _)| index)
                .or_else(hang),
            Role::Holdup => match culprit(symptom) {
                Some(culprit) => self.complaints.get(&culprit).copied(),
                None => hang(),
            },
            _ => None,
        }
    }
}

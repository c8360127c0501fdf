// SPDX-License-Identifier: GPL-2.0

//! Hangs in which no send is outstanding.
//!
//! A QP that waits on a receive is what every idle server has. So one counts only with more
//! evidence: its siblings have finished, its peer cannot run, or a completion has come unnoticed.

use std::collections::{BTreeMap, HashMap};

use super::{
    survey::Survey,
    trouble::{Kind, Object, Peer, Site, Trouble},
};
use crate::model::{history::Line, host::Look, name::Name, qp::Qp};
use diag::fault::STUCK_MS;

/// A QP that still has receives, while others that were given as many have used them all.
pub struct Straggler<'a> {
    pub qp: &'a Qp,
    finished: u64,
    /// For how long all of those have been idle, as far as is known.
    siblings_idle_ms: u64,
}

pub fn left_behind(look: &Look) -> Vec<Straggler<'_>> {
    /// With fewer finished QPs for each that waits, those may just have different jobs.
    const MAJORITY: usize = 3;

    let mut groups: BTreeMap<_, Vec<&Qp>> = BTreeMap::new();
    // A QP that has never had a receive has not finished any.
    for qp in look
        .qps
        .iter()
        .filter(|qp| qp.is_connected() && qp.rq_used.is_some() && qp.rq_pi > 0)
    {
        groups
            .entry((qp.common.owner, qp.common.context, qp.rq_pi))
            .or_default()
            .push(qp);
    }
    let stragglers = groups.into_values().flat_map(|qps| {
        let (done, mut waiting): (Vec<&Qp>, Vec<&Qp>) =
            qps.iter().partition(|qp| qp.rq_used == Some(0));
        if done.len() < MAJORITY * waiting.len() {
            waiting.clear();
        }
        let siblings_idle_ms = done
            .iter()
            .map(|qp| qp.idle_ms.unwrap_or(0))
            .min()
            .unwrap_or(0);
        let finished = done.len() as u64;
        waiting.into_iter().map(move |qp| Straggler {
            qp,
            finished,
            siblings_idle_ms,
        })
    });
    stragglers.collect()
}

/// Whether a QP may be waiting for a message, as far as its device tells.
fn may_expect(site: Site<'_>, qp: &Qp) -> bool {
    qp.is_connected() && site.device.look.receives(qp) != Some(0)
}

impl<'a> Survey<'a> {
    fn add_waiting(&mut self, (site, qp): (Site<'a>, &'a Qp), cause: &str, count: u64) {
        let began_ms = site.ago(qp.still_ms().unwrap_or(0));
        let waiting = Trouble::new(
            Object::Qp(site, qp),
            Kind::QpWaiting,
            Name::new(cause),
            began_ms,
        );
        if self.trouble_of(waiting.object).is_none() {
            self.add(Trouble { count, ..waiting });
        }
    }

    pub fn find_stragglers(&mut self, site: Site<'a>) {
        for Straggler {
            qp,
            finished,
            siblings_idle_ms,
        } in left_behind(&site.device.look)
        {
            // The others may have finished only this moment.
            let has_had_time = qp.before.is_some() || siblings_idle_ms >= STUCK_MS;
            if has_had_time && qp.halted_ms().is_some() {
                self.add_waiting((site, qp), "receive", finished);
            }
        }
    }

    pub fn find_unpolled(&mut self, site: Site<'a>) {
        let look = &site.device.look;
        let neglected = look.cqs.iter().filter(|cq| cq.is_neglected);
        let mut idle_ms: HashMap<u32, Option<u64>> = neglected
            .clone()
            .map(|cq| (cq.id, Some(u64::MAX)))
            .collect();
        // A busy CQ can be armed and at the same index twice, by chance.
        for (id, qp) in look
            .qps
            .iter()
            .flat_map(|qp| qp.cq_ids.into_iter().flatten().map(move |id| (id, qp)))
        {
            idle_ms
                .entry(id)
                .and_modify(|it| *it = qp.halted_ms().min(*it));
        }
        for cq in neglected {
            // Nothing waits on a CQ whose QPs have all gone.
            if let Some(idle_ms) = idle_ms[&cq.id].filter(|&ms| ms != u64::MAX) {
                self.add(Trouble::new(
                    Object::Cq(site, cq),
                    Kind::CqUnpolled,
                    Name::new("armed"),
                    site.ago(idle_ms),
                ));
            }
        }
    }

    /// A stopped process does no harm while its peers only read and write its memory.
    pub fn find_stopped(&mut self, site: Site<'a>) {
        for qp in site.device.look.qps.iter().filter(|qp| qp.is_connected()) {
            let object = Object::Qp(site, qp);
            let is_at_work = qp.still_ms().is_some() && qp.halted_ms().is_none();
            if is_at_work || self.world.stop_of(object.process()).is_none() {
                continue;
            }
            match self.world.peer_of(object) {
                Peer::Live(peer) if peer.process() == object.process() => continue,
                Peer::Live(peer @ Object::Qp(far, theirs)) if theirs.is_connected() => {
                    if may_expect(far, theirs) && self.world.stop_of(peer.process()).is_none() {
                        self.add_waiting((far, theirs), "peer_stopped", 0);
                    }
                }
                Peer::Missing | Peer::Unknown => {}
                _ => continue,
            }
            self.add(Trouble::new(
                object,
                Kind::ProcessStopped,
                None,
                site.ago(qp.still_ms().unwrap_or(0)),
            ));
        }
    }

    /// Without rdma_cm, nothing tells a process that its peer was killed.
    pub fn find_bereft(&mut self, host: usize) {
        for line in self.world.recent(host) {
            let Line::Closing(closing) = line else {
                continue;
            };
            let peer = closing
                .signal
                .map(|_| self.world.peer_of(Object::Record(host, closing)));
            if let Some(Peer::Live(Object::Qp(site, qp))) = peer {
                let has_had_time = site.ago(STUCK_MS) >= closing.time * 1000;
                if has_had_time && may_expect(site, qp) && self.world.qp_of(host, closing).is_none()
                {
                    self.add_waiting((site, qp), "peer_killed", 0);
                }
            }
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Going through every object and the recent history, for what is wrong with each.

use std::collections::HashMap;

use super::{
    searches,
    trouble::{Kind, Object, Site, Trouble, NO_PROGRESS},
    world::World,
};
use crate::model::{
    history::{Line, Record},
    name::Name,
    qp::Qp,
};
use diag::{
    fault::{FaultKind, STUCK_MS},
    verbs::QpState,
};

pub struct Survey<'a> {
    pub world: &'a World<'a>,
    pub troubles: Vec<Trouble<'a>>,
    /// The first trouble of each object, by its identity.
    by_object: HashMap<usize, usize>,
}

/// What a QP's own attributes say is wrong with it.
fn verdict<'a>(site: Site<'a>, qp: &'a Qp) -> Option<Trouble<'a>> {
    let object = Object::Qp(site, qp);
    let failed_ms = site.ago(qp.err_ms.unwrap_or(qp.now.watched_ms));
    if qp.is_gsi() && qp.state == Some(QpState::Error) {
        let failed = Trouble::new(object, Kind::GsiFailed, qp.cause, failed_ms);
        return Some(Trouble {
            seen_ms: failed_ms,
            ..failed
        });
    }
    if let Some(cause) = qp.failure() {
        let failed = Trouble::new(
            object,
            Kind::Fault(FaultKind::QpFailed.into()),
            cause,
            failed_ms,
        );
        return Some(Trouble {
            detail: qp.err_detail,
            seen_ms: failed_ms,
            ..failed
        });
    }
    let cause = match qp.idle_ms {
        Some(_) => qp.wait?,
        None if qp.now.sq_used > 0 && qp.state == Some(QpState::ReadyToSend) => {
            Name::new(NO_PROGRESS)
        }
        None => return None,
    };
    let stuck = Trouble::new(object, Kind::QpStuck, cause, site.ago(qp.halted_ms()?));
    Some(Trouble {
        detail: qp.wait_detail,
        ..stuck
    })
}

impl<'a> Survey<'a> {
    pub fn of(world: &'a World<'a>) -> Self {
        let mut survey = Self {
            world,
            troubles: Vec::new(),
            by_object: HashMap::new(),
        };
        for &site in &world.sites {
            survey.find_verdicts(site);
        }
        for host in 0..world.hosts.len() {
            let faults = world.recent(host).filter_map(Line::fault);
            let faults = faults.filter(|it| !it.is_routine());
            for fault in faults.chain(searches::dead_ends(world, host)) {
                survey.add_fault(host, fault);
            }
        }
        for &site in &world.sites {
            survey.find_unpolled(site);
            survey.find_stopped(site);
        }
        (0..world.hosts.len()).for_each(|host| survey.find_bereft(host));
        world
            .sites
            .iter()
            .for_each(|&site| survey.find_stragglers(site));
        survey.find_loss();
        survey
    }

    pub fn add(&mut self, trouble: Trouble<'a>) {
        if trouble.kind != Kind::ProcessStopped {
            self.by_object
                .entry(trouble.object.identity())
                .or_insert(self.troubles.len());
        }
        self.troubles.push(Trouble {
            peer: self.world.peer_of(trouble.object),
            ..trouble
        });
    }

    pub fn trouble_of(&self, object: Object<'_>) -> Option<usize> {
        self.by_object.get(&object.identity()).copied()
    }

    fn find_verdicts(&mut self, site: Site<'a>) {
        let look = &site.device.look;
        if site.device.link.error.is_some() {
            self.add(Trouble::new(
                Object::Device(site),
                Kind::Unreadable,
                None,
                site.time_ms,
            ));
        }
        for trouble in look.qps.iter().filter_map(|qp| verdict(site, qp)) {
            self.add(trouble);
        }
        for id in look
            .cm_ids
            .iter()
            .filter(|id| id.wait.is_some() && id.state_ms >= STUCK_MS)
        {
            self.add(Trouble::new(
                Object::CmId(site, id),
                Kind::CmWaiting,
                id.wait,
                site.ago(id.state_ms),
            ));
        }
    }

    fn add_fault(&mut self, host: usize, fault: &'a Record) {
        let (object, Some(kind)) = (Object::Record(host, fault), fault.kind) else {
            return;
        };
        let is_of_qp = fault.is(FaultKind::QpFailed) || fault.is(FaultKind::QpAbandoned);
        let stopped_qp = self
            .world
            .qp_of(host, fault)
            .filter(|it| is_of_qp && it.1.is_in_error());
        if let Some(qp) = stopped_qp.map(|(site, qp)| Object::Qp(site, qp)) {
            // The QP itself tells the same, and may know more by now.
            if let Some(known) = self
                .trouble_of(qp)
                .filter(|_| fault.is(FaultKind::QpFailed))
            {
                self.by_object.insert(object.identity(), known);
                return;
            }
            self.by_object
                .entry(qp.identity())
                .or_insert(self.troubles.len());
        }
        let waited_ms: u32 = fault
            .figure("idle_ms")
            .or(fault.figure("waited_ms"))
            .unwrap_or(0);
        let seen_ms = self.world.moment_of(host, fault);
        let began_ms = seen_ms - i64::from(waited_ms);
        self.add(Trouble {
            detail: fault.detail,
            seen_ms,
            ..Trouble::new(object, Kind::Fault(kind), fault.cause, began_ms)
        });
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Telling a program that searches for a device's limit from one that a limit has stopped.

use std::collections::{HashMap, HashSet};

use super::world::World;
use crate::model::{
    history::{Line, Record},
    name::Name,
};
use diag::fault::FaultKind;

/// Whether it is a refusal that healthy programs provoke too.
pub fn may_be_search(fault: &Record) -> bool {
    fault.is_routine() && fault.is(FaultKind::VerbRefused)
}

/// The device, the program and the limit that a refusal is about.
fn subject(refusal: &Record) -> (Option<Name>, Option<Name>, Option<String>) {
    (refusal.device, refusal.owner.comm, refusal.figure("field"))
}

/// The last moment at which each process is known to have made or closed a QP, by device and pid.
fn last_successes(world: &World<'_>, host: usize) -> HashMap<(Option<Name>, Option<u32>), i64> {
    let sites = world.sites.iter().filter(|it| it.host == host);
    let made = sites.flat_map(|site| {
        site.device.look.qps.iter().map(|qp| {
            let key = (Some(site.device.name()), qp.common.owner.pid);
            (key, site.ago(qp.now.watched_ms))
        })
    });
    let closed = world.recent(host).filter_map(|line| match line {
        Line::Closing(it) => Some(((it.device, it.owner.pid), it.time_ms())),
        _ => None,
    });
    let mut last = HashMap::new();
    for (key, time_ms) in made.chain(closed) {
        let known = last.entry(key).or_insert(time_ms);
        *known = time_ms.max(*known);
    }
    last
}

/// The refusals of that sort after which a program has neither tried another size nor got a QP.
pub fn dead_ends<'a>(world: &World<'a>, host: usize) -> Vec<&'a Record> {
    /// A dump takes time, which makes its QPs seem older than they are.
    const SLACK_MS: i64 = 1000;

    let faults = world.recent(host).filter_map(Line::fault);
    let mut refusals: Vec<_> = faults.filter(|it| may_be_search(it)).collect();
    if refusals.is_empty() {
        return refusals;
    }

    // One process speaks for all of its name, as a storm may leave the others a single line each.
    let (mut first_values, mut searched) = (HashMap::new(), HashSet::new());
    for refusal in &refusals {
        let value: Option<u64> = refusal.figure("value");
        let first = first_values.entry((refusal.owner.pid, subject(refusal)));
        if *first.or_insert(value) != value {
            searched.insert(subject(refusal));
        }
    }
    let successes = last_successes(world, host);
    refusals.retain(|it| {
        let success = successes.get(&(it.device, it.owner.pid));
        let went_on = success.is_some_and(|&ms| ms + SLACK_MS >= it.time * 1000);
        !went_on && !searched.contains(&subject(it))
    });
    refusals
}

// SPDX-License-Identifier: GPL-2.0

//! Reading this machine for `why`. A second look is taken only at what the first leaves in doubt.

use std::{collections::HashSet, mem, thread, time::Duration};

use anyhow::Result;

use super::{loss, receives};
use crate::live::{self, history::Trace, nldev::Kind, tasks, Machine};
use crate::model::{
    host::{Device, Host, Link, Look, Task, Tasks},
    name::Name,
    objects::Cq,
    qp::Qp,
};

/// Everything but the QPs, which are by far the most work.
fn surroundings(machine: &mut Machine, link: &mut Link, time_ms: i64, qps: Vec<Qp>) -> Look {
    let mut look = Look {
        time_ms: Some(time_ms),
        qps,
        cqs: machine.list(link, Kind::CQ),
        srqs: machine.list(link, Kind::SRQ),
        cm_ids: machine.list(link, Kind::CM_ID),
        contexts: machine.contexts(link),
        counters: machine.counters(link),
        ..Look::default()
    };
    look.sort();
    look
}

/// Whether a QP's own attributes already prove that it has failed, or has been stuck for so long.
fn is_settled(qp: &Qp, interval: Duration) -> bool {
    let is_long = |ms: u64| Duration::from_millis(ms) >= interval;
    qp.failure().is_some() || qp.wait.is_some() && qp.halted_ms().is_some_and(is_long)
}

/// The ids of the QPs that may or may not be in trouble.
fn suspects(look: &Look, tasks: &Tasks, interval: Duration) -> HashSet<u32> {
    let stopped = tasks.values().filter(|it| it.stop.is_some());
    let stopped: HashSet<_> = stopped.map(|it| Some(it.pid)).collect();
    let is_suspect = |qp: &&Qp| {
        let is_under_way = qp.now.sq_used > 0 || qp.now.resends > 0 || qp.now.dropped > 0;
        let mut cqs = qp.cq_ids.iter().filter_map(|id| look.cq((*id)?));
        is_under_way && !is_settled(qp, interval)
            || stopped.contains(&qp.common.owner.pid)
            || cqs.any(Cq::may_have_missed_event)
    };
    let stragglers = receives::left_behind(look).into_iter().map(|it| it.qp);
    let suspects = look.qps.iter().filter(is_suspect).chain(stragglers);
    suspects.map(Qp::id).collect()
}

/// Whether something other than a QP calls for a second look.
fn is_in_doubt(look: &Look, tasks: &Tasks) -> bool {
    look.cm_ids.iter().any(|it| it.wait.is_some())
        || tasks.values().any(|it| it.stop.is_some())
        || loss::stray_drops_ever(look).next().is_some()
}

fn look_again(
    machine: &mut Machine,
    Device { link, look }: &mut Device,
    mut suspects: HashSet<u32>,
) {
    // The ages of all troubles are compared, so they must be of one moment.
    let settled = look.qps.iter().filter(|qp| is_settled(qp, Duration::ZERO));
    suspects.extend(settled.map(Qp::id));
    let time_ms = live::now_ms();
    // A single query costs about twice as much as an entry of a dump.
    let one_by_one = (suspects.len() * 2 < look.qps.len()).then(|| {
        let again = |qp: &Qp| match suspects.contains(&qp.id()) {
            true => machine.qp_again(link, qp).ok(),
            false => Some(qp.clone()),
        };
        look.qps.iter().map(again).collect::<Option<Vec<_>>>()
    });
    let qps = one_by_one
        .flatten()
        .unwrap_or_else(|| machine.list(link, Kind::QP));
    let earlier = mem::replace(look, surroundings(machine, link, time_ms, qps));
    look.remember(earlier);
}

/// Reads the tasks that own the objects, and names the owners after them.
fn name_owners(devices: &mut [Device]) -> Tasks {
    let tasks = tasks::tasks(devices.iter().flat_map(|it| it.look.tids()));
    devices
        .iter_mut()
        .for_each(|it| it.look.name_owners(&tasks));
    tasks
}

pub fn this_host(interval: Duration) -> Result<Host> {
    let mut machine = Machine::open()?;
    let mut devices = Vec::new();
    for mut link in machine.links()? {
        link.read_addresses();
        let (time_ms, qps) = (live::now_ms(), machine.list(&mut link, Kind::QP));
        let look = surroundings(&mut machine, &mut link, time_ms, qps);
        devices.push(Device { link, look });
    }
    let mut tasks = name_owners(&mut devices);

    let suspects: Vec<_> = devices
        .iter()
        .map(|it| suspects(&it.look, &tasks, interval))
        .collect();
    if suspects.iter().any(|it| !it.is_empty())
        || devices.iter().any(|it| is_in_doubt(&it.look, &tasks))
    {
        thread::sleep(interval);
        for (device, suspects) in devices.iter_mut().zip(suspects) {
            look_again(&mut machine, device, suspects);
        }
        let earlier = mem::replace(&mut tasks, name_owners(&mut devices));
        tasks::confirm_stops(&mut tasks, &earlier);
        // --pid may name a thread whose QPs needed no second look.
        for (tid, task) in earlier {
            tasks.entry(tid).or_insert(Task { stop: None, ..task });
        }
    }
    devices.retain(|it| !machine.has_gone(&it.link));

    let trace = Trace::everything();
    Ok(Host {
        name: live::host_name(),
        boot_id: None,
        time_ms: Some(live::now_ms()),
        devices,
        tasks,
        history: trace.iter().flat_map(Trace::lines).map(|it| it.2).collect(),
        history_error: trace.err().map(|error| Name::new(format!("{error:#}"))),
    })
}

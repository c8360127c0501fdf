// SPDX-License-Identifier: GPL-2.0

//! Merging the readings of one machine, fact by fact. A gap never replaces a value.

use std::{collections::HashMap, hash::Hash, mem};

use crate::model::{
    device::Device,
    fact::{Gap, List},
    history::{Fault, History},
    host::Host,
    psn::distance,
    qp::Qp,
};

/// The host of these readings, which are in the order of time as far as that is known.
pub(super) fn all(mut readings: Vec<Host>) -> Option<Host> {
    if readings.len() == 1 {
        return readings.pop();
    }
    let histories = readings.iter_mut().map(|host| mem::take(&mut host.history));
    let history = histories_of(histories.collect());
    let mut host = readings.into_iter().reduce(host_of)?;
    host.share();
    Some(Host { history, ..host })
}

fn host_of(mut earlier: Host, mut later: Host) -> Host {
    if earlier.has_own_name && (!later.has_own_name || later.boot_id.is_none()) {
        (later.name, later.has_own_name) = (earlier.name, true);
    }
    later.boot_id = later.boot_id.or(earlier.boot_id);
    later.pids.fill(earlier.pids);
    later.killed_for_memory.extend(earlier.killed_for_memory);
    match later.setup.peek_mut().zip(earlier.setup.peek()) {
        Some((setup, old)) => setup.fill(old.clone()),
        None => later.setup.fill(earlier.setup),
    }
    if later.time_ms.is_none() {
        (later.probes, later.lacks) = (earlier.probes, earlier.lacks);
        later.is_clock_synced = earlier.is_clock_synced;
    }
    // A later bundle may be of other devices, and so of other processes.
    let mut processes = earlier.processes.peek().cloned().unwrap_or_default();
    processes.extend(later.processes.peek().cloned().unwrap_or_default());
    later.processes.fill(earlier.processes);
    later.processes = later.processes.map(|_| processes);
    earlier.threads.append(&mut later.threads);
    later.threads = earlier.threads;

    later.devices.whole.fill(earlier.devices.whole);
    let devices = &mut later.devices.items;
    for old in earlier.devices.items {
        // A device keeps its index when it is renamed.
        let has_index =
            |new: &Device| old.link.ifindex.is_some() && new.link.ifindex == old.link.ifindex;
        let by_index = devices.iter().position(has_index);
        match by_index.or_else(|| devices.iter().position(|new| new.name() == old.name())) {
            Some(at) => {
                let new = devices.remove(at);
                devices.insert(at, device_of(old, new));
            }
            None => devices.push(old),
        }
    }
    let looks = devices.iter().map(|device| device.time_ms);
    later.time_ms = looks
        .chain([earlier.time_ms, later.time_ms])
        .max()
        .flatten();
    later.name_owners();
    later
}

/// How long after one reading of a device another was taken. A dump has only its QPs' clocks.
fn distance_ms(one: &Device, other: &Device) -> Option<i64> {
    let by_qp = |qp: &Qp| {
        let twin = one
            .qp(qp.id())
            .filter(|twin| twin.path == qp.path && twin.peer_qpn == qp.peer_qpn)?;
        let clock = |qp: &Qp| Some((qp.now.watched_ms.peek()? + qp.lag_ms) as i64);
        Some(clock(qp)? - clock(twin)?)
    };
    let by_time = one
        .time_ms
        .zip(other.time_ms)
        .map(|(one, other)| other - one);
    by_time.or_else(|| other.qps.iter().rev().find_map(by_qp))
}

/// Two dumps without clocks are taken to be this far apart, as each is a command of its own.
const ASSUMED_APART_MS: u64 = 1000;

/// Whether one reading without clocks follows another: QPs fail and PSNs rise, and never the reverse.
fn seems_later(one: &Device, other: &Device) -> bool {
    let step = |qp: &Qp| {
        let twin = other.qp(qp.id()).filter(|twin| qp.resembles(twin))?;
        let psns = qp.now.psns.zip(twin.now.psns);
        let received = psns.map_or(0, |(one, other)| distance(one.receive, other.receive));
        Some((qp.is_in_error(), received.signum()).cmp(&(twin.is_in_error(), 0)) as i64)
    };
    one.qps.iter().filter_map(step).sum::<i64>() > 0
}

fn device_of(mut earlier: Device, mut later: Device) -> Device {
    let distance_ms = distance_ms(&earlier, &later);
    if distance_ms.map_or_else(|| !seems_later(&later, &earlier), |ms| ms < 0) {
        mem::swap(&mut earlier, &mut later);
    }
    let lag_ms = distance_ms.unwrap_or(0).unsigned_abs();
    later.time_ms = later
        .time_ms
        .or(earlier.time_ms.map(|ms| ms + lag_ms as i64));
    if later.link.ifindex.is_none() {
        later.link = earlier.link.clone();
    }
    take_qps(
        &mut later,
        &earlier,
        lag_ms,
        distance_ms.map_or(ASSUMED_APART_MS, i64::unsigned_abs),
    );
    fill(&mut later.cqs, earlier.cqs);
    fill(&mut later.srqs, earlier.srqs);
    fill(&mut later.cm_ids, earlier.cm_ids);
    fill(&mut later.contexts, earlier.contexts);
    later.counters.fill(earlier.counters);
    later.counters_before.fill(earlier.counters_before);
    later.between_looks_ms = later.between_looks_ms.or(earlier.between_looks_ms);
    later
}

fn fill<T>(list: &mut List<T>, earlier: List<T>) {
    if !list.is_whole() && list.is_empty() {
        *list = earlier;
    }
}

/// An earlier reading is a first look for the later one's QPs, and stands in for those it lacks.
fn take_qps(later: &mut Device, earlier: &Device, lag_ms: u64, apart_ms: u64) {
    let aged = |qp: &Qp| qp.lagging_by(lag_ms);
    // A dump that was limited to a process or a number has no GSI QP.
    let has_all = later.qps.is_whole() || later.qps.iter().any(Qp::is_gsi);
    let missing = earlier
        .qps
        .iter()
        .filter(|qp| !has_all && later.qp(qp.id()).is_none());
    let missing: Vec<_> = missing.map(aged).collect();
    for qp in &mut later.qps.items {
        match earlier.qp(qp.id()) {
            Some(twin) if qp.continues(twin) => qp.before.fill(twin.as_before()),
            Some(twin) if qp.resembles(twin) && qp.before.gap().is_some() => {
                qp.follow(twin, apart_ms)
            }
            Some(twin) if qp.resembles(twin) => {}
            Some(twin) if qp.sight.gap().is_some() && twin.state == qp.state => *qp = aged(twin),
            Some(twin) if twin.now.watched_ms == qp.now.watched_ms => {
                qp.before.fill(twin.before.clone())
            }
            _ => {}
        }
    }
    later.qps.items.extend(missing);
    later.qps.whole.fill(earlier.qps.whole);
    later.sort();
}

/// Each record as often as the reading that has most of its like. `same` gets any further copy.
fn union<T, K: Hash + Eq>(
    readings: impl Iterator<Item = Vec<T>>,
    key: impl Fn(&T) -> K,
    same: impl Fn(&mut T, T),
) -> Vec<T> {
    let (mut all, mut places) = (Vec::new(), HashMap::<K, Vec<usize>>::new());
    for records in readings {
        let mut counts: HashMap<K, usize> = HashMap::new();
        for record in records {
            let (count, places) = (
                counts.entry(key(&record)).or_default(),
                places.entry(key(&record)).or_default(),
            );
            match places.get(*count) {
                Some(&place) => same(&mut all[place], record),
                None => {
                    places.push(all.len());
                    all.push(record);
                }
            }
            *count += 1;
        }
    }
    all
}

fn histories_of(mut histories: Vec<History>) -> History {
    let faults = union(
        histories
            .iter_mut()
            .map(|history| mem::take(&mut history.faults)),
        |fault| (fault.record.time, fault.text.clone()),
        |known: &mut Fault, copy| {
            known.is_from_log |= copy.is_from_log;
            if copy.record.is_exact {
                known.record = copy.record;
            }
        },
    );
    let closed = union(
        histories
            .iter_mut()
            .map(|history| mem::take(&mut history.closed)),
        |closed| {
            let record = &closed.record;
            (
                record.time,
                record.device.clone(),
                record.qpn,
                record.owner.pid,
            )
        },
        |known, copy| *known = copy,
    );
    let suppressed = histories
        .iter_mut()
        .map(|history| mem::take(&mut history.suppressed));
    let suppressed = union(suppressed, |&suppressed| suppressed, |_, _| {});
    // The latest span counts, and else the latest reading that has any history.
    let rank = |history: &History| {
        (
            history.span.peek().is_some(),
            history.read_ms,
            history.span.gap() != Some(Gap::NotInInput),
        )
    };
    let mut history = History {
        faults,
        closed,
        suppressed,
        ..histories.into_iter().max_by_key(rank).unwrap_or_default()
    };
    history.sort();
    history
}

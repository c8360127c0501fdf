// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx metrics`: what Documentation/monitoring.md lists, for Prometheus.

mod exposition;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    path::Path,
    time::Duration,
};

use anyhow::Result;

use self::exposition::Family;
use crate::live::{self, history::Trace, nldev::Kind, objects::Depth, tasks, Machine};
use crate::model::{
    history::Record,
    host::{Counters, Link},
    name::Name,
    objects::UserContext,
    qp::Qp,
};
use crate::{cli, faults, output};
use diag::verbs::QpState;

/// Any user can make up process names. Only this many get a label, for each device and metric.
const MOST_NAMES: usize = 20;

/// A fault counts as recent for this long.
const RECENT: Duration = Duration::from_secs(600);

/// The process names that have the largest amounts. The others share an empty label.
struct Largest(HashSet<Option<Name>>);

impl Largest {
    fn of(amounts: impl Iterator<Item = (Option<Name>, u64)>) -> Self {
        let mut sums: BTreeMap<_, u64> = BTreeMap::new();
        for (comm, amount) in amounts {
            let sum = sums.entry(comm).or_default();
            *sum = sum.saturating_add(amount);
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|it| Reverse(it.1));
        Self(sums.into_iter().take(MOST_NAMES).map(|it| it.0).collect())
    }

    fn label(&self, comm: Option<Name>) -> &'static str {
        label(comm.filter(|_| self.0.contains(&comm)))
    }
}

fn label(name: Option<Name>) -> &'static str {
    name.map_or("", Name::as_str)
}

/// What was read of one device.
struct Sample {
    link: Link,
    counters: Counters,
    qps: Vec<Qp>,
    contexts: Vec<UserContext>,
}

/// On hns, details cost a mailbox for each QP, and we use only those of a QP in ERR.
fn qps_of(machine: &mut Machine, link: &mut Link) -> Vec<Qp> {
    if !link.is_hns() {
        return machine.list(link, Kind::QP);
    }
    let mut qps: Vec<Qp> = Vec::new();
    machine.each(link, Kind::QP, Depth::Plain, &mut |entry| {
        qps.push(entry.parse())
    });
    qps.retain(|qp| qp.state == Some(QpState::Error));
    let with_cause = |qp: Qp| match qp.is_gsi() {
        true => qp,
        false => machine.qp_again(link, &qp).unwrap_or(qp),
    };
    qps.into_iter().map(with_cause).collect()
}

fn sample(machine: &mut Machine, mut link: Link) -> Option<Sample> {
    let counters = machine.counters(&mut link);
    let mut qps = qps_of(machine, &mut link);
    let mut contexts: Vec<UserContext> = machine.list(&mut link, Kind::CONTEXT);

    let commons = qps
        .iter_mut()
        .filter(|qp| qp.now.dropped > 0)
        .map(|it| &mut it.common);
    let mut commons: Vec<_> = commons
        .chain(contexts.iter_mut().map(|it| &mut it.common))
        .collect();
    let tasks = tasks::tasks(commons.iter().filter_map(|it| it.owner.pid));
    for common in &mut commons {
        let task = common.owner.pid.and_then(|tid| tasks.get(&tid));
        common.owner = task.map_or(common.owner, |it| it.owner());
    }
    (!machine.has_gone(&link)).then_some(Sample {
        link,
        counters,
        qps,
        contexts,
    })
}

fn counter_families(samples: &[Sample]) -> [Family; 2] {
    let mut all = Family::new(
        "rdma_port_stat_total",
        "The port's counters, as in rdma stat show.",
    );
    let mut drops = Family::new(
        "rdma_dfx_drops_total",
        "Packets that were thrown away, by reason.",
    );
    for Sample { link, counters, .. } in samples {
        for (port, counters) in counters {
            let (device, port) = (
                ("device", link.ifname.as_str()),
                ("port", &*port.to_string()),
            );
            for (name, &value) in counters {
                all.add(&[device, ("name", name.as_str()), port], value);
                if let Some((way @ ("rx" | "tx"), reason)) = name.as_str().split_once("_drop_") {
                    drops.add(
                        &[device, ("direction", way), port, ("reason", reason)],
                        value,
                    );
                }
            }
        }
    }
    [all, drops]
}

fn qp_families(samples: &[Sample], stuck_ms: u64) -> [Family; 3] {
    let mut failed = Family::new("rdma_dfx_failed_qps", "QPs in ERR, by err_cause.");
    let mut gsi = Family::new(
        "rdma_dfx_failed_gsi_qps",
        "GSI QPs in ERR, without which rdma_cm cannot connect.",
    );
    let mut stuck = Family::new(
        "rdma_dfx_stuck_qps",
        format!("QPs whose send queue is held up for {stuck_ms} ms or more, by sq_wait."),
    );
    for Sample { link, qps, .. } in samples {
        let device = ("device", link.ifname.as_str());
        for qp in qps {
            match qp.state {
                Some(QpState::Error) if qp.is_gsi() => gsi.add(&[device], 1),
                Some(QpState::Error) => {
                    failed.add(
                        &[("cause", qp.cause.map_or("unknown", Name::as_str)), device],
                        1,
                    );
                }
                _ => {}
            }
            if let Some(wait) = qp.wait.filter(|_| qp.idle_ms >= Some(stuck_ms)) {
                stuck.add(&[device, ("wait", wait.as_str())], 1);
            }
        }
    }
    [failed, gsi, stuck]
}

/// A family with a sample for each device and process name.
fn by_process(
    mut family: Family,
    samples: &[Sample],
    amounts: impl Fn(&Sample) -> Vec<(Option<Name>, u64)>,
) -> Family {
    for sample in samples {
        let amounts = amounts(sample);
        let largest = Largest::of(amounts.iter().copied());
        for (comm, amount) in amounts {
            family.add(
                &[
                    ("comm", largest.label(comm)),
                    ("device", sample.link.ifname.as_str()),
                ],
                amount,
            );
        }
    }
    family
}

fn process_families(samples: &[Sample]) -> [Family; 2] {
    let pinned = Family::new(
        "rdma_dfx_pinned_bytes",
        "What MRs count against ulimit -l, by process name.",
    );
    let dropped = Family::new(
        "rdma_dfx_qp_dropped_packets",
        "Packets that were dropped for the QPs that exist now, by process name.",
    );
    [
        by_process(pinned, samples, |sample| {
            let known = |it: &UserContext| Some((it.common.owner.comm, it.pinned_bytes?));
            sample.contexts.iter().filter_map(known).collect()
        }),
        by_process(dropped, samples, |sample| {
            let dropping = sample.qps.iter().filter(|qp| qp.now.dropped > 0);
            dropping
                .map(|qp| (qp.common.owner.comm, qp.now.dropped))
                .collect()
        }),
    ]
}

fn fault_family(history: Option<&Trace>) -> Family {
    let mut family = Family::new(
        "rdma_dfx_recent_faults",
        "Faults that the history has of the last 10 minutes.",
    );
    let first = faults::first_second(live::now_ms(), RECENT);
    let mut by_device: BTreeMap<_, Vec<Record>> = BTreeMap::new();
    for (_, _, line) in history.iter().flat_map(|it| it.lines()) {
        if let Some(fault) = line
            .fault()
            .filter(|it| it.time >= first && !it.is_routine())
        {
            by_device
                .entry(fault.device)
                .or_default()
                .push(fault.clone());
        }
    }
    for (device, faults) in by_device {
        let largest = Largest::of(faults.iter().map(|it| (it.owner.comm, 1)));
        for fault in faults {
            let labels = [
                ("cause", label(fault.cause)),
                ("comm", largest.label(fault.owner.comm)),
                ("detail", label(fault.detail)),
                ("device", label(device)),
                ("kind", label(fault.kind)),
            ];
            family.add(&labels, 1);
        }
    }
    family
}

pub fn run(options: &cli::Metrics) -> Result<()> {
    let mut machine = Machine::open()?;
    let links = machine.links()?.into_iter();
    let samples: Vec<_> = links
        .filter_map(|link| sample(&mut machine, link))
        .collect();

    let mut unread = Family::new(
        "rdma_dfx_unread",
        "1 for a device, or the history, that could not be read whole.",
    );
    for Sample { link, .. } in &samples {
        if let Some(error) = link.error {
            output::warn(format_args!("{}: {}", link.ifname, error.as_str()));
            unread.add(&[("device", link.ifname.as_str()), ("part", "device")], 1);
        }
    }
    let history = Trace::faults().inspect_err(|_| unread.add(&[("part", "history")], 1));

    let families = qp_families(&samples, options.stuck_ms)
        .into_iter()
        .chain(counter_families(&samples))
        .chain(process_families(&samples))
        .chain([fault_family(history.as_ref().ok()), unread]);
    let path = options.output.as_deref().unwrap_or(Path::new("-"));
    output::save(path, 0o644, exposition::text(families)?.as_bytes())
}

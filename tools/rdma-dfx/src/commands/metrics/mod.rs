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
use super::{
    cli, looks, output,
    verdicts::{Verdict, Verdicts},
};
use crate::model::{
    device::Device,
    history::Fault,
    host::{Lacks, Snapshot},
    name::{text, Name},
};
use crate::rules::{context::Window, qp_stuck::held_up};
use crate::source::live::collector::{Collector, Purpose};
use diag::verbs::QpState;

/// Any user can make up process names. Only this many get a label, for each device and metric.
const MOST_NAMES: usize = 20;

/// A fault counts as recent for this long.
const RECENT: Duration = Duration::from_secs(600);

/// Without the module, a run waits no longer than this to see whether a QP moves.
const LONGEST_WATCH_MS: u64 = 10_000;

/// A process name with an amount.
type Amount<'a> = (Option<&'a str>, u64);

/// The process names that have the largest amounts. The others share an empty label.
struct Largest<'a>(HashSet<Option<&'a str>>);

impl<'a> Largest<'a> {
    fn of(amounts: impl Iterator<Item = Amount<'a>>) -> Self {
        let mut sums: BTreeMap<_, u64> = BTreeMap::new();
        for (comm, amount) in amounts {
            let sum = sums.entry(comm).or_default();
            *sum = sum.saturating_add(amount);
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|&(_, sum)| Reverse(sum));
        Self(
            sums.into_iter()
                .take(MOST_NAMES)
                .map(|(comm, _)| comm)
                .collect(),
        )
    }

    fn label(&self, comm: Option<&'a str>) -> &'a str {
        comm.filter(|_| self.0.contains(&comm)).unwrap_or_default()
    }
}

fn label(name: &Option<Name>) -> &str {
    text(name).unwrap_or_default()
}

fn counter_families(devices: &[Device]) -> [Family; 2] {
    let mut all = Family::new(
        "rdma_port_stat_total",
        "The port's counters, as in rdma stat show.",
    );
    let mut drops = Family::new(
        "rdma_dfx_drops_total",
        "Packets that were thrown away, by reason.",
    );
    for Device { link, counters, .. } in devices {
        for (port, counters) in counters.peek().into_iter().flatten() {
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

/// With `verdicts`, those count, and not what the module says of each QP.
fn qp_families(devices: &[Device], stuck_ms: u64, verdicts: Option<&Verdicts>) -> [Family; 3] {
    let mut failed = Family::new("rdma_dfx_failed_qps", "QPs in ERR, by err_cause.");
    let mut gsi = Family::new(
        "rdma_dfx_failed_gsi_qps",
        "GSI QPs in ERR, without which rdma_cm cannot connect.",
    );
    let mut stuck = Family::new(
        "rdma_dfx_stuck_qps",
        format!("QPs whose send queue is held up for {stuck_ms} ms or more, by sq_wait."),
    );
    for whole in devices {
        let device = ("device", whole.name().as_str());
        for qp in whole.qps.iter() {
            let (cause, wait) = match verdicts.map(|verdicts| verdicts.of(whole, qp)) {
                None => (Some(text(&qp.err_cause).unwrap_or("unknown")), held_up(qp)),
                Some(Some(Verdict::Failed(cause))) => (Some(cause.as_str()), None),
                Some(Some(Verdict::Stuck(wait, ms))) => (None, Some((wait.as_str(), *ms))),
                Some(None) => (None, None),
            };
            match (qp.state.peek(), cause) {
                (Some(QpState::Error), _) if qp.is_gsi() => gsi.add(&[device], 1),
                (Some(QpState::Error), Some(cause)) => failed.add(&[("cause", cause), device], 1),
                _ => {}
            }
            if let Some((wait, _)) = wait.filter(|&(_, ms)| ms >= stuck_ms) {
                stuck.add(&[device, ("wait", wait)], 1);
            }
        }
    }
    [failed, gsi, stuck]
}

/// A family with a sample for each device and process name.
fn by_process(
    mut family: Family,
    devices: &[Device],
    amounts: fn(&Device) -> Vec<Amount<'_>>,
) -> Family {
    for device in devices {
        let amounts = amounts(device);
        let largest = Largest::of(amounts.iter().copied());
        for (comm, amount) in amounts {
            family.add(
                &[
                    ("comm", largest.label(comm)),
                    ("device", device.name().as_str()),
                ],
                amount,
            );
        }
    }
    family
}

fn process_families(devices: &[Device]) -> [Family; 2] {
    let pinned = Family::new(
        "rdma_dfx_pinned_bytes",
        "What MRs count against ulimit -l, by process name.",
    );
    let dropped = Family::new(
        "rdma_dfx_qp_dropped_packets",
        "Packets that were dropped for the QPs that exist now, by process name.",
    );
    [
        by_process(pinned, devices, |device| {
            let contexts = device.contexts.iter();
            let known = contexts
                .filter_map(|ctx| Some((text(&ctx.common.owner.comm), *ctx.pinned_bytes.peek()?)));
            known.collect()
        }),
        by_process(dropped, devices, |device| {
            let qps = device.qps.iter();
            let known = qps.filter_map(|qp| {
                Some((text(&qp.common.owner.comm), qp.now.traffic.peek()?.dropped))
            });
            known.filter(|&(_, dropped)| dropped > 0).collect()
        }),
    ]
}

fn fault_family(snapshot: &Snapshot) -> Family {
    let mut family = Family::new(
        "rdma_dfx_recent_faults",
        "Faults that the history has of the last 10 minutes.",
    );
    let window = Window::new(snapshot, Some(RECENT));
    let faults = snapshot.hosts.iter().flat_map(|host| window.faults(host));
    let mut by_device: BTreeMap<_, Vec<&Fault>> = BTreeMap::new();
    for fault in faults
        .map(|fault| fault.item)
        .filter(|fault| !fault.is_routine())
    {
        by_device
            .entry(label(&fault.record.device))
            .or_default()
            .push(fault);
    }
    for (device, faults) in by_device {
        let largest = Largest::of(
            faults
                .iter()
                .map(|fault| (text(&fault.record.owner.comm), 1)),
        );
        for fault in faults {
            let labels = [
                ("cause", label(&fault.cause)),
                ("comm", largest.label(text(&fault.record.owner.comm))),
                ("detail", label(&fault.detail)),
                ("device", device),
                ("kind", fault.kind.as_str()),
            ];
            family.add(&labels, 1);
        }
    }
    family
}

/// Looks, and writes the families. Without the module, only a second look shows a wait's length.
pub fn run(options: &cli::Metrics) -> Result<()> {
    let mut collector = Collector::open(Purpose::Metrics, Vec::new())?;
    looks::warn_unless_root(&collector);
    let (mut stuck_ms, mut verdicts) = (options.stuck_ms, None);
    let look = if collector.lacks() == Lacks::default() {
        collector.look(None, None)?
    } else {
        stuck_ms = stuck_ms.min(LONGEST_WATCH_MS);
        looks::until_sure(
            &mut collector,
            (Duration::from_millis(stuck_ms), None),
            |judgement| {
                verdicts = Some(Verdicts::new(&judgement));
                Ok(())
            },
        )?
    };
    let (devices, history) = (&look.host().devices, &look.host().history);
    looks::unread_devices(look.host()).for_each(output::warn);

    let mut unread = Family::new(
        "rdma_dfx_unread",
        "1 for a device, a network namespace, the history or the module that could not be read whole.",
    );
    for Device { link, .. } in devices.iter() {
        if link.error.is_some() {
            unread.add(&[("device", link.ifname.as_str()), ("part", "device")], 1);
        }
    }
    if verdicts.is_some() {
        unread.add(&[("part", "module")], 1);
    }
    if !devices.is_whole() {
        unread.add(&[("part", "namespace")], 1);
    }
    if history.error.is_some() {
        unread.add(&[("part", "history")], 1);
    }

    let families = qp_families(devices, stuck_ms, verdicts.as_ref())
        .into_iter()
        .chain(counter_families(devices))
        .chain(process_families(devices))
        .chain([fault_family(&look.snapshot), unread]);
    let text: String = families.map(|family| family.to_string()).collect();
    let path = options.output.as_deref().unwrap_or(Path::new("-"));
    output::save(path, 0o644, text.as_bytes())
}

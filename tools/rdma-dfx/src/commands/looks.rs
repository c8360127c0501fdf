// SPDX-License-Identifier: GPL-2.0

//! Looking at this machine until the rules have no doubt left.
//!
//! The rules say what a later look would settle, and how long that takes. So a healthy, idle host
//! is read once, and a QP with a long timeout is given its time.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::Duration,
};

use anyhow::Result;

use super::output;
use crate::model::{host::Host, peers::Peers};
use crate::rules::{self, context::Window, engine::Judgement};
use crate::source::live::collector::{Collector, Look, Suspects};

/// What is still in doubt after this many looks is a gap in the coverage.
const MOST_LOOKS: usize = 4;

/// A later pause is this much longer than was asked for, as the kernel's clock goes in ticks.
const MARGIN: Duration = Duration::from_millis(100);

/// No later pause is longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Says what root would add, for a command that has no coverage to say it in.
pub fn warn_unless_root(collector: &Collector) {
    if collector.lacks().root {
        output::warn("this is only what any user may read. Root (CAP_NET_ADMIN) adds what the module sees, or without it the contexts of hns hardware.");
    }
}

/// A line for each device that could not be read whole, and one if devices may be missing.
pub fn unread_devices(host: &Host) -> impl Iterator<Item = String> + '_ {
    const CLOSED: &str = "devices may be missing, as a network namespace could not be entered";

    let errors = host.devices.iter().filter_map(|device| {
        let error = device.link.error.as_ref()?;
        Some(format!("{}: {}", device.name(), error.as_str()))
    });
    errors.chain((!host.devices.is_whole()).then(|| CLOSED.into()))
}

/// Lets some time pass before a later look, and meanwhile observes these processes, or else all.
fn observe(
    collector: &mut Collector,
    (latest, pids): (&Look, Option<BTreeSet<u32>>),
    pause: Duration,
) -> Result<()> {
    let (host, is_recording) = (latest.host(), collector.recorder.is_some());
    // Only with the other hosts' bundles can it be told which processes matter.
    let all = host.processes.peek().into_iter().flat_map(BTreeMap::keys);
    let pids = pids.unwrap_or_else(|| all.copied().collect());
    collector
        .observer
        .observe((host, &pids), pause, |step| match is_recording {
            // A bundle need not go to standard output.
            true => {
                thread::sleep(step);
                Ok(())
            }
            false => output::pause(step),
        })
}

/// The first of a series of looks, and the last if there were more.
pub struct Looks(Look, Option<Look>);

impl Looks {
    /// Looks once more, at everything, as a bundle needs that of its last look.
    pub fn complete(self, collector: &mut Collector, least_apart: Duration) -> Result<Look> {
        if self.1.is_none() {
            observe(collector, (&self.0, None), least_apart)?;
        }
        collector.look(Some(&self.0), None)
    }
}

/// Looks, and gives `finish` the judgement of the last look. `interval` is the first pause.
///
/// A collector that records a bundle looks at everything, and at least twice.
pub fn until_sure(
    collector: &mut Collector,
    times: (Duration, Option<Duration>),
    finish: impl FnOnce(Judgement<'_>) -> Result<()>,
) -> Result<Look> {
    let is_thorough = collector.recorder.is_some();
    let Looks(first, later) = series(collector, times, is_thorough, finish)?;
    Ok(later.unwrap_or(first))
}

/// Likewise, but even a collector that records looks again only at what is in doubt.
pub fn sparingly(
    collector: &mut Collector,
    interval: Duration,
    finish: impl FnOnce(Judgement<'_>) -> Result<()>,
) -> Result<Looks> {
    series(collector, (interval, None), false, finish)
}

fn series(
    collector: &mut Collector,
    (interval, since): (Duration, Option<Duration>),
    is_thorough: bool,
    finish: impl FnOnce(Judgement<'_>) -> Result<()>,
) -> Result<Looks> {
    let (first, mut later) = (collector.look(None, None)?, None);
    let mut suspects = Suspects::new();
    for number in 1.. {
        let latest = later.as_ref().unwrap_or(&first);
        let peers = Peers::new(&latest.snapshot);
        let mut judgement = rules::judge(&peers, Window::new(&latest.snapshot, since));
        let doubts = judgement.doubts.take().filter(|_| number < MOST_LOOKS);
        let Some(doubts) = doubts.or((is_thorough && number == 1).then(Default::default)) else {
            finish(judgement)?;
            break;
        };
        suspects.extend(
            doubts
                .qps
                .iter()
                .map(|qp| (qp.device.link.ifindex, qp.id())),
        );
        let pause = match number {
            1 => interval,
            _ => (Duration::from_millis(doubts.pause_ms) + MARGIN).min(LONGEST_PAUSE),
        };
        let pids = Some(doubts.pids).filter(|_| !is_thorough);
        observe(collector, (latest, pids), pause)?;
        later = Some(collector.look(Some(&first), Some(&suspects).filter(|_| !is_thorough))?);
    }
    Ok(Looks(first, later))
}

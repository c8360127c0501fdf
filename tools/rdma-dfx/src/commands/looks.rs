// SPDX-License-Identifier: GPL-2.0

//! Looking at this machine until the rules have no doubt left.
//!
//! The rules say what a later look would settle, and how long that takes. So a healthy, idle host
//! is read once, and a QP with a long timeout is given its time.

use std::{collections::BTreeMap, thread, time::Duration};

use anyhow::Result;

use super::output;
use crate::model::peers::Peers;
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

/// Looks, and gives `finish` the judgement of the last look. `interval` is the first pause.
///
/// A collector that records a bundle looks at everything, and at least twice.
pub fn until_sure(
    collector: &mut Collector,
    (interval, since): (Duration, Option<Duration>),
    finish: impl FnOnce(Judgement<'_>) -> Result<()>,
) -> Result<Look> {
    let is_recording = collector.recorder.is_some();
    let (first, mut later) = (collector.look(None, None)?, None);
    let mut suspects = Suspects::new();
    for number in 1.. {
        let snapshot = &later.as_ref().unwrap_or(&first).snapshot;
        let peers = Peers::new(snapshot);
        let mut judgement = rules::judge(&peers, Window::new(snapshot, since));
        let doubts = judgement.doubts.take().filter(|_| number < MOST_LOOKS);
        let Some(doubts) = doubts.or((is_recording && number == 1).then(Default::default)) else {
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
        let (host, mut pids) = (&snapshot.hosts[0], doubts.pids);
        if is_recording {
            // Only with the other hosts' bundles can it be told which processes matter.
            pids.extend(host.processes.peek().into_iter().flat_map(BTreeMap::keys));
        }
        collector
            .observer
            .observe((host, &pids), pause, |step| match is_recording {
                // A bundle need not go to standard output.
                true => {
                    thread::sleep(step);
                    Ok(())
                }
                false => output::pause(step),
            })?;
        later = Some(collector.look(Some(&first), Some(&suspects).filter(|_| !is_recording))?);
    }
    Ok(later.unwrap_or(first))
}

// SPDX-License-Identifier: GPL-2.0

//! Counting each process's objects at each look, which shows whether they pile up.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{
    nldev::{self, Kind},
    objects::Depth,
    Machine,
};
use crate::model::{device::Link, host::Host, objects::Common, process::Census};
use crate::source::tasks::Tasks;

/// No more looks' counts are kept.
const MOST_KEPT: usize = 4;

impl Machine {
    /// Counts a device's MRs, in all and by thread. Listing them costs more than the rest of a
    /// look, so that is done only if there are enough for a leak, and more than at an earlier look.
    pub(super) fn count_mrs(
        &mut self,
        link: &Link,
        earlier: Option<u32>,
    ) -> (Option<u32>, BTreeMap<u32, u32>) {
        let (mut total, mut counts) = (None, BTreeMap::new());
        _ = self
            .netlink
            .get(&link.request(nldev::GET_SUMMARY), &mut |answer| {
                let is_mrs = |row: &&[u8]| nldev::find(row, nldev::SUMMARY_NAME) == Some(b"mr\0");
                let row = nldev::entries(answer, nldev::SUMMARY).find(is_mrs);
                total = row.and_then(|row| nldev::find_number(row, nldev::SUMMARY_COUNT));
            });
        if total >= Some(Census::MANY) && earlier.is_some() && total > earlier {
            // With details, the module lists them in linear time.
            self.each(
                &mut link.clone(),
                (Kind::MR, Depth::Details),
                &mut |answer| {
                    answer
                        .tid()
                        .inspect(|&tid| *counts.entry(tid).or_default() += 1);
                },
            );
        }
        (total, counts)
    }
}

/// The counts of the latest looks, oldest first, by pid.
#[derive(Default)]
pub(super) struct Censuses(VecDeque<HashMap<u32, Census>>);

impl Censuses {
    /// Adds the counts of a look.
    pub(super) fn take(&mut self, host: &Host, tasks: &Tasks, time_ms: i64) {
        let mut counts = HashMap::new();
        let mut add = |tid: Option<u32>, field: fn(&mut Census) -> &mut u32, count| {
            if let Some(task) = tid.and_then(|tid| tasks.get(&tid)) {
                let census = counts.entry(task.pid).or_insert(Census {
                    time_ms,
                    ..Census::default()
                });
                *field(census) += count;
            }
        };
        let tid = |common: &Common| common.owner.pid;
        for device in host.devices.iter() {
            device
                .qps
                .iter()
                .for_each(|qp| add(tid(&qp.common), |all| &mut all.qps, 1));
            device
                .cqs
                .iter()
                .for_each(|cq| add(tid(&cq.common), |all| &mut all.cqs, 1));
            device
                .cm_ids
                .iter()
                .for_each(|id| add(tid(&id.common), |all| &mut all.cm_ids, 1));
            // A process that has only opened the device gets counts too, of 0.
            for context in device.contexts.iter() {
                add(tid(&context.common), |all| &mut all.qps, 0);
            }
            for (&tid, &count) in &device.mrs_by_thread {
                add(Some(tid), |all| &mut all.mrs, count);
            }
        }
        if self.0.len() == MOST_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(counts);
    }

    /// Those of one process.
    pub(super) fn of(&self, pid: u32) -> Vec<Census> {
        self.0
            .iter()
            .filter_map(|look| look.get(&pid).copied())
            .collect()
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `verb_refused` for too large a QP, which is also how libraries search for a device's limit.
//!
//! It is a finding if the process still runs and has got no QP since. One that has ended may have
//! fallen back and never connected, which leaves no sign, so that is only doubtful.

use std::collections::{HashMap, HashSet};

use super::{prelude::*, verb_refused};
use crate::model::host::HostId;

/// The host, the device, the program and the limit that a refusal is about.
type Limit<'a> = (HostId, Option<&'a str>, Option<&'a str>, Option<String>);

fn limit_of(fault: FaultRef<'_>) -> Limit<'_> {
    let record = &fault.item.record;
    (
        fault.host.id,
        text(&record.device),
        text(&record.owner.comm),
        fault.figure("field"),
    )
}

fn may_be_search(fault: &FaultRef<'_>) -> bool {
    fault.is(FaultKind::VerbRefused) && fault.figure::<u64>("value").is_some() && fault.is_routine()
}

#[derive(Default)]
pub(super) struct OverLimit<'a> {
    /// The limits at which a process has tried two values. It speaks for all of its name, as a
    /// storm may leave the others a single line each.
    searched: HashSet<Limit<'a>>,
    /// When each process is last known to have made or closed a QP, by host, device and pid.
    successes: HashMap<(HostId, Option<&'a str>, Option<u32>), i64>,
}

impl<'a> OverLimit<'a> {
    fn note_success(&mut self, object: Object<'a>, time_ms: i64) {
        let key = (
            object.host().id,
            object.device_name(),
            object.process().owner.pid,
        );
        let latest_ms = self.successes.entry(key).or_insert(time_ms);
        *latest_ms = time_ms.max(*latest_ms);
    }

    fn went_on(&self, fault: FaultRef<'a>) -> bool {
        /// A dump takes time, which makes its QPs seem older than they are.
        const SLACK_MS: i64 = 1000;

        let record = &fault.item.record;
        let success = self
            .successes
            .get(&(fault.host.id, text(&record.device), record.owner.pid));
        success.is_some_and(|&ms| ms + SLACK_MS >= record.time_ms)
            || self.searched.contains(&limit_of(fault))
    }
}

impl<'a> Rule<'a> for OverLimit<'a> {
    type Subject = FaultRef<'a>;

    const TOPIC: Topic = Topic::History;

    fn prepare(&mut self, cx: &Context<'a>) {
        for host in &cx.peers.snapshot.hosts {
            let mut first_values = HashMap::new();
            for fault in cx.window.faults(host).filter(may_be_search) {
                let (key, value) = (
                    (fault.record.owner.pid, limit_of(fault)),
                    fault.figure::<u64>("value"),
                );
                if *first_values.entry(key).or_insert(value) != value {
                    self.searched.insert(limit_of(fault));
                }
            }
            if first_values.is_empty() {
                continue;
            }
            for qp in host.each(&host.devices).flat_map(DeviceRef::each_qp) {
                qp.born_ms()
                    .inspect(|&born_ms| self.note_success(Object::Qp(qp), born_ms));
            }
            for closed in host.each(&host.history.closed) {
                let lived_ms = i64::from(closed.lived_ms.unwrap_or(0));
                self.note_success(Object::Closed(closed), closed.record.time_ms - lived_ms);
            }
        }
    }

    fn judge(&self, fault: FaultRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let fault = Some(fault).filter(may_be_search)?;
        let weight = match fault.record.owner.pid {
            _ if self.went_on(fault) => Weight::Remark,
            Some(pid)
                if cx
                    .need(fault.host.processes.as_ref())
                    .is_some_and(|all| all.contains_key(&pid)) =>
            {
                Weight::Finding
            }
            _ => Weight::Doubtful,
        };
        Some(Symptom {
            weight,
            ..Symptom::of_fault(fault, Harm::Call)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let mut wording = verb_refused::tell(symptom, teller);
        if symptom.weight != Weight::Finding {
            wording.headline = format!(
                "{} asked for too large a QP, as healthy libraries do too",
                teller.owners
            );
        }
        wording
    }
}

// SPDX-License-Identifier: GPL-2.0

//! One look at this machine. Every command looks in this way, and a bundle is a record of it.

use std::collections::{BTreeSet, HashSet};

use anyhow::{ensure, Result};

use super::{
    history, host_name,
    nldev::Kind,
    now_ms,
    objects::{Answer, Depth},
    observer::Observer,
    oom, read_line,
    recorder::Recorder,
    tasks, Machine,
};
use crate::model::{
    device::{Device, Link},
    fact::{Fact, Gap, List, Loss},
    host::{Host, Lacks, Snapshot},
    name::Name,
    objects::{CmId, Cq, Srq, UserContext},
    qp::{too_soon, Qp, Receives},
};
use crate::source::{
    bundle::Shortfall,
    entries::Listed,
    tasks::{fill, Tasks},
};

/// A process that has not woken for this long is not just pausing between two polls.
const SLEEP_MS: u64 = 1000;

/// What a look is for, which decides how much is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// All that the rules use.
    Rules,
    /// The QPs, the CQs and their owners.
    Traffic,
    /// The QPs, the counters, the contexts' totals and the history.
    Metrics,
}

/// What one look has found.
pub struct Look {
    /// It has this one host.
    pub snapshot: Snapshot,
    tasks: Tasks,
    began_ms: i64,
}

impl Look {
    /// This machine.
    pub fn host(&self) -> &Host {
        &self.snapshot.hosts[0]
    }
}

/// The QPs that a later look must read again, each by its device's index and its own id.
pub type Suspects = HashSet<(Option<u32>, u32)>;

/// Reads this machine, with or without the module.
pub struct Collector {
    machine: Machine,
    purpose: Purpose,
    /// With none, all devices are read.
    devices: Vec<Name>,
    /// It gets all that is read, to make a bundle of.
    pub recorder: Option<Recorder>,
    /// It starts afresh with each look that follows no other.
    pub observer: Observer,
}

impl Collector {
    /// Opens the machine, to read these devices or with none given all.
    pub fn open(purpose: Purpose, devices: Vec<Name>) -> Result<Self> {
        let mut machine = Machine::open()?;
        for name in &devices {
            let exists = machine.links()?.iter().any(|link| link.ifname == *name);
            ensure!(exists, "there is no RDMA device {name}");
        }
        // Without the module, whatever is said of a QP is said by the rules.
        let has_module = machine.lacks() == Lacks::default();
        Ok(Self {
            machine,
            purpose: if has_module { purpose } else { Purpose::Rules },
            devices,
            recorder: None,
            observer: Observer::default(),
        })
    }

    /// What a look would now have to do without.
    pub fn lacks(&self) -> Lacks {
        self.machine.lacks()
    }

    /// Looks, and compares with an earlier look. With `suspects`, the other QPs may be taken over
    /// from that.
    pub fn look(&mut self, earlier: Option<&Look>, suspects: Option<&Suspects>) -> Result<Look> {
        let lacks = self.machine.begin_look()?;
        let (began_ms, mut devices) = (now_ms(), Vec::new());
        if let Some(recorder) = &mut self.recorder {
            recorder.begin_look(earlier.map(Look::host));
        }
        for link in self.machine.links()? {
            if !self.devices.is_empty() && !self.devices.contains(&link.ifname) {
                continue;
            }
            let is_same = |device: &&Device| device.link.ifindex == link.ifindex;
            let before = earlier.and_then(|look| look.host().devices.iter().find(is_same));
            let mut device = self.device(link, before.zip(suspects));
            match (before, earlier) {
                (Some(before), _) => device.remember(before),
                (None, Some(_)) => device.remember(&Device::empty(device.link.clone())),
                (None, None) => {}
            }
            if !self.machine.has_gone(&device.link) {
                devices.push(device);
            }
        }

        let mut host = Host::new(host_name());
        host.has_own_name = true;
        host.boot_id = read_line("/proc/sys/kernel/random/boot_id");
        host.devices = List::whole(devices);
        let tasks = read_processes(&mut host, earlier, began_ms, &mut self.observer);
        if self.purpose != Purpose::Traffic && lacks == Lacks::default() {
            self.read_history(&mut host);
        }
        host.do_without(lacks);
        host.time_ms = Some(now_ms());
        host.history.read_ms = host.time_ms;
        Ok(Look {
            snapshot: Snapshot::new(vec![host]),
            tasks,
            began_ms,
        })
    }

    /// Adds the objects that no rule needs to the recorder's, and packs the bundle of a last look.
    pub fn bundle(mut self, look: &Look) -> Result<Vec<u8>> {
        let mut links: Vec<_> = look
            .host()
            .devices
            .iter()
            .map(|it| it.link.clone())
            .collect();
        for link in &mut links {
            for kind in Kind::ONLY_SAVED {
                self.each(link, (kind, Depth::Details), &mut |_| {});
            }
        }
        self.recorder
            .unwrap_or_default()
            .pack(look.host(), &look.tasks, &links)
    }

    fn read_history(&mut self, host: &mut Host) {
        let recorder = &mut self.recorder;
        host.history = history::read(&self.devices, &mut |line| {
            recorder
                .iter_mut()
                .for_each(|recorder| recorder.add_history(line));
        });
        host.killed_for_memory = oom::victims(&host.history);
        host.probes = match history::are_probes_disabled() {
            true => Fact::missing(Gap::Lost(Loss::ProbesDisabled)),
            false => Fact::known(()),
        };
    }

    fn device(&mut self, link: Link, before: Option<(&Device, &Suspects)>) -> Device {
        let mut device = Device::new(link);
        device.time_ms = Some(now_ms());
        match before.and_then(|(before, suspects)| self.suspects_again(&device, before, suspects)) {
            Some(qps) => device.qps = qps,
            None if self.purpose == Purpose::Metrics && device.link.is_hns() => {
                self.failed_qps(&mut device);
            }
            None => self.list::<Qp>(&mut device, Kind::QP, Depth::Details),
        }
        // A context's totals cost a walk over all of the device's objects.
        let needs_totals = self.purpose == Purpose::Rules && device.can_hide_qps();
        let depth =
            match needs_totals || self.purpose == Purpose::Metrics || self.recorder.is_some() {
                true => Depth::Details,
                false => Depth::Plain,
            };
        self.list::<UserContext>(&mut device, Kind::CONTEXT, depth);
        if self.purpose != Purpose::Metrics {
            self.list::<Cq>(&mut device, Kind::CQ, Depth::Details);
        }
        if self.purpose == Purpose::Rules {
            device.link.read_addresses();
            self.list::<CmId>(&mut device, Kind::CM_ID, Depth::Details);
            self.list::<Srq>(&mut device, Kind::SRQ, Depth::Details);
            self.remaining_srqs(&mut device);
            device.mrs_by_thread = self.machine.count_mrs(&device.link);
        }
        if self.purpose != Purpose::Traffic {
            device.counters = self.machine.counters(&mut device.link);
        }
        device.sort();
        device
    }

    fn each(
        &mut self,
        link: &mut Link,
        (kind, depth): (Kind, Depth),
        take: &mut dyn FnMut(Answer<'_>),
    ) -> Option<Shortfall> {
        let (recorder, name) = (&mut self.recorder, link.ifname.clone());
        self.machine.each(link, (kind, depth), &mut |answer| {
            recorder
                .iter_mut()
                .for_each(|recorder| recorder.add(kind, &name, answer));
            take(answer);
        })
    }

    fn list<T: Listed>(&mut self, device: &mut Device, kind: Kind, depth: Depth) {
        let mut objects = Vec::new();
        let shortfall = self.each(&mut device.link, (kind, depth), &mut |answer| {
            objects.push(answer.parse());
        });
        *T::list(device) = Shortfall::list(shortfall, objects);
    }

    /// A dump ends at an SRQ that is too large for it, so this asks for the others that QPs use.
    fn remaining_srqs(&mut self, device: &mut Device) {
        if device.srqs.whole.gap() != Some(Gap::TooLarge) {
            return;
        }
        let shared = |qp: &Qp| match qp.receives.peek()? {
            Receives::Shared(id) => Some(*id),
            _ => None,
        };
        let used: BTreeSet<u32> = device.qps.iter().filter_map(shared).collect();
        let last = device.srqs.iter().map(|srq| srq.id).max();
        let (recorder, link) = (&mut self.recorder, &device.link);
        for id in used.into_iter().filter(|&id| Some(id) > last) {
            // One that fails stays missing from a list that is known to be partial.
            _ = self.machine.one_srq(link, id, &mut |answer| {
                recorder
                    .iter_mut()
                    .for_each(|it| it.add(Kind::SRQ, &link.ifname, answer));
                device.srqs.items.push(answer.parse());
            });
        }
    }

    fn qp_again(&mut self, link: &Link, qp: &Qp) -> Option<Qp> {
        let (mut again, id) = (None, (qp.port, qp.id()));
        let mut take = |answer: Answer<'_>| again = Some(answer.parse());
        self.machine
            .one_qp(link, Depth::Details, id, &mut take)
            .ok()
            .and(again)
    }

    /// The earlier QPs with the suspects read anew, if that is cheaper than a dump and works.
    fn suspects_again(
        &mut self,
        now: &Device,
        before: &Device,
        suspects: &Suspects,
    ) -> Option<List<Qp>> {
        let is_suspect = |qp: &Qp| suspects.contains(&(now.link.ifindex, qp.id()));
        // A single query costs about twice as much as an entry of a dump.
        let count = before.qps.iter().filter(|qp| is_suspect(qp)).count();
        if count * 2 >= before.qps.len() || !before.qps.is_whole() {
            return None;
        }
        let lag_ms = now.time_ms?.saturating_sub(before.time_ms?).max(1) as u64;
        let qps = before.qps.iter().map(|qp| match is_suspect(qp) {
            true => self.qp_again(&now.link, qp),
            false => Some(Qp {
                lag_ms,
                ..qp.clone()
            }),
        });
        qps.collect::<Option<_>>().map(List::whole)
    }

    /// On hns, details cost a mailbox for each QP, and metrics use only those of a QP in ERR.
    fn failed_qps(&mut self, device: &mut Device) {
        self.list::<Qp>(device, Kind::QP, Depth::Plain);
        let failed = device.qps.items.iter_mut().filter(|qp| qp.is_in_error());
        for qp in failed.filter(|qp| !qp.is_gsi()) {
            if let Some(detailed) = self.qp_again(&device.link, qp) {
                *qp = detailed;
            }
        }
    }
}

fn read_processes(
    host: &mut Host,
    earlier: Option<&Look>,
    now_ms: i64,
    observer: &mut Observer,
) -> Tasks {
    if earlier.is_none() {
        *observer = Observer::default();
    }
    let commons = host.devices.iter().flat_map(Device::commons);
    // A QP that was not read again has its process as its owner, and `--pid` may name its thread.
    let known = earlier.iter().flat_map(|look| look.tasks.keys().copied());
    let mut tasks = tasks::tasks(commons.filter_map(|common| common.owner.pid).chain(known));
    observer.describe(host, &mut tasks, now_ms);
    match earlier {
        Some(earlier) => {
            let left_ms = SLEEP_MS.saturating_sub(now_ms.abs_diff(earlier.began_ms));
            tasks::confirm(&mut tasks, &earlier.tasks, left_ms == 0);
            fill(host, &tasks, None, too_soon(left_ms));
        }
        None => fill(host, &tasks, Some(Gap::OneLook), Gap::OneLook),
    }
    host.pids = Fact::or_gap(tasks::has_hosts_pids().then_some(()), Gap::PidNamespace);
    tasks
}

// SPDX-License-Identifier: GPL-2.0

//! One look at this machine. Every command looks in this way, and a bundle is a record of it.

use std::{
    collections::{BTreeSet, HashSet},
    mem,
};

use anyhow::{ensure, Result};

use super::{
    history, host_name, namespaces,
    nldev::Kind,
    now_ms,
    objects::{Answer, Depth},
    observer::Observer,
    oom, read_line,
    recorder::Recorder,
    setup, tasks, Machine,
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
    /// The ports, and who has opened them.
    Setup,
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
            let exists = machine.places()?.links().any(|link| link.is_called(name));
            ensure!(exists, "there is no RDMA device {name}");
        }
        // Without the module, whatever is said of a QP is said by the rules.
        let needs_rules = machine.lacks() != Lacks::default() && purpose != Purpose::Setup;
        Ok(Self {
            machine,
            purpose: if needs_rules { Purpose::Rules } else { purpose },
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
        let whole = self.each_device(|collector, link| {
            let is_same = |device: &&Device| device.link.ifindex == link.ifindex;
            let before = earlier.and_then(|look| look.host().devices.iter().find(is_same));
            let mut device = collector.device(link, before, suspects);
            match (before, earlier) {
                (Some(before), _) => device.remember(before),
                (None, Some(_)) => device.remember(&Device::empty(device.link.clone())),
                (None, None) => {}
            }
            if !collector.machine.has_gone(&device.link) {
                devices.push(device);
            }
        })?;

        let mut host = Host::new(host_name());
        host.has_own_name = true;
        host.boot_id = read_line("/proc/sys/kernel/random/boot_id");
        host.devices = List {
            items: devices,
            whole,
        };
        let tasks = read_processes(&mut host, earlier, began_ms, &mut self.observer);
        if matches!(self.purpose, Purpose::Rules | Purpose::Metrics) && lacks == Lacks::default() {
            self.read_history(&mut host);
        }
        if self.purpose == Purpose::Rules {
            host.setup =
                earlier.map_or_else(|| setup::read(&host, None), |it| it.host().setup.clone());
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

    /// Looks only at how the machine is set up, with the limits of these processes.
    pub fn look_at_setup(&mut self, pids: &[u32]) -> Result<Snapshot> {
        let mut look = self.look(None, None)?;
        look.snapshot.hosts[0].setup = setup::read(look.host(), Some(pids));
        Ok(look.snapshot)
    }

    /// Packs the bundle of a last look, with what `why` does not need: more objects, and the limits
    /// of the users of RDMA and of these processes.
    pub fn bundle(&mut self, look: &Look, pids: &[u32]) -> Result<Vec<u8>> {
        let host = look.host();
        let mut links = Vec::from_iter(host.devices.iter().map(|device| device.link.clone()));
        self.each_device(|collector, now| {
            for link in links.iter_mut().filter(|link| link.ifindex == now.ifindex) {
                for kind in Kind::ONLY_SAVED {
                    collector.each(link, (kind, Depth::Details), &mut |_| {});
                }
            }
        })?;
        let setup = setup::read(host, Some(pids));
        let recorder = self.recorder.get_or_insert_default();
        recorder.pack(host, &look.tasks, (&links, setup.peek()))
    }

    /// Gives `visit` each wanted device, from within its network namespace. Says if that was all.
    fn each_device(&mut self, mut visit: impl FnMut(&mut Self, Link) + Send) -> Result<Fact<()>> {
        let mut visit_all = |collector: &mut Self, links: Vec<Link>| {
            for link in links {
                let wanted = &collector.devices;
                if wanted.is_empty() || wanted.iter().any(|name| link.is_called(name)) {
                    visit(collector, link);
                }
            }
        };
        let mut places = self.machine.places()?;
        visit_all(self, places.here);
        for (namespace, links) in places.elsewhere {
            let entered = namespace.enter(|| -> Result<()> {
                namespaces::mount_sysfs()?;
                let mut machine = Machine::open()?;
                machine.begin_look()?;
                let home = mem::replace(&mut self.machine, machine);
                visit_all(self, links);
                self.machine = home;
                Ok(())
            });
            places.is_partial |=
                entered.map_or_else(|it| !namespaces::has_ended(&it), |it| it.is_err());
        }
        Ok(Fact::or_gap(
            (!places.is_partial).then_some(()),
            Gap::ClosedNamespace,
        ))
    }

    fn read_history(&mut self, host: &mut Host) {
        let chosen = host.devices.iter().filter(|_| !self.devices.is_empty());
        let names = Vec::from_iter(chosen.map(|device| device.link.kernel_name().clone()));
        let recorder = &mut self.recorder;
        host.history = history::read(&names, &mut |line| {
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

    fn device(
        &mut self,
        link: Link,
        before: Option<&Device>,
        suspects: Option<&Suspects>,
    ) -> Device {
        let mut device = Device::new(link);
        device.time_ms = Some(now_ms());
        if self.purpose == Purpose::Setup {
            device.link.read_addresses();
            self.list::<UserContext>(&mut device, Kind::CONTEXT, Depth::Plain);
            return device;
        }
        match before
            .zip(suspects)
            .and_then(|(before, suspects)| self.suspects_again(&device, before, suspects))
        {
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
            let earlier = before.and_then(|before| before.mr_total);
            (device.mr_total, device.mrs_by_thread) = self.machine.count_mrs(&device.link, earlier);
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
        // Only a dump shows the QPs that are new.
        if self.machine.count_qps(&now.link, Depth::Details).ok()? != before.qps.len() as u64 {
            return None;
        }
        let lag_ms = now.time_ms?.saturating_sub(before.time_ms?).max(1) as u64;
        let qps = before.qps.iter().map(|qp| match is_suspect(qp) {
            true => self.qp_again(&now.link, qp),
            false => Some(qp.lagging_by(lag_ms)),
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

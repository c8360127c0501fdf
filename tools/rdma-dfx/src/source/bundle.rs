// SPDX-License-Identifier: GPL-2.0

//! The format of a bundle, and reading one. Documentation/tool.md lists its members.
//!
//! A bundle stores what was read and no verdict, so later rules work on older bundles.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    mem,
};

use anyhow::{anyhow, ensure, Context, Result};
use serde::{de::DeserializeOwned, Deserialize, Serialize};

use super::{
    entries::{Entry, Listed},
    entry_list,
    input::{text, Members},
    lines::{self, Line},
    saved::check_devices,
    tasks::{self, Tasks},
};
use crate::model::{
    device::{Counters, Device, Link},
    fact::{Fact, Gap, List, Loss},
    field::LONGEST_MS,
    history::History,
    host::{Host, Lacks},
    name::Name,
    objects::{CmId, Cq, Srq, UserContext},
    qp::Qp,
};

/// The version of the format. A later one only adds members and fields, so any can be read.
pub const VERSION: u32 = 2;

pub const MANIFEST: &str = "manifest.json";
pub const LINKS: &str = "links.json";
pub const PROCESSES: &str = "processes.json";
pub const SETUP: &str = "setup.json";
pub const HISTORY: &str = "history.txt";
pub const PORTS: &str = "counters";

/// The name of the member that has something of the first or the second look.
pub fn member(what: &str, look: u32) -> String {
    format!("{what}-{look}.json")
}

/// What a bundle says of itself and its host.
#[derive(Deserialize, Serialize)]
pub struct Manifest {
    pub rdma_dfx_bundle: u32,
    pub host: Name,
    pub boot_id: Option<Name>,
    pub time_ms: i64,
    pub versions: BTreeMap<Name, Option<Name>>,
    pub parameters: BTreeMap<Name, Option<Name>>,
    pub has_keys: bool,
    pub history_error: Option<Name>,
    #[serde(default)]
    pub in_pid_namespace: bool,
    #[serde(default)]
    pub probes_disabled: bool,
    #[serde(default)]
    pub lacks: Lacks,
    #[serde(default)]
    pub killed_for_memory: BTreeSet<u32>,
    #[serde(default)]
    pub has_closed_namespace: bool,
    #[serde(default)]
    pub clock_synced: bool,
}

/// Why the kernel did not give all of a list.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortfall {
    NoQuery,
    TooLarge,
    #[serde(other)]
    Unreadable,
}

impl Shortfall {
    /// The list of the objects that it did give.
    pub fn list<T>(shortfall: Option<Self>, objects: Vec<T>) -> List<T> {
        match shortfall {
            None => List::whole(objects),
            Some(Self::NoQuery) => List::partial(objects, Gap::NoQuery),
            Some(Self::TooLarge) => List::partial(objects, Gap::TooLarge),
            Some(Self::Unreadable) => List::partial(objects, Gap::Unreadable),
        }
    }

    fn of(gap: Gap) -> Self {
        match gap {
            Gap::NoQuery => Self::NoQuery,
            Gap::TooLarge => Self::TooLarge,
            _ => Self::Unreadable,
        }
    }
}

/// A device in one look: when its QPs were dumped, its counters, and what is missing.
#[derive(Deserialize, Serialize)]
pub struct Reading {
    ifname: Name,
    time_ms: i64,
    ports: Counters,
    /// The parts that are not whole, by the names of their members. Version 1 does not tell.
    missing: Option<BTreeMap<String, Shortfall>>,
}

impl Reading {
    /// The readings of a host's devices.
    pub fn of_each(host: &Host) -> Vec<Self> {
        let reading = |device: &Device| {
            let parts = [
                (Qp::KIND, device.qps.whole.gap()),
                (Cq::KIND, device.cqs.whole.gap()),
                (Srq::KIND, device.srqs.whole.gap()),
                (CmId::KIND, device.cm_ids.whole.gap()),
                (UserContext::KIND, device.contexts.whole.gap()),
                (PORTS, device.counters.gap()),
            ];
            let missing =
                |(part, gap): (&str, Option<Gap>)| Some((part.into(), Shortfall::of(gap?)));
            Self {
                ifname: device.name().clone(),
                time_ms: device.time_ms.unwrap_or(0),
                ports: device.counters.peek().cloned().unwrap_or_default(),
                missing: Some(parts.into_iter().filter_map(missing).collect()),
            }
        };
        host.devices.iter().map(reading).collect()
    }

    fn shortfall(&self, part: &str, link: &Link) -> Option<Shortfall> {
        match &self.missing {
            Some(missing) => missing.get(part).copied(),
            None => link.error.as_ref().map(|_| Shortfall::Unreadable),
        }
    }
}

/// The devices of one look, by name.
type Devices = BTreeMap<Name, (Device, Reading)>;

/// The objects of one member, each in its list of a device that has nothing else.
pub type Dump = BTreeMap<Name, Device>;

/// `tidy` gets a list whenever that has grown.
fn dump<T: Listed>(file: &mut dyn Read, tidy: fn(&mut [T])) -> Result<Dump> {
    let mut devices = Dump::new();
    entry_list::read(file, |mut entry: Entry<T>| {
        if let Some(name) = entry.device.take() {
            let new = |name: &Name| Device::new(Link::named(name.clone()));
            let objects = &mut T::list(devices.entry(name).or_insert_with_key(new)).items;
            objects.push(entry.into_object());
            tidy(objects);
        }
        check_devices(devices.len())
    })?;
    Ok(devices)
}

/// The objects of a member, if it is a list of objects.
pub fn digest(name: &str, file: &mut dyn Read) -> Option<Result<Dump>> {
    let kind = (name.strip_suffix("-1.json")).or(name.strip_suffix("-2.json"))?;
    Some(match kind {
        Qp::KIND => dump::<Qp>(file, |qps| {
            if let [.., previous, new] = qps {
                new.share_with(previous);
            }
        }),
        Cq::KIND => dump::<Cq>(file, |_| {}),
        Srq::KIND => dump::<Srq>(file, |_| {}),
        CmId::KIND => dump::<CmId>(file, |_| {}),
        UserContext::KIND => dump::<UserContext>(file, |_| {}),
        // No rule reads these.
        "mr" | "pd" => Ok(Dump::new()),
        _ => return None,
    })
}

fn not_whole(name: &str) -> anyhow::Error {
    anyhow!("it is not a whole bundle: it has no {name}")
}

struct Reader<'a> {
    members: &'a mut Members,
    digested: BTreeMap<String, Result<Dump>>,
}

impl Reader<'_> {
    fn parse<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let bytes = self.members.remove(name).ok_or_else(|| not_whole(name))?;
        parse(&text::decode(&bytes)).context(name.to_owned())
    }

    fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.parse(name, |text| Ok(serde_json::from_str(text)?))
    }

    /// Hands the objects of one dump to their devices.
    fn dump<T: Listed>(&mut self, look: u32, devices: &mut Devices) -> Result<()> {
        let name = member(T::KIND, look);
        let dump = (self.digested.remove(&name))
            .or_else(|| digest(&name, &mut self.members.remove(&name)?.as_slice()));
        let mut dump = dump.ok_or_else(|| not_whole(&name))?.context(name)?;
        for (name, (device, reading)) in devices {
            let objects = dump
                .get_mut(name)
                .map(|it| mem::take(&mut T::list(it).items));
            let shortfall = reading.shortfall(T::KIND, &device.link);
            *T::list(device) = Shortfall::list(shortfall, objects.unwrap_or_default());
        }
        Ok(())
    }

    fn look(&mut self, look: u32, links: &[Link]) -> Result<Devices> {
        let (readings, mut devices) = (
            self.json::<Vec<Reading>>(&member(PORTS, look))?,
            Devices::new(),
        );
        check_devices(readings.len())?;
        for mut reading in readings {
            let Some(link) = links.iter().find(|link| link.ifname == reading.ifname) else {
                continue;
            };
            let mut device = Device::new(link.clone());
            device.time_ms = Some(checked_time(reading.time_ms)?);
            let is_read = !reading.ports.is_empty() || reading.shortfall(PORTS, link).is_none();
            let counters = is_read.then(|| mem::take(&mut reading.ports));
            device.counters = Fact::or_gap(counters, Gap::Unreadable);
            devices.insert(link.ifname.clone(), (device, reading));
        }
        self.dump::<Qp>(look, &mut devices)?;
        self.dump::<Cq>(look, &mut devices)?;
        self.dump::<Srq>(look, &mut devices)?;
        self.dump::<CmId>(look, &mut devices)?;
        self.dump::<UserContext>(look, &mut devices)?;
        devices.values_mut().for_each(|(device, _)| device.sort());
        Ok(devices)
    }

    fn devices(&mut self) -> Result<List<Device>> {
        let links: Vec<Link> = self.json(LINKS)?;
        check_devices(links.len())?;
        let (first, mut second) = (self.look(1, &links)?, self.look(2, &links)?);
        let devices = links.into_iter().map(|link| {
            let (earlier, later) = (first.get(&link.ifname), second.remove(&link.ifname));
            let mut device = later.map_or_else(|| Device::new(link), |(device, _)| device);
            earlier.inspect(|(earlier, _)| device.remember(earlier));
            device
        });
        Ok(List::whole(devices.collect()))
    }
}

fn checked_time(time_ms: i64) -> Result<i64> {
    ensure!(
        (0..LONGEST_MS as i64).contains(&time_ms),
        "its time_ms {time_ms} is no time"
    );
    Ok(time_ms)
}

fn history(text: &str) -> Result<History> {
    let mut lines = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        // A later version may have other kinds of line.
        if let Some((_, ours)) = Line::split(line) {
            lines.push(Line::parse(ours).ok_or_else(|| anyhow!("line {number} is damaged"))?);
        }
    }
    Ok(lines::history(lines))
}

/// The host that a bundle tells of. The members that nothing needs are left in place.
pub fn read(members: &mut Members, digested: BTreeMap<String, Result<Dump>>) -> Result<Host> {
    let mut reader = Reader { members, digested };
    let manifest: Manifest = reader.json(MANIFEST)?;
    let unless = |is_so: bool, gap| Fact::or_gap((!is_so).then_some(()), gap);
    let mut host = Host {
        has_own_name: true,
        boot_id: manifest.boot_id,
        killed_for_memory: manifest.killed_for_memory,
        time_ms: Some(checked_time(manifest.time_ms)?),
        is_clock_synced: manifest.clock_synced,
        devices: reader.devices()?,
        pids: unless(manifest.in_pid_namespace, Gap::PidNamespace),
        probes: unless(manifest.probes_disabled, Gap::Lost(Loss::ProbesDisabled)),
        history: reader.parse(HISTORY, history)?,
        ..Host::new(manifest.host)
    };
    host.devices.whole = unless(manifest.has_closed_namespace, Gap::ClosedNamespace);
    if reader.members.contains_key(SETUP) {
        host.setup = Fact::or_gap(reader.json(SETUP)?, Gap::ClosedNamespace);
    }
    host.history.read_ms = host.time_ms;
    host.do_without(manifest.lacks);
    if let Some(error) = manifest.history_error {
        lines::note_error(&mut host.history, error);
    }
    tasks::fill(
        &mut host,
        &reader.json::<Tasks>(PROCESSES)?,
        None,
        Gap::NotInInput,
    );
    host.share();
    Ok(host)
}

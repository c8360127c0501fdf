// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx bundle`: saving this machine's state, for a bug report or for `why` elsewhere.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, IsTerminal},
    path::Path,
    thread,
};

use anyhow::{ensure, Result};
use flate2::{write::GzEncoder, Compression};
use serde::{ser::SerializeMap, Serialize, Serializer};

use crate::live::{
    self,
    history::Trace,
    nldev::Kind,
    objects::{Depth, Entry},
    read_line, tasks, Machine, MODULE,
};
use crate::model::{
    field::{Key, Value},
    host::{Link, Tasks},
    name::Name,
};
use crate::saved::bundle::{self, Manifest, Reading};
use crate::{cli, output};

/// Whether an attribute tells how to reach a process's memory, or where something lies in it.
fn is_secret(name: &str) -> bool {
    name.contains("key") || ["iova", "err_va", "wr_id"].contains(&name)
}

/// An object, as `rdma -j -dd` would print it.
struct Shown<'a> {
    entry: Entry<'a>,
    comm: Option<Name>,
    keeps_keys: bool,
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mut map, mut outcome) = (out.serialize_map(None)?, Ok(()));
        self.entry.fields(&mut |key, value| {
            let (prefix, name) = match key {
                Key::Core(name) => ("", String::from_utf8_lossy(name)),
                Key::Driver(name) => (Key::DRIVER_PREFIX, String::from_utf8_lossy(name)),
            };
            if outcome.is_ok() && (self.keeps_keys || !is_secret(&name)) {
                let name = [prefix, &name].concat();
                outcome = match value {
                    Value::Number(number) => map.serialize_entry(&name, &number),
                    Value::Text(text) => map.serialize_entry(&name, &String::from_utf8_lossy(text)),
                    Value::Bytes(_) | Value::Other => Ok(()),
                };
            }
        });
        outcome?;
        if let Some(comm) = self.comm {
            map.serialize_entry("comm", &comm)?;
        }
        map.end()
    }
}

/// A bundle while it is being made. Nothing is packed until all is read, as that takes time.
struct Draft {
    machine: Machine,
    links: Vec<Link>,
    keeps_keys: bool,
    members: Vec<(String, Vec<u8>)>,
}

impl Draft {
    fn add(&mut self, name: &str, document: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(document)? + "\n";
        self.members.push((name.into(), text.into()));
        Ok(())
    }

    /// Adds a dump of all devices, with an object on each line. Returns when each device's began.
    fn dump(&mut self, kind: Kind, look: u32, tasks: &mut Tasks) -> Result<Vec<i64>> {
        let (mut text, mut times, mut outcome) = (b"[".to_vec(), Vec::new(), Ok(()));
        for link in &mut self.links {
            times.push(live::now_ms());
            self.machine.each(link, kind, Depth::Details, &mut |entry| {
                if let Some(tid) = entry.tid().filter(|tid| !tasks.contains_key(tid)) {
                    tasks.extend(tasks::task(tid).map(|task| (tid, task)));
                }
                let comm = entry.tid().and_then(|tid| Some(tasks.get(&tid)?.comm));
                let separator: &[u8] = if text.len() == 1 { b"\n" } else { b",\n" };
                text.extend(separator);
                let shown = Shown {
                    entry,
                    comm,
                    keeps_keys: self.keeps_keys,
                };
                if let Err(error) = serde_json::to_writer(&mut text, &shown) {
                    outcome = Err(error);
                }
            });
        }
        outcome?;
        text.extend(b"\n]\n");
        self.members.push((bundle::member(kind.name, look), text));
        Ok(times)
    }

    /// Adds all that `why` compares between two moments.
    fn look(&mut self, look: u32) -> Result<Tasks> {
        let mut tasks = Tasks::new();
        let times = self.dump(Kind::QP, look, &mut tasks)?;
        for kind in [Kind::CQ, Kind::SRQ, Kind::CM_ID, Kind::CONTEXT] {
            self.dump(kind, look, &mut tasks)?;
        }
        let readings = self
            .links
            .iter_mut()
            .zip(times)
            .map(|(link, time_ms)| Reading {
                ifname: link.ifname,
                time_ms,
                ports: self.machine.counters(link),
            });
        let readings: Vec<_> = readings.collect();
        self.add(&bundle::member(bundle::PORTS, look), &readings)?;
        Ok(tasks)
    }

    /// Adds the history, without the faults of devices that were not asked for.
    fn history(&mut self, wanted: &[Name]) -> Option<Name> {
        let (mut text, trace) = (String::new(), Trace::everything());
        for (_, shown, line) in trace.iter().flat_map(Trace::lines) {
            if wanted.is_empty() || line.device().is_none_or(|it| wanted.contains(&it)) {
                text.extend([shown, "\n"]);
            }
        }
        self.members.push((bundle::HISTORY.into(), text.into()));
        trace.err().map(|error| Name::new(format!("{error:#}")))
    }

    fn pack(self, time_ms: i64) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (name, bytes) in self.members {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(0o600);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(time_ms as u64 / 1000);
            archive.append_data(&mut header, Path::new("rdma-dfx").join(name), &*bytes)?;
        }
        archive.into_inner()?.finish()
    }
}

fn manifest(has_keys: bool, history_error: Option<Name>) -> Manifest {
    let versions = [
        ("tool", Some(Name::new(env!("CARGO_PKG_VERSION")))),
        ("module", read_line(format!("{MODULE}/version"))),
        ("module_source", read_line(format!("{MODULE}/srcversion"))),
        ("kernel", read_line("/proc/sys/kernel/osrelease")),
        ("kernel_build", read_line("/proc/version")),
        ("architecture", Some(Name::new(std::env::consts::ARCH))),
    ];
    let parameters = fs::read_dir(format!("{MODULE}/parameters"))
        .into_iter()
        .flatten()
        .flatten();
    let parameters: BTreeMap<_, _> = parameters
        .map(|it| {
            (
                Name::new(it.file_name().as_encoded_bytes()),
                read_line(it.path()),
            )
        })
        .collect();
    Manifest {
        rdma_dfx_bundle: bundle::VERSION,
        host: live::host_name(),
        boot_id: read_line("/proc/sys/kernel/random/boot_id"),
        time_ms: live::now_ms(),
        versions: versions
            .map(|(what, version)| (Name::new(what), version))
            .into(),
        parameters,
        has_keys,
        history_error,
    }
}

pub fn run(options: &cli::Bundle) -> Result<()> {
    let is_for_terminal = options.output == Path::new("-") && io::stdout().is_terminal();
    ensure!(!is_for_terminal, "stdout: a bundle is not for a terminal");
    let mut machine = Machine::open()?;
    let mut links = machine.links()?;
    let wanted: Vec<Name> = options.dev.iter().map(Name::new).collect();
    for name in &wanted {
        ensure!(
            links.iter().any(|it| it.ifname == *name),
            "there is no RDMA device {name}"
        );
    }
    links.retain(|link| wanted.is_empty() || wanted.contains(&link.ifname));
    links.iter_mut().for_each(Link::read_addresses);

    let mut draft = Draft {
        machine,
        links,
        keeps_keys: options.keys,
        members: Vec::new(),
    };
    let earlier = draft.look(1)?;
    thread::sleep(options.interval);
    let mut tasks = draft.look(2)?;
    let manifest = manifest(options.keys, draft.history(&wanted));
    tasks::confirm_stops(&mut tasks, &earlier);
    draft.add(bundle::PROCESSES, &tasks)?;
    for kind in [Kind::MR, Kind::PD] {
        draft.dump(kind, 2, &mut tasks)?;
    }
    let mut links = draft.links.clone();
    links.retain(|link| !draft.machine.has_gone(link));
    draft.add(bundle::LINKS, &links)?;
    draft.add(bundle::MANIFEST, &manifest)?;
    output::save(&options.output, 0o600, &draft.pack(manifest.time_ms)?)?;

    for link in &links {
        link.error
            .inspect(|error| output::warn(format_args!("{}: {}", link.ifname, error.as_str())));
    }
    if let Some(error) = manifest.history_error {
        output::warn(format_args!(
            "the bundle has no history: {}",
            error.as_str()
        ));
    }
    Ok(())
}

// SPDX-License-Identifier: GPL-2.0

//! Making a bundle of what the collector reads.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::Result;
use flate2::{write::GzEncoder, Compression};
use serde::{ser::SerializeMap, Serialize, Serializer};

use super::{
    nldev::Kind,
    objects::{Answer, Kept},
    read_line, tasks, MODULE,
};
use crate::model::{
    device::Link,
    fact::Gap,
    field::{Key, Value},
    host::Host,
    name::Name,
    setup::Setup,
};
use crate::source::{
    attributes::is_harmless,
    bundle::{self, Manifest, Reading},
    tasks::Tasks,
};

/// The core's attributes that tell nothing of how to reach a process's memory.
const HARMLESS: &[&str] = &[
    "cm-idn", "comm", "context", "cqe", "cqn", "ctxn", "dst-addr", "lqpn", "mrlen", "mrn", "pdn",
    "pid", "port", "rq-psn", "rqpn", "sq-psn", "src-addr", "srqn", "state", "type", "users",
];

/// An object, as `rdma -j -dd` would print it.
struct Shown<'a> {
    device: &'a Name,
    answer: Answer<'a>,
    keeps_keys: bool,
    comm: Option<&'a Name>,
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        let mut outcome = map.serialize_entry("ifname", self.device);
        self.answer.fields(&mut |key, value| {
            let (Key::Core(name) | Key::Driver(name)) = key;
            let name = String::from_utf8_lossy(name);
            let (prefix, is_harmless) = match key {
                Key::Core(_) => ("", HARMLESS.contains(&&*name)),
                Key::Driver(_) => (Key::DRIVER_PREFIX, is_harmless(&name)),
            };
            if outcome.is_ok() && (is_harmless || self.keeps_keys) {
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
            map.serialize_entry("comm", comm)?;
        }
        map.end()
    }
}

/// An object as the kernel gave it, with the names of its device and its process.
type Entry = (Kept, Name, Option<Name>);

/// A bundle while it is being made. It has the first look and the latest.
///
/// Nothing is turned into text before it is packed, since `watch` throws most looks away.
#[derive(Default)]
pub struct Recorder {
    keeps_keys: bool,
    /// The number of the look that is being read.
    look: u32,
    /// The entries of each dump, by its look and its kind.
    dumps: BTreeMap<(u32, &'static str), Vec<Entry>>,
    first_readings: Vec<Reading>,
    history: String,
    /// The name of each thread's process.
    comms: BTreeMap<u32, Option<Name>>,
}

impl Recorder {
    /// Without `keeps_keys`, it keeps only the attributes that are known to be harmless.
    pub fn new(keeps_keys: bool) -> Self {
        Self {
            keeps_keys,
            ..Self::default()
        }
    }

    /// Makes room for a look, which follows this first one if it is given.
    pub(super) fn begin_look(&mut self, first: Option<&Host>) {
        self.look = if first.is_none() { 1 } else { 2 };
        self.first_readings = first.map(Reading::of_each).unwrap_or_default();
        self.dumps.retain(|&(look, _), _| look < self.look);
        self.history.clear();
        self.comms.clear();
    }

    /// Adds an object to its dump.
    pub(super) fn add(&mut self, kind: Kind, device: &Name, answer: Answer<'_>) {
        let comm = answer.tid().and_then(|tid| {
            let comm = self.comms.entry(tid).or_insert_with(|| tasks::comm_of(tid));
            comm.clone()
        });
        let dump = self.dumps.entry((self.look, kind.name)).or_default();
        dump.push((answer.keep(), device.clone(), comm));
    }

    /// Adds a line of the history.
    pub(super) fn add_history(&mut self, line: &str) {
        self.history.extend([line, "\n"]);
    }

    /// The .tar.gz, given what the latest look has found.
    pub(super) fn pack(
        &mut self,
        host: &Host,
        tasks: &Tasks,
        (links, setup): (&[Link], Option<&Setup>),
    ) -> Result<Vec<u8>> {
        let manifest = manifest(host, self.keeps_keys);
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let mut add = |name: &str, bytes: &[u8]| append(&mut archive, name, bytes, &manifest);
        add(bundle::MANIFEST, &pretty(&manifest)?)?;
        add(bundle::LINKS, &pretty(&links)?)?;
        add(bundle::PROCESSES, &pretty(tasks)?)?;
        add(bundle::SETUP, &pretty(&setup)?)?;
        add(bundle::HISTORY, self.history.as_bytes())?;
        add(
            &bundle::member(bundle::PORTS, 1),
            &pretty(&self.first_readings)?,
        )?;
        add(
            &bundle::member(bundle::PORTS, 2),
            &pretty(&Reading::of_each(host))?,
        )?;
        let twice = [1, 2]
            .into_iter()
            .flat_map(|look| Kind::MODELLED.map(|kind| (look, kind)));
        for (look, kind) in twice.chain(Kind::ONLY_SAVED.map(|kind| (2, kind))) {
            let entries = self.dumps.remove(&(look, kind.name)).unwrap_or_default();
            let mut list = b"[".to_vec();
            for (kept, device, comm) in entries {
                list.extend(if list.len() > 1 { ",\n" } else { "\n" }.bytes());
                let shown = Shown {
                    device: &device,
                    answer: kept.answer(),
                    keeps_keys: self.keeps_keys,
                    comm: comm.as_ref(),
                };
                serde_json::to_writer(&mut list, &shown)?;
            }
            list.extend(b"\n]\n");
            add(&bundle::member(kind.name, look), &list)?;
        }
        Ok(archive.into_inner()?.finish()?)
    }
}

fn pretty(document: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(document)? + "\n").into())
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    name: &str,
    bytes: &[u8],
    manifest: &Manifest,
) -> io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(manifest.time_ms as u64 / 1000);
    archive.append_data(&mut header, Path::new("rdma-dfx").join(name), bytes)
}

fn manifest(host: &Host, has_keys: bool) -> Manifest {
    let versions = [
        ("tool", Some(Name::new(env!("CARGO_PKG_VERSION")))),
        ("module", read_line(format!("{MODULE}/version"))),
        ("module_source", read_line(format!("{MODULE}/srcversion"))),
        ("kernel", read_line("/proc/sys/kernel/osrelease")),
        ("kernel_build", read_line("/proc/version")),
        ("architecture", Some(Name::new(std::env::consts::ARCH))),
    ];
    let files = fs::read_dir(format!("{MODULE}/parameters"))
        .into_iter()
        .flatten()
        .flatten();
    let parameter = |file: fs::DirEntry| {
        (
            Name::new(file.file_name().as_encoded_bytes()),
            read_line(file.path()),
        )
    };
    Manifest {
        rdma_dfx_bundle: bundle::VERSION,
        host: host.name.clone(),
        boot_id: host.boot_id.clone(),
        time_ms: host.time_ms.unwrap_or(0),
        versions: versions
            .map(|(what, version)| (Name::new(what), version))
            .into(),
        parameters: files.map(parameter).collect(),
        has_keys,
        history_error: host.history.error.clone(),
        in_pid_namespace: host.pids.gap().is_some(),
        probes_disabled: matches!(host.probes.gap(), Some(Gap::Lost(_))),
        lacks: host.lacks,
        killed_for_memory: host.killed_for_memory.clone(),
        has_closed_namespace: !host.devices.is_whole(),
        clock_synced: clock_sync::is_synced(),
    }
}

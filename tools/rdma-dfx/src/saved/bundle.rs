// SPDX-License-Identifier: GPL-2.0

//! The format of a bundle, and reading one. Documentation/tool.md lists its members.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Read},
};

use anyhow::{anyhow, ensure, Context, Result};
use flate2::read::MultiGzDecoder;
use serde::{de::DeserializeOwned, Deserialize, Serialize};

use super::{check_devices, check_size, json, MOST_BYTES};
use crate::model::{
    field::{FromFields, LONGEST_MS},
    history::Line,
    host::{Counters, Device, Host, Link, Look, Tasks},
    name::Name,
    objects::{CmId, Common, Cq, Srq},
    qp::Qp,
};

/// The version of the format. A later one only adds members and fields, so any can be read.
pub const VERSION: u32 = 1;

pub const MANIFEST: &str = "manifest.json";
pub const LINKS: &str = "links.json";
pub const PROCESSES: &str = "processes.json";
pub const HISTORY: &str = "history.txt";
pub const PORTS: &str = "counters";

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The name of the member that has something of the first or the second look.
pub fn member(what: &str, look: u32) -> String {
    format!("{what}-{look}.json")
}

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
}

/// A device's counters in one look, and when its QPs were dumped.
#[derive(Deserialize, Serialize)]
pub struct Reading {
    pub ifname: Name,
    pub time_ms: i64,
    pub ports: Counters,
}

/// Whether it is a tar file, or packed. Browsers unpack a download at times.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP_MAGIC)
        || bytes
            .get(257..263)
            .is_some_and(|it| it == b"ustar " || it == b"ustar\0")
}

/// The members that may be ours, by the last part of their paths.
struct Members(HashMap<String, Vec<u8>>);

impl Members {
    fn unpack(bytes: &[u8]) -> Result<Self> {
        let unpacked: Box<dyn Read> = match bytes.starts_with(GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(bytes)),
            false => Box::new(bytes),
        };
        let mut limited = unpacked.take(MOST_BYTES + 1);
        let members = Self::collect(&mut limited);
        check_size(MOST_BYTES + 1 - limited.limit(), "unpacks to")?;
        members.map_err(|error| match error.downcast::<io::Error>() {
            // tar quotes whatever it took for a header.
            Ok(error) => anyhow!(
                "it is cut short, damaged or no bundle ({:.60})",
                error.to_string()
            ),
            Err(other) => other,
        })
    }

    fn collect(mut unpacked: impl Read) -> Result<Self> {
        let (mut members, mut total) = (HashMap::new(), 0_u64);
        for entry in tar::Archive::new(&mut unpacked).entries()? {
            let mut entry = entry?;
            total = total.saturating_add(entry.size());
            check_size(total, "unpacks to")?;
            let name = entry
                .path()?
                .file_name()
                .map(|it| it.to_string_lossy().into_owned());
            if let Some(name) = name.filter(|it| it.ends_with(".json") || it == HISTORY) {
                let mut bytes = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut bytes)?;
                let is_new = members.insert(name.clone(), bytes).is_none();
                ensure!(
                    is_new,
                    "it has {name:.60} twice; give each bundle as a file of its own"
                );
            }
        }
        // gzip's checksum comes after the end of the archive.
        io::copy(&mut unpacked, &mut io::sink())?;
        Ok(Self(members))
    }

    fn parse<T>(&mut self, name: &str, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
        let bytes = self.0.remove(name);
        parse(bytes.ok_or_else(|| anyhow!("it is not a whole bundle: it has no {name}"))?)
            .context(name.to_owned())
    }

    fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.parse(name, |bytes| {
            ensure!(
                bytes.len() <= 32 << 20,
                "it has more than 32 MiB, which is the limit"
            );
            Ok(serde_json::from_slice(&json::utf8(bytes)?)?)
        })
    }

    /// Hands the objects of one dump to the looks of their devices.
    fn dump<T: FromFields>(
        &mut self,
        name: &str,
        looks: &mut HashMap<Name, Look>,
        common: fn(&T) -> &Common,
        list: fn(&mut Look) -> &mut Vec<T>,
    ) -> Result<()> {
        for object in self.parse(name, |bytes| json::entries(bytes, "rdma-dfx bundle"))? {
            if let Some(look) = common(&object).device.and_then(|it| looks.get_mut(&it)) {
                list(look).push(object);
            }
        }
        Ok(())
    }

    fn looks(&mut self, number: u32) -> Result<HashMap<Name, Look>> {
        let mut looks = HashMap::new();
        for reading in self.json::<Vec<Reading>>(&member(PORTS, number))? {
            let time_ms = Some(checked_time(reading.time_ms)?);
            looks.insert(
                reading.ifname,
                Look {
                    time_ms,
                    counters: reading.ports,
                    ..Look::default()
                },
            );
        }
        check_devices(looks.len())?;
        self.dump::<Qp>(
            &member("qp", number),
            &mut looks,
            |it| &it.common,
            |it| &mut it.qps,
        )?;
        self.dump::<Cq>(
            &member("cq", number),
            &mut looks,
            |it| &it.common,
            |it| &mut it.cqs,
        )?;
        self.dump::<Srq>(
            &member("srq", number),
            &mut looks,
            |it| &it.common,
            |it| &mut it.srqs,
        )?;
        self.dump::<CmId>(
            &member("cm_id", number),
            &mut looks,
            |it| &it.common,
            |it| &mut it.cm_ids,
        )?;
        self.dump::<Common>(
            &member("ctx", number),
            &mut looks,
            |it| it,
            |it| &mut it.contexts,
        )?;
        looks.values_mut().for_each(Look::sort);
        Ok(looks)
    }
}

fn checked_time(time_ms: i64) -> Result<i64> {
    ensure!(
        (0..LONGEST_MS as i64).contains(&time_ms),
        "its time_ms {time_ms} is no time"
    );
    Ok(time_ms)
}

fn history(bytes: Vec<u8>) -> Result<Vec<Line>> {
    /// It is more than the rings of a thousand CPUs hold.
    const MOST_LINES: usize = 2_000_000;

    let text = json::utf8(bytes)?;
    let text = String::from_utf8_lossy(&text);
    // A later version may have other kinds of line.
    let ours = text
        .lines()
        .zip(1..)
        .filter_map(|(it, number)| Some((Line::split(it)?.1, number)));
    let lines = ours.map(|(line, number)| {
        ensure!(
            number <= MOST_LINES,
            "it has more than {MOST_LINES} lines, which is the limit"
        );
        Line::parse(line).ok_or_else(|| anyhow!("line {number} is damaged"))
    });
    lines.collect()
}

pub fn read(bytes: &[u8]) -> Result<Host> {
    let mut members = Members::unpack(bytes)?;
    ensure!(
        members.0.contains_key(MANIFEST),
        "it is not a bundle: it has no {MANIFEST}"
    );
    let manifest: Manifest = members.json(MANIFEST)?;
    let tasks: Tasks = members.json(PROCESSES)?;
    let (mut first, mut second) = (members.looks(1)?, members.looks(2)?);
    let devices = members
        .json::<Vec<Link>>(LINKS)?
        .into_iter()
        .filter_map(|link| {
            let mut look = second.remove(&link.ifname)?;
            look.remember(first.remove(&link.ifname).unwrap_or_default());
            look.name_owners(&tasks);
            Some(Device { link, look })
        });
    Ok(Host {
        name: manifest.host,
        boot_id: manifest.boot_id,
        time_ms: Some(checked_time(manifest.time_ms)?),
        devices: devices.collect(),
        tasks,
        history: members.parse(HISTORY, history)?,
        history_error: manifest.history_error,
    })
}

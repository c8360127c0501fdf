// SPDX-License-Identifier: GPL-2.0

//! `rdma-dfx decode`: from raw records to the names and types of `rdma -j -dd`, and from printed
//! error completions to what they mean.

use std::{collections::BTreeMap, net::Ipv6Addr};

use anyhow::{anyhow, bail, ensure, Context, Result};
use serde::{ser::SerializeMap, Serialize, Serializer};
use serde_json::Value as Json;

use super::{cli, explained::Explained, output};
use crate::model::{
    field::{FromFields, Key, Value},
    name::Name,
};
use crate::source::{
    input,
    saved::{self, Coded},
};
use diag::{column::Format, field::Shown, record::HEADER_SIZE, verbs::Access};
use layout::{self, Layout, Member};

const COMMAND: &str = "rdma -j -r res show qp|mr|cq|srq";
const FOREIGN: &str =
    "hns and other drivers dump their hardware's own context, whose fields `rdma -dd` shows";

/// A later version only appends, so no record is shorter than these, by its type.
const VERSION_1_SIZES: [(u16, usize); 4] = [(1, 240), (2, 56), (3, 48), (4, 40)];

/// A record fits one netlink message.
const LONGEST: usize = 4096;

#[derive(Default)]
struct RawEntry {
    device: Option<Name>,
    /// The inner `None` stands for something that is no list of bytes.
    data: Option<Option<Vec<u8>>>,
}

impl FromFields for RawEntry {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match (key, value) {
            (Key::Core(b"ifname"), _) => self.device = Some(value.name()?),
            (Key::Core(b"data"), Value::Bytes(bytes)) => self.data = Some(Some(bytes.into())),
            (Key::Core(b"data"), _) => self.data = Some(None),
            _ => {}
        }
        Some(())
    }

    fn check(&self) -> Result<(), &'static str> {
        match (&self.device, &self.data) {
            (Some(_), Some(Some(_))) => Ok(()),
            (Some(_), Some(None)) => Err("has data that is not a list of bytes"),
            _ => Err("has no raw record; save it with `rdma -j -r res show qp|mr|cq|srq`"),
        }
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |number, &byte| (number << 8) | u64::from(byte))
}

/// A whole record of ours.
struct Record<'a> {
    device: Name,
    bytes: &'a [u8],
    layout: &'a Layout,
}

impl<'a> Record<'a> {
    /// It is `None` for another driver's.
    fn new(device: Name, bytes: &'a [u8], layouts: &'a [Layout]) -> Result<Option<Self>> {
        let len = bytes.len();
        ensure!(
            len >= HEADER_SIZE,
            "it is truncated: {len} bytes are less than a header"
        );
        let [version, kind, whole] =
            [0..2, 2..4, 4..8].map(|at| little_endian(&bytes[at]) as usize);
        let layout = layouts
            .iter()
            .find(|it| usize::from(it.record_type) == kind);
        let first = VERSION_1_SIZES.iter().find(|it| usize::from(it.0) == kind);
        let (Some(layout), Some(&(_, shortest)), 1..) = (layout, first, version) else {
            return Ok(None);
        };
        let longest = if version > 1 { LONGEST } else { shortest };
        if !(shortest.max(len)..=longest).contains(&whole) {
            return Ok(None);
        }
        ensure!(len == whole, "it is truncated: {len} of {whole} bytes");
        let record = Self {
            device,
            bytes,
            layout,
        };
        for (member, bytes) in record
            .members()
            .filter(|it| matches!(it.0.format, Format::Ring))
        {
            let (name, shift) = (member.name, little_endian(&bytes[8..12]));
            ensure!(
                shift <= 32,
                "it is corrupt: its {name} ring has 2^{shift} entries"
            );
        }
        Ok(Some(record))
    }

    /// The members that it is long enough to have, and marks as known.
    fn members(&self) -> impl Iterator<Item = (&Member, &[u8])> {
        let valid = little_endian(&self.bytes[12..HEADER_SIZE]);
        let members = self.layout.members.iter();
        members
            .filter(move |it| it.valid.is_none_or(|it| (valid >> it.bit) & 1 == 1))
            .filter_map(|it| Some((it, self.bytes.get(it.offset..it.offset + it.format.size())?)))
    }
}

/// The attributes that one member stands for.
fn attributes(member: &Member, bytes: &[u8]) -> Vec<(String, Json)> {
    let ours = |name: &str| [Key::DRIVER_PREFIX, name].concat();
    let name = match member.shown {
        Shown::Attribute => ours(member.name),
        Shown::Elsewhere(name) => name.into(),
    };
    let number = little_endian(bytes);
    let value = match member.format {
        Format::Number => number.into(),
        Format::Count => number.to_string().into(),
        Format::Hex32 | Format::Hex64 => format!("{number:#x}").into(),
        Format::Gid => bytes
            .first_chunk::<16>()
            .map(|it| Ipv6Addr::from(*it).to_string())
            .into(),
        Format::Word { nth, .. } => {
            // A value that is newer than this program stays a number, in a string.
            let known = (0..).map_while(nth).find(|it| u64::from(it.0) == number);
            known.map_or(number.to_string(), |it| it.1.into()).into()
        }
        Format::Rights => {
            let has = |flag: Access| u8::from(Access(number as u32).contains(flag)).into();
            return Access::ATTRIBUTES
                .map(|(name, flag)| (ours(name), has(flag)))
                .into();
        }
        Format::Ring => {
            let [producer, consumer, shift, kib] =
                [0, 4, 8, 12].map(|at| little_endian(&bytes[at..at + 4]));
            let used = producer.wrapping_sub(consumer) % (1 << shift);
            let parts = [
                ("pi", producer),
                ("ci", consumer),
                ("used", used),
                ("shift", shift),
                ("buf_sz", kib),
            ];
            return parts
                .map(|(part, value)| (format!("{name}_{part}"), value.into()))
                .into();
        }
    };
    vec![(name, value)]
}

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("ifname", &self.device)?;
        map.serialize_entry("record", self.layout.name)?;
        map.serialize_entry("version", &little_endian(&self.bytes[..2]))?;
        for (name, value) in self
            .members()
            .flat_map(|(member, bytes)| attributes(member, bytes))
        {
            map.serialize_entry(&name, &value)?;
        }
        map.end()
    }
}

/// Our records, and how many of other drivers each device has.
fn sort_out<'a>(
    entries: &'a [RawEntry],
    layouts: &'a [Layout],
) -> Result<(Vec<Record<'a>>, BTreeMap<Name, usize>)> {
    let (mut records, mut foreign) = (Vec::new(), BTreeMap::new());
    for (entry, position) in entries.iter().zip(1..) {
        let (Some(device), Some(Some(bytes))) = (&entry.device, &entry.data) else {
            continue;
        };
        match Record::new(device.clone(), bytes, layouts)
            .with_context(|| format!("entry {position} ({device})"))?
        {
            Some(record) => records.push(record),
            None => *foreign.entry(device.clone()).or_default() += 1,
        }
    }
    // Among a device's good records, one that is not ours is damaged.
    if let Some(Record { device, .. }) = records.iter().find(|it| foreign.contains_key(&it.device))
    {
        bail!("it is corrupt: some records of {device} are rdma_dfx's, and some are not");
    }
    match entries
        .first()
        .and_then(|it| it.device.as_ref())
        .filter(|_| records.is_empty())
    {
        Some(device) => bail!("entry 1 ({device}): it is not an rdma_dfx record; {FOREIGN}"),
        None => Ok((records, foreign)),
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Decoded<'a> {
    Record(Record<'a>),
    Completion(Explained<'a>),
}

/// Prints the records of a raw dump, and the error completions of a log.
pub fn run(options: &cli::Decode) -> Result<()> {
    let layouts = layout::all().map_err(|error| anyhow!(error))?;
    let label = input::label(&options.file).display();
    let saved = saved::coded(&options.file, COMMAND)?;
    let (mut entries, mut completions) = (Vec::new(), Vec::new());
    for coded in saved.found {
        match coded {
            Coded::Entry(entry) => entries.push(entry),
            Coded::Completion(printed) => completions.push(printed),
        }
    }
    let (records, foreign) = sort_out(&entries, &layouts).context(label.to_string())?;
    let explained = completions.iter().map(|printed| Explained::new(printed));
    let records = records.into_iter().map(Decoded::Record);
    let all: Vec<_> = records.chain(explained.map(Decoded::Completion)).collect();
    output::print_json(&all)?;
    saved.left_out.iter().for_each(output::warn);
    for (device, count) in foreign {
        output::warn(format_args!(
            "{label}: left out {count} of {device}; {FOREIGN}"
        ));
    }
    Ok(())
}

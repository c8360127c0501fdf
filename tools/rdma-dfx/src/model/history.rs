// SPDX-License-Identifier: GPL-2.0

//! The lines that the module has kept: faults, and the notes of QPs that have gone.

use std::{iter, net::Ipv6Addr};

use super::{field::LONGEST_MS, name::Name, objects::Owner};
use diag::{
    closing::Closing,
    fault::FaultKind,
};

const FAULT_MARK: &str = "dfx_fault: ";
const SUPPRESSED_MARK: &str = "dfx_suppressed: ";

/// A fault or a closing. Documentation/faults.md defines the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Record {
    /// The seconds since 1970.
    pub time: i64,
    /// Only a closing has the millisecond, the signal and `err_ms`.
    pub ms: Option<u16>,
    pub device: Option<Name>,
    /// A closing has none.
    pub kind: Option<Name>,
    pub owner: Owner,
    pub qpn: Option<u32>,
    pub peer: Option<Ipv6Addr>,
    pub peer_qpn: Option<u32>,
    pub cause: Option<Name>,
    pub detail: Option<Name>,
    pub info: Option<String>,
    pub signal: Option<u32>,
    pub err_ms: Option<u64>,
    /// A fault's fields after its time, as the module has written them.
    pub text: String,
}

impl Record {
    /// When it was written, or else the middle of that second.
    pub fn time_ms(&self) -> i64 {
        self.time * 1000 + i64::from(self.ms.unwrap_or(500))
    }

    pub fn is(&self, kind: FaultKind) -> bool {
        self.kind.and_then(Name::word) == Some(kind)
    }

    /// The pairs of its `info`.
    pub fn figures(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.info.iter().flat_map(|info| info.split(' '));
        pairs.filter_map(|pair| pair.split_once('='))
    }

    pub fn figure<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.figures().find(|it| it.0 == name)?.1.parse().ok()
    }

    /// Whether healthy programs cause it too.
    pub fn is_routine(&self) -> bool {
        let [cause, detail] = [self.cause, self.detail].map(|it| it.map(Name::as_str));
        diag::routine::is_routine(cause, detail, self.info.as_deref().unwrap_or_default())
    }
}

/// One line of the module's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    Fault(Record),
    Closing(Record),
    /// A storm has kept this many faults out, up to that second.
    Suppressed {
        time: i64,
        faults: u64,
    },
}

impl Line {
    /// Parts a line of tracefs into what that has put first and what the module has written.
    ///
    /// A task's name comes first, and is too short to hold a mark and the field after it.
    pub fn split(line: &str) -> Option<(&str, &str)> {
        let marks = [FAULT_MARK, Closing::MARK, SUPPRESSED_MARK];
        let (fields, _) = line
            .match_indices(": time=")
            .find(|&(at, _)| marks.iter().any(|mark| line[..at + 2].ends_with(mark)))?;
        Some(line.split_at(line[..fields].rfind("dfx_")?))
    }

    /// Reads the module's part of a line. It is `None` if that is damaged.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut record, mut faults) = (Record::default(), 0);
        for pair in pairs(text.split_once(": ")?.1) {
            let (name, Some(value)) = pair? else { continue };
            let text = String::from_utf8_lossy(&value);
            let word = || Some(Name::new(&value)).filter(|_| value.len() <= Name::LONGEST);
            match name {
                "time" => record.time = text.parse().ok().filter(is_a_time)?,
                "dev" => record.device = Some(word()?),
                "kind" => record.kind = Some(word()?),
                "pid" => record.owner.pid = Some(text.parse().ok()?),
                "comm" => record.owner.comm = Some(word()?),
                "qpn" => record.qpn = Some(text.parse().ok()?),
                "peer" => record.peer = Some(text.parse().ok()?),
                "peer_qpn" => record.peer_qpn = Some(text.parse().ok()?),
                "cause" => record.cause = Some(word()?),
                "detail" => record.detail = Some(word()?),
                "info" => record.info = Some(value.escape_ascii().to_string()),
                "signal" => record.signal = Some(text.parse().ok()?),
                "ms" => record.ms = Some(text.parse().ok()?),
                "err_ms" => record.err_ms = Some(text.parse().ok()?),
                "faults" => faults = text.parse().ok()?,
                _ => {}
            }
        }
        let time = record.time;
        match text {
            _ if text.starts_with(Closing::MARK) => Some(Self::Closing(record)),
            _ if text.starts_with(SUPPRESSED_MARK) => Some(Self::Suppressed { time, faults }),
            _ => {
                record.text = text.splitn(3, ' ').nth(2)?.into();
                record.kind.is_some().then_some(Self::Fault(record))
            }
        }
    }

    /// The seconds since 1970.
    pub fn time(&self) -> i64 {
        match self {
            Self::Fault(record) | Self::Closing(record) => record.time,
            Self::Suppressed { time, .. } => *time,
        }
    }

    pub fn device(&self) -> Option<Name> {
        match self {
            Self::Fault(record) | Self::Closing(record) => record.device,
            Self::Suppressed { .. } => None,
        }
    }

    pub fn fault(&self) -> Option<&Record> {
        match self {
            Self::Fault(record) => Some(record),
            _ => None,
        }
    }
}

fn is_a_time(seconds: &i64) -> bool {
    (0..LONGEST_MS as i64 / 2000).contains(seconds)
}

/// The `name=value` pairs of a line, with `None` for `-`. It undoes what `diag::quoting` does.
fn pairs(mut rest: &str) -> impl Iterator<Item = Option<(&str, Option<Vec<u8>>)>> {
    iter::from_fn(move || {
        let pair = Some(std::mem::take(&mut rest).trim_start()).filter(|it| !it.is_empty())?;
        Some(pair.split_once('=').and_then(|(name, after)| {
            if let Some(quoted) = after.strip_prefix('"') {
                let value;
                (value, rest) = unquote(quoted)?;
                return Some((name, Some(value)));
            }
            let value;
            (value, rest) = after.split_once(' ').unwrap_or((after, ""));
            Some((name, (value != "-").then(|| value.into())))
        }))
    })
}

/// The bytes up to the closing quote, and the text after that.
fn unquote(text: &str) -> Option<(Vec<u8>, &str)> {
    let (mut value, mut rest) = (Vec::new(), text);
    loop {
        let (plain, after) = rest.split_at(rest.find(['"', '\\'])?);
        value.extend(plain.bytes());
        let (byte, len) = match after.as_bytes() {
            [b'"', ..] => return Some((value, &after[1..])),
            [_, b'x', ..] => (u8::from_str_radix(after.get(2..4)?, 16).ok()?, 4),
            [_, b'n', ..] => (b'\n', 2),
            [_, b'r', ..] => (b'\r', 2),
            [_, b't', ..] => (b'\t', 2),
            [_, byte, ..] => (*byte, 2),
            _ => return None,
        };
        value.push(byte);
        rest = after.get(len..)?;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use diag::quoting::Quoted;

    proptest! {
        #[test]
        fn any_name_comes_back_and_forges_nothing(
            name in prop::collection::vec(any::<u8>(), 1..16),
            task in "(dfx_fault: |: time=|[ -~]){0,15}",
        ) {
            let ours = format!("dfx_fault: time=7 kind=device comm={} qpn=- pid=3", Quoted(&name));
            let line = format!("{task:.15}-12 [000] ..... 5.5: {ours}");
            prop_assert_eq!(Line::split(&line).unwrap().1, &ours);
            let Some(Line::Fault(record)) = Line::parse(&ours) else { panic!("{ours}") };
            let owner = Owner { pid: Some(3), comm: Some(Name::new(&name)) };
            prop_assert_eq!((record.owner, record.qpn, record.time), (owner, None, 7));
        }

        #[test]
        fn no_line_is_a_crash(rest in r#"(comm=|info=|"|\\|x|é| |-|[0-9a-f]){0,20}"#) {
            let line = format!("dfx_fault: time=1 {rest}");
            prop_assert_eq!(Line::parse(&line), None, "it has no kind");
        }
    }
}

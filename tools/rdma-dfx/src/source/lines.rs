// SPDX-License-Identifier: GPL-2.0

//! The lines that the module writes, in its history and in the kernel log.

use std::{iter, str::FromStr};

use crate::model::{
    fact::{Fact, Gap, Loss},
    field::LONGEST_MS,
    history::{ClosedQp, Fault, History, Record, Span, Suppressed},
    name::Name,
    objects::Owner,
    qp::address_of_lid,
};

const HEADER_MARK: &str = "dfx_history: ";
const FAULT_MARK: &str = "dfx_fault: ";
const CLOSED_MARK: &str = diag::closing::Closing::MARK;
const SUPPRESSED_MARK: &str = "dfx_suppressed: ";

/// The header's ages of the newest record that is missing, each with the reason that it is.
const HOLES: [(&str, Gap); 4] = [
    ("faults_lost_ms", Gap::Overwritten),
    ("closings_lost_ms", Gap::Overwritten),
    ("emptied_ms", Gap::Emptied),
    ("suppressed_ms", Gap::Throttled),
];

/// One line of the module's. The number is how many milliseconds before the read it happened.
#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Header(Span),
    Fault(Fault, Option<i64>),
    Closed(ClosedQp, Option<i64>),
    Suppressed(Suppressed),
}

/// The fields of a line that are not `-`. Each getter gives `None` for a damaged value.
struct Fields<'a>(Vec<(&'a str, Vec<u8>)>);

impl Fields<'_> {
    fn bytes(&self, wanted: &str) -> Option<&[u8]> {
        let (_, value) = self.0.iter().find(|&&(name, _)| name == wanted)?;
        Some(value)
    }

    fn parsed<T: FromStr>(&self, name: &str) -> Option<Option<T>> {
        let parse = |value| String::from_utf8_lossy(value).parse().map(Some).ok();
        self.bytes(name).map_or(Some(None), parse)
    }

    fn name(&self, name: &str) -> Option<Option<Name>> {
        let value = self.bytes(name);
        let is_short = value.is_none_or(|value| value.len() <= Name::LONGEST);
        is_short.then(|| value.map(Name::new))
    }

    fn number_below(&self, name: &str, limit: u64) -> Option<Option<i64>> {
        let number: Option<u64> = self.parsed(name)?;
        number
            .is_none_or(|number| number < limit)
            .then(|| number.map(|number| number as i64))
    }

    fn age_ms(&self, name: &str) -> Option<Option<i64>> {
        self.number_below(name, LONGEST_MS)
    }

    /// A time that would not fit 32 bits is weeks long, and then its exact value does not matter.
    fn duration_ms(&self, name: &str) -> Option<Option<u32>> {
        Some(
            self.age_ms(name)?
                .map(|ms| ms.try_into().unwrap_or(u32::MAX)),
        )
    }

    fn record(&self) -> Option<Record> {
        let time = self.number_below("time", LONGEST_MS / 2000)??;
        let ms = self.number_below("ms", 1000)?;
        Some(Record {
            time,
            time_ms: time * 1000 + ms.unwrap_or(0),
            is_exact: ms.is_some(),
            device: self.name("dev")?,
            owner: Owner {
                pid: self.parsed("pid")?,
                comm: self.name("comm")?,
            },
            qpn: self.parsed("qpn")?,
            peer: self
                .parsed("peer")?
                .or(self.parsed("dlid")?.map(address_of_lid)),
            peer_qpn: self.parsed("peer_qpn")?,
        })
    }

    fn span(&self, read_ms: i64) -> Option<Span> {
        let mut holes = Vec::new();
        for (name, gap) in HOLES {
            holes.extend(self.age_ms(name)?.map(|age_ms| (gap, read_ms - age_ms)));
        }
        holes.extend(self.bytes("left_alone").map(|_| (Gap::OtherCore, read_ms)));
        Some(Span {
            began_ms: read_ms - self.age_ms("age_ms")??,
            read_ms,
            holes,
        })
    }

    fn fault(&self, record: Record, line: &str) -> Option<Fault> {
        let text = line.splitn(3, ' ').nth(2)?.trim_end();
        let without_age = self.bytes("age_ms").and(text.rsplit_once(" age_ms="));
        let mut fault = Fault {
            record,
            kind: self.name("kind")??,
            cause: self.name("cause")?,
            detail: self.name("detail")?,
            info: self
                .bytes("info")
                .map(|info| info.escape_ascii().to_string()),
            text: without_age.map_or(text, |(text, _)| text).into(),
            is_from_log: false,
            is_repeated: false,
        };
        fault.record.peer = fault
            .record
            .peer
            .or(fault.figure("dlid").map(address_of_lid));
        Some(fault)
    }
}

impl Line {
    /// Parts a line into what tracefs or a log has put first and what the module has written.
    ///
    /// A task's name may come first, and is too short to hold a mark and the field after it.
    pub fn split(line: &str) -> Option<(&str, &str)> {
        let marks = [FAULT_MARK, CLOSED_MARK, SUPPRESSED_MARK, HEADER_MARK];
        let (fields, _) = line
            .match_indices(": time=")
            .find(|&(at, _)| marks.iter().any(|mark| line[..at + 2].ends_with(mark)))?;
        Some(line.split_at(line[..fields].rfind("dfx_")?))
    }

    /// Reads the module's part of a line. It is `None` if that is damaged.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = Fields(Vec::new());
        for pair in pairs(line.split_once(": ")?.1) {
            let (name, value) = pair?;
            fields.0.extend(value.map(|value| (name, value)));
        }
        let (record, age_ms) = (fields.record()?, fields.age_ms("age_ms")?);
        Some(if line.starts_with(HEADER_MARK) {
            Self::Header(fields.span(record.time_ms)?)
        } else if line.starts_with(SUPPRESSED_MARK) {
            let (time, faults) = (record.time, fields.parsed("faults")??);
            Self::Suppressed(Suppressed { time, faults })
        } else if line.starts_with(CLOSED_MARK) {
            let closed = ClosedQp {
                record,
                signal: fields.parsed("signal")?,
                err_ms: fields.duration_ms("err_ms")?,
                lived_ms: fields.duration_ms("lived_ms")?,
            };
            Self::Closed(closed, age_ms)
        } else {
            Self::Fault(fields.fault(record, line)?, age_ms)
        })
    }

    /// The device that it is about.
    pub fn device(&self) -> Option<&Name> {
        match self {
            Self::Fault(Fault { record, .. }, _) | Self::Closed(ClosedQp { record, .. }, _) => {
                record.device.as_ref()
            }
            Self::Header(_) | Self::Suppressed(_) => None,
        }
    }
}

/// The history that some lines make up. Without a header, it is not known to be whole.
///
/// A record is dated by its age where it has one, so a step of the wall clock does not move it.
pub fn history(lines: impl IntoIterator<Item = Line>) -> History {
    let mut history = History {
        span: Fact::missing(Gap::UnknownSpan),
        ..History::default()
    };
    for line in lines {
        let read_ms = history.span.peek().map(|span| span.read_ms);
        let date = |record: &mut Record, age_ms: Option<i64>| {
            if let Some((read_ms, age_ms)) = read_ms.zip(age_ms) {
                (record.time_ms, record.is_exact) = (read_ms - age_ms, true);
            }
        };
        match line {
            Line::Header(span) => history.span = Fact::known(span),
            Line::Suppressed(suppressed) => history.suppressed.push(suppressed),
            Line::Fault(mut fault, age_ms) => {
                date(&mut fault.record, age_ms);
                history.faults.push(fault);
            }
            Line::Closed(mut closed, age_ms) => {
                date(&mut closed.record, age_ms);
                history.closed.push(closed);
            }
        }
    }
    history.sort();
    history
}

/// Why there is no history when the module was told to keep none.
pub const TURNED_OFF: &str = "the module was loaded with history=0";

/// Notes why some or all of a history could not be read.
pub fn note_error(history: &mut History, error: Name) {
    history.span = Fact::missing(match error.as_str() {
        TURNED_OFF => Gap::HistoryOff,
        _ => Gap::Lost(Loss::HistoryUnreadable),
    });
    history.error = Some(error);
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
            let Some(Line::Fault(Fault { record, .. }, _)) = Line::parse(&ours) else { panic!("{ours}") };
            let owner = Owner { pid: Some(3), comm: Some(Name::new(&name)) };
            prop_assert_eq!((record.owner, record.qpn, record.time), (owner, None, 7));
        }

        #[test]
        fn no_line_is_a_crash(rest in r#"(comm=|info=|"|\\|x|é| |-|[0-9a-f]){0,20}"#) {
            let line = format!("dfx_fault: time=1 {rest}");
            prop_assert_eq!(Line::parse(&line), None, "it has no kind");
        }
    }

    #[test]
    fn a_step_of_the_clock_does_not_age_a_fault() {
        let lines = [
            "dfx_history: time=3700 ms=250 age_ms=9000 faults_lost_ms=- closings_lost_ms=8000 \
             emptied_ms=- suppressed_ms=-",
            "dfx_fault: time=95 dev=rxe0 kind=device cause=port_down info=\"port=1\" age_ms=5000",
        ];
        let history = history(lines.map(|line| Line::parse(line).unwrap()));
        let fault = &history.faults[0];
        assert_eq!((fault.record.time, fault.record.time_ms), (95, 3_695_250));
        assert!(fault.text.ends_with("info=\"port=1\""));
        assert_eq!(
            history.is_whole_since(3_692_250).gap(),
            Some(Gap::Overwritten)
        );
        assert_eq!(history.is_whole_since(3_692_251).gap(), None);
    }
}

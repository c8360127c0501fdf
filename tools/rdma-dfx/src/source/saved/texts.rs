// SPDX-License-Identifier: GPL-2.0

//! From the pieces of a text to a reading for each dump and each host's log in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{bail, Result};

use super::{completions, dump::Dump, Saved};
use crate::model::{
    fact::{Fact, Gap},
    history::History,
    host::Host,
    name::Name,
    qp::Qp,
};
use crate::source::{
    entries::Entry,
    input::{
        completions::Printed,
        json::Object,
        text::{self, LogEntry, Piece, Place},
        Foreign,
    },
    json::{self, Flaw},
    lines::{self, Line},
};
use diag::cause::Cause;

const DAMAGED: &str = "it is a damaged line of the module's";
const FLUSH: &str = "a flushed completion only follows a failure; look for an earlier error";

/// What a log has of one host.
#[derive(Default)]
struct Log {
    lines: Vec<Line>,
    is_throttled: bool,
    first_damaged: Option<usize>,
    /// The QPs and causes of the printed completions, which a library and its user may both print.
    failures: BTreeSet<(u32, Option<Cause>, Option<u32>)>,
}

impl Log {
    fn into_history(self, path: &Path) -> History {
        let mut history = lines::history(self.lines);
        history.read_ms = history.span.peek().map(|span| span.read_ms);
        for fault in &mut history.faults {
            fault.is_from_log = true;
        }
        if let Some(line) = self.first_damaged {
            let error = format!("{}: line {line} is damaged", path.display());
            lines::note_error(&mut history, Name::new(error));
        } else if self.is_throttled && history.span.gap().is_some() {
            history.span = Fact::missing(Gap::Throttled);
        }
        history
    }
}

/// What a text has of one host, or of those that it does not name.
#[derive(Default)]
struct Share {
    /// The dumps that have ended, and the one that may go on.
    dumps: Vec<Dump>,
    open: Option<Dump>,
    log: Option<Log>,
}

/// A run of pieces that were left out for one reason.
struct Omission {
    line: usize,
    count: usize,
    reason: String,
}

#[derive(Default)]
struct Reader {
    shares: BTreeMap<Option<Name>, Share>,
    omissions: Vec<Omission>,
    objects: usize,
}

impl Reader {
    fn share(&mut self, place: Place<'_>) -> &mut Share {
        self.shares.entry(place.host.map(Name::new)).or_default()
    }

    fn omit(&mut self, Place { line, .. }: Place<'_>, reason: String) {
        match self.omissions.last_mut() {
            Some(last) if last.reason == reason => last.count += 1,
            _ => self.omissions.push(Omission {
                line,
                count: 1,
                reason,
            }),
        }
    }

    fn object(&mut self, place: Place<'_>, object: &Object) -> Result<()> {
        self.objects += 1;
        // A cm_id has an `lqpn` and a `state` too.
        let entry = match object.contains_key("ps") || object.contains_key("cm-idn") {
            true => Err(Flaw::Kind("is not a QP, but a cm_id")),
            false => json::entry::<Entry<Qp>>(object),
        };
        match entry {
            Err(Flaw::Kind(what)) => self.omit(place, format!("an entry {what}")),
            Err(flaw) => return Err(flaw.at(self.objects)),
            Ok(mut entry) => {
                let (device, qp) = (entry.device.take(), entry.into_object());
                let Some(device) = device else { return Ok(()) };
                // Only a QP that comes again shows where `cat` has joined two dumps as text.
                let share = self.share(place);
                share
                    .dumps
                    .extend(share.open.take_if(|dump| dump.has(&device, &qp)));
                share.open.get_or_insert_default().add(device, qp)?;
            }
        }
        Ok(())
    }

    fn log(&mut self, place: Place<'_>, entry: LogEntry) {
        let log = self.share(place).log.get_or_insert_default();
        let line = match entry {
            LogEntry::Other => return,
            LogEntry::LeftOut => return log.is_throttled = true,
            LogEntry::Line(text) => Line::parse(&text),
            LogEntry::Damaged => None,
        };
        if let Some(line) = line {
            log.lines.push(line);
        } else {
            log.first_damaged.get_or_insert(place.line);
            self.omit(place, DAMAGED.into());
        }
    }

    fn completion(&mut self, place: Place<'_>, printed: &Printed) {
        let log = self.share(place).log.get_or_insert_default();
        let failure = |qpn| (qpn, printed.cause(), printed.vendor_syndrome);
        let is_new = printed
            .qpn
            .is_none_or(|qpn| log.failures.insert(failure(qpn)));
        match completions::fault_line(printed) {
            Some(line) if is_new => self.log(place, LogEntry::Line(line)),
            Some(_) => {}
            None => self.omit(place, FLUSH.into()),
        }
    }

    fn take(&mut self, place: Place<'_>, piece: Piece) -> Result<()> {
        match piece {
            Piece::Object(object) => self.object(place, &object)?,
            Piece::EndOfList { is_empty: true } => _ = self.share(place),
            Piece::EndOfList { is_empty: false } => {
                if let Some(share) = self.shares.get_mut(&place.host.map(Name::new)) {
                    share.dumps.extend(share.open.take());
                }
            }
            Piece::Log(entry) => self.log(place, entry),
            Piece::Completion(printed) => self.completion(place, &printed),
            Piece::Unread(reason) => self.omit(place, reason),
        }
        Ok(())
    }
}

/// Adds the readings in a text to those that are known.
pub(super) fn read(path: &Path, bytes: Vec<u8>, saved: &mut Saved<Host>) -> Result<()> {
    let mut reader = Reader::default();
    text::read(bytes, &mut |place, piece| reader.take(place, piece))?;
    if reader.shares.is_empty() {
        let reason = reader
            .omissions
            .into_iter()
            .next()
            .map(|first| first.reason);
        bail!(Foreign(
            reason.unwrap_or("it is no bundle, dump or log".into())
        ));
    }

    let file = path.display();
    for (
        own_name,
        Share {
            mut dumps,
            open,
            mut log,
        },
    ) in reader.shares
    {
        // A log, or an empty list, is a reading too.
        dumps.extend(open.or_else(|| dumps.is_empty().then(Dump::default)));
        for (dump, number) in dumps.into_iter().zip(1..) {
            let mut host = Host::new(own_name.clone().unwrap_or_else(|| match number {
                1 => Name::new(file.to_string()),
                _ => Name::new(format!("{file}#{number}")),
            }));
            host.has_own_name = own_name.is_some();
            dump.fill(&mut host);
            host.history = log
                .take()
                .map(|log| log.into_history(path))
                .unwrap_or_default();
            saved.found.push(host);
        }
    }
    for Omission {
        line,
        count,
        reason,
    } in reader.omissions
    {
        let more = if count > 1 {
            format!(" (and {} more such)", count - 1)
        } else {
            String::new()
        };
        saved
            .left_out
            .push(format!("{file}: left out near line {line}: {reason}{more}"));
    }
    Ok(())
}

// SPDX-License-Identifier: GPL-2.0

//! The pieces of a text, which may be a whole terminal session, or the mingled output of many hosts.

use std::{borrow::Cow, collections::BTreeMap};

use anyhow::{ensure, Context, Result};

pub use super::log::Entry as LogEntry;
use super::{
    completions::{Finder, Printed},
    hosts::{self, Headings},
    json::{self, Object, Step},
    log, pattern, qp_line, Foreign, Pattern,
};

const NO_TEXT: &str =
    "it is neither text (UTF-16 needs a BOM) nor tar, zip, gzip, xz, bzip2 or zstd";
pub const CUT_OFF: &str = "an error completion is cut off before its last row, which has the error";
const REMNANT: &str = "it is a part of a dump, without its beginning or after something unknown";

/// Something that a text holds.
pub enum Piece {
    /// A JSON list has ended that is in no other.
    EndOfList {
        is_empty: bool,
    },
    /// An object of `rdma`'s, or any other that is not of a log.
    Object(Object),
    Log(LogEntry),
    /// An error completion that a library or a driver has printed.
    Completion(Box<Printed>),
    /// What looks like ours and cannot be read, and why.
    Unread(String),
}

/// Where a piece is from.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The host, if the text names one.
    pub host: Option<&'a str>,
    /// The line at which the piece begins, or the JSON that it is in.
    pub line: usize,
}

type Take<'a> = &'a mut dyn FnMut(Place<'_>, Piece) -> Result<()>;

/// A file's text, by its byte order mark, or else as UTF-8.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A text without what a terminal would not show: colours, modes and the window's title.
fn without_colours(text: &str) -> Cow<'_, str> {
    static CONTROL: Pattern = pattern!(r"\x1b(\[[\d;?]*[mKhl]|\]0;[^\x07\n]*\x07)");
    CONTROL.replace_all(text, "")
}

/// A line without a mail's quoting, a joined file's byte order mark, or the zeros that a crash
/// leaves in a log.
fn trimmed(line: &str) -> &str {
    line.trim_start_matches(['>', '\u{feff}', '\0', '\x1e', ' ', '\t', '\r'])
        .trim_end()
}

/// What takes several lines, which those of other hosts may come between.
#[derive(Clone, Copy)]
enum Form {
    Json,
    Qp,
}

impl Form {
    fn beginning_with(line: &str) -> Option<Self> {
        static JSON: Pattern = pattern!(r#"^(\[\s*)*(\[\s*(\]|$)|\{{\s*("|\}}|$))"#);
        match JSON.is_match(line) {
            true => Some(Self::Json),
            false => qp_line::begins(line).then_some(Self::Qp),
        }
    }

    fn goes_on_with(self, line: &str) -> bool {
        static MORE_JSON: Pattern = pattern!(r#"^([\]{{}}",]|\[\s*([\[\]{{"]|$)|[\d, ]+$)"#);
        match self {
            Self::Json => MORE_JSON.is_match(line),
            Self::Qp => qp_line::continues(line),
        }
    }
}

struct Draft {
    form: Form,
    line: usize,
    text: String,
}

struct Reader<'a> {
    take: Take<'a>,
    drafts: BTreeMap<Option<&'a str>, Draft>,
    /// The hosts that pdsh or its like has asked, each with its first line until it has given a piece.
    silent: BTreeMap<&'a str, Option<usize>>,
}

impl<'a> Reader<'a> {
    fn give(&mut self, place: Place<'_>, piece: Piece) -> Result<()> {
        if let Some(silence) = place.host.and_then(|host| self.silent.get_mut(host)) {
            *silence = None;
        }
        (self.take)(place, piece)
    }

    fn give_json(&mut self, place: Place<'_>, step: Step) -> Result<()> {
        let object = match step {
            Step::Object(object) => object,
            Step::EndOfList { is_empty } => return self.give(place, Piece::EndOfList { is_empty }),
        };
        let entries = log::of_object(&object);
        if entries.is_empty() {
            return self.give(place, Piece::Object(object));
        }
        entries.into_iter().try_for_each(|(host, entry)| {
            let host = place.host.or(host.as_deref());
            self.give(Place { host, ..place }, Piece::Log(entry))
        })
    }

    fn finish(&mut self, host: Option<&str>, Draft { form, line, text }: Draft) -> Result<()> {
        static OURS: Pattern = pattern!(r#""(ifname|ifindex|lqpn|peer_qpn|MESSAGE)"|dfx_"#);

        let place = Place { host, line };
        let outcome = match form {
            Form::Qp => qp_line::parse(&text)
                .context("a QP is cut short or damaged")
                .and_then(|qp| self.give(place, Piece::Object(qp))),
            Form::Json => match json::read(&text, &mut |step| self.give_json(place, step)) {
                Err(error) if !OURS.is_match(&text) => {
                    self.give(place, Piece::Unread(error.to_string()))
                }
                outcome => outcome,
            },
        };
        outcome.with_context(|| format!("from line {line}"))
    }

    fn line(&mut self, place: Place<'a>, text: &str) -> Result<()> {
        let Place { host, line } = place;
        if let Some(mut draft) = self.drafts.remove(&host) {
            if draft.form.goes_on_with(text) {
                draft.text.extend(["\n", text]);
                self.drafts.insert(host, draft);
                return Ok(());
            }
            self.finish(host, draft)?;
        }
        if let Some(form) = Form::beginning_with(text) {
            let text = text.into();
            self.drafts.insert(host, Draft { form, line, text });
        } else if let Some((noted, entry)) = log::of_line(text) {
            let host = noted.as_deref().or(host).or_else(|| hosts::of_syslog(text));
            self.give(Place { host, line }, Piece::Log(entry))?;
        } else if text.contains('\0') {
            self.give(place, Piece::Unread("it is not text".into()))?;
        } else if qp_line::continues(text) || text.contains("\"lqpn\"") || text.contains(" sq-psn ")
        {
            self.give(place, Piece::Unread(REMNANT.into()))?;
        }
        Ok(())
    }

    fn end(mut self) -> Result<()> {
        while let Some((host, draft)) = self.drafts.pop_first() {
            self.finish(host, draft)?;
        }
        // A word before a colon is known to be a host only beside others that have answered.
        if self.silent.values().any(Option::is_none) {
            for (name, line) in self.silent {
                let Some(line) = line else { continue };
                let reason = format!("{name} has answered with no dump and no log");
                (self.take)(Place { host: None, line }, Piece::Unread(reason))?;
            }
        }
        Ok(())
    }
}

/// Goes through the pieces of a file. Those of one host come in their order.
pub fn read(bytes: Vec<u8>, take: Take<'_>) -> Result<()> {
    let head = decode(&bytes[..bytes.len().min(512)]);
    let is_text = head.lines().next().is_none_or(|line| !line.contains('\0'));
    ensure!(is_text, Foreign(NO_TEXT.into()));
    let decoded = decode(&bytes);
    let text = without_colours(&decoded);
    ensure!(!text.trim().is_empty(), Foreign("it is empty".into()));

    let mut reader = Reader {
        take,
        drafts: BTreeMap::new(),
        silent: BTreeMap::new(),
    };
    let (mut headings, mut completions) = (Headings::default(), Finder::default());
    for (text, line) in text.lines().map(trimmed).zip(1..) {
        if text.is_empty() || headings.take(text) {
            continue;
        }
        let whose = || hosts::of_completion(text).or(headings.host);
        // A line of JSON, or one of the module's, may have a completion's words in it and more.
        if completions.take((line, text), whose) && !text.contains('"') {
            continue;
        }
        let (label, text) = hosts::split_label(text);
        let host = label.or(headings.host);
        if let Some(host) = host.filter(|_| label.is_some() || headings.is_gathered) {
            reader.silent.entry(host).or_insert(Some(line));
        }
        if !text.is_empty() {
            reader.line(Place { host, line }, text)?;
        }
    }
    for completion in completions.finish() {
        let host = completion.as_ref().ok().and_then(|it| it.host.clone());
        let (line, piece) = match completion {
            Ok(printed) => (printed.line, Piece::Completion(printed.into())),
            Err(line) => (line, Piece::Unread(CUT_OFF.into())),
        };
        let host = host.as_deref();
        (reader.take)(Place { host, line }, piece)?;
    }
    reader.end()
}

// SPDX-License-Identifier: GPL-2.0

//! The error completions that libraries and mlx5_ib print, wherever they stand in a log's lines.

mod hex;
mod printed;
mod sentences;

use std::collections::HashMap;

use self::{
    hex::Dumps,
    sentences::{group, number, with_process, NAME},
};
use super::{pattern, Pattern};

pub use printed::Printed;

/// What may stand between two groups of hex digits. A web page gives the last.
const GAP: &str = r"[ \t\xa0]+";

/// The pieces that tell of a completion. Mail and Markdown may have joined several into one line.
static MARK: Pattern = pattern!(
    r"(?x)
      (?<libmlx5>mlx5:\ (?:{NAME}:\ )?got\ completion\ with\ error)
    | (?<mlx5_ib>dump\ error\ cqe|_cqe:\S+\ \S+\ WC\ error:\ [0-9]+)
    | (?<ethernet>Error\ cqe\ on\ cqn\ \S+\ ci\ )
    | (?<event>{NAME}/[0-9]+:\ QP\ [0-9]+\ error:\ )
    | (?<ucx_syndromes>\(synd\ 0x[[:xdigit:]]+\ vend\ )
    | (?<ucx_request>(?:RC|DCI|DCT|DC|UD|SRQ)\ QP\ 0x[[:xdigit:]]+\ wqe\[)
    | (?<ucx_status>[Ss]end\ completion\ with\ error)
    | (?<nccl>Got\ completion\ (?:from\ peer|with\ error))
    | 00000030:(?<bytes>(?:{gap}[[:xdigit:]]{{2}}){{1,16}})(?-u:\b)
    | (?-u:\b)(?<words>(?:[[:xdigit:]]{{8}}{gap})+[[:xdigit:]]{{8}})",
    gap = GAP.replace(' ', r"\ ")
);

/// What a launcher has put before a line to tell the rank: `[1,3]`, `[rank3]`, `[3]` or `3: `.
fn rank_label(before: &str) -> &str {
    static LABEL: Pattern =
        pattern!(r"\[(?:[[:word:].@-]*,[0-9]+|[a-z_]*[0-9]{{1,7}})\]|^[0-9]{{1,6}}: ");
    LABEL.find(before).map_or("", |label| label.as_str())
}

/// Finds the completions in the lines of one text.
#[derive(Default)]
pub(super) struct Finder {
    found: Vec<Printed>,
    dumps: Dumps,
    /// For each process of UCX, the place in `found` of the completion whose second line is to come.
    without_request: HashMap<(Option<String>, Option<u32>), usize>,
    /// The start of a row that the last line has broken off, with its stream and its place.
    broken_row: Option<(Vec<u8>, String, Printed)>,
}

impl Finder {
    /// Takes a line, and says whether it had a piece of a completion. `host` tells whose line it is.
    pub(super) fn take<'a>(
        &mut self,
        (line, text): (usize, &str),
        host: impl FnOnce() -> Option<&'a str>,
    ) -> bool {
        if self.mend_row(text) {
            return true;
        } else if !MARK.is_match(text) {
            return false;
        }
        let known = Printed {
            line,
            host: host().map(String::from),
            ..Printed::default()
        };
        let (mut marks, mut start) = (MARK.captures_iter(text).peekable(), 0);
        let span = |mark: &regex::Captures<'_>| mark.get(0).map_or(0..0, |all| all.range());
        let label = rank_label(&text[..marks.peek().map_or(0, |first| span(first).start)]);
        let stream = [known.host.as_deref().unwrap_or_default(), label].concat();
        while let Some(mark) = marks.next() {
            let end = marks.peek().map_or(text.len(), |next| span(next).start);
            let (before, rest) = text[start..end].split_at(span(&mark).start - start);
            self.piece(&mark, (before, rest), &stream, known.clone());
            start = span(&mark).end;
        }
        true
    }

    /// Takes the rest of a row, if a mail has wrapped one.
    fn mend_row(&mut self, text: &str) -> bool {
        let Some((mut row, stream, known)) = self.broken_row.take() else {
            return false;
        };
        let is_hex = |it: char| it.is_ascii_hexdigit() || it.is_whitespace();
        row.extend(hex::bytes(text));
        let row = row.try_into().ok().filter(|_| text.chars().all(is_hex));
        row.map(|row| self.found.extend(self.dumps.row(&stream, &row, known)))
            .is_some()
    }

    fn rows(&mut self, groups: &str, stream: &str, known: Printed) {
        let bytes = hex::bytes(groups);
        // A date may stand before the rows, and look like a word of them.
        for row in bytes.rchunks_exact(16).rev().flat_map(<[u8]>::first_chunk) {
            self.found
                .extend(self.dumps.row(stream, row, known.clone()));
        }
        self.broken_row = (bytes.len() < 16).then(|| (bytes, stream.into(), known));
    }

    fn piece(
        &mut self,
        mark: &regex::Captures<'_>,
        (before, text): (&str, &str),
        stream: &str,
        known: Printed,
    ) {
        static HOST: Pattern = pattern!(r"^mlx5: {NAME}: got");
        static DEVICE: Pattern = pattern!(r"{NAME}: ?(?:dump|mlx5_handle_error)_cqe:");
        static STATUS: Pattern = pattern!(r"^_cqe:\S+ \S+ WC error: ([0-9]+)");

        let is = |name| mark.name(name).is_some();
        let heading = |printed_by| Printed {
            printed_by: Some(printed_by),
            ..known.clone()
        };
        if let Some(groups) = mark.name("words").or(mark.name("bytes")) {
            self.rows(groups.as_str(), stream, known);
        } else if is("libmlx5") {
            let mut heading = heading("libmlx5");
            let own_host = group(&HOST, text).filter(|&host| host != "host_unknown");
            heading.host = own_host.map(String::from).or(heading.host);
            self.dumps.heading(stream.into(), heading);
        } else if is("mlx5_ib") {
            let mut heading = heading("mlx5_ib");
            heading.device = group(&DEVICE, &[before, text].concat()).map(String::from);
            heading.status = number(&STATUS, text);
            self.dumps.heading(stream.into(), heading);
        } else if is("ethernet") {
            self.dumps.heading(stream.into(), heading(hex::ETHERNET));
        } else if is("event") {
            self.found.push(sentences::qp_event(text, known));
        } else {
            self.library(mark, (before, text), with_process(before, known));
        }
    }

    fn library(
        &mut self,
        mark: &regex::Captures<'_>,
        (before, text): (&str, &str),
        known: Printed,
    ) {
        let is = |name| mark.name(name).is_some();
        let process = (known.host.clone(), known.pid);
        if is("ucx_syndromes") {
            let printed = sentences::ucx_syndromes(before, text, known);
            if printed.qpn.is_none() {
                self.without_request.insert(process, self.found.len());
            }
            self.found.push(printed);
        } else if is("ucx_request") {
            if let Some(index) = self.without_request.remove(&process) {
                self.found[index] = sentences::ucx_request(text, self.found[index].clone());
            }
        } else if is("ucx_status") {
            self.found.extend(sentences::ucx_status(text, known));
        } else {
            self.found.extend(sentences::nccl(text, known));
        }
    }

    /// Each completion in the order of the text, or the line of one that is cut off before it tells.
    pub(super) fn finish(mut self) -> impl Iterator<Item = Result<Printed, usize>> {
        let mut cut_off = Vec::new();
        for heading in self.dumps.unfinished() {
            match heading.status {
                Some(_) => self.found.push(heading),
                None => cut_off.push(heading.line),
            }
        }
        self.found.sort_by_key(|printed| printed.line);
        cut_off.sort();
        let cut_off = cut_off.into_iter().map(Err);
        self.found.into_iter().map(Ok).chain(cut_off)
    }
}

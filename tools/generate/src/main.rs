// SPDX-License-Identifier: GPL-2.0

//! Rewrites what follows from the tables in `rust/diag` and from the glossary: a part of the C
//! header, and the manual's tables of words, attributes and counters.
//!
//! Run it from the top of the checkout. With `--check` it only fails if a file is out of date.

use std::{env, error::Error, fs};

mod header;
mod names;
mod table;
mod words;

const BEGIN: &str = "\"make generate\" writes the lines from here";
const END: &str = "\"make generate\" writes the lines up to here";

/// The text with `part` between its two marker lines.
fn replaced(text: &str, part: &str) -> Option<String> {
    let begin = text.find(BEGIN)?;
    let begin = begin + text[begin..].find('\n')? + 1;
    let end = text[..text.find(END)?].rfind('\n')? + 1;
    Some([&text[..begin], part, &text[end..]].concat())
}

fn main() -> Result<(), Box<dyn Error>> {
    let only_check = env::args().any(|argument| argument == "--check");
    let header = header::text(&layout::all()?)?;
    for (path, part) in [
        ("include/uapi/rdma/rdma_dfx.h", header),
        ("Documentation/words.md", words::text()),
        ("Documentation/attributes.md", names::attributes()?),
        ("Documentation/counters.md", names::counters()?),
    ] {
        let old = fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
        let new = replaced(&old, &part).ok_or(format!("{path} has lost its markers"))?;
        if new != old && only_check {
            return Err(format!("{path} is out of date: run make generate").into());
        } else if new != old {
            fs::write(path, new)?;
        }
    }
    Ok(())
}

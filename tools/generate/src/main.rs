// SPDX-License-Identifier: GPL-2.0

//! Rewrites the part of the C header that follows from the tables in `rust/diag`.
//!
//! Run it from the top of the checkout. With `--check` it only fails if that is out of date.

use std::{env, error::Error, fs};

mod header;

const HEADER: &str = "include/uapi/rdma/rdma_dfx.h";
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
    let part = header::text(&layout::all()?)?;
    let old = fs::read_to_string(HEADER).map_err(|error| format!("{HEADER}: {error}"))?;
    let new = replaced(&old, &part).ok_or(format!("{HEADER} has lost its markers"))?;
    if new != old && only_check {
        return Err(format!("{HEADER} is out of date: run make generate").into());
    } else if new != old {
        fs::write(HEADER, new)?;
    }
    Ok(())
}

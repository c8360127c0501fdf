// SPDX-License-Identifier: GPL-2.0

//! Rewrites the parts of the C header and the decoder that follow from the tables in `rust/diag`.
//!
//! Run it from the top of the checkout. With `--check` it only fails if a part is out of date.

use std::{env, error::Error, fs};

#[allow(dead_code, unused_imports, reason = "the module uses more of it")]
#[path = "../../rust/diag/mod.rs"]
mod diag;

mod decoder;
mod header;
mod layout;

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
    let layouts = layout::all()?;
    for (path, part) in [
        ("include/uapi/rdma/rdma_dfx.h", header::text(&layouts)?),
        ("scripts/decode-raw", decoder::text(&layouts)?),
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

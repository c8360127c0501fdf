// SPDX-License-Identifier: GPL-2.0

//! The tables of `scripts/decode-raw`, which has to work as a single file.

use std::fmt::{Error, Write};

use crate::{
    diag::{column::Format, field::Shown, verbs::Access},
    layout::{vocabularies, Layout, Member},
};

fn write_field(out: &mut String, member: &Member) -> Result<(), Error> {
    let name = match member.shown {
        Shown::Attribute => format!("drv_{}", member.name),
        Shown::Elsewhere(name) => name.to_string(),
    };
    let format = match member.format {
        Format::Number => "number",
        Format::Count => "count",
        Format::Hex32 | Format::Hex64 => "hex",
        Format::Gid => "gid",
        Format::Ring => "ring",
        Format::Rights => "rights",
        Format::Word { c_names, .. } => c_names.0,
    };
    let (offset, size) = (member.offset, member.format.size());
    let valid = member
        .valid
        .map_or(String::new(), |it| format!(", {}", it.bit));
    writeln!(
        out,
        "            Field({name:?}, {format:?}, {offset}, {size}{valid}),"
    )
}

/// The generated part of the decoder, as `ruff format` would have it.
pub fn text(layouts: &[Layout]) -> Result<String, Error> {
    let mut out = String::from("RIGHTS = {\n");
    for (name, flag) in Access::ATTRIBUTES {
        writeln!(out, "    \"drv_{name}\": {},", flag.0)?;
    }
    writeln!(out, "}}\nWORDS = {{")?;
    for vocabulary in vocabularies(layouts) {
        writeln!(out, "    {:?}: {{", vocabulary.c_name)?;
        for (number, word) in vocabulary.words {
            writeln!(out, "        {number}: {word:?},")?;
        }
        writeln!(out, "    }},")?;
    }
    writeln!(out, "}}\nLAYOUTS = {{")?;
    for layout in layouts {
        writeln!(out, "    {}: Layout(", layout.record_type)?;
        writeln!(out, "        {:?},\n        [", layout.name)?;
        for member in &layout.members {
            write_field(&mut out, member)?;
        }
        writeln!(out, "        ],\n    ),")?;
    }
    Ok(out + "}\n")
}

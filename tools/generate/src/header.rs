// SPDX-License-Identifier: GPL-2.0

//! The enums and the records of `include/uapi/rdma/rdma_dfx.h`.

use std::fmt::{Error, Write};

use diag::{
    column::Format,
    record::{HEADER_SIZE, VERSION},
};
use layout::{vocabularies, Layout, Member};

fn write_enum(
    out: &mut String,
    name: &str,
    values: impl Iterator<Item = (String, String)>,
) -> Result<(), Error> {
    writeln!(out, "\nenum {name} {{")?;
    for (enumerator, value) in values {
        writeln!(out, "\t{} = {value},", enumerator.to_uppercase())?;
    }
    writeln!(out, "}};")
}

fn write_member(out: &mut String, record: &str, member: &Member) -> Result<(), Error> {
    let name = member.name;
    let (declaration, c_enum) = match member.format {
        Format::Number | Format::Hex32 => (format!("__le32 {name};"), None),
        Format::Count | Format::Hex64 => (format!("__le64 {name};"), None),
        Format::Gid => (format!("__u8 {name}[16];"), None),
        Format::Ring => (format!("struct rdma_dfx_raw_ring {name};"), None),
        Format::Rights => (format!("__le32 {name};"), Some("ib_uverbs_access_flags")),
        Format::Word { c_names, .. } => (format!("__le32 {name};"), Some(c_names.0)),
    };
    let valid = member.valid.map(|valid| valid_name(record, valid.name));
    let notes = [valid, c_enum.map(|name| format!("enum {name}"))];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    if notes.is_empty() {
        return writeln!(out, "\t{declaration}");
    }
    let tabs = "\t".repeat(4_usize.saturating_sub(declaration.len() / 8).max(1));
    writeln!(out, "\t{declaration}{tabs}/* {} */", notes.join(", "))
}

fn valid_name(record: &str, bit: &str) -> String {
    format!("rdma_dfx_{record}_has_{bit}").to_uppercase()
}

fn write_record(out: &mut String, layout: &Layout) -> Result<(), Error> {
    let (name, bits) = (layout.name, layout.valid_bits());
    if !bits.is_empty() {
        let bits = bits.iter();
        let values = bits.map(|it| (valid_name(name, it.name), format!("1 << {}", it.bit)));
        write_enum(out, &format!("rdma_dfx_raw_{name}_valid"), values)?;
    }
    writeln!(out, "\nstruct rdma_dfx_raw_{name} {{")?;
    writeln!(out, "\tstruct rdma_dfx_raw_header header;")?;
    let (mut offset, mut gaps) = (HEADER_SIZE, 0);
    while offset < layout.size {
        if let Some(member) = layout.members.iter().find(|it| it.offset == offset) {
            write_member(out, name, member)?;
            offset += member.format.size();
        } else {
            gaps += 1;
            match gaps {
                1 => writeln!(out, "\t__le32 reserved;")?,
                _ => writeln!(out, "\t__le32 reserved{gaps};")?,
            }
            offset += 4;
        }
    }
    writeln!(out, "}};")
}

/// The generated part of the header.
pub fn text(layouts: &[Layout]) -> Result<String, Error> {
    let mut out = format!("\n#define RDMA_DFX_RAW_VERSION {VERSION}\n");
    let types = layouts.iter().map(|it| {
        (
            format!("rdma_dfx_raw_{}", it.name),
            it.record_type.to_string(),
        )
    });
    write_enum(&mut out, "rdma_dfx_raw_type", types)?;
    for vocabulary in vocabularies(layouts) {
        if let Some(prefix) = vocabulary.c_prefix {
            let words = vocabulary.words.iter();
            let values =
                words.map(|(number, word)| (format!("{prefix}{word}"), number.to_string()));
            write_enum(&mut out, vocabulary.c_name, values)?;
        }
    }
    for layout in layouts {
        write_record(&mut out, layout)?;
    }
    Ok(out + "\n")
}

// SPDX-License-Identifier: GPL-2.0

//! Unpacking a bundle.

use std::io::{self, Read};

use anyhow::{anyhow, ensure, Result};
use flate2::read::MultiGzDecoder;

use super::{check_size, MOST_BYTES};
use crate::source::bundle::{Members, HISTORY};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Whether it is a tar file, or packed. Browsers unpack a download at times.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP_MAGIC)
        || bytes
            .get(257..263)
            .is_some_and(|it| it == b"ustar " || it == b"ustar\0")
}

/// The members that may be ours, by the last part of their paths.
pub fn unpack(bytes: &[u8]) -> Result<Members> {
    let unpacked: Box<dyn Read> = match bytes.starts_with(GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(bytes)),
        false => Box::new(bytes),
    };
    let mut limited = unpacked.take(MOST_BYTES + 1);
    let members = collect(&mut limited);
    check_size(MOST_BYTES + 1 - limited.limit(), "unpacks to")?;
    members.map_err(|error| match error.downcast::<io::Error>() {
        // tar quotes whatever it took for a header.
        Ok(error) => anyhow!(
            "it is cut short, damaged or no bundle ({:.60})",
            error.to_string()
        ),
        Err(other) => other,
    })
}

fn collect(mut unpacked: impl Read) -> Result<Members> {
    let (mut members, mut total) = (Members::new(), 0_u64);
    for entry in tar::Archive::new(&mut unpacked).entries()? {
        let mut entry = entry?;
        total = total.saturating_add(entry.size());
        check_size(total, "unpacks to")?;
        let name = entry
            .path()?
            .file_name()
            .map(|it| it.to_string_lossy().into_owned());
        if let Some(name) = name.filter(|it| it.ends_with(".json") || it == HISTORY) {
            let mut bytes = Vec::with_capacity(entry.size() as usize);
            entry.read_to_end(&mut bytes)?;
            let is_new = members.insert(name.clone(), bytes).is_none();
            ensure!(
                is_new,
                "it has {name:.60} twice; give each bundle as a file of its own"
            );
        }
    }
    // gzip's checksum comes after the end of the archive.
    io::copy(&mut unpacked, &mut io::sink())?;
    Ok(members)
}

// SPDX-License-Identifier: GPL-2.0

//! Reading files: bundles, and the saved output of `rdma -j`.

pub mod archive;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{ensure, Context, Result};

use super::{bundle, dump, json, merge};
use crate::model::{host::Host, name::Name};

/// No file is read that is longer, or that unpacks to more.
const MOST_BYTES: u64 = 512 << 20;

fn check_size(bytes: u64, verb: &str) -> Result<()> {
    ensure!(
        bytes <= MOST_BYTES,
        "it {verb} more than {} MiB, which is the limit",
        MOST_BYTES >> 20
    );
    Ok(())
}

/// What to call a file in a message.
pub fn label(path: &Path) -> String {
    match path == Path::new("-") {
        true => "stdin".into(),
        false => path.display().to_string(),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        check_size(file.metadata()?.len(), "has")?;
        file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    }
    check_size(bytes.len() as u64, "has")?;
    Ok(bytes)
}

/// Makes something of a file, where `-` is standard input. Any error names the file.
pub fn open<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    read(path).and_then(parse).with_context(|| label(path))
}

/// The machine that a bundle or a dump tells of.
pub fn host(path: &Path) -> Result<Host> {
    open(path, |bytes| match archive::is_archive(&bytes) {
        true => bundle::read(archive::unpack(&bytes)?),
        false => {
            let entries = json::entries(bytes, "rdma -j -dd res show qp")?;
            dump::host(Name::new(label(path)), entries)
        }
    })
}

/// The machines that some bundles and dumps tell of. Several files may be of one machine.
pub fn hosts(paths: &[PathBuf]) -> Result<Vec<Host>> {
    let readings = paths.iter().map(|path| host(path));
    Ok(merge::hosts(readings.collect::<Result<_>>()?))
}

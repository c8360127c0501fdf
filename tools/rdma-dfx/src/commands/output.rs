// SPDX-License-Identifier: GPL-2.0

//! Where results and messages go. Each failure to write names its file.

use std::{
    fmt::Display,
    fs::{self, File, Permissions},
    io::{self, BufWriter, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use rustix::{
    event::{poll, PollFd, PollFlags},
    io::Errno,
};
use serde::Serialize;

use crate::model::name::Printable;

/// Writes one line to standard error. If that fails too, there is nobody left to tell.
pub fn warn(message: impl Display) {
    let line = format!("rdma-dfx: {}\n", Printable(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Writes to standard output.
pub fn print(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    fill(&mut out).and_then(|()| out.flush()).context("stdout")
}

/// Sleeps, unless the reader of standard output goes meanwhile. That is the error of a write.
pub fn pause(length: Duration) -> Result<()> {
    let (stdout, end) = (io::stdout(), Instant::now() + length);
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        // With no event asked for, only an error or a hang-up ends the wait early.
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        let timeout_ms = (left.as_millis() + 1).try_into().unwrap_or(i32::MAX);
        match poll(&mut watched, timeout_ms) {
            Ok(1..) if watched[0].revents().contains(PollFlags::ERR) => {
                return Err(io::Error::from(Errno::PIPE)).context("stdout");
            }
            Ok(0) | Err(Errno::INTR) => {}
            // A terminal that has hung up, or a closed descriptor, fails the next write if any.
            _ => thread::sleep(left),
        }
    }
    Ok(())
}

/// Writes one JSON document to standard output.
pub fn print_json(document: &impl Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, document)?;
        writeln!(out)
    })
}

/// Replaces a file with a whole new one of this mode, or leaves it as it was.
pub fn save(path: &Path, mode: u32, bytes: &[u8]) -> Result<()> {
    if path == Path::new("-") {
        return print(|out| out.write_all(bytes));
    }
    replace(path, mode, bytes).with_context(|| path.display().to_string())
}

fn replace(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<()> {
    // Renaming would remove a device, a pipe or a link like /dev/stdout.
    if fs::symlink_metadata(path).is_ok_and(|it| !it.is_file()) {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(mode);
        return options.open(path)?.write_all(bytes);
    }
    let folder = path.parent().filter(|it| *it != Path::new(""));
    let mut draft = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
    let file = draft.as_file_mut();
    file.write_all(bytes)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()?;
    draft.persist(path)?;
    Ok(())
}

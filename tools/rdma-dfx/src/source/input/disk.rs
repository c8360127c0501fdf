// SPDX-License-Identifier: GPL-2.0

//! Opening what a path names, without waiting for a device or for a pipe that nobody writes to.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileTypeExt,
    path::Path,
};

use anyhow::{ensure, Result};
use rustix::{
    event::{poll, PollFd, PollFlags},
    fs::{fcntl_setfl, Mode, OFlags},
};

/// How long a named pipe may be without a writer.
const WRITER_WAIT_MS: i32 = 1000;

/// Opens a file or a pipe. `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    let kind = fs::metadata(path)?.file_type();
    ensure!(
        kind.is_file() || kind.is_fifo(),
        "it is a device or a socket, and not a file"
    );
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if kind.is_fifo() {
        // Without a writer the pipe then reads as empty. A slow one, as in `<(ssh …)`, is awaited.
        poll(&mut [PollFd::new(&file, PollFlags::IN)], WRITER_WAIT_MS)?;
        fcntl_setfl(&file, OFlags::empty())?;
    }
    Ok(Box::new(file))
}

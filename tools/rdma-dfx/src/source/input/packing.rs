// SPDX-License-Identifier: GPL-2.0

//! Compression and archives, which are known by their first bytes and not by their names.

use std::{
    io::{self, BufReader, Cursor, Read},
    path::PathBuf,
};

use anyhow::{anyhow, ensure, Result};

const MOST_BYTES: u64 = 512 << 20;
const LONGEST_PATH: usize = 4096;

/// Takes an archive's members in their order. A link or a device has no bytes.
pub type Sink<'a> = &'a mut dyn FnMut(PathBuf, Option<&mut dyn Read>) -> io::Result<()>;

/// What is inside one layer of packing.
pub enum Inside {
    Stream(Vec<u8>),
    /// Its members have gone to the sink.
    Archive,
}

/// How many more bytes one file may unpack to, in all its layers together.
#[derive(Clone)]
pub struct Room(u64);

impl Room {
    pub fn whole() -> Self {
        Self(MOST_BYTES)
    }

    fn take(&mut self, bytes: u64) -> Result<()> {
        ensure!(
            bytes <= self.0,
            "it has or unpacks to more than {} MiB, which is the limit",
            MOST_BYTES >> 20
        );
        self.0 -= bytes;
        Ok(())
    }

    /// Reads to the end, if there is room for that.
    pub fn read(&mut self, reader: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        reader.take(self.0 + 1).read_to_end(&mut bytes)?;
        self.take(bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Takes off one layer of packing, if there is one.
    pub fn unpack(&mut self, bytes: &[u8], sink: Sink<'_>) -> Option<Result<Inside>> {
        let inside = match bytes {
            [0x1f, 0x8b, ..] => self.stream(flate2::read::MultiGzDecoder::new(bytes), sink),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                self.stream(xz2::read::XzDecoder::new_multi_decoder(bytes), sink)
            }
            [b'B', b'Z', b'h', ..] => self.stream(bzip2::read::MultiBzDecoder::new(bytes), sink),
            // pzstd begins with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => self.zstd(bytes, sink),
            [b'P', b'K', 3, 4, ..] => self.zip(bytes, sink),
            _ if is_tar(bytes) => {
                // The members take the place of the archive, and are no longer unless they are sparse.
                self.0 += bytes.len() as u64;
                self.tar(bytes, sink)
            }
            _ => return None,
        };
        Some(inside.map_err(|error| match error.downcast::<io::Error>() {
            // tar quotes whatever it took for a header.
            Ok(error) => anyhow!("it is cut short or damaged ({:.60})", error.to_string()),
            Err(other) => other,
        }))
    }

    /// An archive is read as it is unpacked, so that its members need not all be in memory.
    fn stream(&mut self, mut decoder: impl Read, sink: Sink<'_>) -> Result<Inside> {
        let mut head = Vec::new();
        (&mut decoder).take(512).read_to_end(&mut head)?;
        let all = head.as_slice().chain(decoder);
        if !is_tar(&head) {
            return self.read(all).map(Inside::Stream);
        }
        let (before, mut all) = (self.0, all.take(self.0 + 1));
        let inside = self.tar(BufReader::new(&mut all), sink);
        // The padding counts too, as it takes time.
        let (unpacked, in_members) = (before + 1 - all.limit(), before - self.0);
        self.take(unpacked.saturating_sub(in_members))?;
        inside
    }

    fn zstd(&mut self, bytes: &[u8], sink: Sink<'_>) -> Result<Inside> {
        self.stream(zstd::Decoder::with_buffer(bytes)?, sink)
    }

    fn tar(&mut self, bytes: impl Read, sink: Sink<'_>) -> Result<Inside> {
        let mut archive = tar::Archive::new(bytes);
        // `cat` of two archives has the zeros that end the first in its middle.
        archive.set_ignore_zeros(true);
        for entry in archive.entries()? {
            let entry = entry?;
            self.take(512)?;
            let kind = entry.header().entry_type();
            if kind.is_dir() || kind.is_pax_global_extensions() {
                continue;
            }
            let (path, size) = (entry.path()?.into(), entry.size());
            self.take(size)?;
            let is_file = kind.is_file() || kind.is_gnu_sparse();
            let len = hand_over((path, is_file), entry.take(size), sink)?;
            ensure!(len == size, "it is cut short");
        }
        Ok(Inside::Archive)
    }

    fn zip(&mut self, bytes: &[u8], sink: Sink<'_>) -> Result<Inside> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(io::Error::from)?;
        // After `cat` of two, the library reads either of them.
        let mut rest = bytes
            .windows(4)
            .skip(archive.central_directory_start() as usize);
        ensure!(
            archive.offset() == 0 && !rest.any(|four| four == b"PK\x03\x04"),
            "it is several zip files in a row; give each as a file of its own"
        );
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            // Members may overlap, and each then takes time even if it unpacks to nothing.
            self.take(entry.compressed_size().saturating_sub(entry.size()))?;
            if !entry.is_dir() {
                let member = (entry.name().replace('\\', "/").into(), entry.is_file());
                self.take(hand_over(member, entry.take(self.0 + 1), sink)?)?;
            }
        }
        Ok(Inside::Archive)
    }
}

fn is_tar(bytes: &[u8]) -> bool {
    matches!(bytes.get(257..263), Some(b"ustar " | b"ustar\0"))
}

/// Gives a member to the sink, and returns how many bytes it had.
fn hand_over(
    (path, is_file): (PathBuf, bool),
    mut bytes: io::Take<impl Read>,
    sink: Sink<'_>,
) -> Result<u64> {
    ensure!(
        path.as_os_str().len() <= LONGEST_PATH,
        "a name in it has more than {LONGEST_PATH} bytes, which is the limit"
    );
    let most = bytes.limit();
    sink(path, is_file.then_some(&mut bytes))?;
    io::copy(&mut bytes, &mut io::sink())?;
    Ok(most - bytes.limit())
}

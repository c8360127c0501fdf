// SPDX-License-Identifier: GPL-2.0

//! The folder in which `watch` keeps its newest bundles. Other files and hosts may be there too.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use regex::Regex;
use tempfile::NamedTempFile;

use crate::commands::output;
use crate::rules::wording::date;
use crate::source::live::host_name;

pub(super) struct Folder {
    path: PathBuf,
    keep: usize,
    /// How the names of this host's bundles begin.
    prefix: String,
    /// All of such a name. It has a serial number, since the clock may be set back.
    pattern: Regex,
}

impl Folder {
    /// Makes the folder if it is missing. It fails for one that can never take a file.
    pub(super) fn open(path: &Path, keep: usize) -> Result<Self> {
        let is_odd = |it: char| !it.is_ascii_alphanumeric() && !"-.".contains(it);
        let prefix = format!("watch_{}_", host_name().as_str().replace(is_odd, "-"));
        let pattern = regex::escape(&prefix) + r"([0-9]{6,18})_[0-9]{8}T[0-9]{6}Z\.tar\.gz";
        let folder = Self {
            path: path.into(),
            keep,
            prefix,
            pattern: Regex::new(&format!("^{pattern}$"))?,
        };
        match folder.draft() {
            Err(error) if !is_full(&error) => Err(error).context(path.display().to_string()),
            _ => Ok(folder),
        }
    }

    /// An empty file that only its owner can read, and that goes unless it is given a name.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(&self.path)?;
        // tempfile would add the draft's random name to the message.
        NamedTempFile::new_in(&self.path).map_err(|error| error.kind().into())
    }

    /// Our bundles, by their serial numbers.
    fn own(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut own = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let name = entry.file_name();
            let parts = name.to_str().and_then(|name| self.pattern.captures(name));
            let number = parts.and_then(|parts| parts[1].parse().ok());
            if let Some(number) = number.filter(|_| entry.file_type().is_ok_and(|it| it.is_file()))
            {
                own.push((number, entry.path()));
            }
        }
        own.sort();
        Ok(own)
    }

    /// Deletes all of our bundles but this many.
    fn prune(&self, keep: usize) -> io::Result<()> {
        let own = self.own()?;
        let old = &own[..own.len().saturating_sub(keep)];
        old.iter().try_for_each(|(_, path)| fs::remove_file(path))
    }

    fn write(&self, time_ms: i64, bytes: &[u8]) -> io::Result<PathBuf> {
        let mut draft = self.draft()?;
        draft.as_file_mut().write_all(bytes)?;
        draft.as_file().sync_all()?;
        let number = self.own()?.last().map_or(1, |(last, _)| last + 1);
        let time = date(time_ms).replace(['-', ':'], "");
        let path = (self.path).join(format!("{}{number:06}_{time}.tar.gz", self.prefix));
        draft.persist_noclobber(&path)?;
        Ok(path)
    }

    /// Adds a whole bundle or nothing, and deletes the oldest that is then too many.
    pub(super) fn add(&self, time_ms: i64, bytes: &[u8]) -> Result<PathBuf> {
        let written = self.write(time_ms, bytes).or_else(|error| {
            // The oldest would go anyway, and may make room. The only one is never given up.
            if !is_full(&error) || self.keep == 1 {
                return Err(error);
            }
            self.prune(self.keep - 1)?;
            self.write(time_ms, bytes)
        });
        let path = written.with_context(|| self.path.display().to_string())?;
        if let Err(error) = self.prune(self.keep) {
            let folder = self.path.display();
            output::warn(format_args!("{folder}: cannot delete a bundle: {error}"));
        }
        Ok(path)
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_of_its_own_are_deleted_even_if_the_clock_goes_back() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::open(place.path(), 2).unwrap();
        let first = folder.add(9_000_000, b"first").unwrap();
        let name = first.file_name().unwrap().to_str().unwrap();
        let strangers = [
            "mine.tar.gz".into(),
            format!("{name}.keep"),
            format!("copy of {name}"),
            name.replace(&folder.prefix, "watch_another-host_"),
        ];
        let strangers = strangers.map(|name| place.path().join(name));
        for path in &strangers {
            fs::write(path, "").unwrap();
        }
        let link = place.path().join(name.replace("000001", "000000"));
        std::os::unix::fs::symlink(&strangers[0], &link).unwrap();

        let second = folder.add(5_000_000, b"second").unwrap();
        // It also knows its own after a restart.
        let again = Folder::open(place.path(), 2).unwrap();
        let third = again.add(1_000_000, b"third").unwrap();

        let mut left = Vec::from_iter(
            fs::read_dir(place.path())
                .unwrap()
                .map(|it| it.unwrap().path()),
        );
        let mut wanted = [&strangers[..], &[link, second, third.clone()]].concat();
        left.sort();
        wanted.sort();
        assert_eq!(left, wanted);
        assert_eq!(fs::read(third).unwrap(), b"third");
    }
}

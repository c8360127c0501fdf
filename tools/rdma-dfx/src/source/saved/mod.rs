// SPDX-License-Identifier: GPL-2.0

//! From files to hosts. `input` finds the pieces in them, and `merge` joins what is of one machine.

mod completions;
mod dump;
mod texts;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure, Result};

use super::{
    bundle,
    input::{self, completions::Printed, text, text::Piece, File, Foreign, Members},
    json, merge,
};
use crate::model::{field::FromFields, host::Host};

pub use super::input::Saved;
pub(super) use dump::check_devices;

/// Drops the members that no rule reads, and those of a later version. A dump or a log that someone
/// has put among them stays.
fn drop_spare(members: &mut Members) {
    let has_news = |text: &str| {
        ["\"sq-psn\"", "\"peer_qpn\"", "dfx_fault"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    members.retain(|name, bytes| !name.ends_with(".json") || has_news(&text::decode(bytes)));
}

/// The machines that some files tell of. Several may be of one machine, and one of several.
pub fn hosts(paths: &[PathBuf]) -> Result<Saved<Host>> {
    // A dump that is named twice would pass for two looks, between which nothing has moved.
    let (mut paths, mut named) = (paths.to_vec(), HashSet::new());
    paths.retain(|path| named.insert(path.clone()));
    let mut saved = input::read(&paths, bundle::digest, &|saved, path, file| match file {
        File::Plain(bytes) => texts::read(path, bytes, saved),
        File::Bundle(members, digested) => {
            saved.found.push(bundle::read(members, digested)?);
            drop_spare(members);
            Ok(())
        }
    })?;
    saved.found = merge::hosts(saved.found);
    Ok(saved)
}

/// Something that `decode` can explain.
pub enum Coded<T> {
    Entry(T),
    Completion(Box<Printed>),
}

/// The completions in a file, or else the entries of its JSON dumps, which must all be of one kind.
/// `command` saves such.
pub fn coded<T: FromFields + Send>(path: &Path, command: &str) -> Result<Saved<Coded<T>>> {
    input::read(&[path.into()], |_, _| None::<()>, &|saved, path, file| {
        let File::Plain(bytes) = file else {
            bail!(Foreign(format!(
                "it is a bundle; save a dump with `{command}`"
            )));
        };
        let (mut has_json, mut has_completion, mut first_flaw) = (false, false, None);
        let mut left_out = Vec::new();
        text::read(bytes, &mut |place, piece| {
            match piece {
                Piece::Object(object) => match json::entry(&object) {
                    Ok(entry) => saved.found.push(Coded::Entry(entry)),
                    Err(flaw) => _ = first_flaw.get_or_insert(flaw.at(saved.found.len() + 1)),
                },
                Piece::EndOfList { .. } => {}
                Piece::Log(_) => return Ok(()),
                Piece::Completion(printed) => {
                    has_completion = true;
                    saved.found.push(Coded::Completion(printed));
                }
                Piece::Unread(reason) => {
                    if reason == text::CUT_OFF {
                        let (file, line) = (path.display(), place.line);
                        left_out.push(format!("{file}: left out near line {line}: {reason}"));
                    }
                    first_flaw.get_or_insert_with(|| anyhow!(reason));
                }
            }
            has_json = true;
            Ok(())
        })?;
        // A job's log has all kinds of other lines, some of them JSON.
        if let Some(flaw) = first_flaw.filter(|_| !has_completion) {
            return Err(flaw);
        }
        saved.left_out.append(&mut left_out);
        ensure!(
            has_json,
            Foreign(format!(
                "it is not JSON, and has no error completion; save a dump with `{command}`"
            ))
        );
        Ok(())
    })
}

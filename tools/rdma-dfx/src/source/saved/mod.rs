// SPDX-License-Identifier: GPL-2.0

//! From files to hosts. `input` finds the pieces in them, and `merge` joins what is of one machine.

mod dump;
mod texts;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure, Result};

use super::{
    bundle,
    input::{self, text, text::Piece, File, Foreign, Members},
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
    let mut saved = input::read(&paths, &|saved, path, file| match file {
        File::Plain(bytes) => texts::read(path, bytes, saved),
        File::Bundle(members) => {
            saved.found.push(bundle::read(members)?);
            drop_spare(members);
            Ok(())
        }
    })?;
    saved.found = merge::hosts(saved.found);
    Ok(saved)
}

/// The entries of the JSON dumps in a file, which must all be of one kind. `command` saves such.
pub fn entries<T: FromFields + Send>(path: &Path, command: &str) -> Result<Saved<T>> {
    input::read(&[path.into()], &|Saved { found, .. }, _, file| {
        let File::Plain(bytes) = file else {
            bail!(Foreign(format!(
                "it is a bundle; save a dump with `{command}`"
            )));
        };
        let mut has_json = false;
        text::read(bytes, &mut |_, piece| {
            match piece {
                Piece::Object(object) => {
                    found.push(json::entry(&object).map_err(|flaw| flaw.at(found.len() + 1))?);
                }
                Piece::EndOfList { .. } => {}
                Piece::Log(_) => return Ok(()),
                Piece::Unread(reason) => bail!(reason),
            }
            has_json = true;
            Ok(())
        })?;
        ensure!(
            has_json,
            Foreign(format!("it is not JSON; save it with `{command}`"))
        );
        Ok(())
    })
}

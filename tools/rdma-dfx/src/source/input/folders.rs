// SPDX-License-Identifier: GPL-2.0

//! Sorting the members of an archive or a directory into folders, each of which may be a bundle.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Read},
    path::{Path, PathBuf},
};

/// A folder is a bundle if its member of this name has this word.
pub(super) const MANIFEST: (&str, &str) = ("manifest.json", "rdma_dfx_bundle");

/// Makes what is needed of a bundle's member as that is unpacked, so that it is never in memory
/// whole. It reads nothing of a member for which it gives `None`.
pub type Digest<D> = fn(&str, &mut dyn Read) -> Option<D>;

pub(super) enum Content {
    OnDisk(PathBuf),
    Unpacked(Vec<u8>),
    NoFile,
}

/// The members of one folder, by their names.
pub(super) struct Folder<D> {
    pub(super) path: PathBuf,
    pub(super) files: BTreeMap<String, Content>,
    pub(super) digested: BTreeMap<String, D>,
    is_bundle: bool,
}

/// Whether a member that has the manifest's name is a bundle's.
pub(super) fn is_manifest(bytes: &[u8]) -> bool {
    super::text::decode(bytes).contains(MANIFEST.1)
}

/// The folders so far.
pub(super) struct Folders<D> {
    pub(super) all: Vec<Folder<D>>,
    latest: HashMap<PathBuf, usize>,
}

impl<D> Folders<D> {
    pub(super) fn new() -> Self {
        let (all, latest) = Default::default();
        Self { all, latest }
    }

    /// A member's folder and name. A name that comes again begins a new one, as after `cat` of archives.
    fn place(&mut self, path: &Path) -> (&mut Folder<D>, String) {
        let parent = path.parent().unwrap_or(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let index = (self.latest.entry(parent.to_owned())).or_insert(self.all.len());
        let has_name =
            |it: &Folder<D>| it.files.contains_key(&*name) || it.digested.contains_key(&*name);
        if self.all.get(*index).is_none_or(has_name) {
            *index = self.all.len();
            self.all.push(Folder {
                path: parent.to_owned(),
                files: BTreeMap::new(),
                digested: BTreeMap::new(),
                is_bundle: false,
            });
        }
        (&mut self.all[*index], name.into())
    }

    /// Whether a file was digested that has only the name of a bundle's member.
    pub(super) fn has_stray_digest(&self) -> bool {
        (self.all.iter()).any(|folder| !folder.is_bundle && !folder.digested.is_empty())
    }

    pub(super) fn add(&mut self, path: &Path, content: Content) {
        let (folder, name) = self.place(path);
        folder.files.insert(name, content);
    }

    /// Adds a member as it is unpacked, when it is not yet known whether its folder is a bundle.
    pub(super) fn unpack(
        &mut self,
        path: &Path,
        file: &mut dyn Read,
        digest: Digest<D>,
    ) -> io::Result<()> {
        let (folder, name) = self.place(path);
        if let Some(digested) = digest(&name, file) {
            folder.digested.insert(name, digested);
            return Ok(());
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        bytes.shrink_to_fit();
        folder.is_bundle |= name == MANIFEST.0 && is_manifest(&bytes);
        folder.files.insert(name, Content::Unpacked(bytes));
        Ok(())
    }
}

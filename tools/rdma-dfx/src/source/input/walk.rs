// SPDX-License-Identifier: GPL-2.0

//! The walk through folders and archives, in which each member counts or is left out by name.

use std::{
    collections::BTreeMap,
    mem,
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure, Context, Result};
use walkdir::WalkDir;

use super::{
    cores, disk,
    folders::{is_manifest, Content, Digest, Folder, Folders, MANIFEST},
    packing::{Inside, Room},
    Foreign,
};

/// The most archives and compressions that may lie one inside the other.
const DEEPEST: usize = 8;

/// The files of one folder, by their names.
pub type Members = BTreeMap<String, Vec<u8>>;

/// What the walk comes to in the end.
pub enum File<'a, D> {
    /// The members that the visitor leaves in place are then tried as files of their own. Those
    /// that were digested are not among them.
    Bundle(&'a mut Members, BTreeMap<String, D>),
    Plain(Vec<u8>),
}

/// What some files have given.
pub struct Saved<T> {
    pub found: Vec<T>,
    /// A sentence for each part of them that does not count. The user must be told these.
    pub left_out: Vec<String>,
}

impl<T> Saved<T> {
    fn new() -> Self {
        let (found, left_out) = Default::default();
        Self { found, left_out }
    }

    fn append(&mut self, other: Self) {
        self.found.extend(other.found);
        self.left_out.extend(other.left_out);
    }
}

/// Adds what a file gives. It also gets the path that leads to the file, and runs on any thread.
type Visit<'a, T, D> = &'a (dyn Fn(&mut Saved<T>, &Path, File<'_, D>) -> Result<()> + Sync);

struct Walk<'a, T, D> {
    digest: Digest<D>,
    visit: Visit<'a, T, D>,
    room: Room,
    saved: Saved<T>,
    counted: usize,
    left_out: Vec<(PathBuf, Foreign)>,
}

impl<'a, T: Send, D: Send> Walk<'a, T, D> {
    fn new(digest: Digest<D>, visit: Visit<'a, T, D>) -> Self {
        Self {
            digest,
            visit,
            room: Room::whole(),
            saved: Saved::new(),
            counted: 0,
            left_out: Vec::new(),
        }
    }

    /// Takes a step for each item. Those on disk share no room, and so are read side by side.
    fn each<I: Send>(
        &mut self,
        items: Vec<I>,
        depth: usize,
        step: impl Fn(&mut Self, I) -> Result<()> + Sync,
    ) -> Result<()> {
        if depth > 0 {
            return items.into_iter().try_for_each(|item| step(self, item));
        }
        let (digest, visit) = (self.digest, self.visit);
        let branches = cores::map(items, |item| {
            let mut branch = Self::new(digest, visit);
            step(&mut branch, item).map(|()| branch)
        })?;
        for branch in branches {
            self.saved.append(branch.saved);
            self.counted += branch.counted;
            self.left_out.extend(branch.left_out);
        }
        Ok(())
    }

    fn load(&mut self, content: Content) -> Result<Vec<u8>> {
        match content {
            Content::OnDisk(path) => {
                self.room = Room::whole();
                Room::whole().read(disk::open(&path)?)
            }
            Content::Unpacked(bytes) => Ok(bytes),
            Content::NoFile => bail!(Foreign("it is a link, a pipe or a device".into())),
        }
    }

    fn count(&mut self, path: &Path, file: File<'_, D>) -> Result<()> {
        (self.visit)(&mut self.saved, path, file)?;
        self.counted += 1;
        Ok(())
    }

    /// Takes off one layer of packing, if there is one, and gives the folders of an archive.
    fn unpack(&mut self, bytes: &[u8], digest: Digest<D>) -> (Option<Result<Inside>>, Folders<D>) {
        let mut folders = Folders::new();
        let inside = self.room.unpack(bytes, &mut |member, file| match file {
            Some(file) => folders.unpack(&member, file, digest),
            None => {
                folders.add(&member, Content::NoFile);
                Ok(())
            }
        });
        (inside, folders)
    }

    fn file(&mut self, path: &Path, content: Content, depth: usize) -> Result<()> {
        out_of_memory::blame(path.to_string_lossy().escape_debug());
        ensure!(
            depth <= DEEPEST,
            "it is packed more than {DEEPEST} times over, which is the limit"
        );
        let bytes = self.load(content)?;
        let room = self.room.clone();
        let (mut inside, mut folders) = self.unpack(&bytes, self.digest);
        if matches!(inside, Some(Ok(_))) && folders.has_stray_digest() {
            self.room = room;
            (inside, folders) = self.unpack(&bytes, |_, _| None);
        }
        let Some(inside) = inside else {
            return self.count(path, File::Plain(bytes));
        };
        drop(bytes);
        match inside? {
            Inside::Stream(bytes) => self.file(path, Content::Unpacked(bytes), depth + 1),
            Inside::Archive => self.folders(path, folders, depth + 1),
        }
    }

    fn directory(&mut self, path: &Path) -> Result<()> {
        let mut members = Vec::new();
        // A link to a folder is not followed, so the walk cannot go in circles.
        for entry in WalkDir::new(path).min_depth(1) {
            let entry = entry?;
            let name = entry.path().strip_prefix(path)?.to_owned();
            if entry.path().is_file() {
                members.push((name, Content::OnDisk(entry.into_path())));
            } else if !entry.file_type().is_dir() {
                members.push((name, Content::NoFile));
            }
        }
        members.sort_by(|one, other| one.0.cmp(&other.0));
        let mut folders = Folders::new();
        for (name, content) in members {
            folders.add(&name, content);
        }
        self.folders(path, folders, 0)
    }

    fn folders(&mut self, container: &Path, folders: Folders<D>, depth: usize) -> Result<()> {
        self.each(folders.all, depth, |walk, mut folder| {
            let inside = mem::take(&mut folder.path);
            let inside = inside.strip_prefix("/").unwrap_or(&inside);
            walk.bundle(&container.join(inside), &mut folder)?;
            let files = folder.files.into_iter().collect();
            walk.each(files, depth, |walk, (name, content)| {
                let member = inside.join(name);
                let path = container.join(&member);
                match (walk.file(&path, content, depth)).map_err(anyhow::Error::downcast) {
                    Ok(()) => {}
                    Err(Ok(reason)) => walk.left_out.push((path, reason)),
                    Err(Err(error)) => return Err(error.context(member.display().to_string())),
                }
                Ok(())
            })
        })
    }

    /// Visits a folder as a bundle, if it is one.
    fn bundle(&mut self, path: &Path, folder: &mut Folder<D>) -> Result<()> {
        let files = &mut folder.files;
        if !files.contains_key(MANIFEST.0) {
            return Ok(());
        }
        let mut members = Members::new();
        for (name, content) in mem::take(files) {
            if matches!(content, Content::NoFile) {
                files.insert(name, content);
            } else {
                let bytes = self.load(content).context(name.clone())?;
                members.insert(name, bytes);
            }
        }
        if members.get(MANIFEST.0).is_some_and(|it| is_manifest(it)) {
            let digested = mem::take(&mut folder.digested);
            self.count(path, File::Bundle(&mut members, digested))?;
        }
        files.extend(
            members
                .into_iter()
                .map(|(name, bytes)| (name, Content::Unpacked(bytes))),
        );
        Ok(())
    }
}

/// What to call an argument in a message.
pub fn label(path: &Path) -> &Path {
    match path == Path::new("-") {
        true => Path::new("stdin"),
        false => path,
    }
}

fn argument<T: Send, D: Send>(path: &Path, mut walk: Walk<'_, T, D>) -> Result<Saved<T>> {
    let name = label(path);
    match name == path && path.is_dir() {
        true => walk.directory(path),
        false => walk.file(name, Content::OnDisk(path.into()), 0),
    }
    .with_context(|| name.display().to_string())?;

    let mut notes = (walk.left_out.iter())
        .map(|(member, reason)| format!("{} is left out: {reason}", member.display()));
    if walk.counted == 0 {
        let first = notes.next().unwrap_or("it is empty".into());
        bail!("{}: nothing in it can be used; {first}", name.display());
    }
    walk.saved.left_out.extend(notes);
    Ok(walk.saved)
}

/// Visits all that some arguments hold.
pub fn read<T: Send, D: Send>(
    paths: &[PathBuf],
    digest: Digest<D>,
    visit: Visit<'_, T, D>,
) -> Result<Saved<T>> {
    let mut all = Saved::new();
    let read = |path: &PathBuf| argument(path, Walk::new(digest, visit));
    for saved in cores::map(paths.iter().collect(), read)? {
        all.append(saved);
    }
    if let [first, others @ ..] = paths {
        let more = if others.is_empty() { "" } else { " and others" };
        let first = label(first).to_string_lossy();
        out_of_memory::blame(format_args!("{}{more}", first.escape_debug()));
    }
    Ok(all)
}

// SPDX-License-Identifier: GPL-2.0

//! Finding the machine's network namespaces, and reading in one of them.
//!
//! In exclusive mode a device shows only in its own namespace, and a link always does. Nothing of
//! a namespace is kept open between two looks, as that would keep a dead container's alive.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    panic,
    path::{Path, PathBuf},
    thread,
};

use procfs::{process::MountInfos, FromRead};
use rustix::{
    io::Errno,
    mount::{fsconfig_create, fsmount, fsopen, FsMountFlags, FsOpenFlags, MountAttrFlags},
    thread::{move_into_link_name_space, LinkNameSpaceType},
};

use crate::model::name::Name;

thread_local! {
    /// The sysfs of the namespace that this thread has entered.
    static SYSFS: RefCell<Option<OwnedFd>> = const { RefCell::new(None) };
}

/// Where sysfs shows the devices of the calling thread's network namespace.
pub(super) fn sysfs() -> PathBuf {
    SYSFS.with_borrow(|mount| match mount {
        Some(mount) => format!("/proc/self/fd/{}", mount.as_raw_fd()).into(),
        None => "/sys".into(),
    })
}

/// Gives a thread that has entered a namespace that one's sysfs. The mount is attached nowhere, so
/// nobody else sees it, and it ends with the thread.
pub(super) fn mount_sysfs() -> io::Result<()> {
    let context = fsopen("sysfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(context.as_fd())?;
    let flags = MountAttrFlags::MOUNT_ATTR_RDONLY;
    let mount = fsmount(context.as_fd(), FsMountFlags::FSMOUNT_CLOEXEC, flags)?;
    SYSFS.set(Some(mount));
    Ok(())
}

/// The mounts that a process sees. procfs takes them for UTF-8, which a path need not be.
pub(super) fn mounts(process: &str) -> Option<MountInfos> {
    let bytes = fs::read(format!("/proc/{process}/mountinfo")).ok()?;
    MountInfos::from_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()
}

/// The id of a process's namespace of some type.
pub(super) fn id_of(process: impl std::fmt::Display, kind: &str) -> io::Result<u64> {
    Ok(fs::metadata(format!("/proc/{process}/ns/{kind}"))?.ino())
}

/// Whether an error says only that a process or a namespace has ended.
pub(super) fn has_ended(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || Errno::from_io_error(error) == Some(Errno::SRCH)
}

/// Whether we were put into another network namespace than process 1 has. Only that one counts then.
pub(super) fn are_we_confined() -> bool {
    // Each namespace has an inode of its own for this file, which unlike `ns/net` anybody may see.
    let id = |process| fs::metadata(format!("/proc/{process}/net/dev")).map(|it| it.ino());
    let ids = id("1").ok().zip(id("self").ok());
    ids.is_some_and(|(first, own)| first != own)
}

/// A network namespace, and the files that lead into it.
#[derive(Default)]
pub(super) struct Namespace {
    pub(super) id: u64,
    /// Its name in `ip netns`.
    pub(super) name: Option<Name>,
    /// Its oldest process, as far as pids tell.
    pub(super) pid: Option<u32>,
    files: Vec<PathBuf>,
}

impl Namespace {
    /// That of a process.
    pub(super) fn of(pid: u32) -> io::Result<Self> {
        Ok(Self {
            id: id_of(pid, "net")?,
            name: None,
            pid: Some(pid),
            files: vec![format!("/proc/{pid}/ns/net").into()],
        })
    }

    fn open(&self) -> io::Result<File> {
        let mut last = ErrorKind::NotFound.into();
        for path in &self.files {
            match File::open(path) {
                Ok(file) if file.metadata()?.ino() == self.id => return Ok(file),
                Ok(_) => {}
                Err(error) => last = error,
            }
        }
        Err(last)
    }

    /// Runs `work` in a thread that has entered it, which takes CAP_SYS_ADMIN. The thread keeps our
    /// other namespaces, so it sees the host's pids.
    pub(super) fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        let file = self.open()?;
        let enter_and_work = || {
            move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network))?;
            Ok(work())
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, enter_and_work)?;
            thread.join().unwrap_or_else(|it| panic::resume_unwind(it))
        })
    }
}

/// The network namespaces other than ours.
#[derive(Default)]
pub(super) struct Others {
    pub(super) found: Vec<Namespace>,
    /// Whether there may be more, as some processes are closed to us.
    pub(super) is_partial: bool,
}

/// Finds each namespace that has a process or a mount.
pub(super) fn others() -> Others {
    let (mut all, mut is_partial) = (BTreeMap::<u64, Namespace>::new(), false);
    for mount in mounts("self").into_iter().flatten() {
        let id = mount.root.strip_prefix("net:[");
        let id = id.and_then(|id| id.strip_suffix(']')?.parse().ok());
        if let Some(id) = id.filter(|_| mount.fs_type == "nsfs") {
            let namespace = all.entry(id).or_default();
            if mount.mount_point.parent() == Some(Path::new("/run/netns")) {
                let name = mount.mount_point.file_name().unwrap_or_default();
                namespace.name = Some(Name::new(name.as_encoded_bytes()));
            }
            namespace.files.push(mount.mount_point);
        }
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        match Namespace::of(pid) {
            Ok(mut found) => {
                let namespace = all.entry(found.id).or_default();
                namespace.pid.get_or_insert(pid);
                namespace.files.append(&mut found.files);
            }
            Err(error) => is_partial |= !has_ended(&error),
        }
    }
    id_of("self", "net").ok().and_then(|own| all.remove(&own));
    let found = all.into_iter().map(|(id, rest)| Namespace { id, ..rest });
    Others {
        found: found.collect(),
        is_partial,
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Reading this machine: the RDMA core over netlink, and sysfs and procfs.

mod calls;
mod census;
pub mod collector;
mod contexts;
mod followed;
pub mod history;
mod hns;
mod identity;
pub mod limits;
mod links;
mod mlx5;
mod namespaces;
mod netlink;
mod network;
mod nldev;
mod objects;
pub mod observer;
mod oom;
mod places;
pub mod recorder;
mod setup;
pub mod tasks;

use std::{
    fs,
    io::ErrorKind,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{ensure, Context, Result};

use self::{
    contexts::Contexts,
    netlink::{Netlink, Request},
};
use crate::model::{host::Lacks, name::Name};

/// The module's folder in sysfs.
pub const MODULE: &str = "/sys/module/rdma_dfx";

const NEEDS_ROOT: &str = "this takes CAP_NET_ADMIN in the initial user namespace: run it as root";

/// This machine's RDMA core.
struct Machine {
    netlink: Netlink,
    is_root: bool,
    /// It is there while we may read hardware contexts.
    contexts: Option<Contexts>,
}

impl Machine {
    fn open() -> Result<Self> {
        let mut netlink = Netlink::open().context("cannot reach the RDMA core over netlink")?;
        // Without the right, a dump only lacks our attributes, and would look healthy. The core
        // makes the same test for a raw one, before it finds that this names no device.
        let answer = netlink.get(&Request::new(nldev::GET_RAW_QP), &mut |_| {});
        Ok(Self {
            netlink,
            is_root: !answer.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied),
            contexts: None,
        })
    }

    /// Finds what a look must do without. The module may come and go between two.
    fn begin_look(&mut self) -> Result<Lacks> {
        let lacks = self.lacks();
        let contexts = (!lacks.root).then(|| Contexts::open(!lacks.module));
        self.contexts = contexts
            .transpose()
            .context("cannot reach the RDMA core over netlink")?;
        Ok(lacks)
    }

    fn lacks(&self) -> Lacks {
        Lacks {
            module: !is_loaded(),
            root: !self.is_root,
        }
    }
}

/// A module that is still starting, or already leaving, has a folder and no history.
fn is_loaded() -> bool {
    read_line(format!("{MODULE}/initstate")).is_some_and(|state| state.as_str() == "live")
}

/// Fails unless the module is loaded.
pub fn need_module() -> Result<()> {
    ensure!(
        is_loaded(),
        "only the module keeps a history, and it is not loaded: run `modprobe rdma_dfx`"
    );
    Ok(())
}

/// The one line of a file in sysfs or procfs.
pub fn read_line(path: impl AsRef<Path>) -> Option<Name> {
    let bytes = fs::read(path).ok()?;
    Some(Name::new(bytes.strip_suffix(b"\n").unwrap_or(&bytes)))
}

/// What this machine calls itself.
pub fn host_name() -> Name {
    read_line("/proc/sys/kernel/hostname").unwrap_or(Name::new("localhost"))
}

/// The milliseconds since 1970.
pub fn now_ms() -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.map_or(0, |it| it.as_millis() as i64)
}

// SPDX-License-Identifier: GPL-2.0

//! Reading files: bundles, and the saved output of `rdma -j`.

pub mod bundle;
pub mod json;
mod merge;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{ensure, Context, Result};

use crate::model::{
    host::{Device, Host, Link, Look},
    name::Name,
    qp::Qp,
};

/// No file is read that is longer, or that unpacks to more.
const MOST_BYTES: u64 = 512 << 20;

/// A machine may have no more devices, as each is compared with each.
const MOST_DEVICES: usize = 1024;

fn check_devices(count: usize) -> Result<()> {
    ensure!(
        count <= MOST_DEVICES,
        "it has more than {MOST_DEVICES} devices, which is the limit"
    );
    Ok(())
}

fn check_size(bytes: u64, verb: &str) -> Result<()> {
    ensure!(
        bytes <= MOST_BYTES,
        "it {verb} more than {} MiB, which is the limit",
        MOST_BYTES >> 20
    );
    Ok(())
}

/// What to call a file in a message.
pub fn label(path: &Path) -> String {
    match path == Path::new("-") {
        true => "stdin".into(),
        false => path.display().to_string(),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        check_size(file.metadata()?.len(), "has")?;
        file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    }
    check_size(bytes.len() as u64, "has")?;
    Ok(bytes)
}

/// Makes something of a file, where `-` is standard input. Any error names the file.
pub fn open<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    read(path).and_then(parse).with_context(|| label(path))
}

/// A machine of which only a dump of QPs is known.
fn dumped_host(path: &Path, bytes: Vec<u8>) -> Result<Host> {
    let qps: Vec<Qp> = json::entries(bytes, "rdma -j -dd res show qp")?;
    ensure!(
        qps.is_empty() || qps.iter().any(|qp| qp.is_described),
        "no QP in it has the module's attributes; save it as root, with the module loaded, by \
         `rdma -j -dd res show qp`"
    );
    let mut looks: BTreeMap<Name, Look> = BTreeMap::new();
    for qp in qps {
        if let Some(device) = qp.common.device {
            looks.entry(device).or_default().qps.push(qp);
            check_devices(looks.len())?;
        }
    }
    let devices = looks.into_iter().map(|(ifname, mut look)| {
        look.sort();
        look.name_owners(&BTreeMap::new());
        let link = Link {
            ifname,
            ifindex: None,
            protocol: None,
            fw: None,
            ports: Vec::new(),
            error: None,
        };
        Device { link, look }
    });
    Ok(Host {
        name: Name::new(label(path)),
        boot_id: None,
        time_ms: None,
        devices: devices.collect(),
        tasks: BTreeMap::new(),
        history: Vec::new(),
        history_error: Some(Name::new("a dump has none")),
    })
}

/// The machines that some bundles and dumps tell of. Several files may be of one machine.
pub fn hosts(paths: &[PathBuf]) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    for path in paths {
        let host = open(path, |bytes| match bundle::is_archive(&bytes) {
            true => bundle::read(&bytes),
            false => dumped_host(path, bytes),
        })?;
        merge::add(&mut hosts, host);
    }
    Ok(hosts)
}

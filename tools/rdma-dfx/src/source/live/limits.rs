// SPDX-License-Identifier: GPL-2.0

//! What a process may use, from /proc and from its cgroups.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use procfs::process::{LimitValue, Process};

use super::{namespaces, read_line, tasks::status};
use crate::model::{
    name::Name,
    objects::Owner,
    setup::{Limits, Quota},
};

const CAP_IPC_LOCK: u64 = 1 << 14;

/// This is `PROC_USER_INIT_INO`.
const INITIAL_USER_NAMESPACE: u64 = 0xEFFF_FFFD;

/// Each number in `rdma.max` or `rdma.current`, after its device and its field.
fn figures(text: &str) -> impl Iterator<Item = ((&str, &str), u64)> {
    text.lines().flat_map(|line| {
        let (device, fields) = line.split_once(' ').unwrap_or_default();
        fields.split(' ').filter_map(move |pair| {
            let (field, value) = pair.split_once('=')?;
            Some(((device, field), value.parse().ok()?))
        })
    })
}

/// The limits of one cgroup. It has no such files unless its parent has enabled the controller.
fn quotas_in(folder: &Path, shown: &Path) -> Vec<Quota> {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
    let (limits, current) = (read("rdma.max"), read("rdma.current"));
    let quota = |(key @ (device, field), limit)| Quota {
        cgroup: Name::new(shown.as_os_str().as_encoded_bytes()),
        device: Name::new(device),
        field: Name::new(field),
        used: (figures(&current).find(|&(other, _)| other == key)).map_or(0, |(_, used)| used),
        limit,
    };
    figures(&limits).map(quota).collect()
}

/// The limits of a process's cgroup and of its ancestors, in version 1 or 2.
fn quotas(process: &Process) -> Option<Vec<Quota>> {
    let groups = process.cgroups().ok()?.0;
    let is_rdma = |name: &String| name == "rdma";
    let old = (groups.iter()).find(|group| group.controllers.iter().any(is_rdma));
    let group = old.or(groups.iter().find(|group| group.hierarchy == 0));
    let path = Path::new(group.map_or("/", |group| &group.pathname));
    // `ip netns exec` mounts a sysfs of its own, with no cgroups in it. Process 1 still has them.
    let mounted = ["self", "1"].into_iter().find_map(|viewer| {
        namespaces::mounts(viewer)?.into_iter().find_map(|mount| {
            let has_controller = match old {
                Some(_) => mount.fs_type == "cgroup" && mount.super_options.contains_key("rdma"),
                None => mount.fs_type == "cgroup2",
            };
            let below = path.strip_prefix(&mount.root).ok()?;
            let top = format!("/proc/{viewer}/root{}", mount.mount_point.display());
            let top = PathBuf::from(top);
            (has_controller && top.join(below).join("cgroup.procs").exists()).then_some((
                top,
                mount.mount_point,
                below,
            ))
        })
    });
    let Some((top, shown, below)) = mounted else {
        // The root cgroup has no limits.
        return (path == Path::new("/")).then(Vec::new);
    };
    let quotas = |group| quotas_in(&top.join(group), &shown.join(group));
    Some(below.ancestors().flat_map(quotas).collect())
}

fn count_mappings(pid: u32) -> Option<u64> {
    let mut lines = BufReader::new(File::open(format!("/proc/{pid}/maps")).ok()?).split(b'\n');
    lines.try_fold(0, |count, line| line.ok().map(|_| count + 1))
}

/// The process of a thread.
pub fn process_of(tid: u32) -> Option<u32> {
    Some(status(tid)?.tgid as u32)
}

/// The limits of the process that has this thread, if that exists.
pub(super) fn of(tid: u32) -> Option<Limits> {
    let status = status(tid)?;
    let process = Process::new(tid as i32).ok()?;
    let memlock = process.limits().ok().map(|all| all.max_locked_memory);
    let user_namespace = namespaces::id_of(tid, "user").ok();
    let max_map_count = read_line("/proc/sys/vm/max_map_count");
    Some(Limits {
        owner: Owner {
            pid: Some(status.tgid as u32),
            comm: read_line(format!("/proc/{}/comm", status.tgid)),
        },
        network: namespaces::id_of(tid, "net").ok(),
        memlock_bytes: memlock.map(|limit| match limit.soft_limit {
            LimitValue::Value(bytes) => bytes,
            LimitValue::Unlimited => u64::MAX,
        }),
        has_ipc_lock: Some(status.capeff & CAP_IPC_LOCK != 0),
        in_initial_user_namespace: user_namespace.map(|id| id == INITIAL_USER_NAMESPACE),
        quotas: quotas(&process),
        mappings: count_mappings(tid),
        max_map_count: max_map_count.and_then(|it| it.as_str().parse().ok()),
    })
}

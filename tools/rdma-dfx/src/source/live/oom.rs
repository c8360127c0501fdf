// SPDX-License-Identifier: GPL-2.0

//! The processes that the kernel has killed for memory. To their peers that is a SIGKILL like any.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{ErrorKind, Read},
    os::unix::fs::OpenOptionsExt,
};

use rustix::fs::OFlags;

use crate::model::history::History;

/// The pid in a record of the kernel's own that tells of such a kill.
fn victim(record: &str) -> Option<u32> {
    let (header, message) = record.split_once(';')?;
    // A process that writes to /dev/kmsg cannot give its line the kernel's facility, 0.
    header
        .split(',')
        .next()?
        .parse::<u32>()
        .ok()
        .filter(|&priority| priority < 8)?;
    let (reason, rest) = message.split_once(": Killed process ")?;
    let is_for_memory = reason.starts_with("Out of memory") || reason.starts_with("Memory cgroup");
    rest.split(' ')
        .next()?
        .parse()
        .ok()
        .filter(|_| is_for_memory)
}

/// Those of the processes that SIGKILL has ended in a history, as far as the kernel log goes back.
pub(super) fn victims(history: &History) -> BTreeSet<u32> {
    let killed = history
        .closed
        .iter()
        .filter(|closed| closed.signal == Some(9));
    let killed: BTreeSet<u32> = killed
        .filter_map(|closed| closed.record.owner.pid)
        .collect();
    let has_any = || procfs::vmstat().is_ok_and(|counts| counts.get("oom_kill") > Some(&0));
    let mut victims = BTreeSet::new();
    if killed.is_empty() || !has_any() {
        return victims;
    }
    let log = File::options()
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits() as i32)
        .open("/dev/kmsg");
    let (Ok(mut log), mut record) = (log, [0; 8192]) else {
        return victims;
    };
    loop {
        match log.read(&mut record) {
            Ok(length @ 1..) => victims.extend(victim(&String::from_utf8_lossy(&record[..length]))),
            // Newer records have replaced the next one.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            _ => return &victims & &killed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kernels_own_line_names_a_victim() {
        let line = "Memory cgroup out of memory: Killed process 412 (rank) total-vm:9kB";
        assert_eq!(victim(&format!("3,801,5120,-;{line}")), Some(412));
        assert_eq!(victim(&format!("11,801,5120,-;{line}")), None);
        assert_eq!(victim(&format!("3,801,5120,-;comm={line}")), None);
    }
}

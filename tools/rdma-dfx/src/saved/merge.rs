// SPDX-License-Identifier: GPL-2.0

//! Making one machine of several files that were saved on it.

use std::{cmp::Ordering, collections::HashSet, mem};

use crate::model::host::{Device, Host};

/// Which of two dumps is the later, if both have one QP. Its two addresses and numbers prove that.
fn order_of_dumps(one: &Host, other: &Host) -> Option<Ordering> {
    one.devices.iter().find_map(|ours| {
        let theirs = other.devices.iter().find(|it| it.name() == ours.name())?;
        // Machines that run one job have the same QPNs, so a few QPs tell as much as all.
        let connected = ours.look.qps.iter().filter(|qp| qp.peer.is_some());
        let sample = connected.clone().take(64).chain(connected.rev().take(64));
        { sample }.find_map(|qp| {
            let twin = theirs.look.qp(qp.id())?;
            let ends = [qp, twin].map(|it| (it.source, it.peer, it.peer_qpn, it.common.owner));
            (ends[0] == ends[1]).then(|| qp.now.watched_ms.cmp(&twin.now.watched_ms))
        })
    })
}

/// Which of two files is the later, if they are of one machine.
fn order(one: &Host, other: &Host) -> Option<Ordering> {
    match (one.boot_id, other.boot_id) {
        (Some(ours), Some(theirs)) => (ours == theirs).then(|| one.time_ms.cmp(&other.time_ms)),
        _ => order_of_dumps(one, other),
    }
}

/// Adds to a machine what only an earlier file has. A second dump is also a second look.
fn absorb(later: &mut Host, earlier: Host) {
    for Device { link, look } in earlier.devices {
        match later.devices.iter_mut().find(|it| it.name() == link.ifname) {
            Some(device) if later.boot_id.is_none() => device.look.remember(look),
            Some(_) => {}
            None => later.devices.push(Device { link, look }),
        }
    }
    for (tid, task) in earlier.tasks {
        later.tasks.entry(tid).or_insert(task);
    }
    let known: HashSet<_> = later.history.iter().collect();
    let mut history = earlier.history;
    history.retain(|line| !known.contains(line));
    later.history.splice(..0, history);
    later.history_error = later.history_error.and(earlier.history_error);
}

/// Adds a file's machine to those that are known.
pub fn add(hosts: &mut Vec<Host>, mut new: Host) {
    let Some((known, order)) = hosts.iter_mut().find_map(|known| {
        let order = order(&new, known)?;
        Some((known, order))
    }) else {
        return hosts.push(new);
    };
    if order.is_gt() {
        mem::swap(known, &mut new);
    }
    absorb(known, new);
}

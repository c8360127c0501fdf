// SPDX-License-Identifier: GPL-2.0

//! What a thread is in at this moment, by the kernel function that /proc names for it.

use std::fs;

use super::read_line;
use crate::model::{name::Name, process::Call};

/// Parts of the functions' names, which differ a little between kernels. The first match counts.
const FUNCTIONS: &[(&str, Call)] = &[
    ("nanosleep", Call::Sleep),
    ("pause", Call::Sleep),
    ("sigsuspend", Call::Sleep),
    ("sigtimedwait", Call::Sleep),
    ("futex", Call::Lock),
    ("uverbs_comp_event_read", Call::Completion),
    ("ucma_get_event", Call::Connection),
    ("poll", Call::Descriptors),
    ("select", Call::Descriptors),
    ("pipe_write", Call::PipeWrite),
    ("pipe_wait_writable", Call::PipeWrite),
    ("pipe_", Call::PipeRead),
    ("lock_inode_wait", Call::FileLock),
    ("setlk", Call::FileLock),
    ("flock", Call::FileLock),
    ("wait_for_partner", Call::File),
    ("fifo_open", Call::File),
    ("request_wait_answer", Call::File),
    ("fuse_", Call::File),
    ("do_wait", Call::Child),
    ("tty", Call::Terminal),
    ("unix_", Call::Socket),
    ("sock_", Call::Socket),
    ("sk_", Call::Socket),
    ("skb_", Call::Socket),
];

/// The functions that several kinds of descriptor sleep in. A compiler may add a suffix.
const SHARED: [&str; 2] = ["wait_woken", "ib_uverbs_event_read"];

/// A read of this many bytes is for an asynchronous event, and not for a completion.
const ASYNC_EVENT_BYTES: u64 = 16;

/// A process with more descriptors has only these looked at.
const MOST_DESCRIPTORS: usize = 4096;

/// The first three arguments of the system call that a thread sleeps in.
fn arguments(tid: u32) -> Option<[u64; 3]> {
    let line = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    let mut words = line.split(' ').skip(1);
    let mut next = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some([next()?, next()?, next()?])
}

fn by_descriptor(tid: u32) -> Option<Call> {
    let [fd, _, length] = arguments(tid)?;
    let target = fs::read_link(format!("/proc/{tid}/fd/{fd}")).ok()?;
    Some(match &*target.to_string_lossy() {
        "anon_inode:[infinibandevent]" if length != ASYNC_EVENT_BYTES => Call::Completion,
        name if name.starts_with("socket:") => Call::Socket,
        name if name.starts_with("/dev/") => Call::Terminal,
        _ => Call::Other,
    })
}

/// The letter for a thread's state. Its name, which comes before that, may have any bytes.
fn state(tid: u32) -> Option<u8> {
    let stat = fs::read(format!("/proc/{tid}/task/{tid}/stat")).ok()?;
    stat.get(stat.iter().rposition(|&byte| byte == b')')? + 2)
        .copied()
}

/// A thread's call, and the function that it sleeps in. It is `None` if the kernel does not tell.
pub(super) fn of(tid: u32) -> Option<(Call, Option<Name>)> {
    // It is 0 for a thread that is still on a run queue, and for another user's.
    let function = read_line(format!("/proc/{tid}/wchan")).filter(|name| name.as_str() != "0");
    let Some(name) = function.as_ref().map(Name::as_str) else {
        return (state(tid)? == b'R').then_some((Call::Running, None));
    };
    let call = match FUNCTIONS.iter().find(|(part, _)| name.contains(part)) {
        _ if SHARED.iter().any(|start| name.starts_with(start)) => {
            // Only a reader who may attach to the thread is told its descriptor.
            let likeliest = if name.contains("uverbs") {
                Call::Completion
            } else {
                Call::Other
            };
            by_descriptor(tid).unwrap_or(likeliest)
        }
        Some(&(_, call)) => call,
        None if state(tid)? == b'D' => Call::File,
        None => Call::Other,
    };
    Some((call, function))
}

/// The descriptor that a thread reads or writes, if it is in such a call.
pub(super) fn descriptor(tid: u32, call: Call) -> Option<u32> {
    use Call::{File, FileLock, PipeRead, PipeWrite, Socket, Terminal};

    let has_one = matches!(
        call,
        File | FileLock | PipeRead | PipeWrite | Socket | Terminal
    );
    let fd = u32::try_from(has_one.then(|| arguments(tid))??[0]).ok()?;
    fs::read_link(format!("/proc/{tid}/fd/{fd}"))
        .ok()
        .map(|_| fd)
}

/// The completion channels of a thread's process.
///
/// Each open device has a descriptor for asynchronous events too, which looks the same.
pub(super) fn channels(tid: u32) -> u32 {
    let entries = fs::read_dir(format!("/proc/{tid}/fd"))
        .into_iter()
        .flatten();
    let targets = entries
        .take(MOST_DESCRIPTORS)
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let (mut events, mut devices) = (0_u32, 0);
    for target in targets {
        let name = target.to_string_lossy();
        events += u32::from(name == "anon_inode:[infinibandevent]");
        devices += u32::from(name.starts_with("/dev/infiniband/uverbs"));
    }
    events.saturating_sub(devices)
}

// SPDX-License-Identifier: GPL-2.0

//! What a process does, in words, and how to find out more.

use crate::model::{
    conduct::Doing,
    object::ProcessRef,
    process::{Call, Thread},
};

/// What a thread does, as a phrase that can follow "it".
pub fn phrase(doing: Doing, thread: &Thread) -> String {
    let what = match doing {
        Doing::Polls => "polls for completions",
        Doing::Computes => "computes",
        Doing::Runs | Doing::In(Call::Running) => "runs",
        Doing::Naps => "sleeps, and wakes now and then",
        Doing::In(Call::Sleep) => "sleeps",
        Doing::In(Call::Completion) => "waits for a completion event",
        Doing::In(Call::Connection) => "waits for an event of rdma_cm",
        Doing::In(Call::Descriptors) => "waits in poll, select or epoll",
        Doing::In(Call::PipeWrite) => "is blocked as it writes to a full pipe",
        Doing::In(Call::PipeRead) => "is blocked as it reads from an empty pipe",
        Doing::In(Call::Terminal) => "is blocked on a terminal or another device",
        Doing::In(Call::Socket) => "is blocked on a socket",
        Doing::In(Call::FileLock) => "is blocked on the lock of a file",
        Doing::In(Call::File) => "is blocked on a file or a device",
        Doing::In(Call::Lock) => "is blocked on a futex, which is a lock or another thread",
        Doing::In(Call::Child) => "waits for a child process",
        Doing::In(Call::Other) => "is blocked in the kernel",
    };
    let place = match (thread.fd, &thread.function) {
        (Some(0), _) => " (its standard input)".into(),
        (Some(1), _) => " (its standard output)".into(),
        (Some(2), _) => " (its standard error)".into(),
        (Some(fd), _) => format!(" (descriptor {fd})"),
        (_, Some(function)) if matches!(doing, Doing::In(Call::File | Call::Other)) => {
            format!(" (in {function})")
        }
        _ => String::new(),
    };
    format!("{what}{place}")
}

/// One thing to do about a thread that does this in place of its part.
pub(super) fn advice(doing: Doing, thread: &Thread, process: ProcessRef<'_>) -> String {
    let (pid, tid) = (process.owner.pid.unwrap_or(thread.tid), thread.tid);
    let which = thread.fd.map_or(format!("`ls -l /proc/{pid}/fd`"), |fd| {
        format!("`ls -l /proc/{pid}/fd/{fd}`")
    });
    match doing {
        Doing::In(Call::PipeWrite) => {
            format!("Make the pipe's reader read, or write to a file. {which} names the pipe.")
        }
        Doing::In(Call::PipeRead | Call::Terminal | Call::Socket) => {
            format!("Find why the other end of that does not answer. {which} names it.")
        }
        Doing::In(Call::FileLock) => "Find who holds that lock: `lslocks`.".into(),
        Doing::In(Call::File) => {
            format!("Check that file and its storage: {which}, `cat /proc/{tid}/stack`.")
        }
        Doing::In(Call::Child) => format!("Find what its child does: `pstree -p {pid}`."),
        _ => format!("See where its code is: `gdb -p {tid}`, or `py-spy dump -p {pid}`."),
    }
}

/// A member of a job by its rank, or else by its pid.
pub(super) fn short_name(process: ProcessRef<'_>) -> String {
    let rank = process.identity.rank;
    rank.map_or_else(|| process.owner.to_string(), |rank| format!("rank {rank}"))
}

/// The start of a sentence about a process that the evidence may only suggest.
pub(super) fn hedged(owners: &str, is_guess: bool) -> String {
    match is_guess {
        true => format!("{owners} most likely"),
        false => owners.into(),
    }
}

// SPDX-License-Identifier: GPL-2.0

//! An error completion as `rdma-dfx decode` shows it.

use std::net::Ipv6Addr;

use serde::Serialize;

use crate::source::input::completions::Printed;
use diag::{mlx5::completion::Queue, words::Word};
use glossary::{Explain, Situation};

/// What a completion says, and what that means. Documentation/mlx5.md lists the fields.
#[derive(Serialize)]
pub(super) struct Explained<'a> {
    line: usize,
    printed_by: Option<&'a str>,
    host: Option<&'a str>,
    dev: Option<&'a str>,
    pid: Option<u32>,
    qpn: Option<u32>,
    cause: Option<&'a str>,
    status: Option<u8>,
    syndrome: Option<u8>,
    vendor_syndrome: Option<u32>,
    queue: Option<&'a str>,
    opcode: Option<&'a str>,
    len: Option<u64>,
    peer: Option<Ipv6Addr>,
    peer_lid: Option<u16>,
    peer_qpn: Option<u32>,
    meaning: &'a str,
    advice: String,
}

impl<'a> Explained<'a> {
    pub(super) fn new(printed: &'a Printed) -> Self {
        let entry = printed.cause().map(|it| it.explain(Situation::default()));
        let (meaning, advice) = match entry {
            Some(entry) => (entry.what, entry.advice),
            None if printed.status == Some(5) => (
                "the request was flushed, as its QP had failed or been stopped before",
                "Look for an earlier error, on this host or the peer's.".into(),
            ),
            None => (
                "the request met a page fault, which libmlx5 handles",
                "Nothing has failed.".into(),
            ),
        };
        Self {
            line: printed.line,
            printed_by: printed.printed_by,
            host: printed.host.as_deref(),
            dev: printed.device.as_deref(),
            pid: printed.pid,
            qpn: printed.qpn,
            cause: printed.cause().map(Word::word),
            status: printed.status,
            syndrome: printed.syndrome,
            vendor_syndrome: printed.vendor_syndrome,
            queue: printed.queue.map(|queue| match queue {
                Queue::Send => "send",
                Queue::Receive => "receive",
            }),
            opcode: printed.opcode.as_deref(),
            len: printed.len,
            peer: printed.peer,
            peer_lid: printed.peer_lid,
            peer_qpn: printed.peer_qpn,
            meaning,
            advice,
        }
    }
}

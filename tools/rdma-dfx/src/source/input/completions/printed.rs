// SPDX-License-Identifier: GPL-2.0

//! What a log says of one error completion, and the numberings of its error.

use std::net::Ipv6Addr;

use diag::{
    cause::Cause,
    mlx5::{
        completion::{ErrorCompletion, Queue, Syndromes},
        request,
    },
    verbs::WrOpcode,
    words::Word,
};

/// Each status of the verbs that mlx5 gives, with its syndrome.
#[rustfmt::skip]
const SYNDROMES: [(u8, u8); 13] = [
    (1, 0x01), (2, 0x02), (4, 0x04), (5, 0x05), (6, 0x06), (7, 0x10), (8, 0x11), (9, 0x12),
    (10, 0x13), (11, 0x14), (12, 0x15), (13, 0x16), (16, 0x22),
];

/// How the kernel's and libibverbs' text for each status begins.
#[rustfmt::skip]
const TEXTS: &[(&str, u8)] = &[
    ("local length", 1), ("local qp operation", 2), ("local ee context", 3),
    ("local protection", 4), ("wr flushed", 5), ("work request flushed", 5), ("memory ", 6),
    ("bad response", 7), ("local access", 8), ("remote invalid request", 9), ("invalid request", 9),
    ("remote access", 10), ("remote operation", 11), ("transport retry", 12), ("rnr retry", 13),
    ("local rdd", 14), ("remote invalid rd", 15), ("operation aborted", 16), ("aborted", 16),
    ("invalid ee context number", 17), ("invalid ee context state", 18), ("fatal", 19),
    ("response timeout", 20), ("general", 21),
];

/// The status that has this text.
pub(super) fn status_of_text(text: &str) -> Option<u8> {
    let text = text.trim().to_lowercase();
    let (_, status) = TEXTS.iter().find(|(start, _)| text.starts_with(start))?;
    Some(*status)
}

/// The status that programs get for a syndrome, if it has one of its own.
pub(super) fn status_of(syndrome: u8) -> Option<u8> {
    let (status, _) = SYNDROMES.iter().find(|(_, known)| *known == syndrome)?;
    Some(*status)
}

/// The name of a send's operation: the verbs' if they have one, or else the device's.
fn opcode_name(number: u8) -> String {
    let name = match number {
        0x00 => "NOP",
        0x0e => "TSO",
        0x14 => "MASKED_CMP_AND_SWP",
        0x15 => "MASKED_FETCH_AND_ADD",
        0x18 => "BIND_MW",
        0x1b => "LOCAL_INV",
        0x25 => "UMR",
        _ => {
            return request::opcode(number).map_or(format!("{number:#04x}"), |it| it.word().into())
        }
    };
    name.into()
}

/// An error completion. What its lines do not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Printed {
    /// The line at which it begins.
    pub line: usize,
    pub printed_by: Option<&'static str>,
    pub host: Option<String>,
    pub device: Option<String>,
    pub pid: Option<u32>,
    pub qpn: Option<u32>,
    pub queue: Option<Queue>,
    /// The error came with an asynchronous event, and is no completion's.
    pub is_of_event: bool,
    /// It is an `enum ibv_wc_status`.
    pub status: Option<u8>,
    pub syndrome: Option<u8>,
    pub vendor_syndrome: Option<u32>,
    pub opcode: Option<String>,
    pub len: Option<u64>,
    pub peer: Option<Ipv6Addr>,
    pub peer_lid: Option<u16>,
    pub peer_qpn: Option<u32>,
}

impl Printed {
    /// The same, with this syndrome and the status that goes with it.
    pub(super) fn with_syndrome(self, syndrome: Option<u8>) -> Self {
        Self {
            syndrome,
            status: syndrome.and_then(status_of),
            ..self
        }
    }

    /// The same, with all that the completion's own bytes tell.
    pub(super) fn with_bytes(self, completion: ErrorCompletion) -> Self {
        Self {
            qpn: Some(completion.qpn),
            queue: Some(completion.queue),
            vendor_syndrome: Some(completion.syndromes.vendor.into()),
            opcode: Some(match completion.queue {
                Queue::Send => opcode_name(completion.opcode),
                Queue::Receive => WrOpcode::Receive.word().into(),
            }),
            ..self.with_syndrome(Some(completion.syndromes.syndrome))
        }
    }

    /// Why its QP has failed. It is `None` for a flush, and for what the library handles itself.
    pub fn cause(&self) -> Option<Cause> {
        let of_status = SYNDROMES.iter().find(|(it, _)| Some(*it) == self.status);
        let Some(syndrome) = self.syndrome.or(of_status.map(|(_, syndrome)| *syndrome)) else {
            return Some(Cause::Unknown);
        };
        let vendor = self.vendor_syndrome.and_then(|it| it.try_into().ok());
        let vendor = vendor.unwrap_or(0);
        match (self.is_of_event, syndrome, vendor) {
            // A send of the wrong length ends with a completion, and with no event.
            (true, 0x01, _) => Some(Cause::Length),
            // Public reports have these at the end whose memory a peer's bad key or range was for.
            (true, 0x04, 0x3a | 0x3b) => Some(Cause::AccessViolation),
            _ => Syndromes { syndrome, vendor }.cause(self.queue),
        }
    }
}

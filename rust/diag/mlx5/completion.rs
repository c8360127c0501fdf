// SPDX-License-Identifier: GPL-2.0

//! What an error completion says. One from a process's ring may be any bytes.

use super::{
    super::{
        cause::{Cause, DeviceCodes, Verdict},
        verbs::WorkRequest,
    },
    layout::{answer, cqe},
};

/// The last 16 bytes of a CQE, which hold all that an error completion tells.
pub type Tail = [u8; 16];

/// The queue of a QP that a completion is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Queue {
    Send,
    Receive,
}

/// The device's numbers for an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Syndromes {
    /// It stands for a status of the verbs, under another number.
    pub syndrome: u8,
    /// Programs get it as `vendor_err`.
    pub vendor: u8,
}

impl Syndromes {
    fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        let &[_, _, vendor, syndrome] = bytes.get(offset..)?.first_chunk()?;
        (syndrome != 0).then_some(Self { syndrome, vendor })
    }

    /// Those in an answer to QUERY_QP. It has them only if the driver has asked for them.
    pub fn in_answer(bytes: &[u8]) -> Option<Self> {
        Self::at(bytes, answer::SYNDROMES)
    }

    /// Why the QP has failed. A flush is no cause, nor is a page fault that libmlx5 handles.
    pub fn cause(self, queue: Option<Queue>) -> Option<Cause> {
        use Queue::{Receive, Send};

        Some(match (self.syndrome, queue) {
            (0x05, _) => return None,
            (0x22, _) if self.vendor == 0x93 => return None,
            (0x01, Some(Receive)) => Cause::Length,
            (0x01, Some(Send)) | (0x02 | 0x06, _) => Cause::LocalOperation,
            (0x04, _) => Cause::LocalProtection,
            (0x11, Some(Receive) | None) => Cause::AccessViolation,
            (0x12, Some(Receive)) => Cause::InvalidRequest,
            (_, Some(Receive)) => Cause::Unknown,
            (0x10, _) => Cause::BadResponse,
            (0x12, _) => Cause::RemoteInvalidRequest,
            (0x13, _) => Cause::RemoteAccess,
            (0x14, _) => Cause::RemoteOperation,
            (0x15, _) => Cause::RetryExceeded,
            (0x16, _) => Cause::RnrRetryExceeded,
            _ => Cause::Unknown,
        })
    }
}

/// A completion with an error, which may be a flush.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorCompletion {
    pub qpn: u32,
    pub queue: Queue,
    pub syndromes: Syndromes,
    /// The device's number for a send's operation.
    pub opcode: u8,
    /// Where its request is in the QP's ring or in the SRQ, modulo their size.
    pub index: u16,
}

impl ErrorCompletion {
    /// Takes the end of a CQE, if that has an error.
    pub fn parse(tail: &Tail) -> Option<Self> {
        let queue = match cqe::KIND.of(tail) {
            cqe::SEND_ERROR => Queue::Send,
            cqe::RECEIVE_ERROR => Queue::Receive,
            _ => return None,
        };
        Some(Self {
            qpn: cqe::QPN.of(tail),
            queue,
            syndromes: Syndromes::at(tail, cqe::SYNDROMES)?,
            opcode: cqe::SEND_OPCODE.of(tail) as u8,
            index: cqe::WQE_COUNTER.of(tail) as u16,
        })
    }

    /// What it proves, with the request that it is for. A flush proves nothing.
    pub fn verdict(self, request: Option<WorkRequest>) -> Option<Verdict> {
        Some(Verdict {
            request,
            codes: Some(DeviceCodes {
                status: Some(self.syndromes.syndrome),
                sub_status: self.syndromes.vendor,
            }),
            ..self.syndromes.cause(Some(self.queue))?.into()
        })
    }
}

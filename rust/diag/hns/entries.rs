// SPDX-License-Identifier: GPL-2.0

//! What the entries of the hardware's rings say. Those of a process's rings may be any bytes.

use super::{
    super::{
        cause::{Cause, DeviceCodes, Verdict},
        verbs::{WorkRequest, WrOpcode},
    },
    layout::{aeqe, cqe, wqe},
};

/// The start of an entry of the queue of asynchronous events.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AsyncEvent {
    /// It is an `enum hns_roce_event`.
    pub code: u32,
    pub sub_type: u8,
    /// The number of the QP, CQ or SRQ that it is about.
    pub queue: u32,
}

impl AsyncEvent {
    /// Takes it apart.
    pub fn parse(head: &[u8; 8]) -> Self {
        Self {
            code: aeqe::TYPE.of(head) as u32,
            sub_type: aeqe::SUB_TYPE.of(head) as u8,
            queue: aeqe::QUEUE.of(head) as u32,
        }
    }
}

/// The statuses of `hns_roce_hw_v2.h`, which are not those of the verbs.
mod status {
    pub(super) const SUCCESS: u8 = 0x00;
    pub(super) const LOCAL_LENGTH: u8 = 0x01;
    pub(super) const LOCAL_OPERATION: u8 = 0x02;
    pub(super) const LOCAL_PROTECTION: u8 = 0x04;
    pub(super) const FLUSHED: u8 = 0x05;
    pub(super) const MEMORY_MANAGEMENT: u8 = 0x06;
    pub(super) const BAD_RESPONSE: u8 = 0x10;
    pub(super) const LOCAL_ACCESS: u8 = 0x11;
    pub(super) const INVALID_REQUEST: u8 = 0x12;
    pub(super) const REMOTE_ACCESS: u8 = 0x13;
    pub(super) const REMOTE_OPERATION: u8 = 0x14;
    pub(super) const RETRY_EXCEEDED: u8 = 0x15;
    pub(super) const RNR_RETRY_EXCEEDED: u8 = 0x16;
    /// The driver and libhns leave the QP running after this one.
    pub(super) const GENERAL: u8 = 0x23;
}

/// A completion that has failed its QP.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Completion {
    pub is_receive: bool,
    /// Where its request is in the QP's ring or in the SRQ, modulo their size.
    pub index: u16,
    status: u8,
    sub_status: u8,
}

impl Completion {
    /// The bytes of an entry that matter here.
    pub const HEAD: usize = 16;

    /// Takes an entry of a CQ, if it is one that fails the QP with this number.
    pub fn failing(entry: &[u8], qpn: u32) -> Option<Self> {
        let status = cqe::STATUS.of(entry) as u8;
        let is_harmless = matches!(status, status::SUCCESS | status::FLUSHED | status::GENERAL);
        (!is_harmless && cqe::QPN.of(entry) == u64::from(qpn)).then(|| Self {
            is_receive: cqe::IS_RECEIVE.of(entry) == 1,
            index: cqe::INDEX.of(entry) as u16,
            status,
            sub_status: cqe::SUB_STATUS.of(entry) as u8,
        })
    }

    fn cause(self) -> Cause {
        match (self.status, self.is_receive) {
            (status::LOCAL_PROTECTION, _) => Cause::LocalProtection,
            (status::LOCAL_LENGTH, true) => Cause::Length,
            (status::LOCAL_LENGTH | status::LOCAL_OPERATION | status::MEMORY_MANAGEMENT, _) => {
                Cause::LocalOperation
            }
            (status::LOCAL_ACCESS, true) => Cause::AccessViolation,
            (status::INVALID_REQUEST, true) => Cause::InvalidRequest,
            (status::INVALID_REQUEST, false) => Cause::RemoteInvalidRequest,
            (status::BAD_RESPONSE, false) => Cause::BadResponse,
            (status::REMOTE_ACCESS, false) => Cause::RemoteAccess,
            (status::REMOTE_OPERATION, false) => Cause::RemoteOperation,
            (status::RETRY_EXCEEDED, false) => Cause::RetryExceeded,
            (status::RNR_RETRY_EXCEEDED, false) => Cause::RnrRetryExceeded,
            _ => Cause::Unknown,
        }
    }

    /// What it proves, with the request that it is for.
    pub fn verdict(self, request: Option<WorkRequest>) -> Verdict {
        Verdict {
            request,
            codes: Some(DeviceCodes {
                status: Some(self.status),
                sub_status: self.sub_status,
            }),
            ..self.cause().into()
        }
    }
}

/// The request that an entry of a send ring begins with. Its `wr_id` is not in the ring.
pub fn send_request(head: &[u8; 8], is_datagram: bool) -> Option<WorkRequest> {
    let opcode = match wqe::OPCODE.of(head) {
        0x0 => WrOpcode::Send,
        0x1 => WrOpcode::SendWithInvalidate,
        0x2 => WrOpcode::SendWithImmediate,
        0x3 => WrOpcode::Write,
        0x4 => WrOpcode::WriteWithImmediate,
        0x5 => WrOpcode::Read,
        0x6 => WrOpcode::CompareAndSwap,
        0x7 => WrOpcode::FetchAndAdd,
        0xa => WrOpcode::RegisterMr,
        _ => return None,
    };
    let len = match opcode {
        // It has no scatter list, and keeps a DMA address in that word.
        WrOpcode::RegisterMr => 0,
        _ if is_datagram && wqe::IS_INLINE.of(head) == 1 => wqe::INLINE_LENGTH.of(head),
        _ => wqe::LENGTH.of(head),
    };
    Some(WorkRequest {
        opcode,
        len: len as u32,
        id: None,
    })
}

/// A receive. `word_at` gives four bytes of its entry in the ring, or `None` past the end of that.
pub fn receive_request(word_at: impl Fn(usize) -> Option<[u8; 4]>) -> Option<WorkRequest> {
    word_at(0)?;
    let words = (0..).step_by(wqe::ENTRY_SIZE).map_while(word_at);
    // An entry that is empty, but for the mark of an invalid length, ends the list.
    let mut lengths = words
        .map(|word| wqe::ENTRY_LENGTH.of(&word) as u32)
        .take_while(|&len| len != 0);
    Some(WorkRequest {
        opcode: WrOpcode::Receive,
        len: lengths.try_fold(0, u32::checked_add)?,
        id: None,
    })
}

// SPDX-License-Identifier: GPL-2.0

//! Why a responder rejected its peer's request.
//!
//! Many faults share one NAK. They are told apart by repeating the responder's checks, in its order.

use super::{
    cause::{Cause, Detail, Verdict},
    region::Buffer,
    verbs::{Access, WorkRequest},
    wire::{Nak, Opcode, Operation, Packet},
};

/// The receive that a rejected packet was to go into.
#[derive(Clone, Copy, Debug)]
pub struct Receive {
    pub request: WorkRequest,
    /// The bytes that it could still take.
    pub room: u32,
    /// The scatter entry at which the copying stopped.
    pub buffer: Option<Buffer>,
}

/// A responder that is about to fail, and the request that it rejects.
#[derive(Clone, Copy)]
pub struct Rejection<'a> {
    pub request: Packet<'a>,
    /// It is `None` if the responder fails without sending one.
    pub nak: Option<Nak>,
    /// The path MTU, in bytes.
    pub mtu: u32,
    /// The opcode of the request before this one, if any.
    pub previous: Option<Opcode>,
    /// What the QP lets its peer do.
    pub qp_access: Access,
    /// The QP's `max_dest_rd_atomic` is not 0.
    pub takes_reads: bool,
    /// The memory that the request names, or what is left of the write that it continues.
    pub buffer: Buffer,
    /// What the responder adds to that address, which a zero-based window makes other than 0.
    pub offset: u64,
    pub receive: Option<Receive>,
}

impl Rejection<'_> {
    /// Names the check that the request failed.
    pub(super) fn verdict(&self) -> Verdict {
        match (self.nak, self.receive) {
            (Some(Nak::RemoteAccess), _) => self.buffer.remote_verdict(self.request.access()),
            (Some(Nak::InvalidRequest), _) => self.invalid_request(),
            (Some(Nak::RemoteOperation), Some(receive)) => Verdict {
                request: Some(receive.request),
                ..self.bad_receive(receive)
            },
            (Some(Nak::RemoteOperation), None) => Cause::LocalOperation.into(),
            (Some(Nak::Rnr | Nak::Sequence | Nak::Reserved), _) => Cause::Unknown.into(),
            (None, _) => {
                let invalidates = self.request.opcode.invalidates();
                Verdict::new(
                    Cause::InvalidRequest,
                    invalidates.then_some(Detail::BadInvalidate),
                )
            }
        }
    }

    fn bad_receive(&self, receive: Receive) -> Verdict {
        if self.request.payload_len() > receive.room {
            return Verdict::new(Cause::Length, Detail::RecvTooShort);
        }
        let verdict = receive
            .buffer
            .and_then(|it| it.local_verdict(Access::LOCAL_WRITE));
        verdict.unwrap_or(Cause::LocalOperation.into())
    }

    fn invalid_request(&self) -> Verdict {
        let operation = self.request.opcode.operation();
        let is_atomic = matches!(operation, Operation::Atomic | Operation::AtomicWrite);
        let address = self.buffer.target.address.wrapping_add(self.offset);
        let detail = if !self.request.opcode.may_follow(self.previous) {
            Some(Detail::OutOfOrder)
        } else if !self.qp_access.contains(self.request.access()) {
            Some(Detail::QpAccess)
        } else if (is_atomic || operation == Operation::Read) && !self.takes_reads {
            Some(Detail::TooManyReads)
        } else if !self.request.fits_path(self.mtu) {
            return Verdict::new(
                Cause::Length,
                self.has_other_mtu().then_some(Detail::MtuMismatch),
            );
        } else if !self.fits_message() {
            return Cause::Length.into();
        } else {
            (is_atomic && address % 8 != 0).then_some(Detail::Misaligned)
        };
        Verdict::new(Cause::InvalidRequest, detail)
    }

    /// Whether a packet that does not fit our path MTU would fit one that the peer could have.
    fn has_other_mtu(&self) -> bool {
        [256, 512, 1024, 2048, 4096]
            .into_iter()
            .any(|mtu| self.request.fits_path(mtu))
    }

    /// Whether the packet's size agrees with the length that its message claims.
    fn fits_message(&self) -> bool {
        const MAX_MESSAGE: u32 = 1 << 31;

        let (payload, left) = (self.request.payload_len(), self.buffer.target.len);
        let is_next_piece =
            payload == left.min(self.mtu) && self.request.padding() == payload.wrapping_neg() & 3;
        match self.request.opcode.operation() {
            Operation::Write => left <= MAX_MESSAGE && is_next_piece,
            Operation::AtomicWrite => left == 8 && is_next_piece,
            Operation::Read | Operation::Flush => left <= MAX_MESSAGE,
            _ => true,
        }
    }
}

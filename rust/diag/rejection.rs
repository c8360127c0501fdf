// SPDX-License-Identifier: GPL-2.0

//! Why a responder rejected its peer's request.
//!
//! Many faults share one NAK. They are told apart by repeating the responder's checks.

use super::{
    cause::{Cause, Verdict},
    region::{KeyFault, Region},
    wire::{Nak, Opcode, Operation, Packet, Place, Target},
};

/// The receive that a rejected packet was to go into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receive {
    /// The bytes that it could still take.
    pub(crate) room: u32,
    pub(crate) bad_buffer: bool,
}

/// A responder that is about to fail, and the request that it rejects.
#[derive(Clone, Copy)]
pub(crate) struct Rejection<'a> {
    pub(crate) request: Packet<'a>,
    /// It is `None` if the responder fails without sending one.
    pub(crate) nak: Option<Nak>,
    /// The path MTU, in bytes.
    pub(crate) mtu: u32,
    /// The opcode of the request before this one, if any.
    pub(crate) previous: Option<Opcode>,
    /// The memory that the request names, or what is left of the write that it continues.
    pub(crate) target: Target,
    /// What the key of `target` leads to.
    pub(crate) region: Option<Region>,
    pub(crate) receive: Option<Receive>,
}

impl Rejection<'_> {
    /// Names the check that the request failed.
    pub(super) fn verdict(&self) -> Verdict {
        Verdict {
            cause: self.cause(),
            remote_target: (self.nak == Some(Nak::RemoteAccess)).then_some(self.target),
        }
    }

    fn cause(&self) -> Cause {
        match (self.nak, self.receive) {
            (Some(Nak::RemoteAccess), _) => {
                match KeyFault::of(self.region, self.target, self.request.access()) {
                    Some(KeyFault::Unknown) => Cause::RkeyUnknown,
                    Some(KeyFault::Rights) => Cause::RkeyRights,
                    Some(KeyFault::Range) => Cause::RkeyRange,
                    None => Cause::Unknown,
                }
            }
            (Some(Nak::InvalidRequest), _) if self.is_in_order() && !self.has_right_size() => {
                Cause::Length
            }
            (Some(Nak::InvalidRequest) | None, _) => Cause::InvalidRequest,
            (Some(Nak::RemoteOperation), Some(receive))
                if self.request.payload_len() > receive.room =>
            {
                Cause::Length
            }
            (Some(Nak::RemoteOperation), Some(receive)) if receive.bad_buffer => {
                Cause::LocalProtection
            }
            (Some(Nak::RemoteOperation), _) => Cause::LocalOperation,
            (Some(Nak::Rnr | Nak::Sequence | Nak::Reserved), _) => Cause::Unknown,
        }
    }

    fn is_in_order(&self) -> bool {
        let open = self
            .previous
            .filter(|opcode| matches!(opcode.place(), Place::First | Place::Middle));
        let opcode = self.request.opcode;
        match opcode.place() {
            Place::First | Place::Only => open.is_none(),
            Place::Middle | Place::Last => {
                open.is_some_and(|open| open.operation() == opcode.operation())
            }
        }
    }

    fn has_right_size(&self) -> bool {
        const MAX_MESSAGE: u32 = 1 << 31;

        let (opcode, payload, left) = (
            self.request.opcode,
            self.request.payload_len(),
            self.target.len,
        );
        let fits_path = match opcode.place() {
            Place::First | Place::Middle => payload == self.mtu,
            Place::Last => (1..=self.mtu).contains(&payload),
            Place::Only => payload <= self.mtu,
        };
        let fits_message = || {
            left <= MAX_MESSAGE
                && payload == left.min(self.mtu)
                && self.request.padding() == payload.wrapping_neg() & 3
        };
        match opcode.operation() {
            Operation::Send => fits_path,
            Operation::Write => fits_path && fits_message(),
            Operation::AtomicWrite => left == 8 && fits_message(),
            Operation::Read | Operation::Flush => left <= MAX_MESSAGE,
            _ => true,
        }
    }
}

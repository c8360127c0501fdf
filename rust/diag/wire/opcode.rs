// SPDX-License-Identifier: GPL-2.0

//! What follows from the opcode of a packet.

use crate::diag::verbs::QpType;

/// The bytes in a base transport header.
pub(super) const BTH: usize = 12;

/// What a packet asks for or answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Send,
    Write,
    Read,
    Atomic,
    AtomicWrite,
    Flush,
    ReadResponse,
    Acknowledge,
    AtomicAcknowledge,
    Reserved,
}

/// A packet's place in its message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    First,
    Middle,
    Last,
    Only,
}

/// The opcode of a base transport header.
#[derive(Clone, Copy, Debug)]
pub struct Opcode(pub u8);

impl Opcode {
    fn low(self) -> u8 {
        self.0 & 0x1f
    }

    /// Whether it belongs to RC.
    pub fn is_reliable(self) -> bool {
        self.0 >> 5 == 0
    }

    /// Whether it is one of RC's sends or writes, leaving out the sends that invalidate a key.
    pub fn is_reliable_send_or_write(self) -> bool {
        self.0 <= 0x0b
    }

    /// Whether it belongs to UD.
    pub fn is_datagram(self) -> bool {
        self.0 >> 5 == 3
    }

    /// Whether it belongs to this transport.
    pub fn is_for(self, transport: QpType) -> bool {
        match transport {
            QpType::Rc => self.is_reliable(),
            QpType::Uc => self.0 >> 5 == 1,
            _ => transport.is_datagram() && self.is_datagram(),
        }
    }

    /// Whether it is a send that invalidates a key.
    pub fn invalidates(self) -> bool {
        matches!(self.low(), 0x16 | 0x17)
    }

    /// Whether the responder takes a new receive for it: at the start of a send, or at the end of a
    /// write with immediate data.
    pub fn takes_receive(self) -> bool {
        matches!(self.low(), 0x00 | 0x04 | 0x05 | 0x17 | 0x09 | 0x0b)
    }

    /// Whether it is the first packet of a request.
    pub fn starts_message(self) -> bool {
        matches!(self.place(), Place::First | Place::Only)
    }

    /// Whether it is the last packet of a request.
    pub fn ends_message(self) -> bool {
        matches!(self.place(), Place::Last | Place::Only)
    }

    /// Whether a request with this opcode may come after one with `previous`.
    pub fn may_follow(self, previous: Option<Self>) -> bool {
        let open = previous.filter(|previous| !previous.ends_message());
        match open {
            Some(open) => !self.starts_message() && open.operation() == self.operation(),
            None => self.starts_message(),
        }
    }

    /// What the packet does, whatever its transport.
    pub fn operation(self) -> Operation {
        match self.low() {
            0x00..=0x05 | 0x16 | 0x17 => Operation::Send,
            0x06..=0x0b => Operation::Write,
            0x0c => Operation::Read,
            0x0d..=0x10 => Operation::ReadResponse,
            0x11 => Operation::Acknowledge,
            0x12 => Operation::AtomicAcknowledge,
            0x13 | 0x14 => Operation::Atomic,
            0x1c => Operation::Flush,
            0x1d => Operation::AtomicWrite,
            _ => Operation::Reserved,
        }
    }

    /// Whether a responder sends it.
    pub fn is_response(self) -> bool {
        matches!(self.low(), 0x0d..=0x12)
    }

    /// A request's place in its message.
    pub(super) fn place(self) -> Place {
        match self.low() {
            0x00 | 0x06 => Place::First,
            0x01 | 0x07 => Place::Middle,
            0x02 | 0x03 | 0x08 | 0x09 | 0x16 => Place::Last,
            _ => Place::Only,
        }
    }

    /// The bytes in all of its headers.
    pub(super) fn headers(self) -> u32 {
        let extended = match self.low() {
            0x03 | 0x05 | 0x09 | 0x0d | 0x0f | 0x10 | 0x11 | 0x16 | 0x17 => 4,
            0x12 => 12,
            0x06 | 0x0a | 0x0c | 0x1d => 16,
            0x0b | 0x1c => 20,
            0x13 | 0x14 => 28,
            _ => 0,
        };
        BTH as u32 + extended + if self.is_datagram() { 8 } else { 0 }
    }
}

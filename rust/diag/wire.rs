// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transport headers, as far as diagnosis needs them.

use super::{
    verbs::Access,
    words::{words, Word},
};

/// A packet sequence number: 24 bits on a circle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Psn(u32);

impl Psn {
    /// Keeps the 24 bits of `raw` that a PSN has.
    pub(crate) fn new(raw: u32) -> Self {
        Self(raw & 0xff_ffff)
    }

    /// The PSN as a number below 2^24.
    pub(crate) fn get(self) -> u32 {
        self.0
    }

    /// The PSN that many packets later.
    pub(crate) fn plus(self, packets: u32) -> Self {
        Self::new(self.0.wrapping_add(packets))
    }

    /// Whether `other` is ahead, by no more than half the circle.
    pub(crate) fn is_before(self, other: Self) -> bool {
        ((self.0.wrapping_sub(other.0) << 8) as i32) < 0
    }
}

words! {
    /// The kind of a negative acknowledgement. The first four have their numbers on the wire.
    enum Nak: ("", None);
    Sequence = 0 "seq",
    InvalidRequest = 1 "invalid_request",
    RemoteAccess = 2 "remote_access",
    RemoteOperation = 3 "remote_operation",
    Rnr = 32 "rnr",
    Reserved = 33 "reserved",
}

impl Nak {
    /// Decodes a syndrome, which gives `None` for a positive acknowledgement.
    #[inline(always)]
    pub(crate) fn of(syndrome: u8) -> Option<Self> {
        match syndrome >> 5 {
            0 => None,
            1 => Some(Self::Rnr),
            3 => Some(Self::from_number((syndrome & 0x1f).into()).unwrap_or(Self::Reserved)),
            _ => Some(Self::Reserved),
        }
    }
}

/// What a packet asks for or answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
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
pub(crate) enum Place {
    First,
    Middle,
    Last,
    Only,
}

/// The opcode of a base transport header.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opcode(pub(crate) u8);

impl Opcode {
    fn low(self) -> u8 {
        self.0 & 0x1f
    }

    /// Whether it belongs to RC.
    pub(crate) fn is_reliable(self) -> bool {
        self.0 >> 5 == 0
    }

    /// Whether it is one of RC's sends or writes, leaving out the sends that invalidate a key.
    pub(crate) fn is_reliable_send_or_write(self) -> bool {
        self.0 <= 0x0b
    }

    fn is_datagram(self) -> bool {
        self.0 >> 5 == 3
    }

    /// What the packet does, whatever its transport.
    pub(crate) fn operation(self) -> Operation {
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
    pub(crate) fn is_response(self) -> bool {
        matches!(self.low(), 0x0d..=0x12)
    }

    /// A request's place in its message.
    pub(crate) fn place(self) -> Place {
        match self.low() {
            0x00 | 0x06 => Place::First,
            0x01 | 0x07 => Place::Middle,
            0x02 | 0x03 | 0x08 | 0x09 | 0x16 => Place::Last,
            _ => Place::Only,
        }
    }

    /// The bytes in all the headers of a request.
    fn headers(self) -> u32 {
        let extended = match self.low() {
            0x03 | 0x05 | 0x09 | 0x16 | 0x17 => 4,
            0x06 | 0x0a | 0x0c | 0x1d => 16,
            0x0b | 0x1c => 20,
            0x13 | 0x14 => 28,
            _ => 0,
        };
        BTH as u32 + extended + if self.is_datagram() { 8 } else { 0 }
    }
}

const BTH: usize = 12;
const ICRC: u32 = 4;

/// The memory that a request names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Target {
    pub(crate) key: u32,
    pub(crate) address: u64,
    pub(crate) len: u32,
}

/// A packet, whose bytes may be anything.
#[derive(Clone, Copy)]
pub(crate) struct Packet<'a> {
    pub(crate) opcode: Opcode,
    pub(crate) psn: Psn,
    /// The bytes from the base header up to the checksum.
    pub(crate) bytes: &'a [u8],
}

impl Packet<'_> {
    fn field<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.bytes.get(offset..)?.first_chunk().copied()
    }

    /// Whether it is RC's positive acknowledgement, and nothing more.
    #[inline(always)]
    pub(crate) fn is_ack(&self) -> bool {
        self.opcode.0 == 0x11
            && self
                .field(BTH)
                .is_some_and(|[syndrome]| Nak::of(syndrome).is_none())
    }

    /// The kind of NAK that it is, if it is one.
    pub(crate) fn nak(&self) -> Option<Nak> {
        if self.opcode.operation() != Operation::Acknowledge {
            return None;
        }
        self.field(BTH).and_then(|[syndrome]| Nak::of(syndrome))
    }

    /// The bytes that fill the payload up to a whole word.
    pub(crate) fn padding(&self) -> u32 {
        self.field(1)
            .map_or(0, |[flags]| u32::from((flags >> 4) & 3))
    }

    /// The bytes of data in a request.
    pub(crate) fn payload_len(&self) -> u32 {
        (self.bytes.len() as u32).saturating_sub(self.opcode.headers() + self.padding())
    }

    /// The memory that a request names. A send and the later packets of a write name none.
    #[inline(always)]
    pub(crate) fn target(&self) -> Option<Target> {
        let operation = self.opcode.operation();
        let start = match (operation, self.opcode.place()) {
            (Operation::Write, Place::First | Place::Only) => BTH,
            (Operation::Read | Operation::Atomic | Operation::AtomicWrite, _) => BTH,
            (Operation::Flush, _) => BTH + 4,
            _ => return None,
        };
        Some(Target {
            address: u64::from_be_bytes(self.field(start)?),
            key: u32::from_be_bytes(self.field(start + 8)?),
            len: match operation {
                Operation::Atomic => 8,
                _ => u32::from_be_bytes(self.field(start + 12)?),
            },
        })
    }

    /// The rights that a request needs of its target.
    pub(crate) fn access(&self) -> Access {
        match self.opcode.operation() {
            Operation::Write | Operation::AtomicWrite => Access::REMOTE_WRITE,
            Operation::Read => Access::REMOTE_READ,
            Operation::Atomic => Access::REMOTE_ATOMIC,
            Operation::Flush => self
                .field(BTH + 3)
                .map_or(Access::NONE, |[placement]| Access::to_flush(placement)),
            _ => Access::NONE,
        }
    }

    /// The PSN after those that a request takes. A read takes one for each packet of its answer.
    #[inline(always)]
    pub(crate) fn next_psn(&self, mtu: impl FnOnce() -> u32) -> Psn {
        if self.opcode.operation() != Operation::Read {
            return self.psn.plus(1);
        }
        let len = self.target().map_or(0, |read| read.len);
        self.psn.plus(len.saturating_sub(1) / mtu().max(1)).plus(1)
    }

    /// The length of [`Packet::bytes`], given that of the UDP payload.
    pub(crate) fn without_checksum(len: u32) -> usize {
        len.saturating_sub(ICRC) as usize
    }
}

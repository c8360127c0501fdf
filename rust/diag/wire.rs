// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transport headers, as far as diagnosis needs them.

use core::net::Ipv4Addr;

use super::{
    column::Gid,
    verbs::{Access, QpType},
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

    /// How many packets lie from `earlier` up to this one.
    pub(crate) fn since(self, earlier: Self) -> u32 {
        Self::new(self.0.wrapping_sub(earlier.0)).0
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

    /// Whether it belongs to UD.
    pub(crate) fn is_datagram(self) -> bool {
        self.0 >> 5 == 3
    }

    /// Whether it belongs to this transport.
    pub(crate) fn is_for(self, transport: QpType) -> bool {
        match transport {
            QpType::Rc => self.is_reliable(),
            QpType::Uc => self.0 >> 5 == 1,
            _ => transport.is_datagram() && self.is_datagram(),
        }
    }

    /// Whether it is a send that invalidates a key.
    pub(crate) fn invalidates(self) -> bool {
        matches!(self.low(), 0x16 | 0x17)
    }

    /// Whether the responder takes a new receive for it: at the start of a send, or at the end of a
    /// write with immediate data.
    pub(crate) fn takes_receive(self) -> bool {
        matches!(self.low(), 0x00 | 0x04 | 0x05 | 0x17 | 0x09 | 0x0b)
    }

    /// Whether it is the first packet of a request.
    pub(crate) fn starts_message(self) -> bool {
        matches!(self.place(), Place::First | Place::Only)
    }

    /// Whether it is the last packet of a request.
    pub(crate) fn ends_message(self) -> bool {
        matches!(self.place(), Place::Last | Place::Only)
    }

    /// Whether a request with this opcode may come after one with `previous`.
    pub(crate) fn may_follow(self, previous: Option<Self>) -> bool {
        let open = previous.filter(|previous| !previous.ends_message());
        match open {
            Some(open) => !self.starts_message() && open.operation() == self.operation(),
            None => self.starts_message(),
        }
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

    /// The bytes in all of its headers.
    fn headers(self) -> u32 {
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

const BTH: usize = 12;
const ICRC: u32 = 4;

/// The destination QPN of a packet for a multicast group.
pub(crate) const MULTICAST_QPN: u32 = 0xff_ffff;

/// The source and the destination in an IPv4 or IPv6 header.
pub(crate) fn ip_addresses(header: &[u8]) -> Option<(Gid, Gid)> {
    let v4 = |at: usize| Some(Ipv4Addr::from(*header.get(at..)?.first_chunk::<4>()?).into());
    let v6 = |at: usize| Some(Gid(*header.get(at..)?.first_chunk()?));
    match header.first()? >> 4 {
        4 => v4(12).zip(v4(16)),
        _ => v6(8).zip(v6(24)),
    }
}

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

impl<'a> Packet<'a> {
    /// Takes the opcode and the PSN from the bytes. What is cut off counts as 0.
    pub(crate) fn parse(bytes: &'a [u8]) -> Self {
        let mut packet = Self {
            opcode: Opcode(bytes.first().copied().unwrap_or(0)),
            psn: Psn::default(),
            bytes,
        };
        packet.psn = Psn::new(packet.word(8).unwrap_or(0));
        packet
    }

    fn word(&self, offset: usize) -> Option<u32> {
        self.field(offset).map(u32::from_be_bytes)
    }

    /// The QPN that it is sent to, unless it is too short to have one.
    pub(crate) fn dest_qpn(&self) -> Option<u32> {
        self.word(8).and(self.word(4)).map(|word| word & 0xff_ffff)
    }

    /// The QPN that it comes from, which only a datagram has.
    pub(crate) fn source_qpn(&self) -> Option<u32> {
        let word = self.word(BTH + 4).filter(|_| self.opcode.is_datagram())?;
        Some(word & 0xff_ffff)
    }

    /// Its Q_Key, which only a datagram has.
    pub(crate) fn qkey(&self) -> Option<u32> {
        self.word(BTH).filter(|_| self.opcode.is_datagram())
    }

    /// Whether it is for the one partition that RoCE has, as a full or a limited member.
    pub(crate) fn has_default_pkey(&self) -> bool {
        self.word(0).is_some_and(|word| word & 0x7fff == 0x7fff)
    }

    /// Whether it has version 0 of the headers, and is long enough for those of its opcode.
    pub(crate) fn has_whole_headers(&self) -> bool {
        self.field(1).is_some_and(|[flags]| flags & 0xf == 0)
            && self.bytes.len() >= (self.opcode.headers() + self.padding()) as usize
    }

    /// Whether the peer is to answer this request packet.
    pub(crate) fn wants_answer(&self) -> bool {
        self.field(8).is_some_and(|[flags]| flags & 0x80 != 0)
    }

    /// Whether a send or a write is cut to this path MTU. Any other request fits every path.
    pub(crate) fn fits_path(&self, mtu: u32) -> bool {
        let payload = self.payload_len();
        match (self.opcode.operation(), self.opcode.place()) {
            (Operation::Send | Operation::Write, Place::First | Place::Middle) => payload == mtu,
            (Operation::Send | Operation::Write, Place::Last) => (1..=mtu).contains(&payload),
            (Operation::Send | Operation::Write, Place::Only) => payload <= mtu,
            _ => true,
        }
    }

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

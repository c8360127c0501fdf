// SPDX-License-Identifier: GPL-2.0

//! Reading the fields of a packet that no one has checked.

use core::net::Ipv4Addr;

use super::{
    opcode::{Opcode, Operation, Place, BTH},
    psn::Psn,
};
use crate::diag::{
    column::Gid,
    verbs::Access,
    words::{words, Word},
};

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
    pub fn of(syndrome: u8) -> Option<Self> {
        match syndrome >> 5 {
            0 => None,
            1 => Some(Self::Rnr),
            3 => Some(Self::from_number((syndrome & 0x1f).into()).unwrap_or(Self::Reserved)),
            _ => Some(Self::Reserved),
        }
    }
}

const ICRC: u32 = 4;

/// The destination QPN of a packet for a multicast group.
pub const MULTICAST_QPN: u32 = 0xff_ffff;

/// The source and the destination in an IPv4 or IPv6 header.
pub fn ip_addresses(header: &[u8]) -> Option<(Gid, Gid)> {
    let v4 = |at: usize| Some(Ipv4Addr::from(*header.get(at..)?.first_chunk::<4>()?).into());
    let v6 = |at: usize| Some(Gid(*header.get(at..)?.first_chunk()?));
    match header.first()? >> 4 {
        4 => v4(12).zip(v4(16)),
        _ => v6(8).zip(v6(24)),
    }
}

/// The memory that a request names.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Target {
    pub key: u32,
    pub address: u64,
    pub len: u32,
}

/// A packet, whose bytes may be anything.
#[derive(Clone, Copy)]
pub struct Packet<'a> {
    pub opcode: Opcode,
    pub psn: Psn,
    /// The bytes from the base header up to the checksum.
    pub bytes: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Takes the opcode and the PSN from the bytes. What is cut off counts as 0.
    pub fn parse(bytes: &'a [u8]) -> Self {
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
    pub fn dest_qpn(&self) -> Option<u32> {
        self.word(8).and(self.word(4)).map(|word| word & 0xff_ffff)
    }

    /// The QPN that it comes from, which only a datagram has.
    pub fn source_qpn(&self) -> Option<u32> {
        let word = self.word(BTH + 4).filter(|_| self.opcode.is_datagram())?;
        Some(word & 0xff_ffff)
    }

    /// Its Q_Key, which only a datagram has.
    pub fn qkey(&self) -> Option<u32> {
        self.word(BTH).filter(|_| self.opcode.is_datagram())
    }

    /// Whether it is for the one partition that RoCE has, as a full or a limited member.
    pub fn has_default_pkey(&self) -> bool {
        self.word(0).is_some_and(|word| word & 0x7fff == 0x7fff)
    }

    /// Whether it has version 0 of the headers, and is long enough for those of its opcode.
    pub fn has_whole_headers(&self) -> bool {
        self.field(1).is_some_and(|[flags]| flags & 0xf == 0)
            && self.bytes.len() >= (self.opcode.headers() + self.padding()) as usize
    }

    /// Whether the peer is to answer this request packet.
    pub fn wants_answer(&self) -> bool {
        self.field(8).is_some_and(|[flags]| flags & 0x80 != 0)
    }

    /// Whether a send or a write is cut to this path MTU. Any other request fits every path.
    pub fn fits_path(&self, mtu: u32) -> bool {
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
    pub fn is_ack(&self) -> bool {
        self.opcode.0 == 0x11
            && self
                .field(BTH)
                .is_some_and(|[syndrome]| Nak::of(syndrome).is_none())
    }

    /// The kind of NAK that it is, if it is one.
    pub fn nak(&self) -> Option<Nak> {
        if self.opcode.operation() != Operation::Acknowledge {
            return None;
        }
        self.field(BTH).and_then(|[syndrome]| Nak::of(syndrome))
    }

    /// The bytes that fill the payload up to a whole word.
    pub fn padding(&self) -> u32 {
        self.field(1)
            .map_or(0, |[flags]| u32::from((flags >> 4) & 3))
    }

    /// The bytes of data in a request.
    pub fn payload_len(&self) -> u32 {
        (self.bytes.len() as u32).saturating_sub(self.opcode.headers() + self.padding())
    }

    /// The memory that a request names. A send and the later packets of a write name none.
    #[inline(always)]
    pub fn target(&self) -> Option<Target> {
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
    pub fn access(&self) -> Access {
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
    pub fn next_psn(&self, mtu: impl FnOnce() -> u32) -> Psn {
        if self.opcode.operation() != Operation::Read {
            return self.psn.plus(1);
        }
        let len = self.target().map_or(0, |read| read.len);
        self.psn.plus(len.saturating_sub(1) / mtu().max(1)).plus(1)
    }

    /// The length of [`Packet::bytes`], given that of the UDP payload.
    pub fn without_checksum(len: u32) -> usize {
        len.saturating_sub(ICRC) as usize
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The states, statuses and rights of the verbs ABI, which are the same on every device.

use core::ops::BitOr;

use super::words::words;

words! {
    /// The transport of a QP.
    enum QpType: ("ib_qp_type", None);
    Smi = 0 "SMI",
    Gsi = 1 "GSI",
    Rc = 2 "RC",
    Uc = 3 "UC",
    Ud = 4 "UD",
    RawPacket = 8 "RAW_PACKET",
    XrcInitiator = 9 "XRC_INI",
    XrcTarget = 10 "XRC_TGT",
    Driver = 255 "DRIVER",
}

impl QpType {
    /// Whether each request names its own destination, so that the QP has no single peer.
    pub fn is_datagram(self) -> bool {
        matches!(self, Self::Smi | Self::Gsi | Self::Ud)
    }

    /// Whether it is either end of XRC.
    pub fn is_xrc(self) -> bool {
        matches!(self, Self::XrcInitiator | Self::XrcTarget)
    }
}

words! {
    /// The state of a QP. The order is the one in which a QP is brought up.
    enum QpState: ("ib_qp_state", None);
    Reset = 0 "RESET",
    Init = 1 "INIT",
    ReadyToReceive = 2 "RTR",
    ReadyToSend = 3 "RTS",
    Draining = 4 "SQD",
    SendError = 5 "SQE",
    Error = 6 "ERR",
}

words! {
    /// What a work request asks for. The numbers are those of `enum ib_wr_opcode`, but for `RECV`.
    enum WrOpcode: ("rdma_dfx_wr_opcode", Some("RDMA_DFX_WR_"));
    Write = 0 "RDMA_WRITE",
    WriteWithImmediate = 1 "RDMA_WRITE_WITH_IMM",
    Send = 2 "SEND",
    SendWithImmediate = 3 "SEND_WITH_IMM",
    Read = 4 "RDMA_READ",
    CompareAndSwap = 5 "ATOMIC_CMP_AND_SWP",
    FetchAndAdd = 6 "ATOMIC_FETCH_AND_ADD",
    LocalInvalidate = 7 "LOCAL_INV",
    BindWindow = 8 "BIND_MW",
    SendWithInvalidate = 9 "SEND_WITH_INV",
    ReadWithInvalidate = 11 "RDMA_READ_WITH_INV",
    Flush = 14 "FLUSH",
    AtomicWrite = 15 "ATOMIC_WRITE",
    RegisterMr = 32 "REG_MR",
    Receive = 128 "RECV",
}

/// A work request, as its owner would recognise it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkRequest {
    pub opcode: WrOpcode,
    /// The bytes in its scatter list.
    pub len: u32,
    /// Its `wr_id`, if the ring has it. That of a kernel QP is a kernel address, never to be shown.
    pub id: Option<u64>,
}

words! {
    /// Whether an MR can be used.
    enum MrStatus: ("rdma_dfx_mr_status", Some("RDMA_DFX_MR_"));
    Invalid = 0 "invalid",
    /// It is a fast-registration MR between two uses.
    Free = 1 "free",
    Valid = 2 "valid",
}

/// The status of a completion. One from a ring that an application can write may be any number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const LOCAL_OPERATION: Self = Self(2);
    pub const LOCAL_PROTECTION: Self = Self(4);
    pub const FLUSHED: Self = Self(5);
    pub const WINDOW_BIND: Self = Self(6);
    pub const REMOTE_INVALID_REQUEST: Self = Self(9);
    pub const REMOTE_ACCESS: Self = Self(10);
    pub const REMOTE_OPERATION: Self = Self(11);
    pub const RETRY_EXCEEDED: Self = Self(12);
    pub const RNR_RETRY_EXCEEDED: Self = Self(13);
    pub const FATAL: Self = Self(19);
}

/// The access flags of an MR, a memory window or a QP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access(pub u32);

impl Access {
    pub const NONE: Self = Self(0);
    pub const LOCAL_WRITE: Self = Self(1 << 0);
    pub const REMOTE_WRITE: Self = Self(1 << 1);
    pub const REMOTE_READ: Self = Self(1 << 2);
    pub const REMOTE_ATOMIC: Self = Self(1 << 3);
    pub const WINDOW_BIND: Self = Self(1 << 4);
    pub const ZERO_BASED: Self = Self(1 << 5);
    pub const ON_DEMAND: Self = Self(1 << 6);

    /// The flags that an MR shows as attributes of their own.
    pub const ATTRIBUTES: [(&'static str, Self); 5] = [
        ("lw_en", Self::LOCAL_WRITE),
        ("rr_en", Self::REMOTE_READ),
        ("rw_en", Self::REMOTE_WRITE),
        ("atomic_en", Self::REMOTE_ATOMIC),
        ("odp", Self::ON_DEMAND),
    ];

    /// The rights that a flush needs, given the two bits of its placement type.
    pub fn to_flush(placement: u8) -> Self {
        Self(u32::from(placement & 3) << 8)
    }

    /// Whether it has every flag of `other`.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether the core takes them for an MR. A peer may write only what the device itself may.
    pub fn suits_an_mr(self) -> bool {
        /// The second run of bits is for hints, which a device may ignore.
        const KNOWN: Access = Access(0x3ff | (0x3ff << 20));

        let peer_writes = self.0 & (Self::REMOTE_WRITE | Self::REMOTE_ATOMIC).0 != 0;
        KNOWN.contains(self) && (self.contains(Self::LOCAL_WRITE) || !peer_writes)
    }

    /// Whether the pages of an MR with these flags are pinned for writing.
    pub fn needs_writable_pages(self) -> bool {
        let writing = Self::LOCAL_WRITE | Self::REMOTE_WRITE | Self::REMOTE_ATOMIC;
        self.0 & (writing | Self::WINDOW_BIND).0 != 0
    }
}

impl BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Where the hardware keeps each value in its contexts and rings, as in `hns_roce_hw_v2.h`.
//!
//! hip08 and hip09 agree on all of it, except where a table is named after a chip.

/// A run of up to 64 bits. A context is one long little-endian number.
#[derive(Clone, Copy)]
pub struct Bits {
    high: usize,
    low: usize,
}

const fn bits(high: usize, low: usize) -> Bits {
    Bits { high, low }
}

const fn bit(position: usize) -> Bits {
    bits(position, position)
}

impl Bits {
    /// The field's value in a context.
    pub(super) fn of(self, context: &[u8]) -> u64 {
        (self.low..=self.high).rev().fold(0, |value, position| {
            let byte = context.get(position / 8).copied().unwrap_or(0);
            (value << 1) | u64::from((byte >> (position % 8)) & 1)
        })
    }

    /// Reduces `value` modulo the field's range.
    pub(super) fn wrap(self, value: u64) -> u64 {
        value & (u64::MAX >> (63 - (self.high - self.low)))
    }
}

/// Fields that are shown as they are, each with its attribute's name.
pub type Table = &'static [(&'static str, Bits)];

/// Where a queue's indices are. They wrap at their field's width, not at the ring's size.
pub struct Indices {
    pub(super) producer: Bits,
    pub(super) consumer: Bits,
    pub(super) shift: Bits,
}

/// The QP context.
#[rustfmt::skip]
pub(super) mod qpc {
    use super::{bit, bits, Bits, Indices, Table};

    pub const STATE: Bits = bits(479, 477);
    pub const STATE_RESET: u64 = 0;
    pub const STATE_INIT: u64 = 1;
    pub const STATE_RTR: u64 = 2;
    pub const STATE_SQE: u64 = 5;
    pub const STATE_ERR: u64 = 6;
    /// The error flags of the requester and the responder, for sending and receiving.
    pub const ERROR_FLAGS: Bits = bits(443, 440);

    pub const MTU: Bits = bits(191, 188);
    pub const ACK_TIMEOUT: Bits = bits(223, 219);
    /// hip08's clock is 2^10 times as fast, so the driver adds this.
    pub const ACK_TIMEOUT_BIAS_HIP08: u64 = 10;
    /// The peer's GID starts at this byte, in network order.
    pub const DGID_OFFSET: usize = 28;
    pub const SRQN: Bits = bits(599, 576);
    pub const SRQ_EN: Bits = bit(600);
    pub const RX_CQN: Bits = bits(631, 608);
    pub const TX_CQN: Bits = bits(2007, 1984);
    /// The page of the send ring that is in use. It is a DMA address, and never shown.
    pub const SQ_PAGE: Bits = bits(1331, 1280);

    pub const SQ: Indices =
        Indices { producer: bits(1263, 1248), consumer: bits(1279, 1264), shift: bits(139, 136) };
    pub const RQ: Indices =
        Indices { producer: bits(655, 640), consumer: bits(671, 656), shift: bits(143, 140) };

    pub const COMMON: Table = &[
        ("srq_en",        SRQ_EN),
        ("chk_flg",       bits(1692, 1691)),
        ("err_type",      bits(2015, 2009)),
    ];

    pub const SEND_RING: Table = &[
        ("sq_pi",         SQ.producer),
        ("sq_ci",         SQ.consumer),
        ("sq_shift",      SQ.shift),
        ("sq_maxidx",     bits(1583, 1568)),
        ("flush_idx",     bits(2047, 2032)),
        ("sq_db_doing",   bit(475)),
        ("sq_tx_err",     bit(440)),
        ("sq_rx_err",     bit(441)),
        ("sq_rty_tx_err", bit(1981)),
    ];

    pub const RECEIVE_RING: Table = &[
        ("rq_pi",         RQ.producer),
        ("rq_ci",         RQ.consumer),
        ("rq_shift",      RQ.shift),
        ("rq_cqeidx",     bits(2031, 2016)),
        ("rq_db_doing",   bit(476)),
    ];

    /// These belong to the responder, which a QP on an SRQ has too.
    pub const RESPONDER: Table = &[
        ("rq_tx_err",     bit(442)),
        ("rq_rx_err",     bit(443)),
        ("rq_rty_tx_err", bit(607)),
    ];

    pub const PATH: Table = &[
        ("mtu",           MTU),
        ("vid",           bits(187, 176)),
        ("resp_psn",      bits(863, 840)),
    ];

    pub const SOURCE_HIP08: Table = &[
        ("sgid_idx",      bits(151, 144)),
        ("mac_idx",       bits(159, 152)),
    ];

    /// One table holds GID, MAC and VLAN, and the driver indexes it like the port's GIDs.
    pub const SOURCE_HIP09: Table = &[
        ("sgid_idx",      bits(159, 144)),
        ("gmv_idx",       bits(159, 144)),
    ];

    pub const REQUESTER: Table = &[
        ("req_psn",       bits(1375, 1352)),
    ];

    pub const RETRIES: Table = &[
        ("unacked_psn",   bits(1943, 1920)),
        ("retry_cnt",     bits(1695, 1693)),
        ("rnr_cnt",       bits(1949, 1947)),
    ];

    #[cfg(not(MODULE))]
    pub const RETRY_LIMITS: Table = &[
        ("retry_limit",   bits(1690, 1688)),
        ("rnr_limit",     bits(1946, 1944)),
    ];
}

/// An entry of the memory protection table.
#[rustfmt::skip]
pub(super) mod mpt {
    use super::{bit, bits, Bits, Table};

    pub const STATE: Bits = bits(1, 0);
    pub const STATE_VALID: u64 = 1;
    pub const STATE_FREE: u64 = 2;

    pub const LENGTH: Bits = bits(191, 128);
    pub const LKEY: Bits = bits(223, 192);
    pub const IOVA: Bits = bits(287, 224);
    pub const PAGES: Bits = bits(319, 288);

    pub const COMMON: Table = &[
        ("ra",           bit(32)),
        ("ri",           bit(33)),
        ("li",           bit(34)),
        ("pbl_buf_pgsz", bits(511, 508)),
    ];

    pub const RIGHTS: Table = &[
        ("atomic_en",    bit(36)),
        ("rr_en",        bit(37)),
        ("rw_en",        bit(38)),
        ("lw_en",        bit(39)),
    ];
}

/// The CQ context.
#[rustfmt::skip]
pub(super) mod cqc {
    use super::{bits, Indices, Table};

    pub const RING: Indices =
        Indices { producer: bits(215, 192), consumer: bits(247, 224), shift: bits(12, 8) };

    pub const FIELDS: Table = &[
        ("cqn",   bits(55, 32)),
        ("cq_pi", RING.producer),
        ("cq_ci", RING.consumer),
    ];
}

/// The SRQ context.
#[rustfmt::skip]
pub(super) mod srqc {
    use super::{bits, Indices, Table};

    pub const RING: Indices =
        Indices { producer: bits(111, 96), consumer: bits(127, 112), shift: bits(7, 4) };

    pub const FIELDS: Table = &[
        ("srq_pi",    RING.producer),
        ("srq_ci",    RING.consumer),
        ("srq_limit", bits(47, 32)),
    ];
}

/// A completion.
pub(super) mod cqe {
    use super::{bit, bits, Bits};

    pub const IS_RECEIVE: Bits = bit(6);
    pub const OWNER: Bits = bit(7);
    pub const STATUS: Bits = bits(15, 8);
    pub const INDEX: Bits = bits(31, 16);
    pub const QPN: Bits = bits(119, 96);
    pub const SUB_STATUS: Bits = bits(127, 120);
}

/// A request of a send ring, and a scatter entry of a receive.
pub(super) mod wqe {
    use super::{bit, bits, Bits};

    pub const OPCODE: Bits = bits(4, 0);
    pub const IS_INLINE: Bits = bit(12);
    pub const LENGTH: Bits = bits(63, 32);
    /// libhns may keep the data of an inline datagram in the rest of that word.
    pub const INLINE_LENGTH: Bits = bits(47, 32);

    pub const ENTRY_SIZE: usize = 16;
    pub const ENTRY_LENGTH: Bits = bits(30, 0);
}

/// An asynchronous event.
pub(super) mod aeqe {
    use super::{bits, Bits};

    pub const TYPE: Bits = bits(7, 0);
    pub const SUB_TYPE: Bits = bits(15, 8);
    pub const QUEUE: Bits = bits(55, 32);
}

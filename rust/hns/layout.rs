// SPDX-License-Identifier: GPL-2.0

//! Where the hardware keeps each value in its contexts, as in `hns_roce_hw_v2.h`.
//!
//! hip08 and hip09 agree on all of it, except where a table is named after a chip.

use core::ffi::CStr;

/// A run of up to 64 bits. A context is one long little-endian number.
#[derive(Clone, Copy)]
pub(crate) struct Bits {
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
    pub(crate) fn of(self, context: &[u8]) -> u64 {
        (self.low..=self.high).rev().fold(0, |value, position| {
            let byte = context.get(position / 8).copied().unwrap_or(0);
            (value << 1) | u64::from((byte >> (position % 8)) & 1)
        })
    }

    /// `value` modulo the field's range.
    pub(crate) fn wrap(self, value: u64) -> u64 {
        value & (u64::MAX >> (63 - (self.high - self.low)))
    }
}

/// Fields that are shown as they are, each with its attribute's name.
pub(crate) type Table = &'static [(&'static CStr, Bits)];

/// A queue's indices run freely and wrap at their field's width, not at the ring's size.
pub(crate) struct Ring {
    pub(crate) producer: Bits,
    pub(crate) consumer: Bits,
    pub(crate) shift: Bits,
}

/// The QP context.
#[rustfmt::skip]
pub(crate) mod qpc {
    use super::{bit, bits, Bits, Ring, Table};

    /// hip08 fills the first half.
    pub(crate) type Context = [u8; 512];

    pub(crate) const STATE: Bits = bits(479, 477);
    pub(crate) const STATE_RESET: u64 = 0;
    pub(crate) const STATE_INIT: u64 = 1;
    pub(crate) const STATE_RTR: u64 = 2;
    pub(crate) const STATE_ERR: u64 = 6;

    pub(crate) const MTU: Bits = bits(191, 188);
    pub(crate) const ACK_TIMEOUT: Bits = bits(223, 219);
    /// hip08's clock is 2^10 times as fast, so the driver adds this.
    pub(crate) const ACK_TIMEOUT_BIAS_HIP08: u64 = 10;
    /// The peer's GID starts at this byte, in network order.
    pub(crate) const DGID_OFFSET: usize = 28;
    pub(crate) const SRQN: Bits = bits(599, 576);
    pub(crate) const SRQ_EN: Bits = bit(600);
    pub(crate) const RX_CQN: Bits = bits(631, 608);
    pub(crate) const TX_CQN: Bits = bits(2007, 1984);
    /// The page of the send ring that is in use. It is a DMA address, and never shown.
    pub(crate) const SQ_PAGE: Bits = bits(1331, 1280);

    pub(crate) const SQ: Ring =
        Ring { producer: bits(1263, 1248), consumer: bits(1279, 1264), shift: bits(139, 136) };
    pub(crate) const RQ: Ring =
        Ring { producer: bits(655, 640), consumer: bits(671, 656), shift: bits(143, 140) };

    pub(crate) const COMMON: Table = &[
        (c"srq_en",        SRQ_EN),
        (c"chk_flg",       bits(1692, 1691)),
        (c"err_type",      bits(2015, 2009)),
    ];

    pub(crate) const SEND_RING: Table = &[
        (c"sq_pi",         SQ.producer),
        (c"sq_ci",         SQ.consumer),
        (c"sq_shift",      SQ.shift),
        (c"sq_maxidx",     bits(1583, 1568)),
        (c"flush_idx",     bits(2047, 2032)),
        (c"sq_db_doing",   bit(475)),
        (c"sq_tx_err",     bit(440)),
        (c"sq_rx_err",     bit(441)),
        (c"sq_rty_tx_err", bit(1981)),
    ];

    pub(crate) const RECEIVE_RING: Table = &[
        (c"rq_pi",         RQ.producer),
        (c"rq_ci",         RQ.consumer),
        (c"rq_shift",      RQ.shift),
        (c"rq_cqeidx",     bits(2031, 2016)),
        (c"rq_db_doing",   bit(476)),
    ];

    /// These belong to the responder, which a QP on an SRQ has too.
    pub(crate) const RESPONDER: Table = &[
        (c"rq_tx_err",     bit(442)),
        (c"rq_rx_err",     bit(443)),
        (c"rq_rty_tx_err", bit(607)),
    ];

    pub(crate) const PATH: Table = &[
        (c"mtu",           MTU),
        (c"vid",           bits(187, 176)),
    ];

    pub(crate) const SOURCE_HIP08: Table = &[
        (c"sgid_idx",      bits(151, 144)),
        (c"mac_idx",       bits(159, 152)),
    ];

    /// One table holds GID, MAC and VLAN, and the driver indexes it like the port's GIDs.
    pub(crate) const SOURCE_HIP09: Table = &[
        (c"sgid_idx",      bits(159, 144)),
        (c"gmv_idx",       bits(159, 144)),
    ];

    pub(crate) const RETRIES: Table = &[
        (c"retry_cnt",     bits(1695, 1693)),
        (c"rnr_cnt",       bits(1949, 1947)),
    ];
}

/// An entry of the memory protection table.
#[rustfmt::skip]
pub(crate) mod mpt {
    use super::{bit, bits, Bits, Table};

    pub(crate) type Context = [u8; 64];

    pub(crate) const STATE: Bits = bits(1, 0);
    pub(crate) const STATE_VALID: u64 = 1;
    pub(crate) const STATE_FREE: u64 = 2;

    pub(crate) const LENGTH: Bits = bits(191, 128);
    pub(crate) const LKEY: Bits = bits(223, 192);
    pub(crate) const IOVA: Bits = bits(287, 224);
    pub(crate) const PAGES: Bits = bits(319, 288);

    pub(crate) const COMMON: Table = &[
        (c"ra",           bit(32)),
        (c"ri",           bit(33)),
        (c"li",           bit(34)),
        (c"pbl_buf_pgsz", bits(511, 508)),
    ];

    pub(crate) const RIGHTS: Table = &[
        (c"atomic_en",    bit(36)),
        (c"rr_en",        bit(37)),
        (c"rw_en",        bit(38)),
        (c"lw_en",        bit(39)),
    ];
}

/// The CQ context.
#[rustfmt::skip]
pub(crate) mod cqc {
    use super::{bits, Ring, Table};

    pub(crate) type Context = [u8; 64];

    pub(crate) const RING: Ring =
        Ring { producer: bits(215, 192), consumer: bits(247, 224), shift: bits(12, 8) };

    pub(crate) const FIELDS: Table = &[
        (c"cqn",   bits(55, 32)),
        (c"cq_pi", RING.producer),
        (c"cq_ci", RING.consumer),
    ];
}

/// The SRQ context.
#[rustfmt::skip]
pub(crate) mod srqc {
    use super::{bits, Ring, Table};

    pub(crate) type Context = [u8; 64];

    pub(crate) const RING: Ring =
        Ring { producer: bits(111, 96), consumer: bits(127, 112), shift: bits(7, 4) };

    pub(crate) const FIELDS: Table = &[
        (c"srq_pi",    RING.producer),
        (c"srq_ci",    RING.consumer),
        (c"srq_limit", bits(47, 32)),
    ];
}

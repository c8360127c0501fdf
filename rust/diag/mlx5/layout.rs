// SPDX-License-Identifier: GPL-2.0

//! Where the fields lie. All are big-endian, and bits are counted as `mlx5_ifc.h` counts them.

/// A field of up to 32 bits, by its first bit and its width. None crosses a 32-bit word.
#[derive(Clone, Copy)]
pub(super) struct Bits(usize, usize);

impl Bits {
    /// The field's value. Bytes that are too few to hold it give 0.
    pub(super) fn of(self, bytes: &[u8]) -> u32 {
        let Self(first, width) = self;
        let word = bytes.get(first / 32 * 4..).and_then(<[u8]>::first_chunk);
        (word.map_or(0, |word| u32::from_be_bytes(*word)) << (first % 32)) >> (32 - width)
    }
}

/// `struct mlx5_ifc_qpc_bits`, with its primary address path.
#[rustfmt::skip]
pub(super) mod qpc {
    use super::Bits;

    pub(crate) const SIZE: usize = 0xe8;
    /// The byte at which the peer's GID begins.
    pub(crate) const RGID: usize = 0x28;

    pub(crate) const STATE:           Bits = Bits(0x000, 4);
    #[cfg(not(MODULE))]
    pub(crate) const SERVICE:         Bits = Bits(0x008, 8);
    pub(crate) const MTU:             Bits = Bits(0x040, 3);
    #[cfg(not(MODULE))]
    pub(crate) const REMOTE_QPN:      Bits = Bits(0x0a8, 24);
    pub(crate) const RLID:            Bits = Bits(0x0f0, 16);
    pub(crate) const ACK_TIMEOUT:     Bits = Bits(0x100, 5);
    pub(crate) const SRC_ADDR_INDEX:  Bits = Bits(0x108, 8);
    pub(crate) const RETRY_COUNT:     Bits = Bits(0x38d, 3);
    pub(crate) const RNR_RETRY:       Bits = Bits(0x390, 3);
    pub(crate) const CUR_RNR_RETRY:   Bits = Bits(0x395, 3);
    pub(crate) const CUR_RETRY_COUNT: Bits = Bits(0x398, 3);
    pub(crate) const NEXT_SEND_PSN:   Bits = Bits(0x3c8, 24);
    pub(crate) const LAST_ACKED_PSN:  Bits = Bits(0x448, 24);
    pub(crate) const NEXT_RCV_PSN:    Bits = Bits(0x4a8, 24);
    pub(crate) const HW_SQ_COUNTER:   Bits = Bits(0x5a0, 16);
    pub(crate) const SW_SQ_COUNTER:   Bits = Bits(0x5b0, 16);
    // These are the low halves of two fields of 32 bits.
    pub(crate) const HW_RQ_COUNTER:   Bits = Bits(0x5d0, 16);
    pub(crate) const SW_RQ_COUNTER:   Bits = Bits(0x5f0, 16);
}

/// `struct mlx5_ifc_query_qp_out_bits`, in bytes.
pub(super) mod answer {
    pub(crate) const QPC: usize = 0x18;
    /// The four bytes that an error completion has too.
    pub(crate) const SYNDROMES: usize = 0x11c;
}

/// The last 16 bytes of a CQE.
#[rustfmt::skip]
pub(super) mod cqe {
    use super::Bits;

    /// The byte at which the syndromes begin.
    pub(crate) const SYNDROMES: usize = 4;

    pub(crate) const SEND_OPCODE: Bits = Bits(0x40, 8);
    pub(crate) const QPN:         Bits = Bits(0x48, 24);
    pub(crate) const WQE_COUNTER: Bits = Bits(0x60, 16);
    pub(crate) const KIND:        Bits = Bits(0x78, 4);
    pub(crate) const OWNER:       Bits = Bits(0x7f, 1);

    pub(crate) const LAST_SUCCESS: u32 = 4;
    pub(crate) const SEND_ERROR: u32 = 13;
    pub(crate) const RECEIVE_ERROR: u32 = 14;
    pub(crate) const NEVER_WRITTEN: u32 = 15;
}

/// The segments of a work request, each of 16 bytes.
#[rustfmt::skip]
pub(super) mod wqe {
    use super::Bits;

    // These are in a send's first segment.
    pub(crate) const INDEX:     Bits = Bits(0x08, 16);
    pub(crate) const OPCODE:    Bits = Bits(0x18, 8);
    pub(crate) const SEGMENTS:  Bits = Bits(0x3a, 6);
    // These are in a segment that has data, or points to it.
    pub(crate) const IS_INLINE: Bits = Bits(0x00, 1);
    pub(crate) const LENGTH:    Bits = Bits(0x01, 31);
}

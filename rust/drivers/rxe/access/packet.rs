// SPDX-License-Identifier: GPL-2.0

//! The packets that rxe sends and receives.

use crate::diag::wire::{Opcode, Packet, Psn};
use crate::sys::{self, rxe_pkt_info, sk_buff};

/// rxe's description of a packet. It is read piece by piece, and only when needed.
///
/// # Invariants
///
/// The packet is linear and finished, and no one writes or frees it or its description during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct PacketInfo<'a>(&'a rxe_pkt_info);

impl<'a> PacketInfo<'a> {
    /// # Safety
    ///
    /// `info` must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(info: *const rxe_pkt_info) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { &*info })
    }

    /// # Safety
    ///
    /// `skb` must be a packet that `rxe_rcv` has accepted, and must not be freed during `'a`.
    #[inline(always)]
    pub(crate) unsafe fn of_received(skb: *const sk_buff) -> Self {
        // SAFETY: `rxe_rcv` leaves the description in `cb`, and no one writes a received packet.
        unsafe { Self::from_raw((&raw const (*skb).cb).cast()) }
    }

    /// Its opcode.
    pub(crate) fn opcode(self) -> Opcode {
        Opcode(self.0.opcode)
    }

    /// Its PSN.
    pub(crate) fn psn(self) -> Psn {
        Psn::new(self.0.psn)
    }

    /// The packet with its bytes.
    pub(crate) fn packet(self) -> Packet<'a> {
        let len = Packet::without_checksum(self.0.paylen.into());
        Packet {
            opcode: self.opcode(),
            psn: self.psn(),
            // SAFETY: By the type invariant, `paylen` bytes lie at `hdr`.
            bytes: unsafe { core::slice::from_raw_parts(self.0.hdr, len) },
        }
    }
}

/// The bytes of a received packet from its IP header on, which is how rxe counts them.
///
/// # Safety
///
/// No one may write or free `skb` meanwhile.
#[inline(always)]
pub(crate) unsafe fn network_len(skb: *const sk_buff) -> u32 {
    // SAFETY: By the contract, and `network_header` is a `u16` at that offset.
    unsafe {
        let header = skb.byte_add(sys::RDMA_DFX_SKB_NETWORK_HEADER as usize);
        let header = header.cast::<u16>().read();
        let headroom = (*skb).data.addr().wrapping_sub((*skb).head.addr()) as u32;
        (*skb)
            .len
            .wrapping_add(headroom)
            .wrapping_sub(header.into())
    }
}

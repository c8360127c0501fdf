// SPDX-License-Identifier: GPL-2.0

//! The packets that rxe sends and receives.

use core::{marker::PhantomData, mem::offset_of, slice};

use crate::diag::{
    drops::Arrival,
    wire::{ip_addresses, Opcode, Packet, Psn},
};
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
            bytes: unsafe { slice::from_raw_parts(self.0.hdr, len) },
        }
    }
}

/// A packet that has been through `rxe_rcv`, which may have rejected it at any of its checks.
///
/// # Invariants
///
/// The packet is linear, and `data` is at its base transport header. The IP header is still before
/// that, and `cb` has rxe's description. No one writes or frees the packet during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Received<'a>(*const sk_buff, PhantomData<&'a ()>);

impl<'a> Received<'a> {
    /// # Safety
    ///
    /// `skb` must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(skb: *const sk_buff) -> Self {
        Self(skb, PhantomData)
    }

    /// Tells rxe's received packets from all others: only in those does `cb` point at `data` here.
    ///
    /// # Safety
    ///
    /// No one may write or free `skb` during `'a`.
    #[inline(always)]
    pub(crate) unsafe fn recognise(skb: *const sk_buff) -> Option<Self> {
        // SAFETY: By the contract. The description fits `cb`, and any bytes are one.
        unsafe {
            let info: *const rxe_pkt_info = (&raw const (*skb).cb).cast();
            ((*info).hdr == (*skb).data).then(|| Self::from_raw(skb))
        }
    }

    #[inline(always)]
    fn description(self) -> &'a rxe_pkt_info {
        // SAFETY: By the type invariant.
        unsafe { &*(&raw const (*self.0).cb).cast() }
    }

    /// The address of the device that it came to.
    pub(crate) fn device_address(self) -> usize {
        self.description()
            .rxe
            .addr()
            .wrapping_add(offset_of!(sys::rxe_dev, ib_dev))
    }

    /// The address of its QP, if rxe has found that and passed the packet's headers.
    #[inline(always)]
    pub(crate) fn qp_address(self) -> Option<usize> {
        Some(self.description().qp.addr()).filter(|&address| address != 0)
    }

    /// Its opcode, which rxe has noted once it has a [`Received::qp_address`].
    #[inline(always)]
    pub(crate) fn opcode(self) -> Opcode {
        Opcode(self.description().opcode)
    }

    /// Its bytes from the IP header on, which is how rxe counts them.
    #[inline(always)]
    pub(crate) fn network_len(self) -> u32 {
        // SAFETY: By the type invariant.
        unsafe { (*self.0).len }.wrapping_add(self.outer_headers_len())
    }

    /// The bytes of its IP and UDP headers.
    #[inline(always)]
    fn outer_headers_len(self) -> u32 {
        // SAFETY: By the type invariant, and `network_header` is a `u16` at that offset.
        unsafe {
            let header = self.0.byte_add(sys::RDMA_DFX_SKB_NETWORK_HEADER as usize);
            let headroom = (*self.0).data.addr().wrapping_sub((*self.0).head.addr()) as u32;
            headroom.wrapping_sub(header.cast::<u16>().read().into())
        }
    }

    /// The packet, without trust in any length that it claims.
    pub(crate) fn packet(self) -> Packet<'a> {
        // SAFETY: By the type invariant. `len - data_len` bytes lie at `data` in any packet.
        Packet::parse(unsafe {
            let len = (*self.0).len.saturating_sub((*self.0).data_len);
            slice::from_raw_parts((*self.0).data, Packet::without_checksum(len))
        })
    }

    /// The packet with its addresses, and how far it got.
    pub(crate) fn arrival(self) -> Arrival<'a> {
        let len = self.outer_headers_len() as usize;
        // SAFETY: By the type invariant, the IP header starts that many bytes before `data`.
        let outer = unsafe { slice::from_raw_parts((*self.0).data.sub(len), len) };
        let (source, destination) = ip_addresses(outer).unwrap_or_default();

        // Once it has checked the address, rxe notes the opcode and the PSN, and then adds the flags
        // of an opcode that it knows. Opcode 0 is one of those.
        let (info, packet) = (self.description(), self.packet());
        let has_known_opcode = info.mask & !(sys::RXE_GRH_MASK | sys::RXE_LOOPBACK_MASK) != 0;
        let is_noted =
            info.opcode != 0 && (info.opcode, info.psn) == (packet.opcode.0, packet.psn.get());
        Arrival {
            packet,
            source,
            destination,
            is_misaddressed: packet.dest_qpn().is_some() && !has_known_opcode && !is_noted,
            has_known_opcode,
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Why a packet was thrown away without an answer.
//!
//! rxe does not say. The reason is found by repeating its checks, in its order.

use super::{
    column::Gid,
    verbs::{Access, QpState, QpType},
    wire::{Opcode, Operation, Packet, Psn},
    words::words,
};

words! {
    /// Why a packet was dropped. tools/glossary explains each.
    enum DropReason: ("rdma_dfx_drop_reason", Some("RDMA_DFX_DROP_"));
    NoQp = 1 "no_qp",
    QpState = 2 "qp_state",
    Qkey = 3 "qkey",
    Address = 4 "address",
    Icrc = 5 "icrc",
    Malformed = 6 "malformed",
    NoReceive = 7 "no_recv",
    TooLong = 8 "too_long",
    Access = 9 "access",
    Sequence = 10 "sequence",
}

/// A packet that has come from the network.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub packet: Packet<'a>,
    pub source: Gid,
    pub destination: Gid,
    /// The device did not find the destination among its addresses.
    pub is_misaddressed: bool,
    /// The device knows the packet's opcode.
    pub has_known_opcode: bool,
}

/// The QP that a packet is for.
#[derive(Clone, Copy, Debug)]
pub struct Addressee {
    pub transport: QpType,
    pub state: QpState,
    /// Its own address and its peer's, if it is connected.
    pub addresses: Option<(Gid, Gid)>,
    pub qkey: u32,
}

impl Arrival<'_> {
    /// The fault that the device finds before it looks for a QP, if there is one.
    pub fn fault(&self) -> Option<DropReason> {
        if self.is_misaddressed {
            return Some(DropReason::Address);
        }
        let is_sound = self.has_known_opcode && self.packet.has_whole_headers();
        (!is_sound).then_some(DropReason::Malformed)
    }

    /// The reason for which this QP does not take a sound packet, if there is one.
    pub fn fault_for(&self, qp: &Addressee) -> Option<DropReason> {
        let opcode = self.packet.opcode;
        let needed = match opcode.is_response() {
            true => QpState::ReadyToSend,
            false => QpState::ReadyToReceive,
        };
        if !opcode.is_for(qp.transport) {
            Some(DropReason::Malformed)
        } else if qp.state < needed {
            Some(DropReason::QpState)
        } else if qp
            .addresses
            .is_some_and(|it| it != (self.destination, self.source))
        {
            Some(DropReason::Address)
        } else if !self.packet.has_default_pkey() {
            Some(DropReason::Malformed)
        } else {
            let is_wrong = self.packet.qkey().is_some_and(|qkey| qkey != qp.qkey);
            is_wrong.then_some(DropReason::Qkey)
        }
    }
}

/// A UC or UD responder that has been given a packet, and has not carried it out.
#[derive(Clone, Copy)]
pub struct Unexecuted<'a> {
    pub packet: Packet<'a>,
    /// It had a receive to put the packet in.
    pub had_receive: bool,
    /// This is for UC, and so is everything below.
    pub expected: Psn,
    /// The opcode of the last packet that it carried out.
    pub previous: Option<Opcode>,
    /// Why it dropped the packet before this one, if it did.
    pub dropping: Option<DropReason>,
    /// It has marked the rest of the message to be dropped, as it does for all but one reason.
    pub drops_message: bool,
    pub qp_access: Access,
    pub mtu: u32,
}

impl Unexecuted<'_> {
    /// Why it was not carried out.
    pub fn reason(&self) -> DropReason {
        let opcode = self.packet.opcode;
        if opcode.is_datagram() {
            return match self.had_receive {
                true => DropReason::TooLong,
                false => DropReason::NoReceive,
            };
        }
        let is_in_sequence = opcode.may_follow(self.previous)
            && (opcode.starts_message() || self.packet.psn == self.expected);
        match self.dropping {
            Some(reason) if !opcode.starts_message() => reason,
            _ if !is_in_sequence || !self.drops_message => DropReason::Sequence,
            _ if !self.qp_access.contains(self.packet.access()) => DropReason::Access,
            _ if opcode.takes_receive() && !self.had_receive => DropReason::NoReceive,
            _ if self.packet.payload_len() > self.mtu => DropReason::TooLong,
            _ if !self.packet.fits_path(self.mtu) => DropReason::Malformed,
            _ if opcode.operation() == Operation::Write => DropReason::Access,
            _ => DropReason::Malformed,
        }
    }
}

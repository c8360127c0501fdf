// SPDX-License-Identifier: GPL-2.0

//! What passes between QPs. A packet is a whole message, however many PSNs that takes.

use crate::errors::Error;
use crate::ifc::Layout;
use crate::nic::Nic;
use crate::qp::{Qp, QP1};
use crate::rings::Request;

pub type Gid = [u8; 16];

pub struct Packet {
    pub source: Gid,
    pub destination: Gid,
    pub qpn: u32,
    pub psn: u32,
    pub body: Body,
}

pub enum Body {
    Message(Box<Message>),
    Answer(Answer),
}

pub struct Message {
    pub request: Request,
    pub payload: Vec<u8>,
    pub source_qpn: u32,
    pub service: u32,
    pub mtu: usize,
}

pub enum Answer {
    /// It has the data of a read or an atomic.
    Ack(Vec<u8>),
    /// It has the code of the pause.
    NotReady(u32),
    OutOfSequence,
    Refused(Error),
}

/// How many PSNs a request takes.
pub fn packets(request: &Request, mtu: usize) -> u32 {
    request.length().div_ceil(mtu).max(1) as u32
}

impl Nic {
    pub fn gid(&self, index: u32) -> Gid {
        self.firmware.gids.get(&index).copied().unwrap_or_default()
    }

    /// Sends along a connected QP's path.
    pub fn send_to_peer(&mut self, qp: &Qp, psn: u32, body: Body) {
        let peer = qp.context.part(field!(qpc.primary_address_path.rgid_rip));
        self.outbox.push(Packet {
            source: self.gid(qp.get(field!(qpc.primary_address_path.src_addr_index))),
            destination: peer.try_into().unwrap(),
            qpn: qp.get(field!(qpc.remote_qpn)),
            psn,
            body,
        });
    }

    fn takes(&self, packet: &Packet) -> bool {
        (self.controls.cut | self.controls.dead) == 0
            && self
                .firmware
                .gids
                .values()
                .any(|gid| *gid == packet.destination)
    }

    fn receive(&mut self, packet: &Packet) {
        // QP 1 has an ordinary number in the device.
        let mut qps = self.firmware.qps.values();
        let special = (packet.qpn == 1)
            .then(|| qps.find(|qp| qp.service() == QP1))
            .flatten();
        self.with_qp(
            special.map_or(packet.qpn, |qp| qp.number),
            |nic, qp| match &packet.body {
                Body::Message(message) => nic.respond(qp, packet, message),
                Body::Answer(answer) => nic.take_answer(qp, packet.psn, answer),
            },
        );
    }
}

/// Delivers packets, and those that they cause, until the wire is quiet.
pub fn carry(nics: &mut [Nic]) {
    while let Some(sender) = nics.iter_mut().find(|nic| !nic.outbox.is_empty()) {
        for packet in std::mem::take(&mut sender.outbox) {
            if let Some(nic) = nics.iter_mut().find(|nic| nic.takes(&packet)) {
                nic.receive(&packet);
            }
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The receiving side of a QP.

use std::net::Ipv6Addr;

use crate::completions::Cqe;
use crate::ifc::{Field, Layout};
use crate::nic::Nic;
use crate::qp::{Qp, QP1, RC, RTR, RTS};
use crate::rings::{Request, COMPARE_SWAP, READ, SEND, SEND_IMM, WRITE, WRITE_IMM};
use crate::wire::{packets, Answer, Body, Message, Packet};
use crate::{errors, events};

/// The data for the requester, or why there is none.
type Served = Result<Vec<u8>, Answer>;

/// The 40 bytes that lead a datagram, and their type as a CQE has it.
fn network_header(packet: &Packet) -> ([u8; 40], u8) {
    let mut header = [0; 40];
    if Ipv6Addr::from(packet.source).to_ipv4_mapped().is_none() {
        header[..8].copy_from_slice(&[0x60, 0, 0, 0, 0, 0, 17, 64]);
        header[8..].copy_from_slice(&[packet.source, packet.destination].concat());
        return (header, 1);
    }
    header[20..30].copy_from_slice(&[0x45, 0, 0, 0, 0, 0, 0, 0, 64, 17]);
    header[32..].copy_from_slice(&[&packet.source[12..], &packet.destination[12..]].concat());
    let sum: u64 = header.chunks(2).map(|word| word.be(0, 2)).sum();
    header.set_be(30, 2, !(sum % 0xffff));
    (header, 2)
}

impl Nic {
    pub fn respond(&mut self, qp: &mut Qp, packet: &Packet, message: &Message) {
        if !matches!(qp.state(), RTR | RTS) {
            return;
        }
        if let Some(to) = message.request.destination {
            if qp.is_datagram() && to.qkey == qp.get(field!(qpc.q_key)) {
                // Nobody answers a datagram.
                let _ = self.deliver(qp, packet, message);
            }
        } else if qp.service() == message.service {
            let answer = self.sequence(qp, packet, message);
            if let Some(answer) = answer.filter(|_| qp.service() == RC) {
                self.send_to_peer(qp, packet.psn, Body::Answer(answer));
            }
        }
    }

    /// Serves a message if it is the next one. UC takes any as the next.
    fn sequence(&mut self, qp: &mut Qp, packet: &Packet, message: &Message) -> Option<Answer> {
        let request = &message.request;
        let ahead = packet.psn.wrapping_sub(qp.get(field!(qpc.next_rcv_psn))) & 0xff_ffff;
        let served = if ahead == 0 || qp.service() != RC {
            qp.progress.told_of_gap = false;
            self.serve(qp, packet, message).inspect(|_| {
                set!(
                    qp.context,
                    qpc {
                        next_rcv_psn: packet.psn + packets(request, message.mtu)
                    }
                );
            })
        } else if ahead < 1 << 23 {
            self.count(qp, field!(query_q_counter_out.out_of_sequence));
            let told = std::mem::replace(&mut qp.progress.told_of_gap, true);
            return (!told).then_some(Answer::OutOfSequence);
        } else {
            self.count(qp, field!(query_q_counter_out.duplicate_request));
            match request.opcode {
                READ => self.serve(qp, packet, message),
                _ if request.fetches() => Ok(qp.progress.last_atomic.clone()),
                _ => Ok(Vec::new()),
            }
        };
        Some(served.map_or_else(|refusal| refusal, Answer::Ack))
    }

    fn serve(&mut self, qp: &mut Qp, packet: &Packet, message: &Message) -> Served {
        let (request, remote) = (&message.request, [message.request.remote]);
        // With different MTUs, the first packet of a long message has the wrong size.
        if message.mtu != qp.mtu() && message.payload.len() > message.mtu.min(qp.mtu()) {
            return Err(self.refuse_request(qp));
        }
        match request.opcode {
            SEND | SEND_IMM => self.deliver(qp, packet, message),
            WRITE | WRITE_IMM => {
                self.admit(
                    qp,
                    field!(qpc.rwe),
                    field!(query_q_counter_out.rx_write_requests),
                )?;
                let written = self.scatter(qp, &remote, field!(mkc.rw), &message.payload);
                written.ok_or_else(|| self.refuse_access(qp))?;
                match request.opcode {
                    WRITE_IMM => self.deliver(qp, packet, message),
                    _ => Ok(Vec::new()),
                }
            }
            READ => {
                self.admit(
                    qp,
                    field!(qpc.rre),
                    field!(query_q_counter_out.rx_read_requests),
                )?;
                self.gather(qp, &remote, field!(mkc.rr))
                    .ok_or_else(|| self.refuse_access(qp))
            }
            _ => self.atomic(qp, request),
        }
    }

    /// Counts a request, if the QP has that right of `qpc`.
    fn admit(&mut self, qp: &mut Qp, right: Field, counter: Field) -> Result<(), Answer> {
        if !qp.context.has(right) {
            return Err(self.refuse_request(qp));
        }
        self.count(qp, counter);
        Ok(())
    }

    fn atomic(&mut self, qp: &mut Qp, request: &Request) -> Served {
        self.admit(
            qp,
            field!(qpc.rae),
            field!(query_q_counter_out.rx_atomic_requests),
        )?;
        if request.remote.address % 8 != 0 || request.remote.length != 8 {
            return Err(self.refuse_request(qp));
        }
        let (target, right) = ([request.remote], field!(mkc.a));
        let before = self
            .gather(qp, &target, right)
            .ok_or_else(|| self.refuse_access(qp))?;
        let value = u64::from_le_bytes(before[..].try_into().unwrap());
        let after = match request.opcode {
            COMPARE_SWAP if value == request.compare => request.swap_or_add,
            COMPARE_SWAP => value,
            _ => value.wrapping_add(request.swap_or_add),
        };
        self.scatter(qp, &target, right, &after.to_le_bytes());
        qp.progress.last_atomic.clone_from(&before);
        Ok(before)
    }

    /// Completes a receive with the message.
    fn deliver(&mut self, qp: &mut Qp, packet: &Packet, message: &Message) -> Served {
        let Some(receive) = self.next_receive(qp) else {
            self.count(qp, field!(query_q_counter_out.out_of_buffer));
            return Err(Answer::NotReady(qp.get(field!(qpc.min_rnr_nak))));
        };
        let request = &message.request;
        let (header, header_type) = network_header(packet);
        let bytes = [
            if qp.is_datagram() { &header[..] } else { &[] },
            &message.payload,
        ]
        .concat();
        if request.opcode != WRITE_IMM {
            if bytes.len() > receive.spans.iter().map(|span| span.length).sum() {
                self.fail_receive(qp, &receive, errors::RECEIVE_TOO_SHORT);
                return Err(Answer::Refused(errors::REMOTE_INVALID_REQUEST));
            }
            if self
                .scatter(qp, &receive.spans, field!(mkc.lw), &bytes)
                .is_none()
            {
                self.fail_receive(qp, &receive, errors::BAD_RECEIVE_KEY);
                return Err(Answer::Refused(errors::REMOTE_OPERATION));
            }
        }
        let opcode = match request.opcode {
            WRITE_IMM => 1,
            SEND => 2,
            _ => 3,
        };
        let mut cqe = Cqe::of_receive(&receive, opcode, bytes.len());
        cqe.solicited = request.solicited;
        cqe.bytes[0x18] = (u8::from(qp.is_datagram()) << 4) | header_type;
        cqe.bytes.set_be(0x19, 3, message.source_qpn.into());
        // QP 1 gets the P_Key in place of immediate data.
        let immediate = if qp.service() == QP1 {
            0xffff
        } else {
            request.immediate
        };
        cqe.bytes.set_be(0x24, 4, immediate.into());
        self.complete(qp, cqe);
        Ok(Vec::new())
    }

    fn refuse_request(&mut self, qp: &mut Qp) -> Answer {
        if qp.service() == RC {
            self.fail_with_event(qp, errors::INVALID_REQUEST, events::INVALID_REQUEST);
        }
        Answer::Refused(errors::REMOTE_INVALID_REQUEST)
    }

    fn refuse_access(&mut self, qp: &mut Qp) -> Answer {
        if qp.service() == RC {
            self.fail_with_event(qp, errors::ACCESS_VIOLATION, events::ACCESS_ERROR);
        }
        Answer::Refused(errors::REMOTE_ACCESS)
    }
}

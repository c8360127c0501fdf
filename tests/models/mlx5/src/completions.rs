// SPDX-License-Identifier: GPL-2.0

//! Completion queues. An entry is `struct mlx5_cqe64`, or `struct mlx5_err_cqe`.

use crate::commands::{Outcome, BAD_RESOURCE};
use crate::events;
use crate::ifc::Layout;
use crate::memory::{Memory, Pages};
use crate::nic::Nic;
use crate::qp::{Qp, ERR};
use crate::rings::{Receive, Request};

const STATUS_OVERFLOW: u32 = 9;
const RESIZED: u8 = 5;

pub struct Cq {
    context: Vec<u8>,
    pages: Pages,
    produced: u32,
    armed: Option<Arming>,
}

#[derive(PartialEq)]
enum Arming {
    Any,
    Solicited,
}

impl Cq {
    pub fn new(input: &[u8]) -> Self {
        let context = input.part(field!(create_cq_in.cq_context)).to_vec();
        let pages = Pages::of_queue(
            input.onward(field!(create_cq_in.pas)),
            context.get32(field!(cqc.log_page_size)),
            context.get32(field!(cqc.page_offset)),
        );
        Self {
            context,
            pages,
            produced: 0,
            armed: None,
        }
    }

    fn consumed(&self, memory: &Memory) -> u32 {
        memory.doorbell(self.context.get64(field!(cqc.dbr_addr)))
    }

    pub fn context(&self, memory: &Memory) -> Vec<u8> {
        let mut context = self.context.clone();
        set!(
            context,
            cqc {
                producer_counter: self.produced,
                consumer_counter: self.consumed(memory)
            }
        );
        context
    }
}

/// A completion, without what the QP and the CQ add to it.
pub struct Cqe {
    pub bytes: [u8; 64],
    pub solicited: bool,
}

impl Cqe {
    fn new(opcode: u8, index: u16, length: usize) -> Self {
        let mut bytes = [0; 64];
        bytes.set_be(0x2c, 4, length as u64);
        bytes.set_be(0x3c, 2, index.into());
        bytes[0x3f] = opcode << 4;
        Self {
            bytes,
            solicited: false,
        }
    }

    pub fn of_request(request: &Request) -> Self {
        let mut cqe = Self::new(0, request.index, request.length());
        cqe.bytes[0x38] = request.opcode;
        cqe
    }

    pub fn of_receive(receive: &Receive, opcode: u8, length: usize) -> Self {
        Self::new(opcode, receive.index, length)
    }

    fn is_of_request(&self) -> bool {
        matches!(self.bytes[0x3f] >> 4, 0 | 0xd)
    }

    /// Turns it into an error completion, with the four bytes of `cqe_error_syndrome`.
    pub fn failed(mut self, syndrome: &[u8]) -> Self {
        self.bytes[0x3f] = if self.is_of_request() { 0xd0 } else { 0xe0 };
        self.bytes.set_be(0x2c, 4, 0);
        self.bytes[0x34..0x38].copy_from_slice(syndrome);
        Self {
            solicited: true,
            ..self
        }
    }
}

impl Nic {
    pub fn complete(&mut self, qp: &mut Qp, mut cqe: Cqe) {
        let cqn = qp.get(if cqe.is_of_request() {
            field!(qpc.cqn_snd)
        } else {
            field!(qpc.cqn_rcv)
        });
        cqe.bytes
            .set_be(0x21, 3, qp.get(field!(qpc.user_index)).into());
        cqe.bytes.set_be(0x39, 3, qp.number.into());
        if !self.push(cqn, cqe) && qp.state() != ERR {
            self.stop(qp);
            self.tell(qp, events::QP_FATAL);
        }
    }

    /// Returns whether the CQ had room.
    fn push(&mut self, cqn: u32, mut cqe: Cqe) -> bool {
        let Some(cq) = self.firmware.cqs.get_mut(&cqn) else {
            return false;
        };
        let log_size = cq.context.get32(field!(cqc.log_cq_size));
        if cq.context.has(field!(cqc.status)) {
            return false;
        }
        if (cq.produced.wrapping_sub(cq.consumed(&self.memory)) & 0xff_ffff) >> log_size != 0 {
            set!(
                cq.context,
                cqc {
                    status: STATUS_OVERFLOW
                }
            );
            self.raise(events::CQ_ERROR, cqn);
            return false;
        }
        // An entry of 128 bytes has these in its second half.
        let stride = if cq.context.has(field!(cqc.cqe_sz)) {
            128
        } else {
            64
        };
        let end = u64::from(cq.produced % (1 << log_size) + 1) * stride;
        cqe.bytes[0x3f] |= (cq.produced >> log_size) as u8 & 1;
        self.memory
            .hand_over(cq.pages.address(end - 64), &cqe.bytes);
        cq.produced = (cq.produced + 1) & 0xff_ffff;
        if cq
            .armed
            .take_if(|armed| *armed == Arming::Any || cqe.solicited)
            .is_some()
        {
            self.notify(cqn);
        }
        true
    }

    /// The old ring ends with an entry that says so. No other change to a CQ is on offer.
    pub fn resize_cq(&mut self, cqn: u32, input: &[u8]) -> Outcome {
        self.push(cqn, Cqe::new(RESIZED, 0, 0));
        let cq = self.firmware.cqs.get_mut(&cqn).ok_or(BAD_RESOURCE)?;
        // MODIFY_CQ has the context and the pages where CREATE_CQ has them.
        let resized = Cq::new(input);
        for field in [
            field!(cqc.log_cq_size),
            field!(cqc.log_page_size),
            field!(cqc.page_offset),
        ] {
            cq.context.set(field, resized.context.get64(field));
        }
        cq.pages = resized.pages;
        Ok(())
    }

    /// `request` has the consumer index, and above it whether only solicited completions count.
    pub fn arm_cq(&mut self, cqn: u32, request: u32) {
        let Some(cq) = self.firmware.cqs.get_mut(&cqn) else {
            return;
        };
        if request & (1 << 24) != 0 {
            cq.armed = Some(Arming::Solicited);
        } else if request & 0xff_ffff == cq.produced {
            cq.armed = Some(Arming::Any);
        } else {
            cq.armed = None;
            self.notify(cqn);
        }
    }

    fn notify(&mut self, cqn: u32) {
        let eqn = self.firmware.cqs[&cqn]
            .context
            .get32(field!(cqc.c_eqn_or_apu_element));
        self.raise_on(eqn, events::COMPLETION, cqn);
    }
}

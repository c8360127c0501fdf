// SPDX-License-Identifier: GPL-2.0

//! A QP's context: how transitions fill it in, and what a query finds there.

use std::collections::VecDeque;
use std::time::Instant;

use crate::commands::{Outcome, BAD_STATE};
use crate::ifc::header::{
    INIT2INIT_QP, INIT2RTR_QP, RST2INIT_QP, RTR2RTS_QP, TO_ERR_QP, TO_RST_QP,
};
use crate::ifc::{Field, Layout};
use crate::memory::Pages;
use crate::nic::Nic;
use crate::requester::Outstanding;

pub const RST: u32 = 0;
pub const INIT: u32 = 1;
pub const RTR: u32 = 2;
pub const RTS: u32 = 3;
pub const ERR: u32 = 6;

pub const RC: u32 = 0;
pub const UD: u32 = 2;
pub const QP1: u32 = 8;

pub struct Qp {
    pub number: u32,
    pub context: Vec<u8>,
    as_created: Vec<u8>,
    pub pages: Pages,
    pub alarm: Option<Instant>,
    pub progress: Progress,
}

/// What traffic has changed, beyond the context.
#[derive(Default)]
pub struct Progress {
    pub blocks_fetched: u16,
    pub receives_taken: u16,
    /// The receive ring's doorbell record, when a message last needed it.
    pub receives_seen: u16,
    pub outstanding: VecDeque<Outstanding>,
    pub was_acked: bool,
    /// The resends of the oldest request.
    pub retries: u32,
    pub rnr_retries: u32,
    pub in_rnr_pause: bool,
    /// A responder tells of one gap only once.
    pub told_of_gap: bool,
    pub last_atomic: Vec<u8>,
    /// The first error's `cqe_error_syndrome`.
    pub syndrome: Option<Vec<u8>>,
    pub raised_event: bool,
}

/// What a transition may bring, by its bit in `enum mlx5_qp_optpar`.
const OPTIONAL: [(u32, Field); 7] = [
    (1, field!(qpc.rre)),
    (2, field!(qpc.rae)),
    (3, field!(qpc.rwe)),
    (4, field!(qpc.primary_address_path.pkey_index)),
    (5, field!(qpc.q_key)),
    (6, field!(qpc.min_rnr_nak)),
    (25, field!(qpc.counter_set_id)),
];
const TO_INIT: &[Field] = &[
    field!(qpc.rre),
    field!(qpc.rae),
    field!(qpc.rwe),
    field!(qpc.q_key),
    field!(qpc.counter_set_id),
    field!(qpc.primary_address_path.pkey_index),
    field!(qpc.primary_address_path.vhca_port_num),
];
const TO_RTR: &[Field] = &[
    field!(qpc.mtu),
    field!(qpc.log_msg_max),
    field!(qpc.remote_qpn),
    field!(qpc.next_rcv_psn),
    field!(qpc.min_rnr_nak),
    field!(qpc.log_rra_max),
];
const TO_RTS: &[Field] = &[
    field!(qpc.next_send_psn),
    field!(qpc.retry_count),
    field!(qpc.rnr_retry),
    field!(qpc.log_sra_max),
    field!(qpc.primary_address_path.ack_timeout),
];

impl Qp {
    pub fn new(number: u32, input: &[u8]) -> Self {
        let context = input.part(field!(create_qp_in.qpc)).to_vec();
        let pages = Pages::of_queue(
            input.onward(field!(create_qp_in.pas)),
            context.get32(field!(qpc.log_page_size)),
            context.get32(field!(qpc.page_offset)),
        );
        let as_created = context.clone();
        Self {
            number,
            context,
            as_created,
            pages,
            alarm: None,
            progress: Progress::default(),
        }
    }

    pub fn get(&self, field: Field) -> u32 {
        self.context.get32(field)
    }

    pub fn state(&self) -> u32 {
        self.get(field!(qpc.state))
    }

    pub fn service(&self) -> u32 {
        self.get(field!(qpc.st))
    }

    pub fn is_datagram(&self) -> bool {
        matches!(self.service(), UD | QP1)
    }

    pub fn mtu(&self) -> usize {
        128 << self.get(field!(qpc.mtu))
    }

    fn advance(&mut self, opcode: u32, input: &[u8]) -> Outcome {
        let (from, to, required) = match opcode {
            RST2INIT_QP => (RST, INIT, TO_INIT),
            INIT2INIT_QP => (INIT, INIT, &[][..]),
            INIT2RTR_QP => (INIT, RTR, TO_RTR),
            RTR2RTS_QP => (RTR, RTS, TO_RTS),
            _ => (RTS, RTS, &[][..]),
        };
        if self.state() != from {
            return Err(BAD_STATE);
        }
        let given = input.part(field!(rst2init_qp_in.qpc));
        let mask = input.get32(field!(rst2init_qp_in.opt_param_mask));
        if to == RTR && !self.is_datagram() {
            let path = field!(qpc.primary_address_path);
            self.context.put(path, given.part(path));
        }
        let optional = OPTIONAL.iter().filter(|(bit, _)| mask & (1 << bit) != 0);
        for field in required.iter().chain(optional.map(|(_, field)| field)) {
            self.context.set(*field, given.get64(*field));
        }
        if opcode == RTR2RTS_QP {
            let before_first = self.get(field!(qpc.next_send_psn)).wrapping_sub(1);
            set!(
                self.context,
                qpc {
                    last_acked_psn: before_first
                }
            );
        }
        set!(self.context, qpc { state: to });
        Ok(())
    }
}

impl Nic {
    pub fn modify(&mut self, qp: &mut Qp, opcode: u32, input: &[u8]) -> Outcome {
        match opcode {
            TO_ERR_QP => self.stop(qp),
            TO_RST_QP => {
                (qp.context, qp.alarm) = (qp.as_created.clone(), None);
                qp.progress = Progress::default();
            }
            _ => qp.advance(opcode, input)?,
        }
        Ok(())
    }

    /// The answer to QUERY_QP. Most of the guesses about the hardware are made here.
    pub fn query_qp(&self, qp: &Qp, extended: bool) -> Vec<u8> {
        let (controls, progress, mut context) = (&self.controls, &qp.progress, qp.context.clone());
        let mut executed = progress.blocks_fetched;
        if let Some(oldest) = progress.outstanding.front() {
            let rewound = controls.rewind != 0 && (progress.retries | progress.rnr_retries) != 0;
            if rewound {
                set!(
                    context,
                    qpc {
                        next_send_psn: oldest.psn
                    }
                );
            }
            if rewound || controls.hw_counts_acked != 0 {
                executed = oldest.request.index;
            }
        }
        let acked = match controls.acked_starts_at_zero != 0 && !progress.was_acked {
            true => 0,
            false => qp.get(field!(qpc.last_acked_psn)) + controls.acked_is_next,
        };
        let receives = match controls.sw_rq_lags {
            0 => self.posted_receives(qp),
            _ => progress.receives_seen,
        };
        set!(
            context,
            qpc {
                last_acked_psn: acked,
                hw_sq_wqebb_counter: executed,
                sw_sq_wqebb_counter: progress.blocks_fetched,
                hw_rq_counter: progress.receives_taken,
                sw_rq_counter: receives,
                cur_retry_count: qp
                    .get(field!(qpc.retry_count))
                    .saturating_sub(progress.retries),
                cur_rnr_retry: qp
                    .get(field!(qpc.rnr_retry))
                    .saturating_sub(progress.rnr_retries),
            }
        );

        let mut answer = zeroed!(query_qp_out);
        answer.truncate(field!(query_qp_out.qp_pas_or_qpc_ext_and_pas).offset / 8);
        answer.put(field!(query_qp_out.qpc), &context);
        let hidden = (controls.no_qpc_ext | controls.no_syndrome) != 0
            || (controls.syndrome_needs_event != 0 && !progress.raised_event);
        if let Some(syndrome) = progress.syndrome.as_ref().filter(|_| extended && !hidden) {
            let mut extension = zeroed!(qp_context_extension);
            extension.put(field!(qp_context_extension.error_syndrome), syndrome);
            answer.extend(extension);
        }
        answer
    }
}

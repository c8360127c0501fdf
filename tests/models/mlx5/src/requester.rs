// SPDX-License-Identifier: GPL-2.0

//! The sending side of a QP.
//!
//! Every posted request gets its PSNs at once, as if it were on the wire. Only the oldest really
//! is, which leaves nothing to arrive out of order.

use std::time::{Duration, Instant};

use crate::completions::Cqe;
use crate::errors::{self, Error};
use crate::nic::Nic;
use crate::qp::{Qp, ERR, QP1, RC, RTS};
use crate::rings::{Request, NOP, SEND, SEND_IMM, WRITE, WRITE_IMM};
use crate::wire::{packets, Answer, Body, Message, Packet};

const RETRY_FOREVER: u32 = 7;

pub struct Outstanding {
    pub request: Request,
    pub psn: u32,
}

/// The pause for a code of `min_rnr_timer`. From 2 on, it doubles with every second code.
fn rnr_pause(code: u32) -> Duration {
    Duration::from_micros(match code {
        0 => 655_360,
        1 => 10,
        _ => (20 + 10 * u64::from(code % 2)) << (code / 2 - 1),
    })
}

impl Nic {
    /// The doorbell of a send ring.
    pub fn ring(&mut self, qp: &mut Qp) {
        match qp.state() {
            RTS => {
                let was_idle = qp.progress.outstanding.is_empty();
                self.fetch(qp);
                if was_idle {
                    self.transmit(qp);
                }
            }
            ERR => self.flush(qp),
            _ => {}
        }
    }

    pub fn fetch(&mut self, qp: &mut Qp) {
        while let Some(request) = self.next_request(qp) {
            let psn = qp.get(field!(qpc.next_send_psn));
            if qp.state() == RTS && request.opcode != NOP {
                let next = psn + packets(&request, qp.mtu());
                set!(
                    qp.context,
                    qpc {
                        next_send_psn: next
                    }
                );
            }
            qp.progress
                .outstanding
                .push_back(Outstanding { request, psn });
        }
    }

    /// Sends requests until one needs an answer.
    fn transmit(&mut self, qp: &mut Qp) {
        while let Some(Outstanding { request, psn }) = qp.progress.outstanding.front() {
            if request.opcode != NOP {
                if let Err(error) = self.send(qp, request, *psn) {
                    return self.fail_request(qp, error);
                }
                if qp.service() == RC {
                    let exponent = qp.get(field!(qpc.primary_address_path.ack_timeout));
                    let timeout = Duration::from_nanos(4096 << exponent);
                    qp.alarm = (exponent != 0).then(|| Instant::now() + timeout);
                    return;
                }
            }
            self.retire(qp);
        }
    }

    fn send(&mut self, qp: &Qp, request: &Request, psn: u32) -> Result<(), Error> {
        let payload = match request.opcode {
            _ if request.fetches() && qp.service() == RC => Vec::new(),
            SEND | SEND_IMM | WRITE | WRITE_IMM => {
                let gathered = self.gather(qp, &request.spans, field!(mkc.lr));
                [&request.inline[..], &gathered.ok_or(errors::BAD_SEND_KEY)?].concat()
            }
            _ => return Err(errors::BAD_OPERATION),
        };
        let mut message = Box::new(Message {
            request: request.clone(),
            payload,
            source_qpn: if qp.service() == QP1 { 1 } else { qp.number },
            service: qp.service(),
            mtu: qp.mtu(),
        });
        let Some(to) = &mut message.request.destination else {
            self.send_to_peer(qp, psn, Body::Message(message));
            return Ok(());
        };
        if request.length() > qp.mtu() {
            return Err(errors::SEND_TOO_LONG);
        }
        // A Q_Key with its high bit set stands for the QP's own.
        if to.qkey >> 31 != 0 {
            to.qkey = qp.get(field!(qpc.q_key));
        }
        let (source, destination, qpn) = (self.gid(to.source_index), to.gid, to.qpn);
        self.outbox.push(Packet {
            source,
            destination,
            qpn,
            psn,
            body: Body::Message(message),
        });
        Ok(())
    }

    /// Completes the oldest request.
    fn retire(&mut self, qp: &mut Qp) {
        let Some(Outstanding { request, psn }) = qp.progress.outstanding.pop_front() else {
            return;
        };
        (qp.alarm, qp.progress.retries, qp.progress.rnr_retries) = (None, 0, 0);
        if request.opcode != NOP {
            let last = psn + packets(&request, qp.mtu()) - 1;
            set!(
                qp.context,
                qpc {
                    last_acked_psn: last
                }
            );
            qp.progress.was_acked = true;
        }
        if request.signaled {
            self.complete(qp, Cqe::of_request(&request));
        }
    }

    pub fn take_answer(&mut self, qp: &mut Qp, psn: u32, answer: &Answer) {
        let Some(oldest) = qp
            .progress
            .outstanding
            .front()
            .filter(|oldest| oldest.psn == psn)
        else {
            return;
        };
        match answer {
            Answer::Ack(data) => {
                if self
                    .scatter(qp, &oldest.request.spans, field!(mkc.lw), data)
                    .is_none()
                {
                    return self.fail_request(qp, errors::BAD_SEND_KEY);
                }
                self.retire(qp);
                self.transmit(qp);
            }
            Answer::NotReady(code) => {
                self.count(qp, field!(query_q_counter_out.rnr_nak_retry_err));
                let limit = qp.get(field!(qpc.rnr_retry));
                if limit != RETRY_FOREVER && qp.progress.rnr_retries == limit {
                    return self.fail_request(qp, errors::RNR_RETRIES_EXCEEDED);
                }
                qp.progress.rnr_retries += 1;
                qp.progress.in_rnr_pause = true;
                qp.alarm = Some(Instant::now() + rnr_pause(*code));
            }
            Answer::OutOfSequence => {
                self.count(qp, field!(query_q_counter_out.packet_seq_err));
                self.retry(qp);
            }
            Answer::Refused(error) => self.fail_request(qp, *error),
        }
    }

    /// The QP's timer has run out.
    pub fn wake(&mut self, qp: &mut Qp) {
        qp.alarm = None;
        if qp.state() == ERR {
            self.flush(qp);
        } else if std::mem::take(&mut qp.progress.in_rnr_pause) {
            self.transmit(qp);
        } else {
            self.count(qp, field!(query_q_counter_out.local_ack_timeout_err));
            self.retry(qp);
        }
    }

    fn retry(&mut self, qp: &mut Qp) {
        if qp.progress.retries == qp.get(field!(qpc.retry_count)) {
            return self.fail_request(qp, errors::RETRIES_EXCEEDED);
        }
        qp.progress.retries += 1;
        self.transmit(qp);
    }
}

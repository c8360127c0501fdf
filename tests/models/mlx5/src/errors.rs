// SPDX-License-Identifier: GPL-2.0

//! How a QP fails: its syndromes, counters, events and flushes.

use std::time::{Duration, Instant};

use crate::completions::Cqe;
use crate::events;
use crate::ifc::Field;
use crate::nic::Nic;
use crate::qp::{Qp, ERR};
use crate::rings::Receive;

/// A receive has no doorbell, so a failed QP's ring is looked at this often.
const FLUSH_PERIOD: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Error {
    syndrome: u8,
    /// As public reports have it for such an error.
    vendor_syndrome: u8,
    counter: Option<Field>,
}

macro_rules! errors {
    ($($name:ident = $syndrome:literal, $vendor:literal $(, $counter:ident)?;)+) => {
        $(pub const $name: Error = Error {
            syndrome: $syndrome,
            vendor_syndrome: $vendor,
            counter: [$(Some(field!(query_q_counter_out.$counter)),)? None][0],
        };)+
    };
}

errors! {
    SEND_TOO_LONG = 0x01, 0x68, req_local_length_error;
    RECEIVE_TOO_SHORT = 0x01, 0xd7, resp_local_length_error;
    BAD_OPERATION = 0x02, 0x68, local_operation_error;
    BAD_SEND_KEY = 0x04, 0x52, req_local_protection;
    BAD_RECEIVE_KEY = 0x04, 0x33, resp_local_protection;
    FLUSHED = 0x05, 0xf9;
    ACCESS_VIOLATION = 0x11, 0x88, resp_remote_access_errors;
    INVALID_REQUEST = 0x12, 0x8a, resp_remote_invalid_request;
    REMOTE_INVALID_REQUEST = 0x12, 0x8a, req_remote_invalid_request;
    REMOTE_ACCESS = 0x13, 0x88, req_remote_access_errors;
    REMOTE_OPERATION = 0x14, 0x89, req_remote_operation_errors;
    RETRIES_EXCEEDED = 0x15, 0x81, req_transport_retries_exceeded;
    RNR_RETRIES_EXCEEDED = 0x16, 0x87, req_rnr_retries_exceeded;
}

impl Error {
    fn bytes(self) -> Vec<u8> {
        let mut bytes = zeroed!(cqe_error_syndrome);
        set!(
            bytes,
            cqe_error_syndrome {
                syndrome: self.syndrome,
                vendor_error_syndrome: self.vendor_syndrome,
            }
        );
        bytes
    }
}

impl Nic {
    fn note(&mut self, qp: &mut Qp, error: Error) {
        qp.progress.syndrome.get_or_insert(error.bytes());
        if let Some(counter) = error.counter {
            self.count(qp, counter);
        }
    }

    /// Fails the oldest request, and with it the QP.
    pub fn fail_request(&mut self, qp: &mut Qp, error: Error) {
        self.note(qp, error);
        self.end_request(qp, error);
        self.stop(qp);
    }

    pub fn fail_receive(&mut self, qp: &mut Qp, receive: &Receive, error: Error) {
        self.note(qp, error);
        self.end_receive(qp, receive, error);
        self.stop(qp);
    }

    /// Fails a responder that has no receive to complete.
    pub fn fail_with_event(&mut self, qp: &mut Qp, error: Error, event: u8) {
        self.note(qp, error);
        self.tell(qp, event);
        self.stop(qp);
    }

    pub fn tell(&mut self, qp: &mut Qp, event: u8) {
        if self.controls.no_events == 0 {
            qp.progress.raised_event = true;
            self.raise(event, qp.number);
        }
    }

    pub fn stop(&mut self, qp: &mut Qp) {
        let was_running = qp.state() != ERR;
        set!(qp.context, qpc { state: ERR });
        self.flush(qp);
        if was_running && qp.has_srq() {
            self.raise(events::LAST_WQE, qp.number);
        }
    }

    pub fn flush(&mut self, qp: &mut Qp) {
        self.fetch(qp);
        while !qp.progress.outstanding.is_empty() {
            self.count(qp, field!(query_q_counter_out.req_cqe_flush_error));
            self.end_request(qp, FLUSHED);
        }
        while let Some(receive) = (!qp.has_srq()).then(|| self.next_receive(qp)).flatten() {
            self.count(qp, field!(query_q_counter_out.resp_cqe_flush_error));
            self.end_receive(qp, &receive, FLUSHED);
        }
        qp.alarm = Some(Instant::now() + FLUSH_PERIOD);
    }

    fn end_request(&mut self, qp: &mut Qp, error: Error) {
        if let Some(oldest) = qp.progress.outstanding.pop_front() {
            self.count(qp, field!(query_q_counter_out.req_cqe_error));
            self.complete(qp, Cqe::of_request(&oldest.request).failed(&error.bytes()));
        }
    }

    fn end_receive(&mut self, qp: &mut Qp, receive: &Receive, error: Error) {
        self.count(qp, field!(query_q_counter_out.resp_cqe_error));
        self.complete(qp, Cqe::of_receive(receive, 0xe, 0).failed(&error.bytes()));
    }
}

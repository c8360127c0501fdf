// SPDX-License-Identifier: GPL-2.0

//! Queues that are larger than the device allows.

use super::Refusal;
use crate::diag::errno::Errno;

/// The most that a device takes. What its driver does not enforce is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub mr_len: Option<u64>,
    pub qp_requests: Option<u32>,
    pub send_sge: Option<u32>,
    pub receive_sge: Option<u32>,
    pub inline_data: Option<u32>,
    pub reads: Option<u32>,
    pub peer_reads: Option<u32>,
    pub ack_timeout: Option<u32>,
    pub completions: Option<u32>,
    pub completion_vector: Option<u32>,
    pub srq_requests: Option<u32>,
    pub srq_sge: Option<u32>,
    /// The size of a page, if a process's rings lie in its own memory and are pinned.
    pub ring_page_size: Option<u64>,
}

/// The size of a queue of work requests.
#[derive(Clone, Copy, Debug)]
pub struct QueueSize {
    pub requests: u32,
    pub sge: u32,
}

/// What a `create_qp` asks for.
#[derive(Clone, Copy, Debug)]
pub struct QpSize {
    pub send: QueueSize,
    /// It is `None` with an SRQ, as the numbers are then ignored.
    pub receive: Option<QueueSize>,
    pub inline_data: u32,
}

impl Refusal {
    /// Checks the size of a new QP.
    pub fn check_qp_size(&mut self, size: QpSize, limits: &Limits) {
        self.check_limit("max_send_wr", size.send.requests, limits.qp_requests);
        self.check_limit("max_send_sge", size.send.sge, limits.send_sge);
        if let Some(receive) = size.receive {
            self.check_limit("max_recv_wr", receive.requests, limits.qp_requests);
            self.check_limit("max_recv_sge", receive.sge, limits.receive_sge);
        }
        self.check_limit("max_inline_data", size.inline_data, limits.inline_data);

        // No verb tells that limit, so with most drivers the inline size is only a suspect.
        let is_unexplained = self.reason.is_none() && self.errno == Errno::INVALID;
        if is_unexplained && limits.inline_data.is_none() && size.inline_data > 0 {
            self.fault.info.add("field", "max_inline_data");
            self.fault.info.add("value", size.inline_data);
        }
    }

    /// Checks the size of a CQ, and the completion vector of a new one.
    pub fn check_cq_size(&mut self, entries: u32, vector: Option<u32>, limits: &Limits) {
        self.check_limit("comp_vector", vector.unwrap_or(0), limits.completion_vector);
        self.check_not_zero("cqe", entries);
        self.check_limit("cqe", entries, limits.completions);
    }

    /// Checks the size of an SRQ.
    pub fn check_srq_size(&mut self, size: QueueSize, limits: &Limits) {
        self.check_limit("max_wr", size.requests, limits.srq_requests);
        self.check_not_zero("max_wr", size.requests);
        self.check_limit("max_sge", size.sge, limits.srq_sge);
    }

    /// Checks the low-water mark of an SRQ that holds this many receives.
    pub fn check_srq_limit(&mut self, mark: u32, capacity: Option<u32>) {
        self.check_limit("srq_limit", mark, capacity);
    }
}

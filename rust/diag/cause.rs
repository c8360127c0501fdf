// SPDX-License-Identifier: GPL-2.0

//! The words for why a QP failed.

use super::{verbs::WorkRequest, wire::Target, words::words};

words! {
    /// The first reason that a QP left for ERR. tools/glossary explains each.
    enum Cause: ("rdma_dfx_err_cause", Some("RDMA_DFX_CAUSE_"));
    None = 0 "none",
    Unknown = 1 "unknown",
    Modify = 2 "modify",
    LinkDown = 3 "link_down",
    RetryExceeded = 4 "retry_exceeded",
    RnrRetryExceeded = 5 "rnr_retry_exceeded",
    LocalProtection = 6 "local_protection",
    LocalOperation = 7 "local_operation",
    RemoteAccess = 8 "remote_access",
    RemoteInvalidRequest = 9 "remote_invalid_request",
    RemoteOperation = 10 "remote_operation",
    BadResponse = 11 "bad_response",
    RkeyUnknown = 12 "rkey_unknown",
    RkeyRange = 13 "rkey_range",
    RkeyRights = 14 "rkey_rights",
    Length = 15 "length",
    InvalidRequest = 16 "invalid_request",
    CqOverflow = 17 "cq_overflow",
    WqCatastrophic = 18 "wq_catastrophic",
    AccessViolation = 19 "access_violation",
    XrcdViolation = 20 "xrcd_violation",
    InvalidXrceth = 21 "invalid_xrceth",
}

words! {
    /// What is known beyond a cause or a wait. tools/glossary explains each.
    enum Detail: ("rdma_dfx_detail", Some("RDMA_DFX_DETAIL_"));
    NeverAnswered = 1 "never_answered",
    PeerWentSilent = 2 "peer_went_silent",
    PeerNotReady = 3 "peer_not_ready",
    PsnMismatch = 4 "psn_mismatch",
    LargerThanAcked = 5 "larger_than_acked",
    AnsweredLate = 6 "answered_late",
    ReadResponseFailed = 7 "read_response_failed",
    LkeyUnknown = 8 "lkey_unknown",
    LkeyRange = 9 "lkey_range",
    LkeyRights = 10 "lkey_rights",
    OtherPd = 11 "other_pd",
    PageFault = 12 "page_fault",
    SgidRemoved = 13 "sgid_removed",
    ExceedsLinkMtu = 14 "exceeds_link_mtu",
    NoRoute = 15 "no_route",
    TxRefused = 16 "tx_refused",
    BadBind = 17 "bad_bind",
    BadInvalidate = 18 "bad_invalidate",
    MtuMismatch = 19 "mtu_mismatch",
    RecvTooShort = 20 "recv_too_short",
    QpAccess = 21 "qp_access",
    Misaligned = 22 "misaligned",
    TooManyReads = 23 "too_many_reads",
    OutOfOrder = 24 "out_of_order",
    CmRejected = 25 "cm_rejected",
    CmDisconnected = 26 "cm_disconnected",
}

/// An asynchronous event about a QP, from a driver that may mean several things by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QpEvent {
    Fatal,
    Request,
    Access,
    DeviceFatal,
}

impl QpEvent {
    /// Its name in the verbs API, without `IBV_EVENT_`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fatal => "QP_FATAL",
            Self::Request => "QP_REQ_ERR",
            Self::Access => "QP_ACCESS_ERR",
            Self::DeviceFatal => "DEVICE_FATAL",
        }
    }
}

/// The memory that a failure is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// It is a scatter entry of one of the QP's own requests.
    Local(Target),
    /// It is what a peer asked for and was refused.
    Remote(Target),
}

/// A device's own numbers for a failure, which its vendor will ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeviceCodes {
    /// The status of the completion. It is `None` if an event told of the failure.
    pub status: Option<u8>,
    pub sub_status: u8,
}

impl DeviceCodes {
    /// Each that is known, with its name in attributes and faults.
    pub fn named(self) -> impl Iterator<Item = (&'static str, u8)> {
        let status = self.status.map(|status| ("err_status", status));
        status
            .into_iter()
            .chain([("err_substatus", self.sub_status)])
    }
}

/// What the evidence of a failure proves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub cause: Cause,
    pub detail: Option<Detail>,
    /// The QP's own request that failed.
    pub request: Option<WorkRequest>,
    pub memory: Option<Memory>,
    pub codes: Option<DeviceCodes>,
    /// The event that told of the failure, if it proves no cause.
    pub event: Option<QpEvent>,
}

impl Verdict {
    /// A verdict that is nothing but its words.
    pub(super) fn new(cause: Cause, detail: impl Into<Option<Detail>>) -> Self {
        Self {
            cause,
            detail: detail.into(),
            request: None,
            memory: None,
            codes: None,
            event: None,
        }
    }

    /// An answer to the failed request has come after all, so the peer was only slow.
    pub fn answered_late(&mut self) {
        use Detail::{LargerThanAcked, NeverAnswered, PeerWentSilent};
        if let Some(NeverAnswered | PeerWentSilent | LargerThanAcked) = self.detail {
            self.detail = Some(Detail::AnsweredLate);
        }
    }
}

impl From<Cause> for Verdict {
    fn from(cause: Cause) -> Self {
        Self::new(cause, None)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The words for why a QP failed.

use super::{wire::Target, words::words};

words! {
    /// The first reason that a QP left for ERR. Documentation/attributes.md defines each.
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

/// What the evidence of a failure proves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) cause: Cause,
    /// The memory that a peer asked for and was refused.
    pub(crate) remote_target: Option<Target>,
}

impl From<Cause> for Verdict {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            remote_target: None,
        }
    }
}

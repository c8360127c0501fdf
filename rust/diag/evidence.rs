// SPDX-License-Identifier: GPL-2.0

//! What a driver can find out about a failure, and the one place where that is judged.

use super::{
    cause::{Cause, Verdict},
    rejection::Rejection,
    request::FailedRequest,
};

/// An asynchronous event with which a device says that it has failed a QP.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(hns), allow(dead_code, reason = "only hardware raises these"))]
pub(crate) enum FatalEvent {
    WorkQueue,
    InvalidRequest,
    Access,
    XrcDomain,
    XrcHeader,
}

/// What was seen as a QP left for ERR.
#[derive(Clone, Copy)]
pub(crate) enum Evidence<'a> {
    /// Nothing but the fact that it did.
    Nothing,
    /// Its owner asked for it.
    OwnerAsked,
    /// Its network device went down.
    LinkDown,
    /// Its receive CQ had no room for a completion.
    ReceiveCqFull,
    #[cfg_attr(not(hns), allow(dead_code, reason = "only hardware raises these"))]
    Event(FatalEvent),
    Request(FailedRequest),
    Rejection(Rejection<'a>),
}

impl Evidence<'_> {
    /// The verdict, or `None` for what is only the result of an earlier failure, like a flush.
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        let cause = match self {
            Self::Request(request) => return request.verdict(),
            Self::Rejection(rejection) => return Some(rejection.verdict()),
            Self::Nothing => Cause::Unknown,
            Self::OwnerAsked => Cause::Modify,
            Self::LinkDown => Cause::LinkDown,
            Self::ReceiveCqFull => Cause::CqOverflow,
            Self::Event(FatalEvent::WorkQueue) => Cause::WqCatastrophic,
            Self::Event(FatalEvent::InvalidRequest) => Cause::InvalidRequest,
            Self::Event(FatalEvent::Access) => Cause::AccessViolation,
            Self::Event(FatalEvent::XrcDomain) => Cause::XrcdViolation,
            Self::Event(FatalEvent::XrcHeader) => Cause::InvalidXrceth,
        };
        Some(cause.into())
    }
}

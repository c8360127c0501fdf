// SPDX-License-Identifier: GPL-2.0

//! What a driver can find out about a failure, and the one place where that is judged.

#[cfg(any(hns, not(MODULE)))]
use super::hns::entries::Completion;
#[cfg(any(mlx5, not(MODULE)))]
use super::mlx5::completion::ErrorCompletion;
#[cfg(any(hns, mlx5, not(MODULE)))]
use super::verbs::WorkRequest;
use super::{
    cause::{Cause, DeviceCodes, QpEvent, Verdict},
    rejection::Rejection,
    request::FailedRequest,
};

/// An asynchronous event with which a device says that it has failed a QP.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(hns), allow(dead_code, reason = "only hns tells XRC's apart"))]
pub enum FatalEvent {
    WorkQueue,
    InvalidRequest,
    Access,
    XrcDomain,
    XrcHeader,
}

impl FatalEvent {
    fn verdict(self, sub_status: Option<u8>) -> Verdict {
        let cause = match self {
            Self::WorkQueue => Cause::WqCatastrophic,
            Self::InvalidRequest => Cause::InvalidRequest,
            Self::Access => Cause::AccessViolation,
            Self::XrcDomain => Cause::XrcdViolation,
            Self::XrcHeader => Cause::InvalidXrceth,
        };
        let status = None;
        Verdict {
            codes: sub_status.map(|sub_status| DeviceCodes { status, sub_status }),
            ..cause.into()
        }
    }
}

/// What was seen as a QP left for ERR.
#[derive(Clone, Copy)]
pub enum Evidence<'a> {
    /// Nothing but the fact that it did.
    Nothing,
    /// Its owner asked for it.
    OwnerAsked,
    /// Its network device went down.
    LinkDown,
    /// Its receive CQ had no room for a completion.
    ReceiveCqFull,
    /// The device raised an event, perhaps with a sub-type of its own.
    Event(FatalEvent, Option<u8>),
    /// The device raised an event that its driver may use for several things.
    AmbiguousEvent(QpEvent),
    /// hip08 or hip09 wrote a completion for this request.
    #[cfg(any(hns, not(MODULE)))]
    HnsCompletion(Completion, Option<WorkRequest>),
    /// An mlx5 device did.
    #[cfg(any(mlx5, not(MODULE)))]
    Mlx5Completion(ErrorCompletion, Option<WorkRequest>),
    Request(FailedRequest),
    Rejection(Rejection<'a>),
}

impl Evidence<'_> {
    /// The verdict, or `None` for what is only the result of an earlier failure, like a flush.
    pub fn verdict(&self) -> Option<Verdict> {
        let cause = match self {
            Self::Request(request) => return request.verdict(),
            Self::Rejection(rejection) => return Some(rejection.verdict()),
            Self::Event(event, sub_type) => return Some(event.verdict(*sub_type)),
            Self::AmbiguousEvent(event) => {
                return Some(Verdict {
                    event: Some(*event),
                    ..Cause::Unknown.into()
                })
            }
            #[cfg(any(hns, not(MODULE)))]
            Self::HnsCompletion(completion, request) => return Some(completion.verdict(*request)),
            #[cfg(any(mlx5, not(MODULE)))]
            Self::Mlx5Completion(completion, request) => return completion.verdict(*request),
            Self::Nothing => Cause::Unknown,
            Self::OwnerAsked => Cause::Modify,
            Self::LinkDown => Cause::LinkDown,
            Self::ReceiveCqFull => Cause::CqOverflow,
        };
        Some(cause.into())
    }
}

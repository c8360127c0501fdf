// SPDX-License-Identifier: GPL-2.0

//! Why a request of a QP's own send queue failed.

use super::{
    cause::{Cause, Detail, Verdict},
    region::{Buffer, KeyFault},
    sequence::Sequence,
    verbs::{Access, Status, WorkRequest, WrOpcode},
};

/// The way from a QP to its peer, as the network stack has it now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// The QP's entry in the GID table is gone.
    NoSource,
    Unreachable,
    /// It takes IP packets of up to this many bytes.
    Open {
        mtu: u32,
    },
}

/// A request that did not succeed. What the driver could not find out is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct FailedRequest {
    pub status: Status,
    pub request: Option<WorkRequest>,
    /// The scatter entry that the device had reached.
    pub buffer: Option<Buffer>,
    pub route: Option<Route>,
    /// The bytes in its last packet, if that was handed to the network stack.
    pub packet_len: Option<u32>,
    pub sequence: Option<Sequence>,
    /// It failed before we watched, so its MRs and routes may have changed since.
    pub is_old: bool,
}

impl FailedRequest {
    /// The verdict, or `None` for a flush.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        let opcode = self.request.map(|request| request.opcode);
        let verdict = match self.status {
            Status::FLUSHED => return None,
            Status::WINDOW_BIND => Verdict::new(Cause::LocalOperation, Detail::BadBind),
            Status::LOCAL_OPERATION if opcode == Some(WrOpcode::LocalInvalidate) => {
                Verdict::new(Cause::LocalOperation, Detail::BadInvalidate)
            }
            Status::LOCAL_OPERATION => self.not_sent(),
            Status::LOCAL_PROTECTION => self.bad_buffer().unwrap_or(Cause::LocalProtection.into()),
            Status::REMOTE_INVALID_REQUEST => Cause::RemoteInvalidRequest.into(),
            Status::REMOTE_ACCESS => Cause::RemoteAccess.into(),
            Status::REMOTE_OPERATION => Cause::RemoteOperation.into(),
            Status::RETRY_EXCEEDED => {
                let detail = self.sequence.and_then(|it| it.why_retries_ran_out(opcode));
                Verdict::new(Cause::RetryExceeded, detail)
            }
            Status::RNR_RETRY_EXCEEDED => {
                Verdict::new(Cause::RnrRetryExceeded, Sequence::why_not_ready(opcode))
            }
            // rxe leaves the status alone when a response is out of its place.
            Status::FATAL | Status::SUCCESS => Cause::BadResponse.into(),
            _ => Cause::Unknown.into(),
        };
        Some(Verdict {
            request: self.request,
            ..verdict
        })
    }

    /// Whether the request takes its data from its scatter list, and does not put data there.
    fn sends_data(&self) -> bool {
        use WrOpcode::*;
        matches!(
            self.request.map(|request| request.opcode),
            Some(Send | SendWithImmediate | SendWithInvalidate | Write | WriteWithImmediate)
        )
    }

    fn bad_buffer(&self) -> Option<Verdict> {
        let needed = match self.sends_data() {
            true => Access::NONE,
            false => Access::LOCAL_WRITE,
        };
        self.buffer.filter(|_| !self.is_old)?.local_verdict(needed)
    }

    /// rxe has one status for whatever stops a packet. These are its steps, in order.
    fn not_sent(&self) -> Verdict {
        let source = self.buffer.filter(|_| self.sends_data());
        // A missing page has a status of its own.
        let fault = source.and_then(|buffer| buffer.fault(Access::NONE));
        let has_bad_source = fault.is_some_and(|fault| fault != KeyFault::Paging);
        let detail = match (self.route, self.packet_len) {
            // The lkey may have been good at the time.
            _ if self.is_old && has_bad_source => return Cause::Unknown.into(),
            _ if self.is_old => None,
            (Some(Route::NoSource), _) => Some(Detail::SgidRemoved),
            (Some(Route::Unreachable), _) => Some(Detail::NoRoute),
            _ if has_bad_source => return self.bad_buffer().unwrap_or(Cause::Unknown.into()),
            (Some(Route::Open { mtu }), Some(len)) if len > mtu => Some(Detail::ExceedsLinkMtu),
            (Some(Route::Open { .. }), Some(_)) => Some(Detail::TxRefused),
            _ => None,
        };
        Verdict::new(Cause::LocalOperation, detail)
    }
}

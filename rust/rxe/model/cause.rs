// SPDX-License-Identifier: GPL-2.0

//! Why a QP failed.
//!
//! rxe folds many faults into one status or NAK. These functions tell them apart by repeating its
//! checks on what it was looking at.

use super::{
    wire::{Nak, Opcode, Operation, Packet, Place, Target},
    words,
};

words! {
    /// `enum rdma_dfx_err_cause`.
    enum Cause {
        None = 0 c"none",
        Unknown = 1 c"unknown",
        Modify = 2 c"modify",
        LinkDown = 3 c"link_down",
        RetryExceeded = 4 c"retry_exceeded",
        RnrRetryExceeded = 5 c"rnr_retry_exceeded",
        LocalProtection = 6 c"local_protection",
        LocalOperation = 7 c"local_operation",
        RemoteAccess = 8 c"remote_access",
        RemoteInvalidRequest = 9 c"remote_invalid_request",
        RemoteOperation = 10 c"remote_operation",
        BadResponse = 11 c"bad_response",
        RkeyUnknown = 12 c"rkey_unknown",
        RkeyRange = 13 c"rkey_range",
        RkeyRights = 14 c"rkey_rights",
        Length = 15 c"length",
        InvalidRequest = 16 c"invalid_request",
        CqOverflow = 17 c"cq_overflow",
    }
}

/// The statuses that rxe gives to completions, as the verbs ABI numbers them.
pub(crate) mod status {
    pub(crate) const SUCCESS: u32 = 0;
    pub(crate) const LOCAL_OPERATION: u32 = 2;
    pub(crate) const LOCAL_PROTECTION: u32 = 4;
    pub(crate) const FLUSHED: u32 = 5;
    pub(crate) const WINDOW_BIND: u32 = 6;
    pub(crate) const REMOTE_INVALID_REQUEST: u32 = 9;
    pub(crate) const REMOTE_ACCESS: u32 = 10;
    pub(crate) const REMOTE_OPERATION: u32 = 11;
    pub(crate) const RETRY_EXCEEDED: u32 = 12;
    pub(crate) const RNR_RETRY_EXCEEDED: u32 = 13;
    pub(crate) const FATAL: u32 = 19;
}

/// A valid MR or memory window in the QP's PD.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) access: u32,
    pub(crate) start: u64,
    pub(crate) len: u64,
}

/// What is wrong with an access to `target`, whose key leads to `region`.
pub(crate) fn key_fault(region: Option<Region>, target: Target, access: u32) -> Option<Cause> {
    let Some(region) = region else {
        return Some(Cause::RkeyUnknown);
    };
    if region.access & access != access {
        return Some(Cause::RkeyRights);
    }
    let end = target
        .address
        .checked_sub(region.start)
        .and_then(|offset| offset.checked_add(target.len.into()));
    end.is_none_or(|end| end > region.len)
        .then_some(Cause::RkeyRange)
}

/// The cause when a work request of the send queue has failed with `status`.
///
/// rxe reports a bad lkey on a send or a write as a local operation error, so `bad_buffer` is
/// asked then. `None` for a flush, which is no cause.
pub(crate) fn of_request(status: u32, bad_buffer: impl FnOnce() -> bool) -> Option<Cause> {
    Some(match status {
        status::FLUSHED => return None,
        status::LOCAL_OPERATION if bad_buffer() => Cause::LocalProtection,
        status::LOCAL_OPERATION | status::WINDOW_BIND => Cause::LocalOperation,
        status::LOCAL_PROTECTION => Cause::LocalProtection,
        status::REMOTE_INVALID_REQUEST => Cause::RemoteInvalidRequest,
        status::REMOTE_ACCESS => Cause::RemoteAccess,
        status::REMOTE_OPERATION => Cause::RemoteOperation,
        status::RETRY_EXCEEDED => Cause::RetryExceeded,
        status::RNR_RETRY_EXCEEDED => Cause::RnrRetryExceeded,
        // The completer leaves the status alone when a response is out of its place.
        status::FATAL | status::SUCCESS => Cause::BadResponse,
        _ => Cause::Unknown,
    })
}

/// The receive that a refused packet was to go into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receive {
    pub(crate) room: u32,
    pub(crate) bad_buffer: bool,
}

/// A responder that is about to fail, and the request that it refuses.
#[derive(Clone, Copy)]
pub(crate) struct Refusal<'a> {
    pub(crate) request: Packet<'a>,
    /// `None` if rxe fails without one.
    pub(crate) nak: Option<Nak>,
    pub(crate) mtu: u32,
    /// Of the request before, if any.
    pub(crate) previous: Option<Opcode>,
    /// What is left of the write in progress, if the request continues one.
    pub(crate) remainder: Target,
    pub(crate) receive: Option<Receive>,
}

impl Refusal<'_> {
    pub(crate) fn target(&self) -> Target {
        self.request.target().unwrap_or(self.remainder)
    }

    /// `region` looks up a remote key.
    pub(crate) fn cause(&self, region: impl FnOnce(u32) -> Option<Region>) -> Cause {
        match (self.nak, self.receive) {
            (Some(Nak::RemoteAccess), _) => {
                let target = self.target();
                // A fault in on-demand paging, say, passes every check.
                key_fault(region(target.key), target, self.request.access())
                    .unwrap_or(Cause::Unknown)
            }
            (Some(Nak::InvalidRequest), _) if self.is_in_order() && !self.has_right_size() => {
                Cause::Length
            }
            (Some(Nak::InvalidRequest) | None, _) => Cause::InvalidRequest,
            (Some(Nak::RemoteOperation), Some(receive))
                if self.request.payload_len() > receive.room =>
            {
                Cause::Length
            }
            (Some(Nak::RemoteOperation), Some(receive)) if receive.bad_buffer => {
                Cause::LocalProtection
            }
            (Some(Nak::RemoteOperation), _) => Cause::LocalOperation,
            (Some(Nak::Rnr | Nak::Sequence | Nak::Reserved), _) => Cause::Unknown,
        }
    }

    fn is_in_order(&self) -> bool {
        let open = self
            .previous
            .filter(|opcode| matches!(opcode.place(), Place::First | Place::Middle));
        let opcode = self.request.opcode;
        match opcode.place() {
            Place::First | Place::Only => open.is_none(),
            Place::Middle | Place::Last => {
                open.is_some_and(|open| open.operation() == opcode.operation())
            }
        }
    }

    fn has_right_size(&self) -> bool {
        const MAX_MESSAGE: u32 = 1 << 31;

        let (opcode, payload, left) = (
            self.request.opcode,
            self.request.payload_len(),
            self.target().len,
        );
        let fits_path = match opcode.place() {
            Place::First | Place::Middle => payload == self.mtu,
            Place::Last => (1..=self.mtu).contains(&payload),
            Place::Only => payload <= self.mtu,
        };
        let fits_message = || {
            left <= MAX_MESSAGE
                && payload == left.min(self.mtu)
                && self.request.padding() == payload.wrapping_neg() & 3
        };
        match opcode.operation() {
            Operation::Send => fits_path,
            Operation::Write => fits_path && fits_message(),
            Operation::AtomicWrite => left == 8 && fits_message(),
            Operation::Read | Operation::Flush => left <= MAX_MESSAGE,
            _ => true,
        }
    }
}

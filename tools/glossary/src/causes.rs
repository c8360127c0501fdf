// SPDX-License-Identifier: GPL-2.0

//! Why a QP failed.

use diag::cause::Cause;

use crate::{Entry, Explain, Situation, ENLARGE_CQ, POST_RECEIVES};

const ASK_PEER: &str = "Run `rdma-dfx why` on the peer's host, where its QP has the reason.";
const USE_OWN_DOMAIN: &str =
    "Make the peer send to a shared receive queue of this QP's XRC domain.";

impl Explain for Cause {
    fn explain(self, situation: Situation) -> Entry {
        match self {
            Self::None => Entry::new(
                "the QP has not failed",
                "If its program hangs, see what the QP waits for.",
            ),
            Self::Unknown => Entry::new(
                "the reason is not known",
                "See the status of the program's first failed completion, and the driver's lines \
                 in the kernel log.",
            )
            .note("The evidence is gone, or the device gave none."),
            Self::Modify => Entry::new(
                "the program itself put the QP into the error state",
                "Unless this was a disconnect, find why the program gave up.",
            ),
            Self::LinkDown => Entry::new(
                "the network link went down",
                "Check `ip link`, the cable and the switch. On rxe, then delete the RDMA link and \
                 add it again.",
            )
            .note("rxe then fails all of its QPs, from Linux 7.3 on."),
            Self::RetryExceeded => Entry::new(
                "a request went unacknowledged until its retries ran out (status 12)",
                situation.check_peer() + " If so, look for packet loss, or raise `timeout`.",
            ),
            Self::RnrRetryExceeded => Entry::new(
                "the peer had no receive posted until the retries ran out (status 13)",
                POST_RECEIVES,
            ),
            Self::LocalProtection => Entry::new(
                "a request named a local buffer that could not be used",
                "Check each buffer's key, range and rights against its registered memory region.",
            )
            .note("rxe itself reports most of these as a local operation error."),
            Self::LocalOperation => Entry::new(
                "the device could not carry out a request",
                "Use only operations that this type of QP has, and address handles of its own \
                 protection domain.",
            ),
            Self::RemoteAccess => {
                Entry::new("the peer refused access to its memory (status 10)", ASK_PEER)
            }
            Self::RemoteInvalidRequest => {
                Entry::new("the peer refused a request as invalid (status 9)", ASK_PEER)
            }
            Self::RemoteOperation => Entry::new(
                "the peer could not carry out a request (status 11)",
                ASK_PEER,
            ),
            Self::BadResponse => Entry::new(
                "a response did not fit its request",
                "Make sure that only its peer sends to this QP, and use new sequence numbers on a \
                 reconnect.",
            )
            .note(
                "On a lossy link, rxe also fails so when an ACK is repeated during a long read, \
                 unless reads have a QP of their own.",
            ),
            Self::RkeyUnknown => Entry::new(
                "the peer used a memory key (rkey) that is not valid here",
                "Exchange the key again, in the right byte order, and keep the memory registered \
                 until the peer is done.",
            ),
            Self::RkeyRange => Entry::new(
                "the peer reached outside a registered memory region",
                "Correct the peer's remote address or length. It takes an address, not an offset.",
            ),
            Self::RkeyRights => Entry::new(
                "a memory region did not allow what the peer asked for",
                "Register the memory with that right: remote read, write or atomic.",
            ),
            Self::Length => Entry::new(
                "an incoming message was too long for its buffer, or its packets had wrong sizes",
                "Post longer receives, and give both ends one `path_mtu`. If both are right, the \
                 peer's RDMA stack sends wrong lengths.",
            ),
            Self::InvalidRequest => Entry::new(
                "the QP refused a request from its peer as invalid",
                "Check its `qp_access_flags`, `max_dest_rd_atomic` and `path_mtu` against what the \
                 peer sends.",
            ),
            Self::CqOverflow => Entry::new("the receives' completion queue was full", ENLARGE_CQ),
            Self::WqCatastrophic => Entry::new(
                "the device could not work through one of the QP's queues",
                "Check the request that was posted last, and that the completion queue has room.",
            ),
            Self::AccessViolation => Entry::new(
                "the QP refused its peer access to memory",
                "Check the key, the range and the rights that the peer uses against the registered \
                 memory region.",
            ),
            Self::XrcdViolation => Entry::new(
                "a request named a shared receive queue of another XRC domain",
                USE_OWN_DOMAIN,
            ),
            Self::InvalidXrceth => Entry::new(
                "a request's XRC header named no valid shared receive queue",
                USE_OWN_DOMAIN,
            ),
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What is known beyond the cause of a failure, or beyond a wait.

use diag::cause::Detail;

use crate::{Entry, Explain, Situation};

impl Explain for Detail {
    fn explain(self, situation: Situation) -> Entry {
        match self {
            Self::NeverAnswered => Entry::new(
                situation.tense("the peer has never answered", "the peer never answered"),
                format!(
                    "Check that each end has the other's address and QP number, and that {}.",
                    situation.open_path()
                ),
            ),
            Self::PeerWentSilent => Entry::new(
                situation.tense("the peer has stopped answering", "the peer stopped answering"),
                "Find what happened to the peer's process, its QP or the path. With a `timeout` \
                 of 0, one lost packet is enough.",
            ),
            Self::PeerNotReady => Entry::new(
                "the peer had no receive posted, and waiting for one used up the retries",
                "Post receives on the peer sooner, or make its `min_rnr_timer` shorter than this \
                 QP's `timeout`.",
            )
            .note("rxe spends `retry_cnt` during those waits too."),
            Self::PsnMismatch => Entry::new(
                situation.tense(
                    "the two ends disagree about the packets' sequence numbers",
                    "the two ends disagreed about the packets' sequence numbers",
                ),
                "Set each end's `rq_psn` to the other's `sq_psn`.",
            ),
            Self::LargerThanAcked => Entry::new(
                situation.tense(
                    "small packets get through, and a larger one does not",
                    "small packets got through, and a larger one did not",
                ),
                "If the peer is alive, the path's MTU is too small. Lower `path_mtu`, or raise the \
                 MTU of every hop.",
            ),
            Self::AnsweredLate => Entry::new(
                "the answer came after the QP had given up",
                "Raise `timeout` until it is well above the round trip.",
            ),
            Self::ReadResponseFailed => Entry::new(
                situation.tense(
                    "the peer cannot send the data that a read asks for",
                    "the peer could not send the data that a read asked for",
                ),
                "On the peer's host, check the link's MTU and addresses, and the drops in `tc -s \
                 qdisc`.",
            )
            .note("rxe answers that as it does a missing receive."),
            Self::LkeyUnknown => Entry::new(
                "a request used a local memory key (lkey) that is not valid",
                "Use the key of a memory region that is still registered.",
            ),
            Self::LkeyRange => Entry::new(
                "a buffer was not inside its registered memory region",
                "Correct the buffer's address or length.",
            ),
            Self::LkeyRights => Entry::new(
                "the device was not allowed to write to a local buffer",
                "Register the memory with `IBV_ACCESS_LOCAL_WRITE`.",
            ),
            Self::OtherPd => Entry::new(
                "a memory key belonged to another protection domain",
                "Register the memory in the QP's own protection domain.",
            ),
            Self::PageFault => Entry::new(
                "a page of memory that is registered on demand could not be brought in",
                "Keep that memory mapped, and writable if it is written.",
            ),
            Self::SgidRemoved => Entry::new(
                "the QP's source address was removed from its link",
                "Look up the address's GID index again, and make a new connection.",
            ),
            Self::ExceedsLinkMtu => Entry::new(
                "a packet was longer than the MTU of its link or route",
                "Lower `path_mtu`, or raise the link's MTU: 1500 allows 1024.",
            ),
            Self::NoRoute => Entry::new(
                "there was no route to the peer",
                "Add a route to the peer through the device's link.",
            )
            .note("Only IPv6 gives this, since IPv4 takes any address to be on the link."),
            Self::TxRefused => Entry::new(
                "this host's network stack refused to send a packet",
                "Find the drop in `tc -s qdisc`, or the firewall rule for outgoing packets.",
            )
            .note("rxe fails a QP for one such packet."),
            Self::BadBind => Entry::new(
                "a memory window could not be bound",
                "Register the memory with `IBV_ACCESS_MW_BIND`, in the window's protection domain, \
                 and keep the window inside it.",
            ),
            Self::BadInvalidate => Entry::new(
                "a memory key could not be invalidated",
                "Invalidate only the current key of a type 2 window or a fast-registration region.",
            ),
            Self::MtuMismatch => Entry::new(
                "the two ends used different packet sizes",
                "Give both ends one `path_mtu`.",
            ),
            Self::RecvTooShort => Entry::new(
                "a message was longer than its receive buffer",
                "Post receives that are as long as the longest send.",
            ),
            Self::QpAccess => Entry::new(
                "the QP did not allow the operation that its peer asked for",
                "Add the operation to the QP's `qp_access_flags`.",
            ),
            Self::Misaligned => Entry::new(
                "the address of an atomic operation was not a multiple of 8",
                "Align the address. A zero-based window must start at a multiple of 8 too.",
            ),
            Self::TooManyReads => Entry::new(
                "the peer sent a read or an atomic operation, and the QP was set to take none",
                "Set `max_dest_rd_atomic`, which rdma_cm calls `responder_resources`, to 1 or \
                 more.",
            ),
            Self::OutOfOrder => Entry::new(
                "a message's packets came in an impossible order",
                "Make sure that only one peer sends to this QP, and reset both ends on a \
                 reconnect.",
            ),
            Self::CmRejected => Entry::new(
                "one end rejected the QP's connection",
                "See the failed connection in `rdma-dfx faults`, and the server's log.",
            ),
            Self::CmDisconnected => Entry::new(
                "one end closed the QP's connection",
                "Unless that was meant, find why the peer disconnected or died.",
            ),
        }
    }
}

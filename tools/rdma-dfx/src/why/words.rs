// SPDX-License-Identifier: GPL-2.0

//! What each of the module's words means, and what to change.
//!
//! The matches are over the module's own tables, so a new word does not compile without its advice.

use super::{
    loss::{FROM_PEER, TO_PEER},
    trouble::{Kind, Trouble, NO_PROGRESS},
};
use crate::model::name::Name;
use diag::{
    cause::{Cause, Detail},
    connection::{CmReason, CmWait},
    drops::DropReason,
    fault::{DeviceTrouble, FaultKind},
    refusal::Reason,
    wait::SendWait,
};

/// A clause that says what is wrong, and sentences that say what to do.
pub type Explanation = (&'static str, &'static str);

const POST_RECEIVES: &str =
    "A receiver must post before its peer sends, and replace each receive as it \
             completes.";
pub const FIND_KILLER: &str =
    "Find who sent the signal: 9 is often the OOM killer, and 6 or 11 a crash.";
pub const LINK_DOWN: Explanation = (
    "its link went down",
    "Check `ip link`, the cable and the switch. On rxe, then delete the link and \
             add it again.",
);
const UNKNOWN: Explanation = (
    "the reason is not known",
    "See the driver's own lines in the kernel log.",
);
const NO_ANSWER: &str = "Check that the peer lives, and that UDP port 4791 gets through both ways.";
const FULL_CQ: &str = "Give the CQ room for every request of all of its QPs, or poll it sooner.";
const ASK_PEER: &str = "The peer's own QP has the reason.";

fn of_detail(detail: Detail) -> Explanation {
    match detail {
        Detail::NeverAnswered => (
            "the peer has never answered",
            "Check the peer's address and QPN, the GID index, the MTU, and that UDP port \
             4791 gets through.",
        ),
        Detail::PeerWentSilent => (
            "the peer has stopped answering",
            "Find what happened to the peer's process, its QP or the path. With a `timeout` \
             of 0, one lost packet is enough.",
        ),
        Detail::LargerThanAcked => (
            "small packets get through, and a larger one does not",
            "The path's MTU is too small. Lower `path_mtu`, or raise the MTU of every hop.",
        ),
        Detail::PsnMismatch => (
            "the two ends disagree about the PSN",
            "Set each end's `rq_psn` to the other's `sq_psn`.",
        ),
        Detail::PeerNotReady => (
            "the peer had no receive, and waiting for one used up the retries",
            "Post receives on the peer sooner. Make its `min_rnr_timer` shorter than this \
             QP's `timeout`.",
        ),
        Detail::AnsweredLate => (
            "the answer came after it had given up",
            "Raise `timeout` until it is well above the round trip.",
        ),
        Detail::ReadResponseFailed => (
            "the peer cannot send the data of a read",
            "On the peer's host, check the link's MTU, the GIDs, and the drops in `tc -s \
             qdisc`.",
        ),
        Detail::LkeyUnknown => (
            "no MR has the request's lkey",
            "Use the lkey of an MR that is still registered.",
        ),
        Detail::LkeyRange => (
            "a buffer is not inside its MR",
            "Correct its address or its length.",
        ),
        Detail::LkeyRights => (
            "a buffer's MR cannot be written",
            "Register it with IBV_ACCESS_LOCAL_WRITE.",
        ),
        Detail::OtherPd => (
            "the key is of an MR in another PD",
            "Register the MR in the QP's PD.",
        ),
        Detail::PageFault => (
            "a page of an on-demand MR could not be had",
            "Keep that memory mapped, and writable if it is written.",
        ),
        Detail::SgidRemoved => (
            "its source address was removed",
            "Look the address up in the GID table again, and connect anew.",
        ),
        Detail::NoRoute => (
            "there is no route to the peer",
            "Add a route through the device's link.",
        ),
        Detail::ExceedsLinkMtu => (
            "a packet is longer than the link's MTU",
            "Lower `path_mtu`, or raise the link's MTU: 1500 allows 1024.",
        ),
        Detail::TxRefused => (
            "the network stack refused a packet",
            "Find the drop in `tc -s qdisc`, or the firewall rule for outgoing UDP port 4791.",
        ),
        Detail::BadBind => (
            "a memory window could not be bound",
            "Register the MR with IBV_ACCESS_MW_BIND, in the window's PD, and keep the \
             window inside it.",
        ),
        Detail::BadInvalidate => (
            "a key could not be invalidated",
            "Invalidate only the current key of a type 2 window or a fast-registration MR.",
        ),
        Detail::MtuMismatch => (
            "the two ends have different path MTUs",
            "Give both one `path_mtu`.",
        ),
        Detail::RecvTooShort => (
            "a message was longer than its receive",
            "Post receives that are as long as the longest send.",
        ),
        Detail::QpAccess => (
            "it does not allow what its peer asked for",
            "Add the operation to its `qp_access_flags`.",
        ),
        Detail::Misaligned => ("an atomic was misaligned", "Aim atomics at multiples of 8."),
        Detail::TooManyReads => (
            "it takes no reads or atomics",
            "Set `max_dest_rd_atomic`, or `responder_resources`, to 1 or more.",
        ),
        Detail::OutOfOrder => (
            "a message's packets came in an impossible order",
            "Make sure that only one peer sends to it, and reset both ends on a reconnect.",
        ),
        Detail::CmRejected => ("its connection was rejected", "See the server's log."),
        Detail::CmDisconnected => (
            "its connection was closed",
            "Find why the peer disconnected, or died.",
        ),
    }
}

fn of_cause(cause: Cause) -> Explanation {
    match cause {
        Cause::None | Cause::Unknown => UNKNOWN,
        Cause::Modify => ("its owner moved it to ERR", "Find why the program gave up."),
        Cause::LinkDown => LINK_DOWN,
        Cause::RetryExceeded => (
            "its retries ran out (status 12)",
            "Check that the peer lives, and look for loss on the path. Raise `retry_cnt` or \
             `timeout`.",
        ),
        Cause::RnrRetryExceeded => ("the peer had no receive (status 13)", POST_RECEIVES),
        Cause::LocalProtection => (
            "one of its buffers could not be used",
            "Check the lkey, the range and the rights of each scatter entry.",
        ),
        Cause::LocalOperation => (
            "a request could not be carried out",
            "Use an operation that the transport has, and an AH of the QP's PD.",
        ),
        Cause::RemoteAccess => ("the peer refused the rkey (status 10)", ASK_PEER),
        Cause::RemoteInvalidRequest => ("the peer refused a request (status 9)", ASK_PEER),
        Cause::RemoteOperation => ("the peer failed on its own side (status 11)", ASK_PEER),
        Cause::BadResponse => (
            "a response did not fit its request",
            "Make sure that only its peer sends to it, and use new PSNs on a reconnect.",
        ),
        Cause::RkeyUnknown => (
            "its peer used an rkey that no MR has",
            "Exchange the key again, in the right byte order. Keep the MR registered until \
             the peer is done.",
        ),
        Cause::RkeyRange => (
            "its peer reached outside an MR",
            "Correct the remote address or the length. It is an address, not an offset.",
        ),
        Cause::RkeyRights => (
            "an MR does not allow what its peer asked for",
            "Register the MR with that right.",
        ),
        Cause::Length => (
            "a message did not fit",
            "Post longer receives, and give both ends one `path_mtu`.",
        ),
        Cause::InvalidRequest => (
            "it refused a request of its peer's",
            "Check its `qp_access_flags`, `max_dest_rd_atomic` and `path_mtu`.",
        ),
        Cause::CqOverflow => ("its receive CQ was full", FULL_CQ),
        Cause::WqCatastrophic => (
            "the device could not work through its queue",
            "Correct the request that was posted last, or the CQ that it completes to.",
        ),
        Cause::AccessViolation => (
            "it refused its peer's access to memory",
            "Check the rkey, the range and the rights that the peer uses against the MR's.",
        ),
        Cause::XrcdViolation | Cause::InvalidXrceth => (
            "an XRC request named no SRQ of its domain",
            "Send to an SRQ of the QP's XRC domain.",
        ),
    }
}

fn of_wait(wait: SendWait) -> Explanation {
    match wait {
        SendWait::None => UNKNOWN,
        SendWait::Ack => ("no acknowledgement comes", NO_ANSWER),
        SendWait::Rnr => ("the peer has no receive posted", POST_RECEIVES),
        SendWait::Fence => (
            "a fenced request waits for answers that do not come",
            NO_ANSWER,
        ),
        SendWait::Window => ("a whole window is unacknowledged", NO_ANSWER),
        SendWait::RdAtomic => (
            "no more reads or atomics may start",
            "Set `max_rd_atomic` to 1 or more. If it is, the peer does not answer those \
             that have started.",
        ),
        SendWait::Backpressure => (
            "its packets are held in the network stack",
            "See the backlog in `tc -s qdisc`, and look for a paused link or a neighbour \
             that does not resolve.",
        ),
        SendWait::State => (
            "its state lets it start nothing",
            "Move the QP back to RTS, and then post again.",
        ),
        SendWait::Doorbell => (
            "work was posted before it could send, and nothing has started that since",
            "Post only in RTS. One more post starts all that waits.",
        ),
    }
}

fn of_refusal(reason: Reason) -> Explanation {
    match reason {
        Reason::Unknown => UNKNOWN,
        Reason::Memlock => (
            "it would pin more than `ulimit -l` allows",
            "Raise `ulimit -l`: LimitMEMLOCK= in a unit, --ulimit memlock= for a container.",
        ),
        Reason::Unmapped => (
            "a page of the range is not mapped",
            "Correct the address or the length. The buffer ends at `offset`, or was freed.",
        ),
        Reason::ReadOnly => (
            "a page of the range is read-only",
            "Register it without the write flags, or map it writable.",
        ),
        Reason::NoAccess => (
            "a page of the range is PROT_NONE",
            "Leave the page at `offset` out, or make it accessible first.",
        ),
        Reason::DeviceMemory => (
            "the memory belongs to a device",
            "Register it as a dma-buf, or copy through host memory.",
        ),
        Reason::AccessFlags => (
            "the access flags do not go together",
            "Add IBV_ACCESS_LOCAL_WRITE.",
        ),
        Reason::IovaOffset => (
            "the iova lies elsewhere in its page than the buffer",
            "Give the iova the buffer's offset in its page.",
        ),
        Reason::OverLimit => (
            "a number is above the device's limit",
            "Lower that `field` to the `limit`.",
        ),
        Reason::ZeroSize => ("a size is 0", "Make that `field` 1 or more."),
        Reason::BadTransition => (
            "no QP can go from the one state to the other",
            "Go through INIT, RTR and RTS in turn, and from ERR through RESET.",
        ),
        Reason::MissingAttribute => (
            "the mask lacks attributes",
            "Add what is `missing` to the mask.",
        ),
        Reason::ForbiddenAttribute => (
            "the mask has attributes that the transition does not take",
            "Take what is `forbidden` out of the mask.",
        ),
        Reason::PrivilegedQkey => (
            "the Q_Key is a privileged one",
            "Use a Q_Key below 0x80000000.",
        ),
        Reason::BadPort => (
            "the device has no such port",
            "Set `port_num`, in the address too. Ports count from 1.",
        ),
        Reason::NoGrh => (
            "the address is not global",
            "Set `is_global` and the GIDs. RoCE has no LIDs.",
        ),
        Reason::NoSgid => (
            "the GID table has nothing at that index",
            "Choose the index of an address that the peer can reach; `ibv_devinfo -v` lists \
             them.",
        ),
        Reason::AddressFamily => (
            "one address is IPv4 and the other IPv6",
            "Choose the GID index of an address of the peer's family.",
        ),
        Reason::Unreachable => (
            "the one address cannot reach the other",
            "Check `ping -I SGID DGID`. With several rails, pair the devices of one subnet.",
        ),
        Reason::Busy => (
            "the object is still in use",
            "Destroy its users first, and leave multicast groups.",
        ),
    }
}

fn of_connection(reason: CmReason) -> Explanation {
    match reason {
        CmReason::Unknown => (
            "the reason is not known",
            "See its `status` or `errno`. EINVAL is too much private data, or a link MTU \
             too small for RoCE.",
        ),
        CmReason::NoListener => (
            "nobody listens on that port",
            "Start the server first, and check the port and the address that it listens at.",
        ),
        CmReason::ByApplication => ("the server rejected it", "See the server's own log."),
        CmReason::Timeout | CmReason::NoAnswer => (
            "no answer came",
            "Check `ping`, then that UDP port 4791 gets through both ways.",
        ),
        CmReason::StaleConnection => (
            "the peer still had an old connection with this QPN",
            "Connect again.",
        ),
        CmReason::NoRoute => (
            "there is no route to the peer",
            "Correct the address, or add a route.",
        ),
        CmReason::NoDevice => (
            "the route leaves by a link without an RDMA device",
            "Use the peer's address on the RDMA link.",
        ),
        CmReason::NotAccepted => (
            "the program never accepted it",
            "Find why it does not handle its events: it is stopped, blocked or overloaded.",
        ),
        CmReason::Refused => (
            "nobody listens on that port, or the server rejected it",
            "Start the server first, and check the port. If it runs, see its log.",
        ),
        CmReason::Killed => ("its process was killed", FIND_KILLER),
    }
}

pub fn of_drop(reason: DropReason) -> Explanation {
    match reason {
        DropReason::NoQp => (
            "they are for a QP that does not exist",
            "Correct the sender's destination QPN. `trace-cmd record -e dfx_drop` tells who \
             sends them.",
        ),
        DropReason::QpState => (
            "their QP is not ready to receive",
            "Bring the QP to RTR before its peer sends.",
        ),
        DropReason::Qkey => (
            "they have another Q_Key than their QP",
            "Give the send the `remote_qkey` that the receiving QP has.",
        ),
        DropReason::Address => (
            "their addresses are not the expected ones",
            "Each end's destination GID must be the other's source GID.",
        ),
        DropReason::Icrc => (
            "their checksum is wrong",
            "Find the NAT, the tunnel or the broken link that changes the packets.",
        ),
        DropReason::Malformed => (
            "they are malformed, or of another transport",
            "Use QPs of one type on both ends, and P_Key 0xffff.",
        ),
        DropReason::NoReceive => (
            "no receive is posted",
            "Post receives first. UC and UD never send again.",
        ),
        DropReason::TooLong => (
            "they are too long",
            "On UD, add 40 bytes to each receive, and send no more than the port's MTU. On \
             UC, give both ends one `path_mtu`.",
        ),
        DropReason::Access => (
            "the write is not allowed",
            "Allow remote writes on the QP and on the MR, and check the rkey and the range.",
        ),
        DropReason::Sequence => (
            "a packet of their message was lost",
            "Find the drops on that path, or use RC.",
        ),
    }
}

fn of_fault(kind: FaultKind, trouble: &Trouble<'_>) -> Option<Explanation> {
    Some(match kind {
        FaultKind::QpFailed | FaultKind::QpAbandoned => of_qp(trouble)?,
        FaultKind::VerbRefused => of_refusal(trouble.detail?.word()?),
        FaultKind::CmFailed => of_connection(trouble.detail?.word()?),
        FaultKind::CqOverflow => ("completions were lost", FULL_CQ),
        FaultKind::CqError => ("it has most likely overflowed", FULL_CQ),
        FaultKind::Device => match trouble.cause?.word()? {
            DeviceTrouble::PortDown => LINK_DOWN,
            DeviceTrouble::Fatal => ("its driver reported a fatal error", UNKNOWN.1),
        },
    })
}

fn of_qp(trouble: &Trouble<'_>) -> Option<Explanation> {
    let detail = trouble.detail.and_then(Name::word).map(of_detail);
    detail
        .or(trouble.failure().map(of_cause))
        .or(trouble.wait().map(of_wait))
}

fn of_known(trouble: &Trouble<'_>) -> Option<Explanation> {
    Some(match (trouble.kind, trouble.cause.map(Name::as_str)) {
        (Kind::Fault(kind), _) => of_fault(kind.word()?, trouble)?,
        (Kind::QpStuck, Some(NO_PROGRESS)) => (
            "no request was acknowledged between two looks",
            "Check that the peer lives and posts receives, and that UDP port 4791 gets \
             through both ways.",
        ),
        (Kind::QpStuck, _) => of_qp(trouble)?,
        (Kind::QpWaiting, _) => (
            "the message for a receive has not come, and its siblings have finished",
            "Find why the peer has not sent it.",
        ),
        (Kind::ProcessStopped, _) => return None,
        (Kind::CqUnpolled, _) => (
            "no event will tell of it",
            "After arming a CQ, poll it once more before sleeping.",
        ),
        (Kind::CmWaiting, _) => match trouble.cause?.word()? {
            CmWait::Peer => (
                "the peer does not answer",
                of_connection(CmReason::NoAnswer).1,
            ),
            CmWait::Application => (
                "the program does not accept it",
                of_connection(CmReason::NotAccepted).1,
            ),
        },
        (Kind::GsiFailed, _) => (
            "rdma_cm cannot connect through it",
            "Bring its link up. Then delete the RDMA link and add it again, or reload its \
             driver.",
        ),
        (Kind::PacketLoss, Some(TO_PEER)) => (
            "they are lost or reordered on the way to the peer",
            "Find the drops on that path: `ip -s link`, `tc -s qdisc`, the switch.",
        ),
        (Kind::PacketLoss, Some(FROM_PEER)) => (
            "they are lost on the way back from the peer",
            "Find the drops on the path from the peer. A longer `timeout` only makes each \
             loss cost more.",
        ),
        (Kind::PacketLoss, _) => return None,
        (Kind::PacketsDropped, _) => of_drop(trouble.cause?.word()?),
        (Kind::Unreadable, _) => ("these findings may lack some of it", UNKNOWN.1),
    })
}

pub fn explain(trouble: &Trouble<'_>) -> Explanation {
    of_known(trouble).unwrap_or((
        "this rdma-dfx does not know the module's word for it",
        "Use the rdma-dfx that came with that module.",
    ))
}

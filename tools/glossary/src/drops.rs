// SPDX-License-Identifier: GPL-2.0

//! Why packets were thrown away without an answer.

use diag::drops::DropReason;

use crate::{Entry, Explain, Situation};

impl Explain for DropReason {
    fn explain(self, situation: Situation) -> Entry {
        let tense = |present, past| situation.tense(present, past);
        match self {
            Self::NoQp => Entry::new(
                tense(
                    "the packets are for a QP that does not exist",
                    "the packets were for a QP that did not exist",
                ),
                "Correct the QP number that the sender aims at. `trace-cmd record -e dfx_drop` \
                 tells who sends them.",
            )
            .note("A multicast group without members counts too. A few are normal after a close."),
            Self::QpState => Entry::new(
                tense(
                    "the QP is not ready to receive",
                    "the QP was not ready to receive",
                ),
                "Bring the QP to the ready-to-receive state (RTR) before its peer sends.",
            )
            .note("It is in RESET, INIT or ERR, or gets a response in RTR."),
            Self::Qkey => Entry::new(
                tense(
                    "the datagrams have another queue key (Q_Key) than their QP",
                    "the datagrams had another queue key (Q_Key) than their QP",
                ),
                "Set the send's `remote_qkey` to the receiving QP's key.",
            ),
            Self::Address => Entry::new(
                tense(
                    "the packets' addresses are not those of the device, or of the QP's connection",
                    "the packets' addresses were not those of the device, or of the QP's \
                     connection",
                ),
                "Make each end's destination address (GID) the other's source address.",
            ),
            Self::Icrc => Entry::new(
                tense(
                    "the packets' checksum is wrong",
                    "the packets' checksum was wrong",
                ),
                "Find the NAT, the tunnel or the broken link that changes the packets.",
            ),
            Self::Malformed => Entry::new(
                tense(
                    "the packets are malformed, or meant for another type of QP",
                    "the packets were malformed, or meant for another type of QP",
                ),
                "Use one type of QP on both ends, and the default partition key, 0xffff.",
            ),
            Self::NoReceive => Entry::new(
                tense("no receive is posted", "no receive was posted"),
                "Post receives first. An unreliable QP (UC or UD) never sends a message again.",
            ),
            Self::TooLong => Entry::new(
                tense("the messages are too long", "the messages were too long"),
                "For datagrams (UD), add 40 bytes to each receive, and send no more than the \
                 port's MTU. On a connection (UC), give both ends one `path_mtu`.",
            ),
            Self::Access => Entry::new(
                tense(
                    "a write to this side's memory is not allowed",
                    "a write to this side's memory was not allowed",
                ),
                "Allow remote writes on the QP and on the memory region, and check the sender's \
                 key and range.",
            )
            .note("Only UC drops these."),
            Self::Sequence => Entry::new(
                "an earlier packet was lost, which spoils the whole message",
                "Find the drops on that path, or use a reliable connection (RC).",
            )
            .note("Only UC drops these, and rxe drops the next message too."),
        }
    }
}

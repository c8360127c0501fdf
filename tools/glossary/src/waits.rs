// SPDX-License-Identifier: GPL-2.0

//! What holds a send queue up.

use diag::wait::SendWait;

use crate::{Entry, Explain, Situation, POST_RECEIVES};

impl Explain for SendWait {
    fn explain(self, situation: Situation) -> Entry {
        let tense = |present, past| situation.tense(present, past);
        match self {
            Self::None => Entry::new(
                tense("nothing holds the sends up", "nothing held the sends up"),
                "If the program hangs, find the message that it waits for.",
            ),
            Self::Ack => Entry::new(
                tense(
                    "the peer does not acknowledge what was sent",
                    "the peer did not acknowledge what was sent",
                ),
                situation.check_peer(),
            )
            .note("With an `ack_timeout` of 0, a lost packet is never sent again."),
            Self::Rnr => Entry::new(
                tense(
                    "the peer has no receive posted",
                    "the peer had no receive posted",
                ),
                POST_RECEIVES,
            )
            .note("It answers \"receiver not ready\" (an RNR NAK)."),
            Self::Fence => Entry::new(
                tense(
                    "a request must wait for earlier ones, which the peer has not answered",
                    "a request had to wait for earlier ones, which the peer did not answer",
                ),
                situation.check_peer(),
            )
            .note("It has `IBV_SEND_FENCE`, or is a local invalidate."),
            Self::RdAtomic => Entry::new(
                tense(
                    "the QP is at its limit of unanswered reads and atomic operations",
                    "the QP was at its limit of unanswered reads and atomic operations",
                ),
                "If `max_rd_atomic` is 0, raise it. Otherwise find why the peer does not answer.",
            ),
            Self::Window => Entry::new(
                tense(
                    "the QP has sent all that it may, and the peer has not acknowledged it",
                    "the QP had sent all that it might, and the peer did not acknowledge it",
                ),
                situation.check_peer(),
            )
            .note("rxe allows 128 packets."),
            Self::Backpressure => Entry::new(
                tense(
                    "packets are held up in this host's network stack",
                    "packets were held up in this host's network stack",
                ),
                "See the backlog in `tc -s qdisc`, and look for a rate limit, a paused link or a \
                 neighbour that does not resolve.",
            ),
            Self::State => Entry::new(
                tense(
                    "the QP has work, and is in a state in which it may not send",
                    "the QP had work, and was in a state in which it could not send",
                ),
                "Move the QP to the ready-to-send state (RTS), and then post again.",
            ),
            Self::Doorbell => Entry::new(
                tense(
                    "work was posted before the QP could send, and nothing has started it since",
                    "work was posted before the QP could send, and nothing ever started it",
                ),
                "Post only in the ready-to-send state (RTS). One more post starts all that waits.",
            ),
        }
    }
}

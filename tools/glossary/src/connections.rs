// SPDX-License-Identifier: GPL-2.0

//! Why an rdma_cm connection was not made, and what one that hangs waits for.

use diag::connection::{CmReason, CmWait};

use crate::{Entry, Explain, Side, Situation, Transport};

const HANDLE_EVENTS: &str =
    "Find why the program does not handle its connection events: it is stopped, blocked or \
     overloaded.";

impl Explain for CmReason {
    fn explain(self, situation: Situation) -> Entry {
        match self {
            Self::Unknown => Entry::new(
                "the reason is not known",
                match situation.transport {
                    Some(Transport::Roce) => {
                        "Look up its status or errno. EINVAL means too much private data, or a \
                         link MTU that is too small."
                    }
                    Some(Transport::Iwarp) => {
                        "Look up its errno. ECONNRESET can mean a closed port, or a reject by the \
                         server."
                    }
                    Some(Transport::InfiniBand) | None => {
                        "Look up its errno, or its status among InfiniBand's reject reasons."
                    }
                },
            )
            .note(
                "On iWARP, siw gives ECONNRESET for a reject, and irdma and cxgb4 for a closed \
                 port.",
            ),
            Self::NoListener => Entry::new(
                "nobody was listening at that address and port",
                "Start the server first, and check the port and the address that it listens at.",
            ),
            Self::ByApplication => match situation.side {
                Some(Side::Active) => Entry::new(
                    "the server rejected the request, or went away before accepting it",
                    "See the server's log, and check the address that it listens at.",
                ),
                Some(Side::Passive) => Entry::new(
                    "this server rejected the request, or the client went away before confirming",
                    "See this program's log, and then the client's.",
                ),
                None => Entry::new(
                    "one of the two programs rejected the connection, or went away meanwhile",
                    "See the server's log, and then the client's.",
                ),
            }
            .note("A server that listens at another address looks the same to its client."),
            Self::Timeout => match situation.side {
                Some(Side::Passive) => Entry::new(
                    "the client gave up, or did not confirm in time",
                    format!(
                        "Check that this server accepts promptly, and that {}.",
                        situation.open_path()
                    ),
                ),
                Some(Side::Active) | None => {
                    Entry::new("no answer came in time", situation.check_peer())
                }
            }
            .note(
                "With `addr_error` that is ARP's answer. With `rejected`, the other end gave up.",
            ),
            Self::StaleConnection => Entry::new(
                "an old connection with the same QP number was still open",
                "Connect again, since the old connection has now been closed.",
            ),
            Self::NoRoute => match situation.side {
                Some(Side::Passive) => Entry::new(
                    "there was no route back to the client by the link that its request came on",
                    "Add a route to the client through that link.",
                ),
                Some(Side::Active) | None => Entry::new(
                    "there was no route to the peer",
                    "Correct the address, or add a route through the RDMA link.",
                ),
            },
            Self::NoDevice => match situation.side {
                Some(Side::Passive) => Entry::new(
                    "the address belonged to a link that has no RDMA device",
                    "Listen at this host's address on the RDMA link.",
                ),
                Some(Side::Active) | None => Entry::new(
                    "the route to the peer left by a link that has no RDMA device",
                    "Use the address that the peer has on the RDMA link.",
                ),
            }
            .note("With `bind`, the address to listen at is on such a link."),
            Self::NoAnswer => Entry::new(
                "the peer had not answered when the program gave up",
                situation.check_peer(),
            ),
            Self::NotAccepted => Entry::new("the program never accepted it", HANDLE_EVENTS),
            Self::Refused => Entry::new(
                "nobody was listening on that port, or the server rejected the request",
                "Start the server first, and check the port. If it runs, see its log.",
            )
            .note("iWARP cannot tell the two apart."),
            Self::Killed => Entry::new(
                "the process was killed while it was connected",
                "Find who sent the signal: 9 is often the OOM killer, and 6 or 11 a crash.",
            )
            .note(
                "Only iWARP has this, where the peer sees a plain disconnect. `info` has the \
                 `signal`.",
            ),
            Self::Backlog => Entry::new(
                "the listener's queue of connection requests was full",
                "Make the server read its connection events promptly, or raise the backlog of \
                 `rdma_listen` and `net.rdma_ucm.max_backlog`.",
            )
            .note(
                "Only the listener's side has this. Its client tries again in silence, or on iWARP \
                 is rejected.",
            ),
            Self::NoAddress => Entry::new(
                "no link had the local address that the program asked for",
                "Correct the address, or add it to the RDMA link in the program's network \
                 namespace.",
            ),
            Self::InUse => Entry::new(
                "the port was already in use",
                "Choose another port, or stop the program that `rdma res show cm_id` or `ss -ltp` \
                 shows on it.",
            ),
            Self::Simultaneous => Entry::new(
                "both ends connected at once, and the other connection was made",
                "Nothing needs to be done.",
            ),
        }
    }
}

impl Explain for CmWait {
    fn explain(self, situation: Situation) -> Entry {
        match self {
            Self::Peer => Entry::new(
                situation.tense("the peer does not answer", "the peer did not answer"),
                situation.check_peer(),
            ),
            Self::Application => Entry::new(
                situation.tense(
                    "the program has not accepted the connection",
                    "the program did not accept the connection",
                ),
                HANDLE_EVENTS,
            ),
        }
    }
}

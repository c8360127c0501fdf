// SPDX-License-Identifier: GPL-2.0

//! What each of the module's words means, and what to do about it.
//!
//! `rdma-dfx why` prints these entries, and `make generate` makes Documentation/words.md of them.
//! Each file matches on one of `diag`'s tables, so a new word does not compile without its entry.
//!
//! ```
//! use diag::connection::CmReason;
//! use glossary::{Explain, Situation, Transport};
//!
//! let transport = Some(Transport::Iwarp);
//! let entry = CmReason::NoAnswer.explain(Situation { transport, ..Default::default() });
//! assert!(entry.advice.contains("TCP port"));
//! ```

use diag::words::Word;

mod causes;
mod connections;
mod details;
mod drops;
mod faults;
mod refusals;
mod waits;

/// A word that has an entry.
pub trait Explain: Word {
    /// The word's entry, in the wording that fits the situation.
    fn explain(self, situation: Situation) -> Entry;
}

/// What a word means, for a reader who has never read the verbs specification.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// What happened: a clause that can follow a colon, with no capital and no full stop.
    pub what: &'static str,
    /// One thing to do, in whole sentences.
    pub advice: String,
    /// What the manual adds, such as where the word appears and which figures come with it.
    pub note: Option<&'static str>,
}

/// What is known about the case at hand. What is `None` gets a wording that is true of any value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Situation {
    pub transport: Option<Transport>,
    pub side: Option<Side>,
    /// A wait or a run of drops has ended, and is told in the past tense. Faults always are.
    pub is_over: bool,
}

/// The protocol that a port speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Transport {
    Roce,
    InfiniBand,
    Iwarp,
}

/// An end of an rdma_cm connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// The client, which connects.
    Active,
    /// The server, which listens.
    Passive,
}

impl Entry {
    fn new(what: &'static str, advice: impl Into<String>) -> Self {
        Self {
            what,
            advice: advice.into(),
            note: None,
        }
    }

    fn note(mut self, note: &'static str) -> Self {
        self.note = Some(note);
        self
    }
}

impl Situation {
    /// What must hold for packets to reach a peer, as a clause that can follow "Check that".
    pub fn open_path(self) -> &'static str {
        match self.transport {
            Some(Transport::Roce) => "UDP port 4791 (RoCE v2) gets through both ways",
            Some(Transport::InfiniBand) => "`ibstat` shows the ports of both hosts as Active",
            Some(Transport::Iwarp) => "its TCP port is open and belongs to an iWARP program",
            None => "the network carries RDMA traffic both ways",
        }
    }

    /// The advice for a peer from which nothing comes.
    fn check_peer(self) -> String {
        let path = self.open_path();
        format!("Check that the peer is running, and that {path}.")
    }

    fn tense(self, present: &'static str, past: &'static str) -> &'static str {
        if self.is_over {
            past
        } else {
            present
        }
    }
}

// Advice that the words of several tables share.
const POST_RECEIVES: &str =
    "Make the receiver post its buffers before the peer sends, and replace each one as it is used.";
const ENLARGE_CQ: &str =
    "Give the completion queue room for every request of all of its QPs, or poll it sooner.";
const SEE_DRIVERS_LOG: &str = "See the driver's own lines in the kernel log.";

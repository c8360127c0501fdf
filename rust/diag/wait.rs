// SPDX-License-Identifier: GPL-2.0

//! Why a send queue is not moving.

use super::{
    cause::Detail,
    sequence::Sequence,
    verbs::{QpState, WorkRequest},
    words::words,
};

words! {
    /// What holds a send queue up. tools/glossary explains each.
    enum SendWait: ("rdma_dfx_sq_wait", Some("RDMA_DFX_WAIT_"));
    None = 0 "none",
    Ack = 1 "ack",
    Rnr = 2 "rnr",
    Fence = 3 "fence",
    RdAtomic = 4 "rd_atomic",
    Window = 5 "window",
    Backpressure = 6 "backpressure",
    State = 7 "state",
    Doorbell = 8 "doorbell",
}

/// What the QP's state lets its send queue do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Permit {
    #[default]
    Send,
    /// It may finish what it has started.
    Drain,
    Nothing,
}

impl From<QpState> for Permit {
    fn from(state: QpState) -> Self {
        match state {
            QpState::ReadyToSend => Self::Send,
            QpState::Draining => Self::Drain,
            _ => Self::Nothing,
        }
    }
}

/// The oldest request that is not wholly sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct NextRequest {
    /// Some of its packets have left.
    pub started: bool,
    pub fenced: bool,
    /// It is a read or an atomic, and as many as are allowed are outstanding.
    pub lacks_rd_atomic: bool,
    /// The device has been left idle with it, and not just for the moment of a post.
    pub stranded: bool,
}

/// A send queue at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct SendQueue {
    pub permit: Permit,
    pub used: u32,
    /// The request that is to complete first.
    pub oldest: Option<WorkRequest>,
    pub next: Option<NextRequest>,
    pub sequence: Option<Sequence>,
    /// It stopped because too many of its packets are in the network stack.
    pub throttled: bool,
    /// For how long it has made no progress.
    pub idle_ms: u64,
}

/// What a send queue waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waiting {
    pub wait: SendWait,
    pub detail: Option<Detail>,
    /// The request that is held up. A queue that is merely busy has none.
    pub request: Option<WorkRequest>,
}

impl SendQueue {
    /// Where several waits apply, the order is the one in which rxe's requester checks them.
    fn wait(&self) -> SendWait {
        let rc = |test: fn(&Sequence) -> bool| self.sequence.as_ref().is_some_and(test);
        let window_full = rc(|rc| rc.unacked.plus(rc.window).is_before(rc.next));

        match (self.permit, self.next) {
            _ if self.used == 0 => SendWait::None,
            (Permit::Nothing, _) => SendWait::State,
            (Permit::Drain, Some(next)) if !next.started => SendWait::State,
            _ if rc(Sequence::waits_for_receiver) => SendWait::Rnr,
            (_, Some(next)) if next.fenced => SendWait::Fence,
            (_, Some(_)) if window_full => SendWait::Window,
            (_, Some(_)) if self.throttled => SendWait::Backpressure,
            (_, Some(next)) if next.lacks_rd_atomic => SendWait::RdAtomic,
            _ if rc(|rc| rc.is_outstanding(rc.unacked)) => SendWait::Ack,
            (_, Some(next)) if next.stranded => SendWait::Doorbell,
            _ => SendWait::None,
        }
    }

    /// Judges what it waits for, and why that does not come.
    pub fn verdict(&self) -> Waiting {
        /// A busy queue gets through several requests in this time.
        const HELD_UP_MS: u64 = 100;

        let wait = self.wait();
        let round_trip_ms = self.sequence.map_or(0, |rc| rc.round_trip_ms);
        let (detail, is_held_up) = match wait {
            SendWait::None => (None, false),
            SendWait::State | SendWait::Doorbell => (None, true),
            SendWait::Rnr => (
                Sequence::why_not_ready(self.oldest.map(|it| it.opcode)),
                true,
            ),
            SendWait::Backpressure => (None, self.idle_ms >= HELD_UP_MS),
            // Each of these ends with an answer from the peer.
            SendWait::Ack | SendWait::Fence | SendWait::Window | SendWait::RdAtomic => (
                self.why_unanswered(),
                self.idle_ms >= HELD_UP_MS.max(round_trip_ms.saturating_mul(4)),
            ),
        };
        Waiting {
            wait,
            detail,
            request: self.oldest.filter(|_| is_held_up),
        }
    }

    fn why_unanswered(&self) -> Option<Detail> {
        let rc = self.sequence.filter(|rc| rc.is_outstanding(rc.unacked))?;
        let patience_ms = rc.patience_ms();
        rc.why_unanswered(patience_ms)
            .filter(|_| self.idle_ms >= patience_ms)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! Why a send queue is not moving.

use super::{verbs::QpState, wire::Psn, words::words};

words! {
    /// What holds a send queue up. Documentation/attributes.md defines each.
    enum SendWait: ("rdma_dfx_sq_wait", Some("RDMA_DFX_WAIT_"));
    None = 0 "none",
    Ack = 1 "ack",
    Rnr = 2 "rnr",
    Fence = 3 "fence",
    RdAtomic = 4 "rd_atomic",
    Window = 5 "window",
    Backpressure = 6 "backpressure",
    State = 7 "state",
}

/// What the QP's state lets its send queue do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Permit {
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
pub(crate) struct NextRequest {
    pub(crate) fenced: bool,
    /// It is a read or an atomic, and as many as are allowed are outstanding.
    pub(crate) lacks_rd_atomic: bool,
}

/// The PSNs of an RC requester.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sequence {
    /// The oldest PSN that is not acknowledged.
    pub(crate) unacked: Psn,
    /// The PSN of the next packet. It goes back to `unacked` for a resend.
    pub(crate) next: Psn,
    /// The first PSN that was never sent.
    pub(crate) unsent: Psn,
    /// How far `next` may run ahead of `unacked`.
    pub(crate) window: u32,
    /// The PSN that the latest RNR NAK named.
    pub(crate) not_ready: Option<Psn>,
    pub(crate) rnr_timer_runs: bool,
}

impl Sequence {
    fn is_outstanding(&self, psn: Psn) -> bool {
        !psn.is_before(self.unacked) && psn.is_before(self.unsent)
    }
}

/// A send queue at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SendQueue {
    pub(crate) permit: Permit,
    pub(crate) used: u32,
    pub(crate) next: Option<NextRequest>,
    pub(crate) sequence: Option<Sequence>,
    /// It stopped because too many of its packets are in the network stack.
    pub(crate) throttled: bool,
}

impl SendWait {
    /// Where several apply, the order is the one in which rxe's requester checks them.
    pub(crate) fn of(queue: &SendQueue) -> Self {
        let rc = |test: fn(&Sequence) -> bool| queue.sequence.as_ref().is_some_and(test);
        let not_ready =
            rc(|rc| rc.rnr_timer_runs || rc.not_ready.is_some_and(|psn| rc.is_outstanding(psn)));
        let window_full = rc(|rc| rc.unacked.plus(rc.window).is_before(rc.next));

        match (queue.permit, queue.next) {
            _ if queue.used == 0 => Self::None,
            (Permit::Nothing, _) | (Permit::Drain, Some(_)) => Self::State,
            _ if not_ready => Self::Rnr,
            (_, Some(next)) if next.fenced => Self::Fence,
            (_, Some(_)) if window_full => Self::Window,
            (_, Some(_)) if queue.throttled => Self::Backpressure,
            (_, Some(next)) if next.lacks_rd_atomic => Self::RdAtomic,
            _ if rc(|rc| rc.is_outstanding(rc.unacked)) => Self::Ack,
            _ => Self::None,
        }
    }
}

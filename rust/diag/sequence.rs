// SPDX-License-Identifier: GPL-2.0

//! What an RC requester has sent and heard, and what that says about a peer that does not answer.

use super::{cause::Detail, verbs::WrOpcode, wire::Psn};

/// The longest pause that an RNR NAK can ask for.
const LONGEST_RNR_PAUSE_MS: u64 = 656;

/// The latest response from the peer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer {
    pub psn: Psn,
    /// It names the PSN that the peer expects, and not one that it has received.
    pub is_sequence_nak: bool,
    pub age_ms: u64,
}

/// An RC requester at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sequence {
    /// The PSN that the connection began with.
    pub first: Psn,
    /// The oldest PSN that is not acknowledged.
    pub unacked: Psn,
    /// The PSN of the next packet. It goes back to `unacked` for a resend.
    pub next: Psn,
    /// The first PSN that was never sent.
    pub unsent: Psn,
    /// How far `next` may run ahead of `unacked`.
    pub window: u32,
    /// The PSN that the latest RNR NAK named.
    pub not_ready: Option<Psn>,
    pub rnr_timer_runs: bool,
    /// When an acknowledgement is overdue, if it ever is.
    pub ack_timeout_ms: Option<u64>,
    pub round_trip_ms: u64,
    /// We have seen every packet of the connection.
    pub seen_from_start: bool,
    pub answer: Option<Answer>,
    /// For how long we know that nothing at all has come from the peer.
    pub silent_ms: u64,
    /// The packet at `unacked` is longer than any that we saw before it.
    pub is_longest_yet: bool,
}

impl Sequence {
    /// Whether a PSN was sent and is not acknowledged.
    pub fn is_outstanding(&self, psn: Psn) -> bool {
        !psn.is_before(self.unacked) && psn.is_before(self.unsent)
    }

    /// For how long a healthy connection may go without an answer. It allows for two lost resends.
    pub(super) fn patience_ms(&self) -> u64 {
        let resends = self.ack_timeout_ms.unwrap_or(0).saturating_mul(3);
        let round_trips = self.round_trip_ms.saturating_mul(4);
        resends.clamp(1_000, 10_000).max(round_trips)
    }

    /// Whether the peer has refused an outstanding packet, which therefore did reach it.
    fn was_refused(&self) -> bool {
        self.not_ready.is_some_and(|psn| self.is_outstanding(psn))
    }

    /// Whether the peer has refused a packet, and has answered within this time.
    fn still_refuses(&self, within_ms: u64) -> bool {
        let has_answered = self.answer.is_some_and(|it| it.age_ms < within_ms);
        self.rnr_timer_runs || (self.was_refused() && has_answered)
    }

    /// Whether it waits for the peer to become ready. That ends when the peer stops saying so.
    pub(super) fn waits_for_receiver(&self) -> bool {
        self.still_refuses(self.patience_ms().saturating_add(LONGEST_RNR_PAUSE_MS))
    }

    /// What an RNR NAK for this request means. A read needs no receive, but rxe sends that NAK when
    /// it cannot transmit the data.
    pub(super) fn why_not_ready(opcode: Option<WrOpcode>) -> Option<Detail> {
        (opcode == Some(WrOpcode::Read)).then_some(Detail::ReadResponseFailed)
    }

    /// Why the oldest request has used up the retries that are meant for lost packets.
    pub(super) fn why_retries_ran_out(&self, opcode: Option<WrOpcode>) -> Option<Detail> {
        let timeout_ms = self.ack_timeout_ms.unwrap_or(u64::MAX);
        // rxe spends them during RNR pauses too, and on the sequence NAK that follows an RNR NAK.
        if self.still_refuses(timeout_ms) {
            return Self::why_not_ready(opcode).or(Some(Detail::PeerNotReady));
        }
        self.why_unanswered(timeout_ms)
    }

    /// Why the oldest packet is not acknowledged. Silence counts once it has lasted `silence_ms`.
    pub(super) fn why_unanswered(&self, silence_ms: u64) -> Option<Detail> {
        let has_advanced = self.unacked != self.first;
        let is_lost = !self.was_refused();
        match self.answer {
            Some(answer) if self.is_foreign(answer) => Some(Detail::PsnMismatch),
            None if !has_advanced => self.seen_from_start.then_some(Detail::NeverAnswered),
            _ if self.seen_from_start && has_advanced && is_lost && self.is_longest_yet => {
                Some(Detail::LargerThanAcked)
            }
            // A peer asks once for a packet that it has missed. If none has ever got through, its
            // silence since then says nothing about it.
            Some(answer) if answer.is_sequence_nak && is_lost && !has_advanced => None,
            _ => (self.silent_ms >= silence_ms).then_some(Detail::PeerWentSilent),
        }
    }

    /// Whether an answer names a PSN that a peer in step with us could not have named.
    fn is_foreign(&self, answer: Answer) -> bool {
        if answer.is_sequence_nak {
            answer.psn.is_before(self.unacked) || self.unsent.is_before(answer.psn)
        } else if answer.psn.is_before(self.unacked) {
            // A repeated acknowledgement is common, once there has been a first one.
            self.unacked == self.first
        } else {
            !answer.psn.is_before(self.unsent)
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What an rxe QP's packets have told us, and rxe does not keep.
//!
//! The requester, the responder and any CPU that receives a packet write here at once, and without
//! a lock, so each field is an atomic of its own.

use kernel::prelude::*;

use super::{access::qp::RxeQp, round_trip::RoundTrip};
use crate::base::{
    clock::{LastTime, Tick},
    live::read,
    shared::Shared,
};
use crate::diag::{sequence::Answer, wire::Psn};

/// An `Option<Psn>` that needs no lock.
pub(super) struct OptionalPsn(Shared<u32>);

impl OptionalPsn {
    const NONE: u32 = u32::MAX;

    fn new(psn: Option<Psn>) -> Self {
        Self(Shared::new(psn.map_or(Self::NONE, Psn::get)))
    }

    /// Its value.
    pub(super) fn get(&self) -> Option<Psn> {
        Some(self.0.get())
            .filter(|&raw| raw != Self::NONE)
            .map(Psn::new)
    }

    /// Whether its value is this PSN.
    pub(super) fn is(&self, psn: Psn) -> bool {
        self.0.get() == psn.get()
    }

    /// Replaces its value.
    pub(super) fn set(&self, psn: Option<Psn>) {
        self.0.set(psn.map_or(Self::NONE, Psn::get));
    }

    /// Replaces its value if that is still `old`, and says whether it was.
    pub(super) fn replace(&self, old: Option<Psn>, new: Psn) -> bool {
        self.0.replace(old.map_or(Self::NONE, Psn::get), new.get())
    }
}

/// When one of rxe's PSNs last moved.
///
/// We see a packet before rxe has judged it. So whether it moved the PSN is found out later, by the
/// next packet or by a reader, and its time is kept until then.
pub(super) struct PsnMovement {
    psn: Shared<u32>,
    moved: Shared<u64>,
    last_packet: Shared<u64>,
}

impl PsnMovement {
    fn new(now: Tick) -> Self {
        Self {
            psn: Shared::default(),
            moved: Shared::new(now.0),
            last_packet: Shared::new(now.0),
        }
    }

    /// A packet has come while rxe's PSN is `psn`.
    pub(super) fn observe(&self, psn: u32, now: Tick) {
        if self.psn.get() != psn {
            self.moved.set(self.last_packet.get());
            self.psn.set(psn);
        }
        self.last_packet.set(now.0);
    }

    /// There is progress now, whatever the PSN does.
    pub(super) fn touch(&self) {
        let now = Tick::now().0;
        self.moved.set(now);
        self.last_packet.set(now);
    }

    /// When there last was progress, given that rxe's PSN is `psn` now.
    pub(super) fn latest(&self, psn: u32) -> Tick {
        match self.psn.get() == psn {
            true => Tick(self.moved.get()),
            false => Tick(self.last_packet.get()),
        }
    }
}

/// When we last heard from the peer, and what it last answered.
#[derive(Default)]
pub(super) struct Hearing {
    /// The ticks of the latest request and the latest response, or 0.
    request: Shared<u64>,
    response: Shared<u64>,
    /// The PSN of that response, and [`Hearing::SEQUENCE_NAK`].
    answer: Shared<u32>,
}

impl Hearing {
    const SEQUENCE_NAK: u32 = 1 << 24;

    /// A request has come.
    pub(super) fn note_request(&self, now: Tick) {
        self.request.set(now.0);
    }

    /// A response has come.
    pub(super) fn note_response(&self, psn: Psn, is_sequence_nak: bool, now: Tick) {
        let flag = if is_sequence_nak {
            Self::SEQUENCE_NAK
        } else {
            0
        };
        self.answer.set(psn.get() | flag);
        self.response.set(now.0);
    }

    /// When the latest packet of either kind came.
    pub(super) fn latest(&self) -> Option<Tick> {
        let latest = self.request.get().max(self.response.get());
        (latest != 0).then_some(Tick(latest))
    }

    /// The latest response.
    pub(super) fn answer(&self) -> Option<Answer> {
        let (answer, tick) = (self.answer.get(), self.response.get());
        (tick != 0).then(|| Answer {
            psn: Psn::new(answer),
            is_sequence_nak: answer & Self::SEQUENCE_NAK != 0,
            age_ms: Tick(tick).elapsed_ms(),
        })
    }

    /// The PSN after that of the latest response, unless that was a sequence NAK.
    pub(super) fn next_answer(&self) -> Option<Psn> {
        let answer = self.answer.get();
        (self.response.get() != 0 && answer & Self::SEQUENCE_NAK == 0)
            .then(|| Psn::new(answer).plus(1))
    }

    fn clear(&self) {
        self.request.set(0);
        self.response.set(0);
    }
}

/// The lengths of the request packets that were sent, from the IP header on.
pub(super) struct Lengths {
    /// That of the latest.
    pub(super) latest: Shared<u16>,
    longest: Shared<u16>,
    /// The PSNs of two packets that were longer than all before them: the oldest such packet that
    /// may be outstanding, and the newest. Those between are forgotten, and get no verdict.
    firsts: [OptionalPsn; 2],
}

impl Lengths {
    /// Whether a packet is longer than all before it.
    #[inline(always)]
    pub(super) fn is_longest(&self, len: u32) -> bool {
        len as u16 > self.longest.get()
    }

    /// Such a packet is sent for the first time.
    pub(super) fn note_longest(&self, len: u32, psn: Psn, unacked: Psn) {
        self.longest.set(len as u16);
        let [oldest, newest] = &self.firsts;
        if oldest.get().is_none_or(|oldest| oldest.is_before(unacked)) {
            oldest.set(newest.get());
        }
        newest.set(Some(psn));
    }

    /// Forgets the packets that are acknowledged, before their PSNs come round again.
    pub(super) fn forget_before(&self, unacked: Psn) {
        for first in &self.firsts {
            if first.get().is_some_and(|psn| psn.is_before(unacked)) {
                first.set(None);
            }
        }
    }

    /// Whether the packet with this PSN was longer than all before it.
    pub(super) fn was_longest(&self, psn: Psn) -> bool {
        self.firsts.iter().any(|first| first.is(psn))
    }

    fn clear(&self) {
        self.longest.set(0);
        self.firsts.iter().for_each(|first| first.set(None));
    }
}

/// What we track for one rxe QP.
pub(crate) struct Tracking {
    /// This follows `comp.psn`, the oldest PSN that is not acknowledged.
    pub(super) requester: PsnMovement,
    /// This follows `resp.psn`, the PSN that is expected next.
    pub(super) responder: PsnMovement,
    /// The first PSN that was never sent. It is `None` until a packet tells.
    pub(super) unsent: OptionalPsn,
    /// The PSN that the latest RNR NAK named, until that is acknowledged.
    pub(super) not_ready: OptionalPsn,
    pub(super) heard: Hearing,
    pub(super) lengths: Lengths,
    pub(super) round_trip: RoundTrip,
    pub(super) last_resend: LastTime,
    pub(super) last_sequence_nak: LastTime,
    /// Where the requester stood when it was found idle with work to start. See `send_queue`.
    pub(super) stranded_at: Shared<u32>,
    /// The low half of the tick in which it was found so.
    pub(super) stranded_since: Shared<u32>,
    /// `resp.msn` after the latest datagram, which tells whether the next is carried out.
    pub(super) messages: Shared<u16>,
    /// The limits that the owner set, before rxe rounded them up.
    pub(super) max_rd_atomic: Shared<u8>,
    pub(super) max_dest_rd_atomic: Shared<u8>,
    /// The number of the `DropReason` of the message that UC is dropping, or 0.
    pub(super) dropping: Shared<u8>,
    /// The responder has completed a receive in error for the packet that it has now.
    pub(super) spent_receive: Shared<bool>,
    /// We have seen every request packet of the connection.
    pub(super) seen_from_start: Shared<bool>,
    /// The packet probes are set. Without them, most of the above never changes.
    pub(super) sees_packets: bool,
    pub(super) is_datagram: bool,
}

impl Tracking {
    /// Takes over what rxe knows of a QP, and starts both clocks now.
    pub(super) fn new(qp: RxeQp<'_>, sees_packets: bool) -> impl Init<Self> + use<'_> {
        let (now, has_sent) = (Tick::now(), qp.has_been_ready_to_send());
        init!(Self {
            requester: PsnMovement::new(now),
            responder: PsnMovement::new(now),
            unsent: OptionalPsn::new(has_sent.then(|| qp.next_psn())),
            not_ready: OptionalPsn::new(None),
            heard: Hearing::default(),
            lengths: Lengths {
                latest: Shared::default(),
                longest: Shared::default(),
                firsts: [OptionalPsn::new(None), OptionalPsn::new(None)],
            },
            round_trip: RoundTrip::new(),
            last_resend: LastTime::default(),
            last_sequence_nak: LastTime::default(),
            stranded_at: Shared::default(),
            stranded_since: Shared::default(),
            messages: Shared::new(read!(qp, resp.msn) as u16),
            max_rd_atomic: Shared::new(read!(qp, attr.max_rd_atomic)),
            max_dest_rd_atomic: Shared::new(read!(qp, attr.max_dest_rd_atomic)),
            dropping: Shared::default(),
            spent_receive: Shared::default(),
            seen_from_start: Shared::new(!has_sent),
            sees_packets,
            is_datagram: qp.0.transport().is_datagram(),
        })
    }

    /// Forgets the connection, as RESET does.
    pub(super) fn clear(&self) {
        self.unsent.set(None);
        self.not_ready.set(None);
        self.heard.clear();
        self.lengths.clear();
        self.round_trip.clear();
        self.stranded_at.set(0);
        self.messages.set(0);
        self.dropping.set(0);
        self.spent_receive.set(false);
        self.seen_from_start.set(true);
    }
}

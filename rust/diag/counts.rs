// SPDX-License-Identifier: GPL-2.0

//! The table of everything that is counted.
//!
//! A row gives a count its storage, its QP attribute, its place in the raw record, its counter in
//! a counter set (`qp_` and the attribute's name) and its port counter, as far as it has them.
//! Its comment is what `make generate` writes into the manual.

use super::{
    cause::{Cause, Memory, Verdict},
    drops::DropReason,
    fault::FaultKind,
    field::{Field, Row, Visitor},
};

/// Where the value of a count comes from.
#[derive(Clone, Copy)]
enum Source {
    /// It is kept for each QP. A counter set shows the sum over its QPs. If a port shows it too,
    /// it is also kept for the device, so healthy traffic must not touch it.
    Qp,
    /// It is kept for the device, which suits only what healthy traffic does not touch.
    Device,
    /// It is kept for the device, and goes up with each failure that passes this test.
    Failures(fn(&Verdict) -> bool),
    /// It is kept for the device, and goes up with each packet that is dropped for this reason.
    Drops(DropReason),
    /// It is kept for the device, and goes up with each fault of this kind.
    Faults(FaultKind),
    /// It is the sum of some counts that are kept for each QP.
    Sum(&'static [Count]),
}

/// How much a driver can see. Each level includes the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Sight {
    /// It sees the verbs that reach the device.
    Verbs,
    /// It also sees every QP that fails.
    Failures,
    /// It also sees every packet and completion.
    Packets,
}

#[derive(Clone, Copy)]
struct Definition {
    source: Source,
    /// The QP attribute, and its offset in the raw record.
    attribute: Option<(&'static str, usize)>,
    /// The port counter, and what a driver must see to offer it.
    counter: Option<(&'static str, Sight)>,
}

impl Source {
    const fn unnamed(self) -> Definition {
        Definition {
            source: self,
            attribute: None,
            counter: None,
        }
    }

    const fn attribute(self, name: &'static str, offset: usize) -> Definition {
        let mut definition = self.unnamed();
        definition.attribute = Some((name, offset));
        definition
    }

    const fn counter(self, name: &'static str, needs: Sight) -> Definition {
        self.unnamed().counter(name, needs)
    }
}

impl Definition {
    const fn counter(mut self, name: &'static str, needs: Sight) -> Self {
        self.counter = Some((name, needs));
        self
    }
}

macro_rules! counts {
    ($($(#[doc = $text:literal])+ $count:ident = $definition:expr,)+) => {
        /// Something that is counted.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Count {
            $($(#[doc = $text])+ $count,)+
        }

        #[cfg(not(MODULE))]
        impl Count {
            /// What the manual says of it.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$count => concat!($($text),+),)+
                }
            }
        }

        const TABLE: &[(Count, Definition)] = {
            use {Count::*, Sight::{Failures as Failing, Packets, Verbs}, Source::*};
            &[$(($count, $definition),)+]
        };
    };
}

// Attributes and counters are shown in the order of these rows.
counts! {
    /// Packets sent and accepted, ACKs and resends too, and their bytes from the IP header on.
    TxPackets = Qp.attribute("tx_pkts", 152),
    /// Likewise.
    TxBytes = Qp.attribute("tx_bytes", 160),
    /// Likewise.
    RxPackets = Qp.attribute("rx_pkts", 168),
    /// Likewise.
    RxBytes = Qp.attribute("rx_bytes", 176),
    /// Request packets that were sent again.
    Resends = Qp.attribute("retrans_pkts", 184),
    /// "Receiver not ready" NAKs.
    RnrNaksReceived = Qp.attribute("rnr_naks_rcvd", 192),
    /// Likewise.
    RnrNaksSent = Qp.attribute("rnr_naks_sent", 200),
    /// Sequence error NAKs.
    SequenceNaksReceived = Qp.attribute("seq_naks_rcvd", 208),
    /// Likewise.
    SequenceNaksSent = Qp.attribute("seq_naks_sent", 216),
    /// Send completions with an error other than a flush.
    SendErrors = Qp.unnamed(),
    /// Receive completions with such an error.
    ReceiveErrors = Qp.unnamed(),
    /// Completions with an error other than a flush.
    ErrorCqes = Sum(&[SendErrors, ReceiveErrors]).attribute("error_cqes", 224),
    /// Flushed completions.
    FlushedCqes = Sum(&[SendFlushes, ReceiveFlushes]).attribute("flushed_cqes", 232),
    /// Packets for this QP that were [dropped](counters.md#drops).
    RxDropped = Qp.attribute("rx_dropped", 240),

    /// QPs, the kernel's too.
    QpsCreated = Device.counter("qps_created", Verbs),
    /// Likewise.
    QpsDestroyed = Device.counter("qps_destroyed", Verbs),
    /// User and fast-registration MRs, not a PD's internal one.
    MrsRegistered = Device.counter("mrs_registered", Verbs),
    /// Likewise.
    MrsDeregistered = Device.counter("mrs_deregistered", Verbs),
    /// Moves to ERR that the owner did not ask for.
    QpsFailed = Failures(|it| it.cause != Cause::Modify).counter("qps_failed", Failing),
    /// QPs that failed with `remote_access`, and with `remote_invalid_request`.
    RemoteAccessErrors = Failures(|it| it.cause == Cause::RemoteAccess)
        .counter("req_remote_access_errors", Failing),
    /// Likewise.
    RemoteInvalidRequests = Failures(|it| it.cause == Cause::RemoteInvalidRequest)
        .counter("req_remote_invalid_request", Failing),
    /// QPs that failed because they refused a remote access.
    RejectedAccesses = Failures(|it| matches!(it.memory, Some(Memory::Remote(_))))
        .counter("resp_remote_access_errors", Packets),
    /// QPs that failed with `length`.
    LengthErrors = Failures(|it| it.cause == Cause::Length)
        .counter("resp_local_length_error", Packets),
    /// RNR NAKs sent for a missing receive. UC and UD have `rx_drop_no_recv`.
    OutOfBuffer = Device.counter("out_of_buffer", Packets),
    /// Sequence NAKs sent: one for each gap.
    OutOfSequence = Sum(&[SequenceNaksSent]).counter("out_of_sequence", Packets),
    /// Sequence NAKs and RNR NAKs received. Unlike mlx5's, they include the one that exhausts the
    /// retries.
    SequenceErrors = Sum(&[SequenceNaksReceived]).counter("packet_seq_err", Packets),
    /// Likewise.
    RnrRetries = Sum(&[RnrNaksReceived]).counter("rnr_nak_retry_err", Packets),
    /// ACK timeouts that led to a resend.
    AckTimeouts = Qp.counter("local_ack_timeout_err", Packets),
    /// Request packets that were sent again.
    PortResends = Sum(&[Resends]).counter("retrans_pkts", Packets),
    /// Send completions with an error, and the flushes among them.
    FailedSends = Sum(&[SendErrors, SendFlushes]).counter("req_cqe_error", Packets),
    /// Likewise.
    SendFlushes = Qp.counter("req_cqe_flush_error", Packets),
    /// The same of receive completions.
    FailedReceives = Sum(&[ReceiveErrors, ReceiveFlushes]).counter("resp_cqe_error", Packets),
    /// Likewise.
    ReceiveFlushes = Qp.counter("resp_cqe_flush_error", Packets),
    /// Completions lost to a full CQ.
    CqOverflows = Device.counter("cq_overflows", Packets),
    /// Binds to a counter set that was full.
    BindsRefused = Device.counter("counter_binds_refused", Packets),
    /// Read responses that came after a gap, so that earlier ones were lost on the way back.
    LostReadResponses = Device.counter("implied_nak_seq_err", Packets),
    /// Packets that were [dropped](#drops) for that reason.
    DroppedNoQp = Drops(DropReason::NoQp).counter("rx_drop_no_qp", Packets),
    /// Likewise.
    DroppedQpState = Drops(DropReason::QpState).counter("rx_drop_qp_state", Packets),
    /// Likewise.
    DroppedQkey = Drops(DropReason::Qkey).counter("rx_drop_qkey", Packets),
    /// Likewise.
    DroppedAddress = Drops(DropReason::Address).counter("rx_drop_address", Packets),
    /// Likewise.
    DroppedIcrc = Drops(DropReason::Icrc).counter("rx_drop_icrc", Packets),
    /// Likewise.
    DroppedMalformed = Drops(DropReason::Malformed).counter("rx_drop_malformed", Packets),
    /// Likewise.
    DroppedNoReceive = Drops(DropReason::NoReceive).counter("rx_drop_no_recv", Packets),
    /// Likewise.
    DroppedTooLong = Drops(DropReason::TooLong).counter("rx_drop_too_long", Packets),
    /// Likewise.
    DroppedAccess = Drops(DropReason::Access).counter("rx_drop_access", Packets),
    /// Likewise.
    DroppedSequence = Drops(DropReason::Sequence).counter("rx_drop_sequence", Packets),
    /// UD sends over the port's MTU, which rxe completes as if they were sent. One is found at its
    /// QP's next packet or end, or by a read of the counters, which looks at 16 UD QPs in turn.
    NotSentTooLong = Device.counter("tx_drop_too_long", Packets),
    /// [Faults](faults.md) of the kinds `verb_refused` and `cm_failed`, recorded or not. Healthy
    /// libraries have some verbs refused.
    VerbsRefused = Faults(FaultKind::VerbRefused).counter("verbs_refused", Verbs),
    /// Likewise.
    CmFailures = Faults(FaultKind::CmFailed).counter("cm_failures", Verbs),
    /// Faults that a [storm](faults.md#storms) has kept out of the history.
    FaultsSuppressed = Device.counter("faults_suppressed", Verbs),
}

/// How many of the first `rows` counts are kept for each QP.
const fn qp_slots_before(rows: usize) -> usize {
    let (mut slots, mut rest) = (0, TABLE.split_at(rows).0);
    while let [(_, definition), after @ ..] = rest {
        slots += matches!(definition.source, Source::Qp) as usize;
        rest = after;
    }
    slots
}

/// How many counts are kept for each QP.
pub const QP_SLOTS: usize = qp_slots_before(TABLE.len());

/// How many counts there are. A device has a slot for each, which `Count as usize` finds.
pub const DEVICE_SLOTS: usize = TABLE.len();

/// Each count's place in [`QpCounts`]. It is worked out at build time for the packet path's sake.
const QP_SLOT_OF: [Option<usize>; DEVICE_SLOTS] = {
    let (mut slots, mut row) = ([None; DEVICE_SLOTS], 0);
    while row < DEVICE_SLOTS {
        if matches!(TABLE[row].1.source, Source::Qp) {
            slots[row] = Some(qp_slots_before(row));
        }
        row += 1;
    }
    slots
};

impl Count {
    /// Its place among the counts that are kept for each QP, if it is one of them.
    #[inline(always)]
    pub fn qp_slot(self) -> Option<usize> {
        QP_SLOT_OF.get(self as usize).copied().flatten()
    }

    /// Its value, given those of the counts that are kept.
    pub fn value(self, kept: impl Fn(Self) -> Option<u64>) -> Option<u64> {
        match TABLE.get(self as usize)?.1.source {
            Source::Sum(terms) => {
                let terms = terms.iter().filter_map(|&term| kept(term));
                Some(terms.fold(0, u64::wrapping_add))
            }
            _ => kept(self),
        }
    }

    /// The counts that go up with this failure.
    pub fn of_failure(verdict: &Verdict) -> impl Iterator<Item = Self> + '_ {
        TABLE.iter().filter_map(|&(count, definition)| {
            matches!(definition.source, Source::Failures(test) if test(verdict)).then_some(count)
        })
    }

    /// The counts that go up with a packet that is dropped for this reason.
    pub fn of_drop(reason: DropReason) -> impl Iterator<Item = Self> {
        TABLE.iter().filter_map(move |&(count, definition)| {
            matches!(definition.source, Source::Drops(own) if own == reason).then_some(count)
        })
    }

    /// The counts that go up with a fault of this kind.
    pub fn of_fault(kind: FaultKind) -> impl Iterator<Item = Self> {
        TABLE.iter().filter_map(move |&(count, definition)| {
            matches!(definition.source, Source::Faults(own) if own == kind).then_some(count)
        })
    }

    /// The counts that a QP shows, each with its attribute's name.
    pub fn attributes() -> impl Iterator<Item = (Self, &'static str)> {
        TABLE
            .iter()
            .filter_map(|&(count, definition)| Some((count, definition.attribute?.0)))
    }

    /// The counts that a port shows for a driver with this sight, each with its counter's name.
    pub fn counters(sight: Sight) -> impl Iterator<Item = (Self, &'static str)> {
        TABLE.iter().filter_map(move |&(count, definition)| {
            let (name, needs) = definition.counter?;
            (needs <= sight).then_some((count, name))
        })
    }
}

/// The counts of one QP, or their sums over several. All arithmetic is modulo 2^64.
#[derive(Clone, Copy, Debug, Default)]
pub struct QpCounts(pub [u64; QP_SLOTS]);

impl QpCounts {
    /// The value of a count, or `None` if it is kept for the device.
    pub fn get(&self, count: Count) -> Option<u64> {
        count.value(|count| self.0.get(count.qp_slot()?).copied())
    }

    /// Adds each count of `other`.
    pub fn add(&mut self, other: &Self) {
        for (sum, term) in self.0.iter_mut().zip(other.0) {
            *sum = sum.wrapping_add(term);
        }
    }

    /// Takes each count of `other` away.
    pub fn subtract(&mut self, other: &Self) {
        self.add(&Self(other.0.map(u64::wrapping_neg)));
    }
}

impl Row for QpCounts {
    fn visit(counts: Option<Self>, _: &'static str, field: Field, visitor: &mut impl Visitor) {
        for &(count, definition) in TABLE {
            if let Some((name, offset)) = definition.attribute {
                let value = counts.as_ref().and_then(|counts| counts.get(count));
                visitor.field(name, field.at(offset), value);
            }
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `device_errors`: one of the driver's error counters rises, on a device whose QPs cannot tell.

use super::{
    context::{Listing, Subject, Window},
    prelude::*,
    subjects,
};
use crate::model::{
    host::Host,
    qp::too_soon,
    vendors::{self, Meaning, Rises},
};
use diag::{cause::Cause, wait::SendWait};

const TO_PEER: &str = "to_peer";
const FROM_PEER: &str = "from_peer";

/// Healthy traffic has a few resends too.
const FEWEST: u64 = 3;

/// In this time, a QP with the longest RNR pause or a timeout of a second has that many.
const SLOWEST_MS: u64 = 3_500;

/// The counters of one meaning on one device.
#[derive(Clone, Copy)]
pub(super) struct Errors<'a> {
    device: DeviceRef<'a>,
    meaning: Meaning,
}

impl<'a> Subject<'a> for Errors<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        subjects::by_device(host, |device| {
            let is_needed = device.shows(Sight::Rings).gap().is_some() || device.can_hide_qps();
            let meanings = vendors::errors().into_iter().filter(move |_| is_needed);
            (
                Fact::known(()),
                Box::new(meanings.map(move |meaning| Self { device, meaning })),
            )
        })
    }

    fn object(self) -> Object<'a> {
        Object::Device(self.device)
    }
}

/// Our word for a meaning, and the wait that would account for it.
fn words(meaning: Meaning) -> (&'static str, Option<Want>) {
    match meaning {
        Meaning::Failure(cause) => (cause.word(), None),
        Meaning::RnrReceived | Meaning::RnrSent => (SendWait::Rnr.word(), Some(Want::Receive)),
        Meaning::Timeout => (SendWait::Ack.word(), Some(Want::Answer)),
        Meaning::LossToPeer => (TO_PEER, Some(Want::Answer)),
        Meaning::LossFromPeer => (FROM_PEER, Some(Want::Answer)),
        _ => (Cause::Unknown.word(), Some(Want::Answer)),
    }
}

/// Whether a rise is more than healthy traffic has, where the device counts its packets.
fn is_significant(rises: &Rises, meaning: Meaning) -> bool {
    let packets = rises
        .by(Meaning::PacketSent)
        .max(rises.by(Meaning::PacketReceived));
    let one_in = match meaning {
        Meaning::Failure(_) => return rises.by(meaning) > 0,
        // Each loss has a whole window of packets sent again, and those are counted too.
        Meaning::LossToPeer | Meaning::LossFromPeer => 1000,
        _ => 200,
    };
    rises.by(meaning) >= FEWEST && rises.by(meaning).saturating_mul(one_in) >= packets
}

/// Whether another rise accounts for this one. A missing receive draws NAKs and resends too.
fn is_outranked(rises: &Rises, meaning: Meaning) -> bool {
    use Meaning::{Failure, LossFromPeer, LossToPeer, RnrReceived, RnrSent, Timeout};

    let above: &[Meaning] = match meaning {
        RnrReceived => &[Failure(Cause::RnrRetryExceeded)],
        RnrSent => &[RnrReceived],
        Timeout => &[RnrReceived, LossToPeer, Failure(Cause::RetryExceeded)],
        LossToPeer => &[RnrReceived],
        LossFromPeer => &[RnrSent, LossToPeer],
        _ => &[],
    };
    let follows_rnr =
        |other| matches!(other, RnrReceived | RnrSent) && rises.by(other) >= rises.by(meaning);
    above
        .iter()
        .any(|&other| is_significant(rises, other) || follows_rnr(other))
}

#[derive(Default)]
pub(super) struct DeviceErrors;

impl<'a> Rule<'a> for DeviceErrors {
    type Subject = Errors<'a>;

    const TOPIC: Topic = Topic::Loss;

    fn judge(&self, errors: Errors<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let Errors { device, meaning } = errors;
        device.total(meaning).filter(|&total| total > 0)?;
        let rises = cx.need(device.rises())?;
        let rise = rises
            .of(meaning)
            .filter(|_| !is_outranked(&rises, meaning))?;
        let (cause, want) = words(meaning);
        if want.is_none() {
            // The QP that has just failed may be one that was not read again.
            for qp in device
                .each_qp()
                .filter(|qp| qp.is_connected().peek() == Some(&true))
            {
                cx.look_again_at(qp);
                cx.prefer(qp.before.as_ref());
            }
        }
        let left_ms = SLOWEST_MS.saturating_sub(device.between_looks_ms?);
        if want.is_some() && rise.by < FEWEST && left_ms > 0 {
            cx.prefer(Fact::<()>::missing(too_soon(left_ms)));
        }
        is_significant(&rises, meaning).then(|| Symptom {
            cause: Some(cause),
            count: rise.by,
            counter: Some(rise),
            ..Symptom::lasting(errors.object(), "device_errors", Role::Tally(want), 0)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        const FIND_DROPS: &str =
            "Find the drops on that path: `ethtool -S`, `tc -s qdisc`, the switch.";

        let situation = teller.situation(symptom);
        let (reason, advice) = match symptom.counter.map(|rise| rise.meaning) {
            Some(Meaning::Failure(cause)) => {
                let entry = cause.explain(situation);
                (entry.what, entry.advice)
            }
            Some(Meaning::RnrReceived) => (
                "a peer has no receive posted",
                SendWait::Rnr.explain(situation).advice,
            ),
            Some(Meaning::RnrSent) => (
                "messages come for which no receive is posted",
                "Have the programs on this host post their receives sooner, or more of them."
                    .into(),
            ),
            Some(Meaning::Timeout) => (
                "requests are sent again, as a peer does not acknowledge them in time",
                SendWait::Ack.explain(situation).advice,
            ),
            Some(Meaning::LossToPeer) => (
                "packets are lost or reordered on the way to a peer",
                FIND_DROPS.into(),
            ),
            Some(Meaning::LossFromPeer) => (
                "packets are lost or reordered on the way from a peer",
                FIND_DROPS.into(),
            ),
            _ => (
                "it throws packets away, and does not say why",
                "See `ethtool -S`, and the driver's lines in the kernel log.".into(),
            ),
        };
        let apart = symptom
            .object
            .device()
            .and_then(|device| device.between_looks_ms);
        let fact = symptom.counter.zip(apart).map(|(rise, ms)| {
            format!(
                "the counter `{}` rose by {} in {}",
                rise.name,
                rise.by,
                span(ms as i64)
            )
        });
        Wording::new(format!("{} counts errors", teller.device), reason, advice).with([fact])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `packets_dropped` at a port: packets that no QP accounts for.
//!
//! A port's counters have no times, so only a rise between the two looks is a finding.

use super::{
    context::{Listing, Subject, Window},
    prelude::*,
    qp_drops, subjects,
};
use crate::model::host::Host;
use diag::drops::DropReason;

/// Each counter, with its reason and the rise from which it counts. A few packets come after most
/// QPs have gone.
const COUNTERS: [(&str, DropReason, u64); 5] = [
    ("rx_drop_no_qp", DropReason::NoQp, 3),
    ("rx_drop_address", DropReason::Address, 1),
    ("rx_drop_icrc", DropReason::Icrc, 1),
    ("rx_drop_malformed", DropReason::Malformed, 1),
    ("tx_drop_too_long", DropReason::TooLong, 1),
];

/// One of those counters on one device.
#[derive(Clone, Copy)]
pub(super) struct Counter<'a> {
    device: DeviceRef<'a>,
    row: (&'static str, DropReason, u64),
}

impl<'a> Subject<'a> for Counter<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        subjects::by_device(host, |device| {
            let sight = device.shows(Sight::Packets);
            let rows = COUNTERS.into_iter().filter(move |_| sight.gap().is_none());
            (sight, Box::new(rows.map(move |row| Self { device, row })))
        })
    }

    fn object(self) -> Object<'a> {
        Object::Device(self.device)
    }
}

#[derive(Default)]
pub(super) struct PortDrops;

impl<'a> Rule<'a> for PortDrops {
    type Subject = Counter<'a>;

    const TOPIC: Topic = Topic::Loss;

    fn judge(&self, counter: Counter<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let (device, (name, reason, fewest)) = (counter.device, counter.row);
        let total = cx.need(device.counter(name)).filter(|&total| total > 0)?;
        let rise = cx.need(device.rise(name))?;
        // A QP that drops packets for this reason says so itself.
        let has_reason = |qp: &QpRef<'_>| {
            qp.activity
                .peek()
                .is_some_and(|it| text(&it.drop_reason) == Some(reason.word()))
        };
        if device
            .each_qp()
            .filter(has_reason)
            .any(|qp| qp_drops::drops(qp, cx).is_some())
        {
            return None;
        }
        let is_now = rise >= fewest;
        Some(Symptom {
            cause: Some(reason.word()),
            weight: if is_now {
                Weight::Finding
            } else {
                Weight::Remark
            },
            is_over: !is_now,
            count: if is_now { rise } else { total },
            ..Symptom::lasting(counter.object(), "packets_dropped", Role::Traffic, 0)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let mut wording = qp_drops::tell(symptom, teller);
        if symptom.is_over {
            let packets = counted(symptom.count, "packet");
            wording.headline = format!("{} dropped {packets} at some earlier time", teller.device);
        }
        wording.with([Some(format!("{} dropped between two looks", symptom.count))])
    }
}

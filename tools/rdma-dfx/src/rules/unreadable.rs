// SPDX-License-Identifier: GPL-2.0

//! `unreadable`: a device has failed a query. Its other objects are still judged.

use super::prelude::*;

#[derive(Default)]
pub(super) struct Unreadable;

impl<'a> Rule<'a> for Unreadable {
    type Subject = DeviceRef<'a>;

    const TOPIC: Topic = Topic::Failures;

    fn judge(&self, device: DeviceRef<'a>, _: &mut Context<'a>) -> Option<Symptom<'a>> {
        let symptom = || Symptom::lasting(Object::Device(device), "unreadable", Role::Blindness, 0);
        device.link.error.is_some().then(symptom)
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let error = symptom
            .object
            .device()
            .and_then(|device| text(&device.item.link.error));
        Wording::new(
            format!("{} could not be read whole", teller.device),
            "more may be wrong with it than is told here",
            "See the driver's own lines in the kernel log.",
        )
        .with([error.map(String::from)])
    }
}

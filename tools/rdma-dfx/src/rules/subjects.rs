// SPDX-License-Identifier: GPL-2.0

//! The kinds of subject that several rules judge.

use std::iter;

use super::context::{Listing, Subject, Window};
use crate::model::{
    device::Device,
    fact::{Fact, Gap, List},
    host::Host,
    object::{CmIdRef, CqRef, DeviceRef, FaultRef, Object, OnDevice, ProcessRef, QpRef},
};

/// A listing for each device. A host that may have more gets one with that gap.
pub(super) fn by_device<'a, S: 'a>(
    host: &'a Host,
    listing: impl Fn(DeviceRef<'a>) -> (Fact<()>, Box<dyn Iterator<Item = S> + 'a>),
) -> impl Iterator<Item = Listing<'a, S>> {
    let is_unknown = host.devices.is_empty() && !host.devices.is_whole()
        || host.devices.whole.gap() == Some(Gap::ClosedNamespace);
    let unknown = is_unknown.then(|| Listing {
        device: None,
        whole: host.devices.whole,
        subjects: Box::new(iter::empty()),
    });
    let known = host.each(&host.devices).map(move |device| {
        let (whole, subjects) = listing(device);
        Listing {
            device: Some(device),
            whole,
            subjects,
        }
    });
    known.chain(unknown)
}

fn objects<'a, T: 'a>(
    host: &'a Host,
    list: fn(&Device) -> &List<T>,
) -> impl Iterator<Item = Listing<'a, OnDevice<'a, T>>> {
    by_device(host, move |device| {
        let list = list(device.item);
        (
            list.whole,
            Box::new(list.iter().map(move |object| device.with(object))),
        )
    })
}

impl<'a> Subject<'a> for QpRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        objects(host, |device| &device.qps)
    }

    fn object(self) -> Object<'a> {
        Object::Qp(self)
    }
}

impl<'a> Subject<'a> for CqRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        objects(host, |device| &device.cqs)
    }

    fn object(self) -> Object<'a> {
        Object::Cq(self)
    }
}

impl<'a> Subject<'a> for CmIdRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        objects(host, |device| &device.cm_ids)
    }

    fn object(self) -> Object<'a> {
        Object::CmId(self)
    }
}

impl<'a> Subject<'a> for DeviceRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        by_device(host, |device| {
            (Fact::known(()), Box::new(iter::once(device)))
        })
    }

    fn object(self) -> Object<'a> {
        Object::Device(self)
    }
}

impl<'a> Subject<'a> for &'a Host {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        iter::once(Listing {
            device: None,
            whole: Fact::known(()),
            subjects: Box::new(iter::once(host)),
        })
    }

    fn object(self) -> Object<'a> {
        Object::Host(self)
    }
}

impl<'a> Subject<'a> for ProcessRef<'a> {
    fn listings(host: &'a Host, _: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        let all = host.processes.peek().into_iter().flatten();
        // Without contexts, as in a dump, the rules that ask about a QP's owner note the gap.
        let has_users = host
            .devices
            .iter()
            .any(|device| !device.contexts.is_empty());
        iter::once(Listing {
            device: None,
            whole: if has_users {
                host.processes.map(|_| ())
            } else {
                Fact::known(())
            },
            subjects: Box::new(all.map(move |(_, item)| ProcessRef { host, item })),
        })
    }

    fn object(self) -> Object<'a> {
        Object::Process(self)
    }
}

impl<'a> Subject<'a> for FaultRef<'a> {
    fn listings(host: &'a Host, window: Window) -> impl Iterator<Item = Listing<'a, Self>> {
        /// One command's readings of a host lie within this time.
        const ONE_MOMENT_MS: i64 = 10_000;

        let times = host.history.read_ms.zip(host.time_ms);
        let is_outdated = times.is_some_and(|(read_ms, now_ms)| read_ms + ONE_MOMENT_MS < now_ms);
        iter::once(Listing {
            device: None,
            whole: match is_outdated {
                true => Fact::missing(Gap::Outdated),
                false => host.history.is_whole_since(window.first_ms(host)),
            },
            subjects: Box::new(window.faults(host)),
        })
    }

    fn object(self) -> Object<'a> {
        Object::Fault(self)
    }
}

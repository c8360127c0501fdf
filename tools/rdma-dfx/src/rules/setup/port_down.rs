// SPDX-License-Identifier: GPL-2.0

//! `port_down`: a port is not active.
//!
//! Many hosts have a port without a cable. Beside a good port, one that has no address and has never
//! had a link is only mentioned.

use super::{
    command::{quoted, within},
    port_of, symptom,
    trouble::{Sign, Trouble},
    view::{is_active, View},
};
use crate::model::{object::PortRef, setup::is_routable};
use crate::rules::prelude::*;

pub(super) const CAUSE: &str = "port_down";

fn is_spare(port: PortRef<'_>, view: View<'_>) -> bool {
    let is_unused = match view.netdev_of(port) {
        Some((_, netdev)) => !netdev.has_had_carrier && netdev.master.is_none(),
        // These two LIDs stand for none.
        None => matches!(port.lid, Some(0 | u16::MAX)),
    };
    let has_address = (view.rails(port)).any(|rail| is_routable(rail.address.address));
    port.is_down() && is_unused && !has_address && view.has_good_port()
}

/// A link that is down takes its routes and its GIDs with it.
pub(super) fn explains(port: PortRef<'_>, trouble: &Trouble<'_>) -> bool {
    let Some(&view) = View::of(port.device.host).peek() else {
        return false;
    };
    let mut subnets = view.rails(port).filter_map(|rail| rail.address.subnet());
    let is_on_its_way = match trouble.device {
        Some(_) => trouble.begins_at(port),
        None => !view.has_good_port() || subnets.any(|subnet| trouble.aims_into(subnet)),
    };
    trouble.sign == Sign::NoWay && trouble.is_on_host_of(port) && is_on_its_way
}

#[derive(Default)]
pub(super) struct PortDown;

impl<'a> Rule<'a> for PortDown {
    type Subject = PortRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, port: PortRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let view = cx.need(View::of(port.device.host));
        if is_active(&port) || view.is_some_and(|view| !view.concerns(port)) {
            return None;
        }
        Some(Symptom {
            weight: match view.is_some_and(|view| is_spare(port, view)) {
                true => Weight::Doubtful,
                false => Weight::Finding,
            },
            ..symptom(Object::Port(port), CAUSE)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let port = port_of(symptom);
        let view = View::of(port.device.host);
        let (reason, advice) = match view.peek().and_then(|view| view.netdev_of(port)) {
            _ if symptom.weight == Weight::Doubtful => (
                "it has never had a link or an address, so it is most likely a spare".into(),
                "Keep jobs off it.".into(),
            ),
            Some((network, netdev)) => {
                let (name, word) = (&netdev.name, quoted(netdev.name.as_str()));
                let run = |command: String| within(network, &command);
                match netdev.is_up {
                    false => (
                        format!("its link {name} is set down"),
                        format!("Run {}.", run(format!("ip link set {word} up"))),
                    ),
                    true => (
                        format!("its link {name} has no carrier"),
                        format!(
                            "Mend the cable or the port at its other end, until {} shows a link.",
                            run(format!("ethtool {word}"))
                        ),
                    ),
                }
            }
            None if port.device.link.is_infiniband() && !port.is_down() => (
                "it has a link, and no subnet manager has brought it up".into(),
                "Start one on a switch or a host of this fabric: `systemctl start opensm`.".into(),
            ),
            None => (
                "it has no link".into(),
                "Mend the link, its cable or the port at its other end, until `rdma link` shows \
                 ACTIVE."
                    .into(),
            ),
        };
        let headline = format!("Port {} of {} is not active", port.port, teller.device);
        let state = port.state.as_ref();
        Wording::new(headline, reason, advice)
            .with([state.map(|state| format!("port {} is in state {state}", port.port))])
    }
}

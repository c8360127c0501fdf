// SPDX-License-Identifier: GPL-2.0

//! `hop_limit`: a peer lies beyond a router, which drops the packets as their hop limit is used up.
//!
//! On RoCE the core replaces the `hop_limit` that a program has given with that of the route.

use super::{
    command::{quoted, within},
    port_of, symptom,
    trouble::{Sign, Trouble},
    view::{Rail, View},
};
use crate::model::{object::PortRef, setup::FarPeer};
use crate::rules::prelude::*;

pub(super) const CAUSE: &str = "hop_limit";

/// The peers that a port's packets cannot reach.
fn out_of_reach(port: PortRef<'_>) -> impl Iterator<Item = (Rail<'_>, &FarPeer)> {
    let view = View::of(port.device.host).peek().copied();
    let rails = view.into_iter().flat_map(move |view| view.rails(port));
    let peers = rails.flat_map(|rail| {
        rail.interface
            .far_peers
            .iter()
            .map(move |peer| (rail, peer))
    });
    peers.filter(|(_, peer)| peer.route_hops.or(peer.default_hops) == Some(1))
}

pub(super) fn explains(port: PortRef<'_>, trouble: &Trouble<'_>) -> bool {
    trouble.sign == Sign::Silence
        && out_of_reach(port).any(|(_, peer)| trouble.passes(port, peer.address))
}

#[derive(Default)]
pub(super) struct HopLimit;

impl<'a> Rule<'a> for HopLimit {
    type Subject = PortRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, port: PortRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        cx.need(View::of(port.device.host))?;
        (out_of_reach(port).next()).map(|_| symptom(Object::Port(port), CAUSE))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let port = port_of(symptom);
        let (rail, peer) = out_of_reach(port).next().expect("the rule has found one");
        let FarPeer {
            address, gateway, ..
        } = peer;
        let link = rail.interface.name.as_str();
        let command = match peer.route_hops {
            Some(_) => format!(
                "ip route replace {address} via {gateway} dev {} hoplimit 64",
                quoted(link)
            ),
            None if address.is_ipv4() => "sysctl -w net.ipv4.ip_default_ttl=64".into(),
            None => format!(
                "sysctl -w {}",
                quoted(&format!("net/ipv6/conf/{link}/hop_limit=64"))
            ),
        };
        Wording::new(
            format!("The packets of {} do not get past a router", teller.device),
            "their hop limit is too low for a peer beyond a gateway",
            format!("Run {}, and connect anew.", within(rail.network, &command)),
        )
        .with([Some(format!(
            "{address} is reached through {gateway}, with a hop limit of 1"
        ))])
    }
}

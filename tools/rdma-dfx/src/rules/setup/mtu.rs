// SPDX-License-Identifier: GPL-2.0

//! `mtu`: the RDMA links of one subnet differ in their MTU, so only small messages get through.
//!
//! The finding is about those that differ from most. InfiniBand agrees on a path's MTU by itself.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    command::{quoted, within},
    port_of, symptom,
    trouble::{Sign, Trouble},
    view::{is_active, ports, Rail, View},
};
use crate::model::{host::Host, object::PortRef, setup::Subnet};
use crate::rules::{prelude::*, wording::on_host};

pub(super) const CAUSE: &str = "mtu";

/// A port's addresses that are in use on Ethernet, each with its subnet and its link's MTU.
fn rails(port: PortRef<'_>) -> impl Iterator<Item = (Rail<'_>, Subnet, u32)> {
    let is_used = is_active(&port) && !port.device.link.is_infiniband();
    let view = View::of(port.device.host)
        .peek()
        .copied()
        .filter(|_| is_used);
    let rails = view.into_iter().flat_map(move |view| view.rails(port));
    rails.filter_map(|rail| Some((rail, rail.address.subnet()?, rail.interface.mtu?)))
}

fn all_rails(hosts: &[Host]) -> impl Iterator<Item = (Rail<'_>, Subnet, u32)> {
    hosts.iter().flat_map(ports).flat_map(rails)
}

/// `usual` is the MTU of the others.
pub(super) fn explains(port: PortRef<'_>, usual: u64, trouble: &Trouble<'_>) -> bool {
    rails(port).any(|(rail, _, mtu)| {
        let is_large = |bytes| bytes >= usual.min(mtu.into());
        let fits = match trouble.sign {
            Sign::Silence => trouble.bytes.is_some_and(is_large),
            Sign::TooLarge => trouble.bytes.is_none_or(is_large),
            Sign::NoWay | Sign::Strays => false,
        };
        fits && u64::from(mtu) != usual && trouble.has_end_at(rail)
    })
}

#[derive(Default)]
pub(super) struct Mtu {
    /// The most common MTU in each subnet, and of two that are as common the larger.
    usual: HashMap<Subnet, u32>,
    /// The lengths of the prefixes that are in use.
    prefixes: BTreeSet<u8>,
}

impl Mtu {
    /// Hosts may disagree on a subnet's size too, and the widest then takes in the others.
    fn widest(&self, subnet: Subnet, is_in_use: impl Fn(&Subnet) -> bool) -> Subnet {
        let wider = self.prefixes.range(..subnet.prefix);
        let mut wider = wider.map(|&prefix| Subnet::new(subnet.first, prefix));
        wider.find(is_in_use).unwrap_or(subnet)
    }
}

impl<'a> Rule<'a> for Mtu {
    type Subject = PortRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn prepare(&mut self, cx: &Context<'a>) {
        let all = Vec::from_iter(all_rails(&cx.peers.snapshot.hosts));
        let subnets: HashSet<_> = all.iter().map(|&(_, subnet, _)| subnet).collect();
        self.prefixes = subnets.iter().map(|subnet| subnet.prefix).collect();
        let mut counts = HashMap::<Subnet, BTreeMap<u32, usize>>::new();
        for (_, subnet, mtu) in all {
            let widest = self.widest(subnet, |it| subnets.contains(it));
            *counts.entry(widest).or_default().entry(mtu).or_default() += 1;
        }
        for (subnet, counts) in counts {
            let usual = counts.into_iter().max_by_key(|&(mtu, count)| (count, mtu));
            self.usual.extend(usual.map(|(mtu, _)| (subnet, mtu)));
        }
    }

    fn judge(&self, port: PortRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        cx.need(View::of(port.device.host))?;
        let usual = rails(port).find_map(|(_, subnet, mtu)| {
            let widest = self.widest(subnet, |it| self.usual.contains_key(it));
            self.usual.get(&widest).filter(|&&usual| usual != mtu)
        })?;
        Some(Symptom {
            count: (*usual).into(),
            ..symptom(Object::Port(port), CAUSE)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let port = port_of(symptom);
        let usual = symptom.count;
        let mut odd = rails(port).filter(|&(.., mtu)| u64::from(mtu) != usual);
        let with_other = |(ours, subnet, _): (Rail<'_>, Subnet, u32)| {
            all_rails(&teller.peers.snapshot.hosts).find(|&(theirs, their_subnet, mtu)| {
                let is_near =
                    subnet.has(theirs.address.address) || their_subnet.has(ours.address.address);
                is_near && u64::from(mtu) == usual
            })
        };
        let pair = odd.find_map(|own| Some((own, with_other(own))).filter(|it| it.1.is_some()));
        let ((rail, subnet, mtu), other) = pair
            .or_else(|| Some((rails(port).next()?, None)))
            .expect("the rule has found one");
        let (name, word) = (&rail.interface.name, quoted(rail.interface.name.as_str()));
        let other = other.map(|(other, ..)| {
            let host = on_host(teller.peers, other.port.device.host);
            format!(
                "{}{host} at {} has {usual}",
                other.interface.name, other.address.address
            )
        });
        Wording::new(
            format!(
                "{} has another MTU than the rest of {subnet}",
                teller.device
            ),
            "small messages will arrive, and large ones will not",
            format!(
                "Run {}, or give the others {mtu}. The switches must carry as much.",
                within(rail.network, &format!("ip link set {word} mtu {usual}"))
            ),
        )
        .with([
            Some(format!(
                "{name} at {} has an MTU of {mtu}",
                rail.address.address
            )),
            other,
        ])
    }
}

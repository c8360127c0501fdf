// SPDX-License-Identifier: GPL-2.0

//! `arp_flux`: the links of two ports share a subnet, and the IP stack mixes them up.
//!
//! IP takes a packet for any of the host's addresses on any link, and RDMA does not. The tests are
//! those of the kernel's `arp_process`. IPv6 answers only on the link that has the address.

use std::collections::HashMap;

use super::{
    command::{quoted, within},
    port_of, symptom,
    trouble::{Sign, Trouble},
    view::{ports, Rail, View},
};
use crate::model::{
    fact::Gap,
    host::Host,
    object::{ObjectId, PortRef},
    setup::{Arp, Subnet},
};
use crate::rules::prelude::*;

pub(super) const CAUSE: &str = "arp_flux";

/// A finding tells of no more flaws than this.
const MOST_TOLD: usize = 4;

/// What is wrong with a link that shares its subnet.
#[derive(Clone, Copy)]
enum Flaw<'a> {
    AnswersFor(Rail<'a>),
    /// A strict `rp_filter` drops what comes in, as the routes lead back by another link.
    Drops,
    /// For the same reason, `arp_filter` keeps it from answering for its own address.
    IsSilent,
}

/// The settings that hold for a link. The kernel takes the higher of its own and `all`'s.
fn settings(rail: Rail<'_>) -> Option<Arp> {
    let (own, all) = rail.interface.arp.zip(rail.network.arp)?;
    Some(Arp {
        arp_ignore: own.arp_ignore.max(all.arp_ignore),
        arp_announce: own.arp_announce.max(all.arp_announce),
        arp_filter: own.arp_filter.max(all.arp_filter),
        rp_filter: own.rp_filter.max(all.rp_filter),
    })
}

/// The addresses of one subnet in one namespace and VRF.
struct Sharers<'a> {
    subnet: Subnet,
    rails: Vec<Rail<'a>>,
}

impl<'a> Sharers<'a> {
    fn all(host: &'a Host) -> Vec<Self> {
        let view = View::of(host).peek().copied();
        let rails =
            (view.into_iter()).flat_map(|view| ports(host).flat_map(move |it| view.rails(it)));
        let mut rails = Vec::from_iter(rails.filter(|rail| {
            rail.address.address.is_ipv4() && rail.interface.has_carrier && rail.interface.uses_arp
        }));
        // A wider subnet takes in those that lie within it.
        rails.sort_by_key(|rail| rail.address.prefix);
        let place = |rail: Rail<'_>| (rail.network.id, rail.interface.part_of("vrf"));
        let mut all = Vec::<Self>::new();
        for rail in rails {
            let has = |it: &&mut Self| {
                place(it.rails[0]) == place(rail) && it.subnet.has(rail.address.address)
            };
            match (all.iter_mut().find(has), rail.address.subnet()) {
                (Some(sharers), Some(_)) => sharers.rails.push(rail),
                (None, Some(subnet)) => all.push(Self {
                    subnet,
                    rails: vec![rail],
                }),
                (_, None) => {}
            }
        }
        all.retain(|it| {
            it.rails
                .iter()
                .any(|&rail| it.rivals(rail).next().is_some())
        });
        all
    }

    /// The first flawed subnet that is told under this port.
    fn of(port: PortRef<'a>) -> Option<Self> {
        let mut all = Self::all(port.device.host).into_iter();
        all.find(|it| it.key() == Object::Port(port).id() && it.flaws().next().is_some())
    }

    fn key(&self) -> ObjectId {
        Object::Port(self.rails[0].port).id()
    }

    /// The addresses whose packets must not come in on this link. A bond's links serve two ports.
    fn rivals(&self, rail: Rail<'a>) -> impl Iterator<Item = Rail<'a>> + use<'a, '_> {
        let on_link = self
            .rails
            .iter()
            .filter(move |it| it.interface.index == rail.interface.index);
        let id = |rail: &Rail<'_>| Object::Port(rail.port).id();
        let served = Vec::from_iter(on_link.map(id));
        let is_served = move |other: &Rail<'_>| {
            let mut on_its_link = self
                .rails
                .iter()
                .filter(|it| it.interface.index == other.interface.index);
            on_its_link.any(|it| served.contains(&id(it)))
        };
        self.rails
            .iter()
            .copied()
            .filter(move |other| !is_served(other))
    }

    fn flaws_of(&self, rail: Rail<'a>) -> Option<impl Iterator<Item = Flaw<'a>>> {
        let arp = settings(rail)?;
        self.rivals(rail).next()?;
        let leads_here =
            |from: Rail<'_>| Some(*from.address.leaves_by.as_ref()? == rail.interface.name);
        let is_filtered = arp.arp_filter > 0 || arp.rp_filter == 1;
        let answers_for = |&other: &Rail<'_>| {
            !matches!(arp.arp_ignore, 1 | 2 | 8)
                && (!is_filtered || leads_here(other) == Some(true))
        };
        let is_misrouted = leads_here(rail) == Some(false);
        let flaws = [
            self.rivals(rail).find(answers_for).map(Flaw::AnswersFor),
            (is_misrouted && arp.rp_filter == 1).then_some(Flaw::Drops),
            (is_misrouted && arp.arp_filter > 0).then_some(Flaw::IsSilent),
        ];
        Some(flaws.into_iter().flatten())
    }

    fn flaws(&self) -> impl Iterator<Item = (Rail<'a>, Flaw<'a>)> + use<'a, '_> {
        self.rails.iter().flat_map(|&rail| {
            let flaws = self.flaws_of(rail).into_iter().flatten();
            flaws.map(move |flaw| (rail, flaw))
        })
    }

    /// The settings that mend every flaw, whatever the routes are.
    fn remedy(&self) -> String {
        let any =
            |is_so: fn(Arp) -> bool| self.rails.iter().filter_map(|&it| settings(it)).any(is_so);
        let mut words =
            vec!["net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2".to_owned()];
        if any(|arp| arp.rp_filter == 1) {
            words.push("net.ipv4.conf.all.rp_filter=2".into());
        }
        if any(|arp| arp.arp_filter > 0) {
            words.push("net.ipv4.conf.all.arp_filter=0".into());
        }
        // A link's own setting wins where it is higher. Its name may have a dot, hence the slashes.
        for rail in &self.rails {
            let (name, arp) = (rail.interface.name.as_str(), rail.interface.arp);
            let ignore = arp.filter(|arp| arp.arp_ignore > 2).map(|_| "arp_ignore=1");
            let filter = arp.filter(|arp| arp.arp_filter > 0).map(|_| "arp_filter=0");
            let own = ignore.into_iter().chain(filter);
            words.extend(own.map(|setting| quoted(&format!("net/ipv4/conf/{name}/{setting}"))));
        }
        within(
            self.rails[0].network,
            &format!("sysctl -w {}", words.join(" ")),
        )
    }
}

pub(super) fn explains(port: PortRef<'_>, trouble: &Trouble<'_>) -> bool {
    let is_lost = matches!(trouble.sign, Sign::Silence | Sign::Strays);
    let is_an_end = |rail: &Rail<'_>| trouble.has_end_at(*rail);
    is_lost && Sharers::of(port).is_some_and(|sharers| sharers.rails.iter().any(is_an_end))
}

/// Whether each subnet that is shared has a flaw, under the first port in it.
#[derive(Default)]
pub(super) struct ArpFlux(HashMap<ObjectId, Fact<bool>>);

impl<'a> Rule<'a> for ArpFlux {
    type Subject = PortRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn prepare(&mut self, cx: &Context<'a>) {
        for sharers in cx.peers.snapshot.hosts.iter().flat_map(Sharers::all) {
            if sharers.flaws().next().is_some() {
                self.0.insert(sharers.key(), Fact::known(true));
            } else if sharers.rails.iter().any(|&rail| settings(rail).is_none()) {
                self.0
                    .entry(sharers.key())
                    .or_insert(Fact::missing(Gap::NotInInput));
            }
        }
    }

    fn judge(&self, port: PortRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let view = cx.need(View::of(port.device.host))?;
        cx.need(view.has_links_of(port));
        let object = Object::Port(port);
        cx.need(*self.0.get(&object.id())?)?
            .then(|| symptom(object, CAUSE))
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let port = port_of(symptom);
        let sharers = Sharers::of(port).expect("the rule has found one");
        let fact = |(rail, flaw): (Rail<'_>, Flaw<'_>)| {
            let (name, own) = (&rail.interface.name, rail.address.address);
            let exit = rail.address.leaves_by.as_ref().unwrap_or(name);
            Some(match flaw {
                Flaw::AnswersFor(other) => format!(
                    "{name} answers ARP for {}, which is on {}",
                    other.address.address, other.interface.name
                ),
                Flaw::Drops => format!(
                    "rp_filter=1 drops what comes in on {name}, as the route from {own} leaves by {exit}"
                ),
                Flaw::IsSilent => format!(
                    "arp_filter=1 keeps {name} from answering for {own}, as the route from that leaves by {exit}"
                ),
            })
        };
        let misleads = sharers
            .flaws()
            .any(|(_, flaw)| matches!(flaw, Flaw::AnswersFor(_)));
        Wording::new(
            format!(
                "{} shares the subnet {} with another RDMA link",
                teller.device, sharers.subnet
            ),
            match misleads {
                true => {
                    "one may answer ARP for the other, and then gets packets that are not its own"
                }
                false => "the IP stack lets only one of them be reached",
            },
            format!(
                "Run {}, or give each link a subnet of its own.",
                sharers.remedy()
            ),
        )
        .with(sharers.flaws().take(MOST_TOLD).map(fact))
    }
}

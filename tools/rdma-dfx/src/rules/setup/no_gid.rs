// SPDX-License-Identifier: GPL-2.0

//! `no_gid`: a port has no address that a peer can reach, or none in the namespace of the job.
//!
//! InfiniBand needs no address. iWARP has no GIDs for its addresses, so its link's count instead.

use super::{
    command::{quoted, within},
    port_of, symptom,
    trouble::{Sign, Trouble},
    view::{has_address, is_active, parts, View},
};
use crate::model::{
    fact::Gap,
    object::{LimitsRef, PortRef},
    setup::is_routable,
};
use crate::rules::prelude::*;
use glossary::Transport;

pub(super) const CAUSE: &str = "no_gid";

/// The details.
const NO_ADDRESS: &str = "no_address";
const OTHER_NAMESPACE: &str = "other_namespace";

fn has_routable_gid(port: PortRef<'_>) -> bool {
    let mut gids = port.gids.iter();
    port.device.link.is_roce() && gids.any(|gid| is_routable(gid.address.into()))
}

/// Whether the process that was asked about may pick a device, as it has not yet picked others.
fn may_pick<'a>(device: DeviceRef<'a>, view: View<'_>, cx: &mut Context<'a>) -> bool {
    let has_opened =
        |device: DeviceRef<'_>| device.commons().any(|it| it.owner.pid == view.setup.asked);
    view.setup.asked.is_some()
        && !view.home.is_hosts
        && view.home.shows(&device.link)
        && cx.need(device.contexts.whole).is_some()
        && (has_opened(device) || !device.host.each(&device.host.devices).any(has_opened))
}

pub(super) fn explains(port: PortRef<'_>, trouble: &Trouble<'_>) -> bool {
    let is_on_its_way = match trouble.device {
        Some(_) => trouble.begins_at(port),
        None => (View::of(port.device.host).peek()).is_some_and(|view| !view.has_good_port()),
    };
    trouble.sign == Sign::NoWay && trouble.is_on_host_of(port) && is_on_its_way
}

#[derive(Default)]
pub(super) struct NoGid;

impl<'a> Rule<'a> for NoGid {
    type Subject = PortRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, port: PortRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let (view, link) = (cx.need(View::of(port.device.host))?, parts(port).0);
        let uses_ip = matches!(link.transport(), Some(Transport::Roce | Transport::Iwarp));
        if !uses_ip
            || !is_active(&port)
            || !(view.concerns(port) || may_pick(port.device, view, cx))
        {
            return None;
        }
        let has_table = port.has_all_gids || !link.is_roce();
        cx.need(Fact::or_gap(has_table.then_some(()), Gap::Unreadable))?;
        let mut networks = view.setup.networks.iter();
        let has_one = has_routable_gid(port) || networks.any(|it| has_address(it, port));
        if has_address(view.home, port) || view.is_wide() && has_one {
            return None;
        }
        cx.need(view.has_links_of(port))?;
        let is_away = !view.is_wide() && view.home.netdev_of(link, &port).is_none();
        // Without its link, nothing tells of the addresses of an iWARP port.
        if !is_away && !link.is_roce() && view.netdev_of(port).is_none() {
            return cx.need(Fact::missing(Gap::ClosedNamespace));
        }
        Some(Symptom {
            detail: Some(if is_away { OTHER_NAMESPACE } else { NO_ADDRESS }),
            ..symptom(Object::Port(port), CAUSE)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let port = port_of(symptom);
        let view = View::of(port.device.host).peek().copied();
        let netdev = view.and_then(|view| view.netdev_of(port));
        let name = netdev.map(|(_, netdev)| &netdev.name);
        let name = name.or(port.gids.iter().find_map(|gid| gid.netdev.as_ref()));
        let word = name.map_or("LINK".into(), |name| quoted(name.as_str()));
        let run = |command: String| match netdev {
            Some((network, _)) => within(network, &command),
            None => format!("`{command}`"),
        };
        let subject = format!("Port {} of {}", port.port, teller.device);
        let wording = match (symptom.detail, netdev) {
            (Some(OTHER_NAMESPACE), _) => {
                let asked = view.and_then(|view| view.setup.asked);
                let whose = asked.map_or("this one".into(), |pid| format!("that of pid {pid}"));
                let pid = asked.map_or("PID".into(), |pid| pid.to_string());
                Wording::new(
                    format!("{subject} has no address for the job"),
                    format!("its links are in another network namespace than {whose}, so rdma_cm cannot use it"),
                    format!(
                        "Keep the job off this device, run it in the link's namespace, or give it \
                         the link with {} and then an address.",
                        run(format!("ip link set {word} netns {pid}"))
                    ),
                )
            }
            (_, Some((_, netdev))) if netdev.is_routable() => Wording::new(
                format!("{subject} has no address that a peer can reach"),
                format!(
                    "its GID table lacks the addresses of its link {}",
                    netdev.name
                ),
                format!(
                    "See the kernel log for a full table, and have it filled anew with {} and \
                     then `up`.",
                    run(format!("ip link set {word} down"))
                ),
            ),
            _ => Wording::new(
                format!("{subject} has no address that a peer can reach"),
                "its link has no IP address, or only link-local ones",
                format!(
                    "Run {}.",
                    run(format!("ip address add ADDRESS/PREFIX dev {word}"))
                ),
            ),
        };
        let mut gids = Vec::from_iter(
            port.gids
                .iter()
                .map(|it| it.address.to_canonical().to_string()),
        );
        gids.dedup();
        wording.with([port.device.link.is_roce().then(|| match &gids[..] {
            [] => format!("port {} has no GID", port.port),
            _ => format!("the GIDs of port {} are {}", port.port, gids.join(", ")),
        })])
    }
}

/// The same cause, for a job in a namespace that shows no device at all.
#[derive(Default)]
pub(super) struct NoDevice;

impl<'a> Rule<'a> for NoDevice {
    type Subject = LimitsRef<'a>;

    const TOPIC: Topic = Topic::Setup;

    fn judge(&self, limits: LimitsRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        let view = cx.need(View::of(limits.host))?;
        let is_the_job = limits.owner.pid == view.setup.asked.or(view.setup.reader);
        let has_none = view.home.devices.is_empty()
            && !view.is_wide()
            && !(view.home.is_hosts && limits.host.devices.is_empty());
        (is_the_job && has_none).then(|| Symptom {
            detail: Some("no_device"),
            ..symptom(Object::Limits(limits), CAUSE)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let process = symptom.object.process();
        let asked = process.host.setup.peek().and_then(|setup| setup.asked);
        let pid = asked.map_or("PID".into(), |pid| pid.to_string());
        Wording::new(
            format!("{} has no RDMA device", teller.owners),
            "its network namespace shows none",
            format!(
                "If `rdma system` says `exclusive`, give it one from the host: `ip netns attach \
                 job {pid}; rdma dev set DEVICE netns job`."
            ),
        )
    }
}

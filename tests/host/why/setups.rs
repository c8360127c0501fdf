// SPDX-License-Identifier: GPL-2.0

//! Set-ups that no guest has, made by changing what one has saved.

use crate::case::{snapshot, Answer, Case, Question};
use rdma_dfx::model::{
    device::Port,
    host::{Host, Snapshot},
    name::Name,
    setup::Interface,
};

fn saved(name: &str) -> Snapshot {
    let case = Case::all().into_iter().find(|it| it.name == name).unwrap();
    snapshot(&case.files(&case.questions[0]))
}

/// The causes that `check` finds, and its text.
fn check(snapshot: &Snapshot) -> (Vec<String>, String) {
    let question: Question = serde_json::from_str(r#"{"check": true}"#).unwrap();
    let answer = question.ask(snapshot, |report| Answer::new(report, "\0"));
    let causes = answer
        .findings()
        .iter()
        .map(|it| it["cause"].as_str().unwrap().into());
    (causes.collect(), answer.text)
}

fn interfaces(host: &mut Host) -> &mut Vec<Interface> {
    &mut host.setup.peek_mut().unwrap().networks[0].interfaces
}

/// Two InfiniBand ports, whose IP links share a subnet.
fn infiniband() -> Snapshot {
    let mut snapshot = saved("setup_rails_in_one_subnet-defaults");
    let host = &mut snapshot.hosts[0];
    for (device, guid) in host.devices.items.iter_mut().zip(1..) {
        device.link.protocol = Some(Name::new("ib"));
        let port = &mut device.link.ports[0];
        port.gids.truncate(1);
        port.gids[0].address = format!("fe80::{guid}").parse().unwrap();
        (port.lid, port.netdev, port.gids[0].netdev) = (Some(guid), None, None);
    }
    for (interface, guid) in interfaces(host).iter_mut().zip(1..) {
        (interface.guid, interface.mtu) = (Some(guid), Some(2044 * guid as u32));
        interface.ports.clear();
    }
    snapshot
}

#[test]
fn infiniband_needs_no_address_but_its_ip_links_can_be_mixed_up() {
    let mut snapshot = infiniband();
    assert_eq!(check(&snapshot).0, ["arp_flux"]);
    interfaces(&mut snapshot.hosts[0]).clear();
    assert!(check(&snapshot).1.starts_with("No problem found"));
}

#[test]
fn an_infiniband_port_that_is_not_active() {
    let with = |state, lid| {
        let mut snapshot = infiniband();
        interfaces(&mut snapshot.hosts[0]).clear();
        let port: &mut Port = &mut snapshot.hosts[0].devices.items[1].link.ports[0];
        (port.state, port.lid) = (Some(Name::new(state)), Some(lid));
        check(&snapshot)
    };
    let (causes, text) = with("INIT", 0);
    assert!(causes == ["port_down"] && text.contains("opensm"), "{text}");
    assert_eq!(with("DOWN", 7).0, ["port_down"]);
    let (causes, text) = with("DOWN", u16::MAX);
    assert!(causes.is_empty() && text.contains("spare"), "{text}");
}

#[test]
fn links_in_two_vrfs_do_not_answer_for_each_other() {
    let in_vrfs = |masters: [u32; 2]| {
        let mut snapshot = saved("setup_rails_in_one_subnet-defaults");
        for (interface, master) in interfaces(&mut snapshot.hosts[0]).iter_mut().zip(masters) {
            interface.master = Some((master, Name::new("vrf")));
        }
        check(&snapshot).0
    };
    assert!(in_vrfs([90, 91]).is_empty());
    assert_eq!(in_vrfs([90, 90]), ["arp_flux"]);
}

#[test]
fn hosts_that_disagree_on_the_size_of_an_ipv6_subnet_still_share_it() {
    let with = |second: &str| {
        let mut snapshot = saved("setup_mtus");
        snapshot.hosts.truncate(2);
        for (host, (own, prefix)) in snapshot
            .hosts
            .iter_mut()
            .zip([("fd00::1", 48), (second, 64)])
        {
            let networks = &mut host.setup.peek_mut().unwrap().networks;
            for interface in networks.iter_mut().flat_map(|it| &mut it.interfaces) {
                let address = &mut interface.addresses[0];
                (address.address, address.prefix) = (own.parse().unwrap(), prefix);
            }
        }
        check(&snapshot).0
    };
    assert_eq!(with("fd00:0:0:5::2"), ["mtu"]);
    assert!(with("fd00:0:1::2").is_empty());
}

#[test]
fn an_old_bundle_gives_no_all_clear() {
    let (causes, text) = check(&saved("v1-an_idle_machine"));
    assert!(
        causes.is_empty() && text.starts_with("Nothing found in what"),
        "{text}"
    );
    assert_eq!(check(&saved("a_link-that_is_down")).0, ["port_down"]);
}

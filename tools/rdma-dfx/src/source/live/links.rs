// SPDX-License-Identifier: GPL-2.0

//! The devices, their ports and their counters.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    net::Ipv6Addr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rustix::{
    fs::{openat, Mode, OFlags},
    io::Errno,
};

use super::{namespaces, netlink::Request, nldev, read_line, Machine};
use crate::model::{
    device::{Counters, Gid, Link, Port},
    fact::{Fact, Gap},
    name::Name,
};

fn find_name(bytes: &[u8], attribute: u32) -> Option<Name> {
    nldev::find(bytes, attribute)
        .map(nldev::text)
        .map(Name::new)
}

/// Every entry of a GID table. Each is a file and most are empty, so this spends little on one.
fn gid_table(folder: &Path) -> io::Result<Vec<Ipv6Addr>> {
    const EMPTY: &[u8; 39] = b"0000:0000:0000:0000:0000:0000:0000:0000";

    let (folder, mut table) = (File::open(folder)?, Vec::new());
    loop {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        let file = match openat(&folder, table.len().to_string(), flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(table),
            file => file?,
        };
        let mut text = *EMPTY;
        rustix::io::read(file, &mut text)?;
        table.push(match &text {
            EMPTY => Ipv6Addr::UNSPECIFIED,
            _ => (String::from_utf8_lossy(&text).parse()).map_err(io::Error::other)?,
        });
    }
}

impl Link {
    pub(super) fn request(&self, command: u16) -> Request {
        Request::new(command).with_number(nldev::DEVICE_INDEX, self.ifindex.unwrap_or(u32::MAX))
    }

    /// Whether a user can mean it by this name.
    pub(super) fn is_called(&self, name: &Name) -> bool {
        self.ifname == *name || self.kernel_name() == name
    }

    /// One of its files. Only a thread in its network namespace can read that.
    pub(super) fn in_sysfs(&self, path: &str) -> PathBuf {
        let devices = namespaces::sysfs().join("class/infiniband");
        devices.join(self.kernel_name().as_str()).join(path)
    }

    /// Whether it is HiSilicon's, on which each object's details cost a command to the firmware.
    pub(super) fn is_hns(&self) -> bool {
        let alias = read_line(self.in_sysfs("device/modalias"));
        alias.is_some_and(|it| it.as_str().starts_with("pci:v000019E5"))
    }

    /// Adds each port's GIDs and MTU, as far as sysfs shows them.
    pub(super) fn read_addresses(&mut self) {
        let ports = self.in_sysfs("ports");
        for port in &mut self.ports {
            let folder = ports.join(port.port.to_string());
            let gid = |(address, index): (Ipv6Addr, u32)| {
                // InfiniBand leaves its prefix in an entry that is not in use.
                (address.to_bits() as u64 != 0).then(|| Gid {
                    index,
                    address,
                    kind: read_line(folder.join(format!("gid_attrs/types/{index}"))),
                    netdev: read_line(folder.join(format!("gid_attrs/ndevs/{index}"))),
                })
            };
            let table = gid_table(&folder.join("gids"));
            port.has_all_gids = table.is_ok();
            port.gids = Vec::from_iter(table.into_iter().flatten().zip(0..).filter_map(gid));
            port.netdev_mtu = port.netdev.as_ref().and_then(|netdev| {
                let folder = namespaces::sysfs().join("class/net").join(netdev.as_str());
                read_line(folder.join("mtu"))?.as_str().parse().ok()
            });
        }
    }

    /// Notes the first part of it that could not be read.
    pub(super) fn note(&mut self, part: &str, error: &io::Error) {
        let note = || Name::new(format!("cannot read its {part}: {error}"));
        self.error.get_or_insert_with(note);
    }

    /// A port's counters from sysfs, which costs the driver a query for each.
    fn counters_in_sysfs(&self, port: u32) -> io::Result<BTreeMap<Name, u64>> {
        let mut counters = BTreeMap::new();
        for file in fs::read_dir(self.in_sysfs(&format!("ports/{port}/hw_counters")))? {
            let file = file?;
            if file.file_name() != "lifespan" {
                let value = fs::read_to_string(file.path())?.trim_end().parse();
                let name = Name::new(file.file_name().as_encoded_bytes());
                counters.insert(name, value.map_err(io::Error::other)?);
            }
        }
        Ok(counters)
    }
}

impl Machine {
    fn devices(&mut self) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        let mut take = |device: &[u8]| {
            links.extend(find_name(device, nldev::DEVICE_NAME).map(|ifname| Link {
                ifindex: nldev::find_number(device, nldev::DEVICE_INDEX),
                protocol: find_name(device, nldev::PROTOCOL),
                fw: find_name(device, nldev::FIRMWARE),
                ..Link::named(ifname)
            }));
            true
        };
        let listed = self
            .netlink
            .dump(&Request::new(nldev::GET_DEVICE), &mut take);
        listed.context("cannot list the RDMA devices")?;
        Ok(links)
    }

    /// The devices of our network namespace, with their ports.
    pub(super) fn links(&mut self) -> Result<Vec<Link>> {
        let mut links = self.devices()?;
        for link in &mut links {
            let driver = fs::read_link(link.in_sysfs("device/driver")).ok();
            link.driver = driver.and_then(|it| Some(Name::new(it.file_name()?.as_encoded_bytes())));
            let request = link.request(nldev::GET_PORT);
            let listed = self.netlink.dump(&request, &mut |port| {
                let state = nldev::find_number::<usize>(port, nldev::PORT_STATE);
                link.ports.push(Port {
                    port: nldev::find_number(port, nldev::PORT).unwrap_or_default(),
                    state: state
                        .and_then(|it| nldev::PORT_STATES.get(it))
                        .map(Name::new),
                    lid: nldev::find_number(port, nldev::LID),
                    netdev: find_name(port, nldev::NETDEV_NAME),
                    ..Port::default()
                });
                true
            });
            listed.unwrap_or_else(|error| link.note("ports", &error));
        }
        Ok(links)
    }

    /// Whether a device has failed us only because it was deleted meanwhile.
    pub(super) fn has_gone(&mut self, link: &Link) -> bool {
        let lacks_it = |all: Vec<Link>| all.iter().all(|it| it.ifindex != link.ifindex);
        link.error.is_some() && self.devices().is_ok_and(lacks_it)
    }

    /// The counters of each port that has some.
    pub(super) fn counters(&mut self, link: &mut Link) -> Fact<Counters> {
        let mut counters = Counters::new();
        let ports: Vec<u32> = link.ports.iter().map(|port| port.port).collect();
        for port in ports {
            let request = link
                .request(nldev::GET_COUNTERS)
                .with_number(nldev::PORT, port);
            let read = self.netlink.get(&request, &mut |answer| {
                let all = nldev::entries(answer, nldev::COUNTERS).filter_map(|counter| {
                    find_name(counter, nldev::COUNTER_NAME)
                        .zip(nldev::find_number(counter, nldev::COUNTER_VALUE))
                });
                counters.insert(port, all.collect());
            });
            let read = read.or_else(|error| match Errno::from_io_error(&error) {
                // The core has no errno of its own for a port without counters.
                _ if !link.in_sysfs(&format!("ports/{port}/hw_counters")).exists() => Ok(()),
                // The core's answer must fit one page.
                Some(Errno::MSGSIZE) => link
                    .counters_in_sysfs(port)
                    .map(|all| _ = counters.insert(port, all)),
                _ => Err(error),
            });
            if let Err(error) = read {
                link.note("counters", &error);
                return Fact::missing(Gap::Unreadable);
            }
        }
        Fact::known(counters)
    }
}

// SPDX-License-Identifier: GPL-2.0

//! A host of which only a saved dump of QPs is known.

use std::collections::BTreeMap;

use anyhow::{ensure, Result};

use super::entries::Entry;
use crate::model::{
    device::{Device, Link},
    host::Host,
    name::Name,
    qp::Qp,
};

/// Fails for more devices than a host may have, as each is compared with each.
pub fn check_devices(count: usize) -> Result<()> {
    const MOST_DEVICES: usize = 1024;

    ensure!(
        count <= MOST_DEVICES,
        "it has more than {MOST_DEVICES} devices, which is the limit"
    );
    Ok(())
}

/// The host with these QPs. A dump may have been filtered, so none of its lists is whole.
pub fn host(name: Name, entries: impl IntoIterator<Item = Entry<Qp>>) -> Result<Host> {
    let mut devices: BTreeMap<Name, Device> = BTreeMap::new();
    for mut entry in entries {
        if let Some(name) = entry.device.take() {
            let new = |name: &Name| Device::new(Link::named(name.clone()));
            let device = devices.entry(name).or_insert_with_key(new);
            device.qps.items.push(entry.into_object());
            check_devices(devices.len())?;
        }
    }
    let mut host = Host::new(name);
    host.devices.items = devices.into_values().collect();
    host.devices.items.iter_mut().for_each(Device::sort);
    host.name_owners();
    Ok(host)
}

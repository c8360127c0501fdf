// SPDX-License-Identifier: GPL-2.0

//! The QPs of one saved `rdma res show qp`.

use std::collections::{BTreeMap, HashSet};

use anyhow::{ensure, Result};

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

/// The QPs by their devices' names, each device with the ids of its QPs.
#[derive(Default)]
pub(super) struct Dump(BTreeMap<Name, (Vec<Qp>, HashSet<u32>)>);

impl Dump {
    /// Whether it has a QP of this number already.
    pub(super) fn has(&self, device: &Name, qp: &Qp) -> bool {
        self.0
            .get(device)
            .is_some_and(|(_, ids)| ids.contains(&qp.id()))
    }

    pub(super) fn add(&mut self, device: Name, qp: Qp) -> Result<()> {
        let (qps, ids) = self.0.entry(device).or_default();
        ids.insert(qp.id());
        qps.push(qp);
        check_devices(self.0.len())
    }

    /// Gives a host these QPs. A dump may have been filtered, so none of its lists is whole.
    pub(super) fn fill(self, host: &mut Host) {
        for (name, (qps, _)) in self.0 {
            let mut device = Device::new(Link::named(name));
            device.qps.items = qps;
            device.sort();
            host.devices.items.push(device);
        }
        host.name_owners();
        host.share();
    }
}

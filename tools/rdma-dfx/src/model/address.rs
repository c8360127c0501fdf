// SPDX-License-Identifier: GPL-2.0

//! What has become of the address that a QP was connected with.

use super::object::QpRef;

/// How a QP has lost its own address. It can then no longer answer its peer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AddressLoss {
    Removed,
    /// The address is back, in another entry of the GID table than the one that the QP holds.
    AddedAgain,
}

impl QpRef<'_> {
    /// How it has lost its address, if it is known to have.
    pub fn address_loss(self) -> Option<AddressLoss> {
        let source = self.known_path().source?;
        let port = (self.device.link.ports.iter()).find(|port| port.port == self.port);
        // A port that is down has lost all of its GIDs, which is another matter.
        if port.is_some_and(|port| port.is_down()) {
            return None;
        }
        let table = port.filter(|port| port.has_all_gids && self.device.link.is_roce());
        let is_listed = table.map(|port| port.gids.iter().any(|gid| gid.address == source));
        match (is_listed, self.has_stale_gid) {
            (Some(false), _) | (None, true) => Some(AddressLoss::Removed),
            (Some(true), true) => Some(AddressLoss::AddedAgain),
            (Some(true) | None, false) => None,
        }
    }
}

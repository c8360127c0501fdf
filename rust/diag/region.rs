// SPDX-License-Identifier: GPL-2.0

//! Checking an access against the memory that its key leads to.

use super::{verbs::Access, wire::Target};

/// A valid MR or memory window in the QP's PD.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) access: Access,
    pub(crate) start: u64,
    pub(crate) len: u64,
}

/// What is wrong with an access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyFault {
    Unknown,
    Rights,
    Range,
}

impl KeyFault {
    /// Checks an access to `target` that needs these rights, and whose key leads to `region`.
    pub(crate) fn of(region: Option<Region>, target: Target, needed: Access) -> Option<Self> {
        let Some(region) = region else {
            return Some(Self::Unknown);
        };
        if !region.access.contains(needed) {
            return Some(Self::Rights);
        }
        let end = target
            .address
            .checked_sub(region.start)
            .and_then(|offset| offset.checked_add(target.len.into()));
        end.is_none_or(|end| end > region.len)
            .then_some(Self::Range)
    }
}

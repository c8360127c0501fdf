// SPDX-License-Identifier: GPL-2.0

//! Checking an access against the memory that its key leads to.

use super::{
    cause::{Cause, Detail, Memory, Verdict},
    verbs::Access,
    wire::Target,
};

/// The valid MR or memory window that has a key.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub access: Access,
    pub start: u64,
    pub len: u64,
    /// It belongs to the PD of the QP that uses the key.
    pub in_own_pd: bool,
}

/// Some memory that a request names, and what its key leads to.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub target: Target,
    pub region: Option<Region>,
}

/// What is wrong with an access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyFault {
    Unknown,
    OtherPd,
    Rights,
    Range,
    /// Every check passes, but the memory is paged on demand, and so may not be there.
    Paging,
}

impl Buffer {
    /// Why an access that needs these rights would fail, if anything can make it.
    pub fn fault(&self, needed: Access) -> Option<KeyFault> {
        let Some(region) = self.region else {
            return Some(KeyFault::Unknown);
        };
        let offset = self.target.address.checked_sub(region.start);
        let end = offset.and_then(|offset| offset.checked_add(self.target.len.into()));
        if !region.in_own_pd {
            Some(KeyFault::OtherPd)
        } else if !region.access.contains(needed) {
            Some(KeyFault::Rights)
        } else if end.is_none_or(|end| end > region.len) {
            Some(KeyFault::Range)
        } else {
            let is_paged = region.access.contains(Access::ON_DEMAND);
            is_paged.then_some(KeyFault::Paging)
        }
    }

    /// The verdict on a scatter entry that the device could not copy from or to.
    pub(super) fn local_verdict(&self, needed: Access) -> Option<Verdict> {
        let detail = match self.fault(needed)? {
            KeyFault::Unknown => Detail::LkeyUnknown,
            KeyFault::OtherPd => Detail::OtherPd,
            KeyFault::Rights => Detail::LkeyRights,
            KeyFault::Range => Detail::LkeyRange,
            KeyFault::Paging => Detail::PageFault,
        };
        Some(Verdict {
            memory: Some(Memory::Local(self.target)),
            ..Verdict::new(Cause::LocalProtection, detail)
        })
    }

    /// The verdict on a peer's access that the device has refused.
    pub(super) fn remote_verdict(&self, needed: Access) -> Verdict {
        let verdict = match self.fault(needed) {
            Some(KeyFault::Unknown) => Cause::RkeyUnknown.into(),
            Some(KeyFault::OtherPd) => Verdict::new(Cause::RkeyUnknown, Detail::OtherPd),
            Some(KeyFault::Rights) => Cause::RkeyRights.into(),
            Some(KeyFault::Range) => Cause::RkeyRange.into(),
            Some(KeyFault::Paging) => Verdict::new(Cause::RkeyRights, Detail::PageFault),
            None => Cause::Unknown.into(),
        };
        Verdict {
            memory: Some(Memory::Remote(self.target)),
            ..verdict
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What a process has registered, for a device whose driver's structures we cannot read.

use super::{
    column::Hex,
    field::Report,
    report::MrReport,
    value::{Put, Value},
    verbs::Access,
};

/// The memory of some MRs, in bytes. What is not known of every one of them is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub length: Option<u64>,
    /// What they count against their processes' `ulimit -l`.
    pub pinned: Option<u64>,
}

impl Default for Extent {
    fn default() -> Self {
        Self {
            length: Some(0),
            pinned: Some(0),
        }
    }
}

impl Extent {
    /// Adds more MRs.
    pub fn add(&mut self, more: Self) {
        let sum = |a: Option<u64>, b| Some(a?.saturating_add(b?));
        self.length = sum(self.length, more.length);
        self.pinned = sum(self.pinned, more.pinned);
    }
}

/// The bytes in the whole pages of a range. uverbs demands that the iova lies in its page as the
/// buffer does.
pub fn page_bytes(iova: u64, len: u64, page: u64) -> u64 {
    let span = iova.checked_rem(page).unwrap_or(0).saturating_add(len);
    span.checked_next_multiple_of(page).unwrap_or(u64::MAX)
}

/// Where the memory of an MR comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backing {
    Pinned,
    OnDemand,
    DmaBuf,
}

impl Backing {
    /// That of a process's own memory, registered with these flags.
    pub fn of(access: Access) -> Self {
        match access.contains(Access::ON_DEMAND) {
            true => Self::OnDemand,
            false => Self::Pinned,
        }
    }
}

/// The range and the rights of a process's MR, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MrSettings {
    pub iova: Option<u64>,
    pub len: Option<u64>,
    pub access: Option<Access>,
    pub backing: Option<Backing>,
}

impl MrSettings {
    /// That of a new MR.
    pub fn new(iova: u64, len: u64, access: Access, backing: Backing) -> Self {
        Self {
            iova: Some(iova),
            len: Some(len),
            access: Some(access),
            backing: Some(backing),
        }
    }

    /// The same MR after a rereg, which has set a range of (iova, length), rights, or both.
    pub fn changed(mut self, range: Option<(u64, u64)>, access: Option<Access>) -> Self {
        if let Some((iova, len)) = range {
            (self.iova, self.len) = (Some(iova), Some(len));
        }
        // A driver that keeps the pages need not heed a change in how they are to be had.
        if access.is_some_and(|access| Some(Backing::of(access)) != self.backing) {
            self.backing = None;
        }
        self.access = access.or(self.access);
        self
    }

    /// Its memory, with pages of this size.
    pub fn extent(&self, page: u64) -> Extent {
        let pinned = self.backing.and_then(|backing| match backing {
            Backing::Pinned => Some(page_bytes(self.iova?, self.len?, page)),
            Backing::OnDemand | Backing::DmaBuf => Some(0),
        });
        Extent {
            length: self.len,
            pinned,
        }
    }

    /// Puts its attributes.
    pub fn show(&self, put: Put<'_>) {
        let report = MrReport {
            iova: self.iova.map(Hex),
            len: self.len,
            access: self.access,
            ..Default::default()
        };
        report.show(put);
        if self.backing == Some(Backing::DmaBuf) {
            put("dmabuf".into(), Value::Number(1));
        }
    }
}

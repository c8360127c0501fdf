// SPDX-License-Identifier: GPL-2.0

//! Memory that cannot be registered.

use super::{sizes::Limits, Reason, Refusal};
use crate::diag::{errno::Errno, verbs::Access};

/// A range of a process's memory, and the address that the device is to know it by.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u64,
    pub len: u64,
    pub iova: u64,
}

/// What a `reg_mr` asks for. A `rereg_mr` may leave either part alone.
#[derive(Clone, Copy, Debug)]
pub struct Registration {
    pub span: Option<Span>,
    pub access: Option<Access>,
    pub page_size: u64,
}

/// What a process has pinned, and may pin, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub pinned: u64,
    pub limit: u64,
}

/// One mapping of a process.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub end: u64,
    pub is_readable: bool,
    pub is_writable: bool,
    /// It maps a device, and has no pages to pin.
    pub is_device: bool,
    /// It maps a file on persistent memory directly, whose blocks the file system may move.
    pub is_dax: bool,
    /// Writes to it go back to a file, so the file system must hear of each.
    pub is_written_back: bool,
}

impl Refusal {
    /// Makes the checks that need nothing but the request.
    pub fn check_registration(&mut self, request: Registration, limits: &Limits) {
        let in_page = |address: u64| address.checked_rem(request.page_size);
        if let Some(Span { start, len, iova }) = request.span {
            self.fault.info.add("len", len);
            self.blame_invalid(Reason::IovaOffset, in_page(start) != in_page(iova));
        }
        if let Some(access) = request.access {
            self.fault
                .info
                .add("access", format_args!("{:#x}", access.0));
            self.blame_invalid(Reason::AccessFlags, !access.suits_an_mr());
        }
        if let Some(Span { start, len, .. }) = request.span {
            // Asking to page the whole address space on demand is how to learn whether a device can.
            let on_demand = request.access.filter(|it| it.contains(Access::ON_DEMAND));
            let is_implicit = (start, len) == (0, u64::MAX) && on_demand.is_some();
            self.excuse(is_implicit && self.reason.is_none() && self.errno == Errno::INVALID);
            self.check_not_zero("length", len);
            self.check_limit("length", len, limits.mr_len);
        }
    }

    /// Repeats the pinning of its pages. `allowance` is `None` for a process that has no limit.
    pub fn check_pinning(
        &mut self,
        request: Registration,
        allowance: Option<Allowance>,
        mapping_at: impl Fn(u64) -> Option<Mapping>,
    ) {
        let is_pinned = |access: &Access| !access.contains(Access::ON_DEMAND);
        let (Some(span), Some(access)) = (request.span, request.access.filter(is_pinned)) else {
            return;
        };
        let lead = span.start.checked_rem(request.page_size).unwrap_or(0);
        let pages = lead.saturating_add(span.len);
        let needed = pages.checked_next_multiple_of(request.page_size);
        self.check_memlock(needed.unwrap_or(u64::MAX), allowance);

        let Some((reason, at)) = first_flaw(span, access, mapping_at) else {
            return;
        };
        let expected = match reason {
            Reason::Dax => Errno::UNSUPPORTED,
            _ => Errno::BAD_ADDRESS,
        };
        // hns answers every failure to pin with ENOMEM.
        if let Some(info) = self.blame(reason, [expected, Errno::NO_MEMORY].contains(&self.errno)) {
            info.add("offset", at.wrapping_sub(span.start));
        }
    }

    /// Checks that the process may pin this many more bytes.
    pub(super) fn check_memlock(&mut self, needed: u64, allowance: Option<Allowance>) {
        let fits_errno = matches!(self.errno, Errno::NO_MEMORY | Errno::PERMISSION);
        if let Some(Allowance { pinned, limit }) = allowance.filter(|_| fits_errno) {
            if let Some(info) = self.blame(Reason::Memlock, pinned.saturating_add(needed) > limit) {
                info.add("pinned", pinned);
                info.add("limit", limit);
            }
        }
    }
}

/// The first address of a span that cannot be pinned, and why not.
fn first_flaw(
    span: Span,
    access: Access,
    mapping_at: impl Fn(u64) -> Option<Mapping>,
) -> Option<(Reason, u64)> {
    let mut at = span.start;
    while at < span.start.saturating_add(span.len) {
        let reason = match mapping_at(at).filter(|mapping| mapping.end > at) {
            None => Reason::Unmapped,
            Some(it) if it.is_device => Reason::DeviceMemory,
            Some(it) if it.is_dax => Reason::Dax,
            Some(it) if it.is_written_back && access.needs_writable_pages() => Reason::SharedFile,
            Some(it) if !it.is_readable && !it.is_writable => Reason::NoAccess,
            Some(it) if !it.is_writable && access.needs_writable_pages() => Reason::ReadOnly,
            Some(it) => {
                at = it.end;
                continue;
            }
        };
        return Some((reason, at));
    }
    None
}

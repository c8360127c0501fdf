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
        if let Some(Span { len, .. }) = request.span {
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
        // hns answers every failure to pin with ENOMEM.
        let is_memlock = matches!(self.errno, Errno::NO_MEMORY | Errno::PERMISSION);
        let is_paging = matches!(self.errno, Errno::NO_MEMORY | Errno::BAD_ADDRESS);

        if let Some(Allowance { pinned, limit }) = allowance.filter(|_| is_memlock) {
            let lead = span.start.checked_rem(request.page_size).unwrap_or(0);
            let pages = lead.saturating_add(span.len);
            let needed = pages.checked_next_multiple_of(request.page_size);
            let is_over = needed.is_none_or(|needed| pinned.saturating_add(needed) > limit);
            if let Some(info) = self.blame(Reason::Memlock, is_over) {
                info.add("pinned", pinned);
                info.add("limit", limit);
            }
        }
        if let Some((reason, at)) = first_flaw(span, access, mapping_at).filter(|_| is_paging) {
            if let Some(info) = self.blame(reason, true) {
                info.add("offset", at.wrapping_sub(span.start));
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

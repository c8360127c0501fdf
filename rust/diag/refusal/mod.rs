// SPDX-License-Identifier: GPL-2.0

//! Why a verb was refused.
//!
//! An errno is no reason, so the request is checked again after it has failed. Each file here has
//! the checks for one kind of request, in the order in which the kernel makes them.

pub mod memory;
pub mod path;
pub mod rings;
pub mod sizes;
pub mod transition;

use super::{
    errno::Errno,
    fault::{Fault, FaultKind, Info, User},
    words::words,
};

words! {
    /// A verb that can be refused.
    enum VerbName: ("rdma_dfx_verb", None);
    AllocPd = 1 "alloc_pd",
    DeallocPd = 2 "dealloc_pd",
    RegisterMr = 3 "reg_mr",
    ReregisterMr = 4 "rereg_mr",
    AllocMr = 5 "alloc_mr",
    DeregisterMr = 6 "dereg_mr",
    CreateQp = 7 "create_qp",
    ModifyQp = 8 "modify_qp",
    DestroyQp = 9 "destroy_qp",
    CreateCq = 10 "create_cq",
    ResizeCq = 11 "resize_cq",
    DestroyCq = 12 "destroy_cq",
    CreateSrq = 13 "create_srq",
    ModifySrq = 14 "modify_srq",
    DestroySrq = 15 "destroy_srq",
    CreateAh = 16 "create_ah",
    OpenDevice = 17 "open_device",
    CreateObject = 18 "create_object",
}

words! {
    /// What was wrong with a request. tools/glossary explains each.
    enum Reason: ("rdma_dfx_refusal", None);
    Unknown = 1 "unknown",
    Memlock = 2 "memlock",
    Unmapped = 3 "unmapped",
    ReadOnly = 4 "read_only",
    NoAccess = 5 "no_access",
    DeviceMemory = 6 "device_memory",
    AccessFlags = 7 "access_flags",
    IovaOffset = 8 "iova_offset",
    OverLimit = 9 "over_limit",
    ZeroSize = 10 "zero_size",
    BadTransition = 11 "bad_transition",
    MissingAttribute = 12 "missing_attr",
    ForbiddenAttribute = 13 "forbidden_attr",
    PrivilegedQkey = 14 "privileged_qkey",
    BadPort = 15 "bad_port",
    NoSgid = 16 "no_sgid",
    NoGrh = 17 "no_grh",
    AddressFamily = 18 "address_family",
    Unreachable = 19 "unreachable",
    Busy = 20 "busy",
    RdmaCgroup = 21 "rdma_cgroup",
    SharedFile = 22 "shared_file",
    Dax = 23 "dax",
}

/// A verb that has failed, while its reason is being looked for. The first that is found stands.
pub struct Refusal {
    verb: VerbName,
    errno: Errno,
    reason: Option<Reason>,
    is_excused: bool,
    pub fault: Fault,
}

impl Refusal {
    /// Begins with no reason.
    pub fn new(verb: VerbName, errno: Errno, user: User) -> Self {
        let mut fault = Fault::new(FaultKind::VerbRefused, user);
        fault.info.add("errno", errno.0);
        Self {
            verb,
            errno,
            reason: None,
            is_excused: false,
            fault,
        }
    }

    /// Takes a reason that applies, unless there is one already. It then lends the place for figures.
    fn blame(&mut self, reason: Reason, applies: bool) -> Option<&mut Info> {
        (applies && self.reason.is_none()).then(|| {
            self.reason = Some(reason);
            &mut self.fault.info
        })
    }

    /// As [`Refusal::blame`], for a reason that the kernel answers with EINVAL.
    fn blame_invalid(&mut self, reason: Reason, applies: bool) -> Option<&mut Info> {
        self.blame(reason, applies && self.errno == Errno::INVALID)
    }

    fn check_limit<T: Into<u64>>(&mut self, field: &str, value: T, limit: Option<T>) {
        let (value, limit) = (value.into(), limit.map_or(u64::MAX, T::into));
        if let Some(info) = self.blame_invalid(Reason::OverLimit, value > limit) {
            info.add("field", field);
            info.add("value", value);
            info.add("limit", limit);
        }
    }

    fn check_not_zero(&mut self, field: &str, value: impl Into<u64>) {
        if let Some(info) = self.blame_invalid(Reason::ZeroSize, value.into() == 0) {
            info.add("field", field);
        }
    }

    /// Names the object of the verb by the core's id for it, which for a QP is its number.
    pub fn name_object(&mut self, id: Option<u32>) {
        match self.verb {
            VerbName::DestroyQp => self.fault.qpn = id,
            _ => self.fault.info.add_known("id", id),
        }
    }

    /// Checks the end of an object that this many others still use.
    pub fn check_unused(&mut self, users: u32) {
        if let Some(info) = self.blame(Reason::Busy, users > 0 || self.errno == Errno::BUSY) {
            info.add_known("users", Some(users).filter(|&users| users > 0));
        }
    }

    /// Checks a charge to the rdma cgroup. `field` is the resource's name in `rdma.max`.
    pub fn check_cgroup(&mut self, field: &str, limit: Option<u32>) {
        if let Some(info) = self.blame(Reason::RdmaCgroup, self.errno == Errno::TRY_AGAIN) {
            info.add("field", field);
            info.add_known("limit", limit);
        }
    }

    /// Makes it no fault, if the request is one whose refusal harms nobody.
    pub fn excuse(&mut self, applies: bool) {
        self.is_excused |= applies;
    }

    /// Its fault. Asking for what a device does not support is none, and nor is being killed.
    pub fn into_fault(self) -> Option<Fault> {
        let reason = self.reason.unwrap_or(Reason::Unknown);
        let is_harmless = match self.errno {
            Errno::UNSUPPORTED => reason != Reason::Dax,
            Errno::NO_PROTOCOL | Errno::NOT_IMPLEMENTED | Errno::INTERRUPTED => true,
            _ => false,
        };
        (!is_harmless && !self.is_excused)
            .then(|| self.fault.because(self.verb, Some(reason)).classified())
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What a backend provides for the devices of its driver.

use kernel::prelude::*;

use super::{Attributes, Cq, Device, Mr, Pd, Qp, RawReply, Srq};
use crate::bindings::{self, ib_qp_state};

/// The module's parameters.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) hw_counters: bool,
    pub(crate) datapath: bool,
}

/// The KiB in each ring of a QP; `None` for a ring that it does not have.
#[derive(Clone, Copy, Default)]
pub(crate) struct Buffers {
    pub(crate) send: Option<u64>,
    pub(crate) receive: Option<u64>,
    /// Scatter entries that do not fit the send ring.
    pub(crate) sge: Option<u64>,
}

/// A `modify_qp` that succeeded.
pub(crate) struct Modification {
    pub(crate) from: ib_qp_state,
    pub(crate) to: ib_qp_state,
    /// `enum ib_qp_attr_mask`.
    pub(crate) mask: u32,
    /// The peer's QP number, if this call set it.
    #[allow(dead_code, reason = "not every backend needs it")]
    pub(crate) dest_qpn: Option<u32>,
}

impl Modification {
    pub(crate) fn enters_error(&self) -> bool {
        self.to == bindings::IB_QPS_ERR && self.from != bindings::IB_QPS_ERR
    }
}

/// An object that can be dumped raw.
pub(crate) enum Object<'a> {
    Qp(Qp<'a>),
    Mr(Mr<'a>),
    Cq(Cq<'a>),
    Srq(Srq<'a>),
}

/// One QP's share of a counter set, in the order of [`Backend::set_counters`].
pub(crate) type SetCounts = [u64; 11];

/// Our knowledge of one device.
///
/// Every object passed in belongs to that device. Methods may sleep unless they say otherwise, and
/// may run at once on several CPUs, even for one object. A backend is dropped in softirq context.
pub(crate) trait Backend: Send + Sync {
    /// The device's number for the PD. Must not sleep.
    fn pd_number(&self, pd: Pd<'_>) -> u32;

    /// The device's number for the MR. The core may not have filled in its part of `mr` yet.
    fn mr_number(&self, mr: Mr<'_>) -> u32;

    /// The state as the driver last saw it, without asking the hardware.
    fn qp_state(&self, qp: Qp<'_>) -> ib_qp_state;

    /// Must not sleep.
    fn qp_buffers(&self, qp: Qp<'_>) -> Buffers;

    /// KiB. Must not sleep.
    fn cq_buffer(&self, cq: Cq<'_>) -> u64;

    /// Adds the attributes other than `ctxn` and the buffer sizes.
    ///
    /// An error takes back what was added and shows as `query_err`. An entry that does not fit
    /// its message is filled again, so this must change nothing. The same goes for the next three.
    fn fill_qp(&self, qp: Qp<'_>, out: &mut Attributes<'_>) -> Result;

    fn fill_mr(&self, mr: Mr<'_>, out: &mut Attributes<'_>) -> Result;

    fn fill_cq(&self, cq: Cq<'_>, out: &mut Attributes<'_>) -> Result;

    fn fill_srq(&self, srq: Srq<'_>, out: &mut Attributes<'_>) -> Result;

    /// Called only where the driver has no raw dump of its own.
    fn fill_raw(&self, _object: Object<'_>, _out: RawReply<'_>) -> Result {
        Err(EINVAL)
    }

    /// Reports each port counter. The names and their order must never change.
    ///
    /// The device is registering or registered.
    fn counters(&self, device: Device<'_>, report: &mut dyn FnMut(&'static CStr, u64));

    /// The names in a counter set; `None` if there are no sets.
    fn set_counters(&self) -> Option<&'static [&'static CStr; 11]> {
        None
    }

    /// Once `Some` for a QP, it stays so until the QP is destroyed, and no count goes back.
    fn qp_counts(&self, _qp: Qp<'_>) -> Option<SetCounts> {
        None
    }

    /// A QP was created, or found when we attached. It may be reported as both.
    fn qp_added(&self, _qp: Qp<'_>) {}

    fn qp_modified(&self, qp: Qp<'_>, change: &Modification);

    /// The driver has destroyed the QP at this address, which is not reused until we return.
    fn qp_removed(&self, _address: usize) {}

    /// Like [`Backend::qp_added`].
    fn cq_added(&self, _cq: Cq<'_>) {}

    /// The driver is about to destroy the CQ at this address.
    fn cq_removed(&self, _address: usize) {}

    /// We will hear of no more removals, so forget every object, and any added later.
    fn detach(&self) {}
}

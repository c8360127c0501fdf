// SPDX-License-Identifier: GPL-2.0

//! What we keep for an hns device and its QPs.

use kernel::prelude::*;

use super::{access::driver::Hns, completions::Fences, mailbox::Mailbox};
use crate::base::shared::Shared;
use crate::diag::{evidence::FatalEvent, refusal::sizes::QpSize};
use crate::features::{settings::KeptSettings, watch::QpWatch};
use crate::sys;
use crate::tables::qps::QpTable;

/// A type of asynchronous event.
pub(super) struct EventType {
    /// It is an `enum hns_roce_event`.
    pub(super) code: u32,
    pub(super) counter: &'static str,
    /// What it says, if the driver moves the QP to ERR on it.
    pub(super) fatal: Option<FatalEvent>,
}

const fn event(code: u32, counter: &'static str, fatal: Option<FatalEvent>) -> EventType {
    EventType {
        code,
        counter,
        fatal,
    }
}

/// The events that have a counter of their own.
#[rustfmt::skip]
pub(super) const EVENT_TYPES: &[EventType] = {
    use {sys::*, FatalEvent::*};
    &[
        event(HNS_ROCE_EVENT_TYPE_PATH_MIG,               "ae_path_mig",         None),
        event(HNS_ROCE_EVENT_TYPE_PATH_MIG_FAILED,        "ae_path_mig_failed",  None),
        event(HNS_ROCE_EVENT_TYPE_COMM_EST,               "ae_comm_est",         None),
        event(HNS_ROCE_EVENT_TYPE_SQ_DRAINED,             "ae_sq_drained",       None),
        event(HNS_ROCE_EVENT_TYPE_WQ_CATAS_ERROR,         "ae_wq_catastrophic",  Some(WorkQueue)),
        event(HNS_ROCE_EVENT_TYPE_INV_REQ_LOCAL_WQ_ERROR, "ae_invalid_request",  Some(InvalidRequest)),
        event(HNS_ROCE_EVENT_TYPE_LOCAL_WQ_ACCESS_ERROR,  "ae_access_violation", Some(Access)),
        event(HNS_ROCE_EVENT_TYPE_XRCD_VIOLATION,         "ae_xrcd_violation",   Some(XrcDomain)),
        event(HNS_ROCE_EVENT_TYPE_INVALID_XRCETH,         "ae_invalid_xrceth",   Some(XrcHeader)),
        event(HNS_ROCE_EVENT_TYPE_SRQ_LIMIT_REACH,        "ae_srq_limit",        None),
        event(HNS_ROCE_EVENT_TYPE_SRQ_LAST_WQE_REACH,     "ae_srq_last_wqe",     None),
        event(HNS_ROCE_EVENT_TYPE_SRQ_CATAS_ERROR,        "ae_srq_catastrophic", None),
        event(HNS_ROCE_EVENT_TYPE_CQ_ACCESS_ERROR,        "ae_cq_access_error",  None),
        event(HNS_ROCE_EVENT_TYPE_CQ_OVERFLOW,            "ae_cq_overflow",      None),
        event(HNS_ROCE_EVENT_TYPE_DB_OVERFLOW,            "ae_db_overflow",      None),
        event(HNS_ROCE_EVENT_TYPE_FLR,                    "ae_function_reset",   None),
    ]
};

/// The backend of one hns device.
#[derive(Default)]
pub(crate) struct HnsBackend {
    /// How often each of [`EVENT_TYPES`] has come.
    pub(super) events: [Shared<u64>; EVENT_TYPES.len()],
    pub(super) other_events: Shared<u64>,
    pub(super) mailbox: Mailbox,
}

/// What we track for one hns QP.
#[pin_data]
pub(crate) struct Tracking {
    /// The driver keeps these only in the hardware.
    #[pin]
    pub(super) settings: KeptSettings,
    /// Each is a position plus one, or 0. They outlive RESET, which is what sets them.
    fences: [Shared<u32>; 2],
    /// A move to ERR has begun, so that state in its context is no longer the hardware's doing.
    pub(super) is_asked_to_stop: Shared<bool>,
    /// Its failure may be much older than the record of it.
    pub(super) found_by_dump: Shared<bool>,
}

impl Tracking {
    /// Starts with the size of a new QP, or with nothing.
    pub(super) fn new(size: Option<QpSize>) -> impl PinInit<Self> {
        pin_init!(Self {
            settings <- KeptSettings::new(size),
            fences: Default::default(),
            is_asked_to_stop: Shared::default(),
            found_by_dump: Shared::default(),
        })
    }

    /// Where the completions of its earlier connections end.
    pub(super) fn fences(&self) -> Fences {
        self.fences.each_ref().map(|it| it.get().checked_sub(1))
    }

    /// Notes that.
    pub(super) fn set_fences(&self, fences: Fences) {
        for (kept, fence) in self.fences.iter().zip(fences) {
            kept.set(fence.map_or(0, |position| position.wrapping_add(1)));
        }
    }
}

/// All that we remember about one hns QP.
pub(super) type HnsWatch = QpWatch<Tracking>;

/// The watches of every hns QP.
pub(super) static QPS: QpTable<Hns, HnsWatch> = QpTable::new();

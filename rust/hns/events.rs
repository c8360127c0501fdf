// SPDX-License-Identifier: GPL-2.0

//! The hardware's asynchronous events: counting them, and telling when and why a QP fails.

use kernel::{
    new_spinlock,
    prelude::*,
    rbtree::{RBTree, RBTreeNode},
    sync::{Arc, SpinLock},
};

use super::access;
use crate::{
    bindings,
    ib::{trace, AddressMap, Device, Modification, Qp, Rcu, Shared},
};

#[derive(Clone, Copy)]
pub(super) struct Event {
    /// `enum hns_roce_event`.
    pub(super) kind: u32,
    /// The number of the QP, CQ or SRQ.
    pub(super) queue: u32,
}

struct Kind {
    code: u32,
    counter: &'static CStr,
    /// For the events on which the driver moves the QP to ERR.
    cause: Option<&'static CStr>,
}

macro_rules! kinds {
    ($($code:ident => $counter:literal, $cause:expr;)+) => {
        kernel::macros::paste!(&[$(Kind {
            code: bindings::[<HNS_ROCE_EVENT_TYPE_ $code>],
            counter: $counter,
            cause: $cause,
        }),+])
    };
}

const KINDS: &[Kind] = kinds! {
    PATH_MIG               => c"ae_path_mig",         None;
    PATH_MIG_FAILED        => c"ae_path_mig_failed",  None;
    COMM_EST               => c"ae_comm_est",         None;
    SQ_DRAINED             => c"ae_sq_drained",       None;
    WQ_CATAS_ERROR         => c"ae_wq_catastrophic",  Some(c"wq_catastrophic");
    INV_REQ_LOCAL_WQ_ERROR => c"ae_invalid_request",  Some(c"invalid_request");
    LOCAL_WQ_ACCESS_ERROR  => c"ae_access_violation", Some(c"access_violation");
    XRCD_VIOLATION         => c"ae_xrcd_violation",   Some(c"xrcd_violation");
    INVALID_XRCETH         => c"ae_invalid_xrceth",   Some(c"invalid_xrceth");
    SRQ_LIMIT_REACH        => c"ae_srq_limit",        None;
    SRQ_LAST_WQE_REACH     => c"ae_srq_last_wqe",     None;
    SRQ_CATAS_ERROR        => c"ae_srq_catastrophic", None;
    CQ_ACCESS_ERROR        => c"ae_cq_access_error",  None;
    CQ_OVERFLOW            => c"ae_cq_overflow",      None;
    DB_OVERFLOW            => c"ae_db_overflow",      None;
    FLR                    => c"ae_function_reset",   None;
};

/// What `dfx_qp_error` needs to know of a QP.
#[derive(Default)]
struct History {
    /// 0 unless we saw it set.
    dest_qpn: u32,
    failed: bool,
}

/// One device's events.
#[pin_data]
pub(super) struct Events {
    device: usize,
    counts: [Shared<u64>; KINDS.len()],
    others: Shared<u64>,
    /// By the QP's address.
    #[pin]
    qps: SpinLock<RBTree<usize, History>>,
}

/// For the probe, which has only the device.
static LISTENERS: AddressMap<Arc<Events>, 16> = AddressMap::new();

/// Must not sleep.
pub(super) fn deliver(device: Device<'_>, event: Event, rcu: Rcu<'_>) {
    // The end of a mailbox is an event too, which the driver counts as `mbx_event`.
    if event.kind == bindings::HNS_ROCE_EVENT_TYPE_MB {
        return;
    }
    let Some(events) = LISTENERS.get(device.address(), rcu) else {
        return;
    };
    let mut known = KINDS.iter().zip(&events.counts);
    let Some((kind, count)) = known.find(|(kind, _)| kind.code == event.kind) else {
        return events.others.add(1);
    };
    if let Some(cause) = kind.cause {
        events.fail(device, event.queue, cause);
    }
    count.add(1);
}

impl Events {
    /// Listens to the device until [`Events::stop`].
    pub(super) fn start(device: Device<'_>) -> Result<Arc<Self>> {
        let events = pin_init!(Self {
            device: device.address(),
            counts: Default::default(),
            others: Default::default(),
            qps <- new_spinlock!(RBTree::new()),
        });
        let events = Arc::pin_init(events, GFP_KERNEL)?;
        LISTENERS.insert(device.address(), events.clone())?;
        Ok(events)
    }

    pub(super) fn stop(&self) {
        LISTENERS.remove(self.device);
    }

    pub(super) fn report(&self, report: &mut dyn FnMut(&'static CStr, u64)) {
        for (kind, count) in KINDS.iter().zip(&self.counts) {
            report(kind.counter, count.get());
        }
        report(c"ae_other", self.others.get());
    }

    /// Without memory the QP goes unwatched until its next modification.
    pub(super) fn qp_added(&self, qp: Qp<'_>) {
        if self.qps.lock().get(&qp.address()).is_some() {
            return;
        }
        let history = History {
            dest_qpn: 0,
            failed: access::qp_state(qp) == bindings::IB_QPS_ERR,
        };
        if let Ok(node) = RBTreeNode::new(qp.address(), history, GFP_KERNEL) {
            let mut qps = self.qps.lock();
            if qps.get(&qp.address()).is_none() {
                qps.insert(node);
            }
        }
    }

    pub(super) fn qp_removed(&self, address: usize) {
        self.qps.lock().remove(&address);
    }

    pub(super) fn qp_modified(&self, qp: Qp<'_>, change: &Modification) {
        if let Some(history) = self.qps.lock().get_mut(&qp.address()) {
            if change.to == bindings::IB_QPS_RESET {
                *history = History::default();
            }
            history.dest_qpn = change.dest_qpn.unwrap_or(history.dest_qpn);
        }
        if change.enters_error() {
            self.fail(qp.device(), qp.number(), c"modify");
        }
    }

    fn fail(&self, device: Device<'_>, qpn: u32, cause: &CStr) {
        if let Some(history) = self.qps.lock().get_mut(&access::qp_address(device, qpn)) {
            if !core::mem::replace(&mut history.failed, true) {
                trace::qp_error(device, qpn, history.dest_qpn, cause);
            }
        }
    }
}

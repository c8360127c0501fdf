// SPDX-License-Identifier: GPL-2.0

//! What an asynchronous event about a QP proves, which is not the same with every driver.

use crate::diag::evidence::{Evidence, FatalEvent};
use crate::sys;

/// The evidence in an `enum ib_event_type`, if that says that the QP has failed.
pub(super) fn evidence(driver: sys::rdma_driver_id, event: u32) -> Option<Evidence<'static>> {
    let named = |event| Some(Evidence::Event(event, None));
    match (event, driver) {
        // usnic raises it when the owner asks for ERR.
        (sys::IB_EVENT_QP_FATAL, sys::RDMA_DRIVER_USNIC) => None,
        // bnxt_re also raises it when retries run out.
        (sys::IB_EVENT_QP_ACCESS_ERR, sys::RDMA_DRIVER_BNXT_RE) => Some(Evidence::Nothing),
        // siw raises it when it cannot send the answer to a good read.
        (sys::IB_EVENT_QP_REQ_ERR, sys::RDMA_DRIVER_SIW) => Some(Evidence::Nothing),
        // cxgb4 gives it to the one QP that has met an internal error.
        (sys::IB_EVENT_DEVICE_FATAL, sys::RDMA_DRIVER_CXGB4) => Some(Evidence::Nothing),
        (sys::IB_EVENT_QP_FATAL, _) => named(FatalEvent::WorkQueue),
        (sys::IB_EVENT_QP_REQ_ERR, _) => named(FatalEvent::InvalidRequest),
        (sys::IB_EVENT_QP_ACCESS_ERR, _) => named(FatalEvent::Access),
        _ => None,
    }
}

// SPDX-License-Identifier: GPL-2.0

//! What an asynchronous event about a QP proves, which is not the same with every driver.

use crate::diag::{
    cause::QpEvent,
    evidence::{Evidence, FatalEvent},
};
use crate::sys;

/// The drivers whose source was read, and raises each event only for what InfiniBand means by it.
///
/// Others raise the same events for a dead peer, a missing receive, or the QP's own bad key.
const KEEP_THE_MEANINGS: [sys::rdma_driver_id; 5] = [
    sys::RDMA_DRIVER_MLX5,
    sys::RDMA_DRIVER_MLX4,
    sys::RDMA_DRIVER_MTHCA,
    sys::RDMA_DRIVER_HNS,
    sys::RDMA_DRIVER_RXE,
];

/// The evidence in an `enum ib_event_type`, if that says that the QP has failed.
pub(super) fn evidence(driver: sys::rdma_driver_id, event: u32) -> Option<Evidence<'static>> {
    let (event, meaning) = match (event, driver) {
        // usnic raises it when the owner asks for ERR.
        (sys::IB_EVENT_QP_FATAL, sys::RDMA_DRIVER_USNIC) => return None,
        (sys::IB_EVENT_QP_FATAL, _) => (QpEvent::Fatal, Some(FatalEvent::WorkQueue)),
        (sys::IB_EVENT_QP_REQ_ERR, _) => (QpEvent::Request, Some(FatalEvent::InvalidRequest)),
        (sys::IB_EVENT_QP_ACCESS_ERR, _) => (QpEvent::Access, Some(FatalEvent::Access)),
        // cxgb4 gives it to the one QP that has met an internal error.
        (sys::IB_EVENT_DEVICE_FATAL, sys::RDMA_DRIVER_CXGB4) => (QpEvent::DeviceFatal, None),
        _ => return None,
    };
    let meaning = meaning.filter(|_| KEEP_THE_MEANINGS.contains(&driver));
    Some(meaning.map_or(Evidence::AmbiguousEvent(event), |meaning| {
        Evidence::Event(meaning, None)
    }))
}

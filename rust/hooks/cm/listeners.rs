// SPDX-License-Identifier: GPL-2.0

//! rdma_cm's listening side: binds that fail, and requests that never reach a program.

use kernel::prelude::*;

use crate::base::{
    live::{part, read, Live},
    rcu::Rcu,
    task_notes::TaskNotes,
};
use crate::diag::{column::Gid, errno::Errno, listener::Unheard};
use crate::ib::{
    cm_id::{ends_between, CmId},
    requests::errno,
};
use crate::probe::on_return::{Arguments, Failed};
use crate::sys;
use crate::tables::{cm_ids::report, rejects};

/// The tasks that are handling a peer's request, and have not found a listener for it yet.
pub(super) static SEEKING: TaskNotes = TaskNotes::new();

/// Notes the owner of a cm_id that is about to listen.
///
/// # Safety
///
/// The first argument must be a cm_id that the caller holds.
pub(super) unsafe fn begin_listen([id, ..]: Arguments) -> Option<u32> {
    // SAFETY: By the contract.
    let id = unsafe { CmId::from_raw(id as *const _) };
    Rcu::read(|rcu| rejects::note_listener(&id.ends().user, rcu));
    Some(0)
}

/// # Safety
///
/// It must be a call of `rdma_bind_addr` or `rdma_listen`.
pub(super) unsafe fn bind_failed(call: Failed<'_>) {
    // SAFETY: Both take a cm_id first, and neither frees it.
    let id = unsafe { CmId::from_raw(call.arguments[0] as *const _) };
    if let Some(fault) = id
        .ends()
        .bind_fault(errno(call.error), id.is_source_local())
    {
        report(id.device_address(), &fault, call.rcu);
    }
}

/// Hears how a listener's handler has answered a request.
///
/// # Safety
///
/// Only the tracepoint `cm_event_done` may call it.
pub(super) unsafe extern "C" fn on_event_done(
    _: *mut c_void,
    id: *const c_void,
    event: *const sys::rdma_cm_event,
    result: c_int,
) {
    // SAFETY: rdma_cm holds both. It destroys a cm_id whose handler has failed only afterwards.
    let (id, event) = unsafe { (CmId::from_raw(id.cast()), Live::new(event)) };
    if result >= 0 || read!(event, event) != sys::RDMA_CM_EVENT_CONNECT_REQUEST {
        return;
    }
    let ends = id.ends();
    if ends.is_backlog_full(Errno(result.unsigned_abs())) {
        let mut fault = ends.backlog_fault();
        // SAFETY: rdma_cm zeroes the whole event first, so these bytes are initialised whichever
        // member it fills in. They stay 0 for iWARP and for a datagram service.
        fault.peer_qpn = Some(unsafe { read!(event, param.conn.qp_num) }).filter(|&qpn| qpn != 0);
        Rcu::read(|rcu| report(id.device_address(), &fault, rcu));
    }
}

/// Follows only the requests among the events that a driver gives to iw_cm.
///
/// # Safety
///
/// The arguments must be those of an `iw_event_handler`.
pub(super) unsafe fn is_iwarp_request([_, event, _]: Arguments) -> Option<u32> {
    // SAFETY: The driver holds the event.
    let event = unsafe { Live::new(event as *const sys::iw_cm_event) };
    (read!(event, event) == sys::IW_CM_EVENT_CONNECT_REQUEST).then_some(0)
}

/// iw_cm has a queue of its own, as long as the backlog, and that had no room for a request.
///
/// The fault names no owner, since the listener's rdma_cm identifier may have been freed.
///
/// # Safety
///
/// It must be a call of iw_cm's `cm_event_handler`.
pub(super) unsafe fn iwarp_queue_full(call: Failed<'_>) {
    let [id, event, _] = call.arguments;
    // SAFETY: The driver holds a reference on the listener's `iw_cm_id`, and owns the event.
    let (id, event) = unsafe {
        (
            Live::new(id as *const sys::iw_cm_id),
            Live::new(event as *const sys::iw_cm_event),
        )
    };
    let fault = ends_between(part!(event, local_addr), part!(event, remote_addr)).backlog_fault();
    report(Some(read!(id, device).addr()), &fault, call.rcu);
}

/// rdma_cm has turned a request away, though somebody listens on its port.
///
/// # Safety
///
/// It must be a call of `cma_ib_req_handler`, which is an `ib_cm_handler`.
pub(super) unsafe fn turned_away(call: Failed<'_>) {
    let [id, event, _] = call.arguments;
    // SAFETY: ib_cm holds both until it has seen the result.
    let (id, event) = unsafe {
        (
            Live::new(id as *const sys::ib_cm_id),
            Live::new(event as *const sys::ib_cm_event),
        )
    };
    if read!(event, event) != sys::IB_CM_REQ_RECEIVED || !SEEKING.is_set() {
        return;
    }
    // SAFETY: This is the member for that event, whose path ib_cm holds. A GID is plain bytes.
    let request = unsafe {
        let path = Live::new(read!(event, param.req_rcvd.primary_path));
        Unheard {
            service_id: u64::from_be(read!(id, service_id)),
            source: Gid(read!(path, sgid.raw)),
            peer: Gid(read!(path, dgid.raw)),
            peer_qpn: read!(event, param.req_rcvd.remote_qpn),
        }
    };
    if let Some(fault) = request.fault(Some(errno(call.error))) {
        report(Some(read!(id, device).addr()), &fault, call.rcu);
    }
}

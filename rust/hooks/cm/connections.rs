// SPDX-License-Identifier: GPL-2.0

//! Following each of rdma_cm's identifiers, through its tracepoints and its calls that fail.

use kernel::prelude::*;

use super::listeners::{self, SEEKING};
use crate::base::{
    live::{read, Live},
    process,
    rcu::Rcu,
};
use crate::diag::{
    connection::{CmEvent, Outcome, Step},
    fault::Fault,
    words::Word,
};
use crate::ib::cm_id::CmId;
use crate::probe::{
    module_tracepoints::{Listening, Tracepoints},
    on_entry::Function,
    on_return::{Arguments, End, ReturnProbe},
};
use crate::sys;
use crate::tables::{
    attachment::with_attached,
    cm_ids::{self, Forget, STRAY_FAULT},
    rejects::Judging,
};

/// The module that holds rdma_cm.
pub(crate) const MODULE: &str = "rdma_cm";
const BUILT_IN: bool = cfg!(CONFIG_INFINIBAND = "y");

/// Takes a step of a cm_id, and tells its QP's observer how it ended. It is for task context only.
fn follow(id: CmId<'_>, step: Step, rcu: Rcu<'_>) {
    cm_ids::take(id, step, rcu);
    let Some(device) = id.device_address() else {
        return;
    };
    with_attached(device, rcu, |device, attachment| {
        let is_made = step == Step::Event(CmEvent::Established, 0) && id.is_iwarp();
        let peer = is_made.then(|| id.ends().peer).flatten();
        let made = peer.map(|(address, _)| Outcome::Made(address));
        if let Some(outcome) = made.or(step.ending().map(Outcome::Ended)) {
            // SAFETY: It is that device's attachment. rdma_cm does not let a device go while any
            // cm_id is bound to it, and takes these steps only for such a one.
            unsafe { attachment.connection_changed(device, &id.ends(), outcome) };
        }
    });
}

/// # Safety
///
/// Only the tracepoint `cm_event_handler` may call it.
unsafe extern "C" fn on_event(_: *mut c_void, id: *const c_void, event: *const sys::rdma_cm_event) {
    // SAFETY: rdma_cm holds both.
    let (id, event) = unsafe { (CmId::from_raw(id.cast()), Live::new(event)) };
    let kind = CmEvent::from_number(read!(event, event)).filter(|_| !id.is_listener());
    if let Some(kind) = kind {
        let step = match kind {
            CmEvent::Disconnected if id.owners_deadly_signal().is_some() => Step::CutOff,
            _ => Step::Event(kind, read!(event, status)),
        };
        Rcu::read(|rcu| follow(id, step, rcu));
    }
    // The request has found a listener, so `turned_away` must not report its failure too.
    if kind == Some(CmEvent::ConnectRequest) {
        SEEKING.set(false);
    }
}

/// # Safety
///
/// Only the tracepoint `cm_id_destroy` may call it.
unsafe extern "C" fn on_destroy(_: *mut c_void, id: *const c_void) {
    // SAFETY: rdma_cm holds it.
    let id = unsafe { CmId::from_raw(id.cast()) };
    // On iWARP the peer only sees a socket close, so this end alone can tell that it was a death.
    let is_ours = || id.is_iwarp() && id.ends().user.pid == process::current().pid;
    let signal = id.owners_deadly_signal().filter(|_| is_ours());
    Rcu::read(|rcu| follow(id, signal.map_or(Step::Destroyed, Step::Killed), rcu));
}

/// Takes a step for which rdma_cm has a tracepoint only on InfiniBand and RoCE.
///
/// # Safety
///
/// The first argument must be a cm_id that the caller holds.
unsafe fn follow_on_iwarp([id, ..]: Arguments, step: Step) {
    // SAFETY: By the contract.
    let id = unsafe { CmId::from_raw(id as *const _) };
    if id.is_iwarp() {
        Rcu::read(|rcu| follow(id, step, rcu));
    }
}

/// Gives the address of a listener for a tracepoint whose one argument is a cm_id.
macro_rules! listener {
    ($step:ident) => {{
        /// # Safety
        ///
        /// Only such a tracepoint may call it.
        unsafe extern "C" fn listener(_: *mut c_void, id: *const c_void) {
            // SAFETY: rdma_cm holds it.
            let id = unsafe { CmId::from_raw(id.cast()) };
            Rcu::read(|rcu| follow(id, Step::$step, rcu));
        }
        || listener as *mut c_void
    }};
}

/// `cm_id_destroy` is registered first. Otherwise a cm_id could get an entry that nothing removes.
static TRACEPOINTS: Tracepoints = Tracepoints {
    module: if BUILT_IN { None } else { Some(MODULE) },
    listeners: &[
        (c"cm_id_destroy", || on_destroy as *mut c_void),
        (c"cm_send_rtu", listener!(Confirms)),
        (c"cm_send_sidr_rep", listener!(Confirms)),
        (c"cm_send_rej", listener!(Rejects)),
        (c"cm_disconnect", listener!(Disconnects)),
        (c"cm_event_handler", || on_event as *mut c_void),
        (c"cm_event_done", || listeners::on_event_done as *mut c_void),
        (c"cm_send_req", listener!(Asks)),
        (c"cm_send_rep", listener!(Asks)),
        (c"cm_send_sidr_req", listener!(Asks)),
    ],
};

/// A probe on an exported function whose first argument is a cm_id.
macro_rules! call {
    ($name:literal, $event:ident) => {
        ReturnProbe::new(Function::new(MODULE, BUILT_IN, $name), |call| {
            // SAFETY: The call has failed, so its caller still has the cm_id.
            let id = unsafe { CmId::from_raw(call.arguments[0] as *const _) };
            follow(
                id,
                Step::CallFailed(CmEvent::$event, call.error.to_errno()),
                call.rcu,
            );
        })
    };
}

/// The calls that can fail at once, and then give no event, and those that iWARP does not trace.
pub(crate) static PROBES: &[ReturnProbe] = &[
    call!("rdma_resolve_addr", AddressError),
    call!("rdma_resolve_route", RouteError),
    call!("rdma_connect_ece", ConnectError),
    call!("rdma_connect", ConnectError),
    ReturnProbe {
        begin: |arguments| {
            // SAFETY: The function takes a cm_id, whose lock its caller holds.
            unsafe { follow_on_iwarp(arguments, Step::Asks) };
            Some(0)
        },
        ..call!("rdma_connect_locked", ConnectError)
    },
    ReturnProbe::on_entry(
        Function::new(MODULE, BUILT_IN, "rdma_reject"),
        |arguments| {
            // SAFETY: The function takes a cm_id.
            unsafe { follow_on_iwarp(arguments, Step::Rejects) };
            None
        },
    ),
    ReturnProbe {
        function: Function::new(MODULE, BUILT_IN, "cma_ib_req_handler"),
        begin: |_| {
            SEEKING.set(true);
            Some(0)
        },
        end: End::Failed(listeners::turned_away),
    },
    ReturnProbe::new(
        Function::new(MODULE, BUILT_IN, "rdma_bind_addr"),
        listeners::bind_failed,
    ),
    ReturnProbe {
        function: Function::new(MODULE, BUILT_IN, "rdma_listen"),
        begin: listeners::begin_listen,
        end: End::Failed(listeners::bind_failed),
    },
    // rdma_cm uses iw_cm, which therefore comes before it and goes after it.
    ReturnProbe {
        function: Function::new("iw_cm", BUILT_IN, "cm_event_handler"),
        begin: listeners::is_iwarp_request,
        end: End::Failed(listeners::iwarp_queue_full),
    },
];

/// Listens to rdma_cm until it is dropped.
pub(crate) struct Connections {
    // They are dropped in this order.
    _listening: Listening,
    _judging: Judging,
    _forget: Forget,
}

impl Connections {
    /// `stray_fault` takes the faults that belong to no device.
    ///
    /// # Safety
    ///
    /// The result must be dropped before our module goes.
    pub(crate) unsafe fn follow(stray_fault: fn(&Fault)) -> Result<Self> {
        STRAY_FAULT.populate(stray_fault);
        Ok(Self {
            // SAFETY: By the contract.
            _judging: unsafe { Judging::start() }?,
            // SAFETY: By the contract, and the listeners fit their tracepoints.
            _listening: unsafe { Listening::start(&TRACEPOINTS) }?,
            _forget: Forget,
        })
    }
}

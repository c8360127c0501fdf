// SPDX-License-Identifier: GPL-2.0

//! Hearing of a CQ's overflows.

use kernel::prelude::*;

use super::Cq;
use crate::bindings::{ib_event, rxe_cq};
use crate::ib::{self, part, read, Rcu};
use crate::rxe::{completions, port::CQS};

type EventHandler = unsafe extern "C" fn(*mut ib_event, *mut c_void);

/// A CQ's own event handler, which [`cq_event`] stands in for.
///
/// rxe calls the handler for each completion that it drops. A probe could only guess at that,
/// ahead of rxe's lock, and from a buffer that a resize may be freeing.
pub(in crate::rxe) struct DivertedEvents {
    cq: usize,
    handler: EventHandler,
}

impl DivertedEvents {
    /// `None` for a CQ without a handler, which cannot safely be given one and have it taken away.
    pub(in crate::rxe) fn of(cq: Cq<'_>) -> Option<Self> {
        Some(Self {
            cq: cq.address(),
            handler: read!(cq, ibcq.event_handler)?,
        })
    }

    fn set_handler(&self, handler: EventHandler) {
        // SAFETY: The port uses this only through an entry of `CQS`, and with the lock that it
        // needs to remove that entry, which it does before the CQ is destroyed.
        unsafe {
            let cq = Cq::new(self.cq as *const rxe_cq);
            ib::store_function(part!(cq, ibcq.event_handler), Some(handler));
        }
    }

    pub(in crate::rxe) fn begin(&self) {
        self.set_handler(cq_event);
    }

    pub(in crate::rxe) fn end(&self) {
        self.set_handler(self.handler);
    }
}

/// # Safety
///
/// Only for `rxe_cq_post` to call, as a CQ's `event_handler`.
unsafe extern "C" fn cq_event(event: *mut ib_event, context: *mut c_void) {
    // SAFETY: rxe passes an event about a CQ on which it holds a reference.
    let cq = Cq::from(unsafe { ib::Cq::new((*event).element.cq) });
    Rcu::read(|rcu| {
        let diverted = CQS
            .get(cq.address(), rcu)
            .and_then(|watch| watch.events.as_ref());
        completions::overflowed(cq, rcu);
        // An entry goes only after the CQ has its own handler back.
        let handler = diverted
            .map(|events| events.handler)
            .or(read!(cq, ibcq.event_handler));
        // SAFETY: This is the call that rxe meant to make. Event handlers must not sleep.
        handler.inspect(|handler| unsafe { handler(event, context) });
    });
}

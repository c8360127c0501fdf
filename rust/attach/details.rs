// SPDX-License-Identifier: GPL-2.0

//! Whether a request wants driver details. rdmatool declines them without `-dd`.
//!
//! A dump keeps its request. A query for one object does not, so a probe on its way in leaves a
//! note for the task, which goes on to fill the reply.

use kernel::prelude::*;

use crate::base::{live::Live, shared::Shared};
use crate::ib::reply::AdminReply;
use crate::sys::{self, nlmsghdr};

/// A request that does not say, from an older tool, gets them.
fn are_wanted_by(request: Live<'_, nlmsghdr>) -> bool {
    const DETAILS: c_int = sys::RDMA_NLDEV_ATTR_DRIVER_DETAILS as c_int;
    // SAFETY: netlink has checked the message's length, and the helper checks the attribute's.
    unsafe { sys::rdma_dfx_nlmsg_u8_default(request.as_ptr(), DETAILS, 1) != 0 }
}

/// The addresses of tasks whose latest query declined. One that loses its slot to another task is
/// merely given details that it does not print.
static DECLINED: [Shared<u64>; 64] = [const { Shared::new(0) }; 64];

fn current_slot() -> Option<(&'static Shared<u64>, u64)> {
    let task = current!();
    let slot = DECLINED.get(task.pid().unsigned_abs() as usize % DECLINED.len())?;
    Some((slot, task.as_ptr().addr() as u64))
}

/// Notes the answer for the query for one object that this task is about to serve.
pub(super) fn note_query(request: Live<'_, nlmsghdr>) {
    if let Some((slot, task)) = current_slot() {
        slot.set(if are_wanted_by(request) { 0 } else { task });
    }
}

/// Whether the request that this reply answers wants them.
pub(super) fn are_wanted(reply: &AdminReply<'_>) -> bool {
    match reply.dump_request() {
        Some(request) => are_wanted_by(request),
        None => current_slot().is_none_or(|(slot, task)| slot.get() != task),
    }
}

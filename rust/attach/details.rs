// SPDX-License-Identifier: GPL-2.0

//! Whether a request wants driver details. rdmatool declines them without `-dd`.
//!
//! A dump keeps its request. A query for one object does not, so a probe on its way in leaves a
//! note for the task, which goes on to fill the reply.

use kernel::prelude::*;

use crate::base::{live::Live, task_notes::TaskNotes};
use crate::ib::reply::AdminReply;
use crate::sys::{self, nlmsghdr};

/// A request that does not say, from an older tool, gets them.
fn are_wanted_by(request: Live<'_, nlmsghdr>) -> bool {
    const DETAILS: c_int = sys::RDMA_NLDEV_ATTR_DRIVER_DETAILS as c_int;
    // SAFETY: netlink has checked the message's length, and the helper checks the attribute's.
    unsafe { sys::rdma_dfx_nlmsg_u8_default(request.as_ptr(), DETAILS, 1) != 0 }
}

/// The tasks whose latest query declined. One that loses its note to another task is merely given
/// details that it does not print.
static DECLINED: TaskNotes = TaskNotes::new();

/// Notes the answer for the query for one object that this task is about to serve.
pub(super) fn note_query(request: Live<'_, nlmsghdr>) {
    DECLINED.set(!are_wanted_by(request));
}

/// Whether the request that this reply answers wants them.
pub(super) fn are_wanted(reply: &AdminReply<'_>) -> bool {
    match reply.dump_request() {
        Some(request) => are_wanted_by(request),
        None => !DECLINED.is_set(),
    }
}

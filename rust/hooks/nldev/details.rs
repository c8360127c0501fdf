// SPDX-License-Identifier: GPL-2.0

//! Whether a request wants driver details, which rdmatool asks for only with `-dd`.
//!
//! The reply to a dump leads back to its request. The reply to a query for one object does not, so
//! a probe notes the answer for the task as the query arrives. The same task then fills the reply.

use crate::base::task_notes::TaskNotes;
use crate::ib::{dump::Request, reply::Reply};

/// The tasks whose latest query declined. One that loses its note to another task is merely given
/// details that it does not print.
static DECLINED: TaskNotes = TaskNotes::new();

/// Notes the answer for the query for one object that this task is about to serve.
pub(super) fn note_query(request: Request<'_>) {
    DECLINED.set(!request.wants_details());
}

/// Whether the request that this reply answers wants them.
pub(super) fn are_wanted(reply: &Reply<'_>) -> bool {
    match reply.dump() {
        Some(dump) => dump.request().wants_details(),
        None => !DECLINED.is_set(),
    }
}

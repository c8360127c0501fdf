// SPDX-License-Identifier: GPL-2.0

//! Whether a request wants driver details. rdmatool declines them without `-dd`.
//!
//! A dump keeps its request. A query for one object does not, so a probe on its way in leaves a
//! note for the task, which goes on to fill the reply.

use kernel::prelude::*;

use super::{shared::Shared, Hit, Live, Probe};
use crate::bindings::{self, nlmsghdr};

/// A request that does not say, from an older tool, gets them.
pub(super) fn wanted_by(request: Live<'_, nlmsghdr>) -> bool {
    const DETAILS: c_int = bindings::RDMA_NLDEV_ATTR_DRIVER_DETAILS as c_int;
    // SAFETY: netlink has checked the message's length, and the helper checks the attribute's.
    unsafe { bindings::rdma_dfx_nlmsg_u8_default(request.as_ptr(), DETAILS, 1) != 0 }
}

/// The addresses of tasks whose latest query declined. One that loses its slot to another task is
/// merely given details that it does not print.
static DECLINED: [Shared<u64>; 64] = [const { Shared::<u64>::new(0) }; 64];

fn current_slot() -> Option<(&'static Shared<u64>, u64)> {
    let task = current!();
    let slot = DECLINED.get(task.pid().unsigned_abs() as usize % DECLINED.len())?;
    Some((slot, task.as_ptr().addr() as u64))
}

/// For the query for one object that this task is answering.
pub(super) fn wanted_by_current() -> bool {
    current_slot().is_none_or(|(slot, task)| slot.get() != task)
}

/// # Safety
///
/// For a `doit(skb, nlh, extack)` function.
unsafe fn note(hit: Hit<'_>) {
    // SAFETY: By the contract.
    let wanted = wanted_by(unsafe { Live::new(hit.second as *const nlmsghdr) });
    if let Some((slot, task)) = current_slot() {
        slot.set(if wanted { 0 } else { task });
    }
}

macro_rules! probes {
    ($($name:ident: $function:literal,)+) => {$(
        // SAFETY: The function is a `doit` of `rdma_nl_cbs`, whose arguments are (skb, nlh, extack).
        pub(super) const $name: Probe = unsafe { Probe::new($function, note) };
    )+};
}

probes! {
    QP_PROBE: "nldev_res_get_qp_doit",
    MR_PROBE: "nldev_res_get_mr_doit",
    CQ_PROBE: "nldev_res_get_cq_doit",
    SRQ_PROBE: "nldev_res_get_srq_doit",
    PD_PROBE: "nldev_res_get_pd_doit",
    CONTEXT_PROBE: "nldev_res_get_ctx_doit",
}

// SPDX-License-Identifier: GPL-2.0

//! The list of the verbs that are hooked.
//!
//! Each hook passes its arguments and the driver's result through untouched. The core holds the
//! objects that it passes for the length of the call, and has set the device of each. It frees one
//! only after the call.

use super::{mr, pd, qp, queues};
use crate::sys::ib_device_ops;
use crate::tables::observer::Observer;

/// The core tests some ops to see what a device supports, so only those that exist are wrapped.
fn wrap<F>(op: &mut Option<F>, hook: F) {
    if op.is_some() {
        *op = Some(hook);
    }
}

/// Hooks the verbs that end an object. They are installed before the others, or an object could get
/// an entry that nothing removes.
pub(crate) fn hook_ends<O: Observer>(ops: &mut ib_device_ops) {
    wrap(&mut ops.destroy_qp, qp::destroy_qp::<O>);
    wrap(&mut ops.destroy_cq, queues::destroy_cq::<O>);
    wrap(&mut ops.dealloc_pd, pd::dealloc_pd::<O>);
    wrap(&mut ops.dereg_mr, mr::dereg_mr::<O>);
}

/// Hooks every verb that we follow.
pub(crate) fn hook<O: Observer>(ops: &mut ib_device_ops) {
    hook_ends::<O>(ops);
    wrap(&mut ops.create_qp, qp::create_qp::<O>);
    wrap(&mut ops.modify_qp, qp::modify_qp::<O>);
    if O::FOLLOWS_QUERIES {
        wrap(&mut ops.query_qp, qp::query_qp::<O>);
    }
    wrap(&mut ops.create_cq, queues::create_cq::<O>);
    wrap(&mut ops.create_user_cq, queues::create_user_cq::<O>);
    wrap(&mut ops.create_srq, queues::create_srq::<O>);
    wrap(&mut ops.modify_srq, queues::modify_srq::<O>);
    wrap(&mut ops.alloc_pd, pd::alloc_pd::<O>);
    wrap(&mut ops.reg_user_mr, mr::reg_user_mr::<O>);
    wrap(&mut ops.reg_user_mr_dmabuf, mr::reg_user_mr_dmabuf::<O>);
    wrap(&mut ops.alloc_mr, mr::alloc_mr::<O>);
    wrap(&mut ops.rereg_user_mr, mr::rereg_user_mr::<O>);
}

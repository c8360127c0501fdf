// SPDX-License-Identifier: GPL-2.0

//! The probes in nldev, which catch what it knows about a request and tells no op.
//!
//! One on each fill function catches the core's CAP_NET_ADMIN verdict. For most kinds of object
//! a fill op follows. PDs and contexts have no op, so there the probe writes the attributes itself.

use core::marker::PhantomData;

use super::{
    attachment::ATTACHMENTS,
    details,
    observer::Owner,
    probe::{Function, Hit, Probe},
};
use crate::base::live::Live;
use crate::ib::{
    attributes::Attributes,
    cm_id::CmIds,
    context::Contexts,
    cq::Cqs,
    device::AnyDriver,
    mr::Mrs,
    pd::Pds,
    qp::Qps,
    reply::Reply,
    restrack::{Kind, Listed},
    srq::Srqs,
};

/// A kind of object that nldev answers for.
///
/// # Safety
///
/// `FILL` must name the kind's `res_fill_func_t`, and `QUERY` a `doit` of `rdma_nl_cbs`. nldev
/// takes the address of both, so the compiler cannot have changed their arguments.
pub(super) unsafe trait Answered: Kind + Sized {
    /// The function that fills in one object.
    const FILL: &'static str;

    /// The function that takes a query for one object.
    const QUERY: &'static str;

    /// The object as an owner, if it is one that the probe has to describe.
    fn as_owner(_object: Listed<'_, Self, AnyDriver>) -> Option<Owner<'_, AnyDriver>> {
        None
    }
}

// SAFETY: They are nldev's functions for QPs.
unsafe impl Answered for Qps {
    const FILL: &'static str = "fill_res_qp_entry";
    const QUERY: &'static str = "nldev_res_get_qp_doit";
}

// SAFETY: They are nldev's functions for MRs.
unsafe impl Answered for Mrs {
    const FILL: &'static str = "fill_res_mr_entry";
    const QUERY: &'static str = "nldev_res_get_mr_doit";
}

// SAFETY: They are nldev's functions for CQs.
unsafe impl Answered for Cqs {
    const FILL: &'static str = "fill_res_cq_entry";
    const QUERY: &'static str = "nldev_res_get_cq_doit";
}

// SAFETY: They are nldev's functions for SRQs.
unsafe impl Answered for Srqs {
    const FILL: &'static str = "fill_res_srq_entry";
    const QUERY: &'static str = "nldev_res_get_srq_doit";
}

// SAFETY: They are nldev's functions for cm_ids.
unsafe impl Answered for CmIds {
    const FILL: &'static str = "fill_res_cm_id_entry";
    const QUERY: &'static str = "nldev_res_get_cm_id_doit";
}

// SAFETY: They are nldev's functions for PDs.
unsafe impl Answered for Pds {
    const FILL: &'static str = "fill_res_pd_entry";
    const QUERY: &'static str = "nldev_res_get_pd_doit";

    fn as_owner(pd: Listed<'_, Self, AnyDriver>) -> Option<Owner<'_, AnyDriver>> {
        Some(Owner::Pd(pd))
    }
}

// SAFETY: They are nldev's functions for contexts.
unsafe impl Answered for Contexts {
    const FILL: &'static str = "fill_res_ctx_entry";
    const QUERY: &'static str = "nldev_res_get_ctx_doit";

    fn as_owner(context: Listed<'_, Self, AnyDriver>) -> Option<Owner<'_, AnyDriver>> {
        // The core adds nothing for a kernel context, so it would not notice a full message.
        context.is_user().then_some(Owner::Context(context))
    }
}

/// The probe on a kind's fill function.
pub(super) struct Fill<K>(PhantomData<K>);

// SAFETY: A `res_fill_func_t` takes (message, has_cap_net_admin, entry, port). An observer does not
// sleep while it describes an owner.
unsafe impl<K: Answered> Probe for Fill<K> {
    const FUNCTION: Function = Function::in_core(K::FILL);

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: nldev holds the device and the entry, which is of this kind.
        let object = unsafe { Listed::<K, AnyDriver>::from_entry(hit.third() as *const _) };
        let device = object.registered().device();
        let Some(attachment) = ATTACHMENTS.get(device.address(), hit.rcu) else {
            return;
        };
        // SAFETY: nldev is about to fill the message.
        let mut reply = unsafe { Reply::new(hit.first as *mut _) };
        // SAFETY: This is the core's verdict. A `bool` argument is the low byte of its register.
        unsafe { reply.record_verdict(hit.second as u8 != 0) };

        let Some(owner) = K::as_owner(object) else {
            return;
        };
        let Some(mut reply) = reply.for_admin().filter(details::are_wanted) else {
            return;
        };
        let (start, began) = (reply.len(), reply.dump_began());
        // The nest goes ahead of the core's own attributes, as rdmatool does not mind the order.
        // SAFETY: The attachment is that of the owner's device.
        let nested = Attributes::nest(reply, start, |out| unsafe {
            attachment.describe_owner(owner, began, out)
        });
        if let Err(reply) = nested {
            reply.exhaust();
        }
    }
}

/// The probe on a kind's query for one object.
pub(super) struct Query<K>(PhantomData<K>);

// SAFETY: A `doit` takes (skb, nlh, extack).
unsafe impl<K: Answered> Probe for Query<K> {
    const FUNCTION: Function = Function::in_core(K::QUERY);

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: The request stays until the function returns.
        details::note_query(unsafe { Live::new(hit.second as *const _) });
    }
}

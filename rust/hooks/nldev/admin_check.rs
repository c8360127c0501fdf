// SPDX-License-Identifier: GPL-2.0

//! Learning whether a request to nldev comes with CAP_NET_ADMIN.
//!
//! nldev tests that on the request and passes the result to its own fill functions, but not to the
//! driver's fill op, which has only the reply. A probe on each fill function leaves the result in
//! the reply for our op to find. If the probe is missed, the op finds none and shows nothing.

use core::marker::PhantomData;

use super::details;
use crate::ib::{
    cm_id::CmIds,
    context::Contexts,
    cq::Cqs,
    device::AnyDriver,
    dump::Request,
    mr::Mrs,
    pd::Pds,
    qp::Qps,
    reply::Reply,
    restrack::{Kind, Listed},
    srq::Srqs,
};
use crate::probe::on_entry::{Function, Hit, Probe};
use crate::sys;
use crate::tables::attachment;

/// A kind of object that nldev answers for.
///
/// # Safety
///
/// `FILL` must name the kind's `res_fill_func_t`, and `QUERY` and `DUMP` its `doit` and its `dump` in
/// `rdma_nl_cbs`. nldev takes the address of each, so the compiler cannot have changed their arguments.
pub(crate) unsafe trait Answered: Kind + Sized {
    /// The function that fills in one object.
    const FILL: &'static str;

    /// The function that takes a query for one object.
    const QUERY: &'static str;

    /// The function that fills one message of a dump.
    const DUMP: &'static str;

    /// The attribute that holds the entries in such a message.
    const TABLE: u32;

    /// The attribute that holds one of them.
    const TABLE_ENTRY: u32;
}

macro_rules! answered {
    ($($kind:ty: $name:literal, $table:ident, $entry:ident;)+) => {$(
        // SAFETY: nldev names its functions for each kind in this way.
        unsafe impl Answered for $kind {
            const FILL: &'static str = concat!("fill_res_", $name, "_entry");
            const QUERY: &'static str = concat!("nldev_res_get_", $name, "_doit");
            const DUMP: &'static str = concat!("nldev_res_get_", $name, "_dumpit");
            const TABLE: u32 = sys::$table;
            const TABLE_ENTRY: u32 = sys::$entry;
        }
    )+};
}

answered! {
    Qps: "qp", RDMA_NLDEV_ATTR_RES_QP, RDMA_NLDEV_ATTR_RES_QP_ENTRY;
    Mrs: "mr", RDMA_NLDEV_ATTR_RES_MR, RDMA_NLDEV_ATTR_RES_MR_ENTRY;
    Cqs: "cq", RDMA_NLDEV_ATTR_RES_CQ, RDMA_NLDEV_ATTR_RES_CQ_ENTRY;
    Srqs: "srq", RDMA_NLDEV_ATTR_RES_SRQ, RDMA_NLDEV_ATTR_RES_SRQ_ENTRY;
    CmIds: "cm_id", RDMA_NLDEV_ATTR_RES_CM_ID, RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY;
    Pds: "pd", RDMA_NLDEV_ATTR_RES_PD, RDMA_NLDEV_ATTR_RES_PD_ENTRY;
    Contexts: "ctx", RDMA_NLDEV_ATTR_RES_CTX, RDMA_NLDEV_ATTR_RES_CTX_ENTRY;
}

/// The probe on a kind's fill function.
pub(crate) struct Fill<K>(PhantomData<K>);

// SAFETY: A `res_fill_func_t` takes (message, has_cap_net_admin, entry, port).
unsafe impl<K: Answered> Probe for Fill<K> {
    const FUNCTION: Function = Function::in_core(K::FILL);

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: nldev holds the device and the entry, which is of this kind.
        let object = unsafe { Listed::<K, AnyDriver>::from_entry(hit.third() as *const _) };
        let device = object.registered().device();
        if attachment::find(device, hit.rcu).is_some() {
            // SAFETY: nldev is about to fill the message, and this is the core's verdict. A `bool`
            // argument is the low byte of its register.
            unsafe { Reply::new(hit.first as *mut _).record_verdict(hit.second as u8 != 0) };
        }
    }
}

/// The probe on a kind's query for one object.
pub(crate) struct Query<K>(PhantomData<K>);

// SAFETY: A `doit` takes (skb, nlh, extack).
unsafe impl<K: Answered> Probe for Query<K> {
    const FUNCTION: Function = Function::in_core(K::QUERY);

    unsafe fn handle(hit: Hit<'_>) {
        // SAFETY: The request stays until the function returns.
        details::note_query(unsafe { Request::from_raw(hit.second as *const _) });
    }
}

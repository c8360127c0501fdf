// SPDX-License-Identifier: GPL-2.0

//! The hooks that answer `rdma res show` for QPs, MRs, CQs, SRQs and cm_ids.

use kernel::{error::from_result, prelude::*};

use super::details;
use crate::base::live::{read, Live};
use crate::hooks::call::Call;
use crate::ib::{
    attributes::Attributes,
    cm_id::CmIds,
    cq::Cqs,
    device::Brand,
    mr::Mrs,
    qp::Qps,
    reply::{RawReply, Reply},
    restrack::{Kind, Listed},
    srq::Srqs,
};
use crate::sys::{ib_device_ops, sk_buff};
use crate::tables::{
    cm_ids,
    observer::{Dumped, Observer},
};

type FillOp<T> = Option<unsafe extern "C" fn(*mut sk_buff, *mut T) -> c_int>;

/// A kind of object that has fill ops.
pub(crate) trait Filled: Kind + Sized {
    /// The driver's op that fills in its attributes.
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw>;

    /// Adds our attributes.
    fn describe<O: Observer>(object: Listed<'_, Self, O::Driver>, by: &O, out: &mut Attributes<'_>);
}

/// A kind of object whose attributes come from the observer, as all but a cm_id's do.
trait Observed: Kind + Sized {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw>;

    fn dumped<D: Brand>(object: Listed<'_, Self, D>) -> Dumped<'_, D>;
}

impl<K: Observed> Filled for K {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw> {
        <K as Observed>::driver_op(ops)
    }

    fn describe<O: Observer>(
        object: Listed<'_, Self, O::Driver>,
        by: &O,
        out: &mut Attributes<'_>,
    ) {
        by.describe(K::dumped(object), out);
    }
}

impl Filled for CmIds {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw> {
        read!(ops, fill_res_cm_id_entry)
    }

    fn describe<O: Observer>(id: Listed<'_, Self, O::Driver>, _: &O, out: &mut Attributes<'_>) {
        cm_ids::describe(id.object(), &mut |name, value| out.put(name, value));
    }
}

impl Observed for Qps {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw> {
        read!(ops, fill_res_qp_entry)
    }

    fn dumped<D: Brand>(qp: Listed<'_, Self, D>) -> Dumped<'_, D> {
        Dumped::Qp(qp)
    }
}

impl Observed for Mrs {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw> {
        read!(ops, fill_res_mr_entry)
    }

    fn dumped<D: Brand>(mr: Listed<'_, Self, D>) -> Dumped<'_, D> {
        Dumped::Mr(mr)
    }
}

impl Observed for Cqs {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw> {
        read!(ops, fill_res_cq_entry)
    }

    fn dumped<D: Brand>(cq: Listed<'_, Self, D>) -> Dumped<'_, D> {
        Dumped::Cq(cq)
    }
}

impl Observed for Srqs {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self::Raw> {
        read!(ops, fill_res_srq_entry)
    }

    fn dumped<D: Brand>(srq: Listed<'_, Self, D>) -> Dumped<'_, D> {
        Dumped::Srq(srq)
    }
}

/// Hooks the fill ops. A driver's own raw dumps stay as they are.
pub(crate) fn hook<O: Observer>(ops: &mut ib_device_ops) {
    ops.fill_res_qp_entry = Some(fill_entry::<O, Qps>);
    ops.fill_res_mr_entry = Some(fill_entry::<O, Mrs>);
    ops.fill_res_cq_entry = Some(fill_entry::<O, Cqs>);
    ops.fill_res_srq_entry = Some(fill_entry::<O, Srqs>);
    ops.fill_res_cm_id_entry = Some(fill_entry::<O, CmIds>);
    ops.fill_res_qp_entry_raw.get_or_insert(fill_raw::<O, Qps>);
    ops.fill_res_mr_entry_raw.get_or_insert(fill_raw::<O, Mrs>);
    ops.fill_res_cq_entry_raw.get_or_insert(fill_raw::<O, Cqs>);
    ops.fill_res_srq_entry_raw
        .get_or_insert(fill_raw::<O, Srqs>);
}

/// # Safety
///
/// The arguments must be those of a fill op of `O`'s, which stays running for `'a`.
unsafe fn enter<'a, O: Observer, K: Kind>(
    message: *mut sk_buff,
    raw: *mut K::Raw,
) -> (Call<'a, O>, Reply<'a>, Listed<'a, K, O::Driver>) {
    // SAFETY: nldev holds the device and the object's restrack entry, and is filling the message.
    unsafe {
        let call = Call::enter(K::device(Live::new(raw)));
        (call, Reply::new(message), Listed::from_raw(raw))
    }
}

/// # Safety
///
/// Only nldev may call it, as a `fill_res_*_entry` op.
unsafe extern "C" fn fill_entry<O: Observer, K: Filled>(
    message: *mut sk_buff,
    raw: *mut K::Raw,
) -> c_int {
    // SAFETY: These are our arguments.
    let (call, reply, object) = unsafe { enter::<O, K>(message, raw) };
    let driver_start = reply.len();
    // SAFETY: This is the call that nldev meant to make.
    let ret = K::driver_op(call.driver_ops()).map_or(0, |op| unsafe { op(message, raw) });
    let reply = reply.for_admin().filter(|it| details::are_wanted(it));
    let (Some(reply), Some(attachment), 0) = (reply, call.attachment(), ret) else {
        return ret;
    };
    let describe = |out: &mut Attributes<'_>| K::describe(object, &attachment.observer, out);
    match Attributes::nest(reply, driver_start, describe) {
        Ok(()) => 0,
        Err(_) => EMSGSIZE.to_errno(),
    }
}

/// # Safety
///
/// Only nldev may call it, as a `fill_res_*_entry_raw` op.
unsafe extern "C" fn fill_raw<O: Observer, K: Observed>(
    message: *mut sk_buff,
    raw: *mut K::Raw,
) -> c_int {
    // SAFETY: These are our arguments.
    let (call, reply, object) = unsafe { enter::<O, K>(message, raw) };
    // SAFETY: We are a raw op.
    let reply = unsafe { RawReply::new(reply) };
    from_result(|| {
        // EINVAL is what the core says without this op.
        let observer = &call.attachment().ok_or(EINVAL)?.observer;
        observer.record(K::dumped(object), reply).map(|()| 0)
    })
}

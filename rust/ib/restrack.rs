// SPDX-License-Identifier: GPL-2.0

//! Answering `rdma res show`.
//!
//! A probe on each of nldev's fill functions catches the core's CAP_NET_ADMIN verdict. For QPs,
//! MRs, CQs and SRQs a `fill_res_*_entry` op follows. PDs and contexts have no op, so the probe
//! writes their attributes itself.

use kernel::{error::from_result, prelude::*};

use super::{
    attachment::{Attachment, Call},
    object::{owning_context, Context, InContext, Tracked},
    part,
    reply::{AdminReply, Reply},
    Attributes, Backend, Buffers, Hit, Live, Object, Pd, Probe, RawReply,
};
use crate::bindings::{self, ib_cq, ib_device_ops, ib_mr, ib_qp, ib_srq, sk_buff};

type FillOp<T> = Option<unsafe extern "C" fn(*mut sk_buff, *mut T) -> c_int>;

/// A kind of object that has fill ops.
trait Filled: InContext {
    fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self>;

    fn fill(object: Live<'_, Self>, backend: &dyn Backend, out: &mut Attributes<'_>);

    fn as_object(object: Live<'_, Self>) -> Object<'_>;
}

impl Buffers {
    pub(super) fn total(&self) -> u64 {
        let rings = [self.send, self.receive, self.sge];
        rings.into_iter().flatten().fold(0, u64::saturating_add)
    }

    pub(super) fn fill(&self, out: &mut Attributes<'_>) {
        out.put(c"qp_buf_sz", self.total());
        out.put(c"sq_buf_sz", self.send);
        out.put(c"rq_buf_sz", self.receive);
        out.put(c"sge_buf_sz", self.sge);
    }
}

macro_rules! filled {
    ($kind:ident, $variant:ident, $op:ident, |$object:ident, $backend:ident, $out:ident| $fill:block) => {
        impl Filled for $kind {
            fn driver_op(ops: Live<'_, ib_device_ops>) -> FillOp<Self> {
                part!(ops, $op).get()
            }

            fn fill($object: Live<'_, Self>, $backend: &dyn Backend, $out: &mut Attributes<'_>) $fill

            fn as_object(object: Live<'_, Self>) -> Object<'_> {
                Object::$variant(object)
            }
        }
    };
}

filled!(ib_qp, Qp, fill_res_qp_entry, |qp, backend, out| {
    out.put(c"ctxn", owning_context(qp));
    backend.qp_buffers(qp).fill(out);
    out.or_query_err(|out| backend.fill_qp(qp, out));
});

filled!(ib_mr, Mr, fill_res_mr_entry, |mr, backend, out| {
    out.put(c"ctxn", owning_context(mr));
    out.put(c"mrn", backend.mr_number(mr));
    out.or_query_err(|out| backend.fill_mr(mr, out));
});

filled!(ib_cq, Cq, fill_res_cq_entry, |cq, backend, out| {
    out.put(c"cq_buf_sz", backend.cq_buffer(cq));
    out.or_query_err(|out| backend.fill_cq(cq, out));
});

filled!(ib_srq, Srq, fill_res_srq_entry, |srq, backend, out| {
    out.put(c"ctxn", owning_context(srq));
    out.or_query_err(|out| backend.fill_srq(srq, out));
});

pub(super) fn hook(ops: &mut ib_device_ops) {
    ops.fill_res_qp_entry = Some(fill_entry);
    ops.fill_res_mr_entry = Some(fill_entry);
    ops.fill_res_cq_entry = Some(fill_entry);
    ops.fill_res_srq_entry = Some(fill_entry);
    ops.fill_res_qp_entry_raw.get_or_insert(fill_raw_entry);
    ops.fill_res_mr_entry_raw.get_or_insert(fill_raw_entry);
    ops.fill_res_cq_entry_raw.get_or_insert(fill_raw_entry);
    ops.fill_res_srq_entry_raw.get_or_insert(fill_raw_entry);
}

/// # Safety
///
/// Only for nldev to call, as a `fill_res_*_entry` op.
unsafe extern "C" fn fill_entry<T: Filled>(message: *mut sk_buff, raw: *mut T) -> c_int {
    // SAFETY: nldev holds the object's restrack entry, and is filling the message.
    let (object, reply) = unsafe { (Live::new(raw), Reply::new(message)) };
    let call = Call::enter(object.device());
    let driver_start = reply.tail();
    // SAFETY: This is the call that nldev meant to make.
    let ret = T::driver_op(call.driver_ops()).map_or(0, |op| unsafe { op(message, raw) });
    let (Some(reply), Some(backend), 0) = (reply.for_admin(), call.backend(), ret) else {
        return ret;
    };
    // SAFETY: A driver that returns 0 has added whole attributes.
    match unsafe { Attributes::nest(reply, driver_start, |out| T::fill(object, backend, out)) } {
        Ok(()) => 0,
        Err(_) => EMSGSIZE.to_errno(),
    }
}

/// # Safety
///
/// Only for nldev to call, as a `fill_res_*_entry_raw` op.
unsafe extern "C" fn fill_raw_entry<T: Filled>(message: *mut sk_buff, raw: *mut T) -> c_int {
    // SAFETY: nldev holds the object's restrack entry, and is filling the message for a raw dump.
    let (object, reply) = unsafe { (Live::new(raw), RawReply::new(Reply::new(message))) };
    let call = Call::enter(object.device());
    from_result(|| {
        // EINVAL is what the core says without this op.
        let backend = call.backend().ok_or(EINVAL)?;
        backend.fill_raw(T::as_object(object), reply).map(|()| 0)
    })
}

macro_rules! probes {
    ($($name:ident: $function:literal => $handler:expr,)+) => {$(
        // SAFETY: The function is a `res_fill_func_t`, whose address nldev takes, so its arguments
        // are (message, has_cap_net_admin, entry, port), with an entry of the handler's kind.
        pub(super) const $name: Probe = unsafe { Probe::new($function, $handler) };
    )+};
}

probes! {
    QP_PROBE: "fill_res_qp_entry" => record_verdict::<ib_qp>,
    MR_PROBE: "fill_res_mr_entry" => record_verdict::<ib_mr>,
    CQ_PROBE: "fill_res_cq_entry" => record_verdict::<ib_cq>,
    SRQ_PROBE: "fill_res_srq_entry" => record_verdict::<ib_srq>,
    PD_PROBE: "fill_res_pd_entry" => fill_pd,
    CONTEXT_PROBE: "fill_res_ctx_entry" => fill_context,
}

/// Decodes a fill function's arguments and records the verdict, if the device is one of ours.
///
/// # Safety
///
/// For nldev's fill function for `T`.
unsafe fn arguments<T: Tracked>(hit: Hit<'_>) -> Option<(Reply<'_>, Live<'_, T>, &Attachment)> {
    let (message, verdict, entry) = (hit.first, hit.second, hit.third());
    // SAFETY: nldev holds the entry, which is of this kind.
    let object = unsafe { T::of(Live::new(entry as *const bindings::rdma_restrack_entry)) };
    let attachment = Attachment::find(object.device(), hit.rcu)?;
    // SAFETY: nldev is filling the message. A `bool` argument is the low byte of its register.
    unsafe {
        let mut reply = Reply::new(message as *mut sk_buff);
        reply.record_verdict(verdict as u8 != 0);
        Some((reply, object, attachment))
    }
}

/// # Safety
///
/// As for [`arguments`].
unsafe fn record_verdict<T: Tracked>(hit: Hit<'_>) {
    // SAFETY: By the contract.
    unsafe { arguments::<T>(hit) };
}

/// Adds a nest ahead of the core's own attributes; rdmatool does not mind the order. If it does not
/// fit, the core's next attribute is made not to fit either.
fn fill_on_entry<'a>(reply: AdminReply<'a>, fill: impl FnOnce(&mut Attributes<'a>)) {
    let tail = reply.tail();
    // SAFETY: That is the reply's tail.
    if let Err(reply) = unsafe { Attributes::nest(reply, tail, fill) } {
        reply.exhaust();
    }
}

/// # Safety
///
/// As for [`arguments`].
unsafe fn fill_pd(hit: Hit<'_>) {
    // SAFETY: By the contract.
    let found: Option<(_, Pd<'_>, _)> = unsafe { arguments(hit) };
    let Some((reply, pd, attachment)) = found else {
        return;
    };
    let Some(mut reply) = reply.for_admin() else {
        return;
    };
    let totals = attachment.pd_totals(pd, reply.dump_began());
    fill_on_entry(reply, |out| {
        out.put(c"pdn", attachment.backend.pd_number(pd));
        totals.inspect(|totals| totals.fill(out));
    });
}

/// # Safety
///
/// As for [`arguments`].
unsafe fn fill_context(hit: Hit<'_>) {
    // SAFETY: By the contract.
    let found: Option<(_, Context<'_>, _)> = unsafe { arguments(hit) };
    // The core adds nothing for a kernel context, so it would not notice a full message.
    let Some((reply, context, attachment)) = found.filter(|(_, context, _)| context.is_user())
    else {
        return;
    };
    let Some(mut reply) = reply.for_admin() else {
        return;
    };
    if let Some(totals) = attachment.context_totals(context, reply.dump_began()) {
        fill_on_entry(reply, |out| totals.fill(out));
    }
}

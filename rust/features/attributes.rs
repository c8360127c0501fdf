// SPDX-License-Identifier: GPL-2.0

//! The attributes of each kind of object: those that every driver has, and then the backend's.

use super::{
    backend::{Backend, Buffers},
    monitor::Monitor,
};
use crate::diag::{mr_settings::Extent, value::Value};
use crate::ib::{
    attributes::Attributes,
    driver::{is_generic, Driver},
};
use crate::tables::{
    observer::{Dumped, Owner},
    owners,
};

fn put_buffers(Buffers { send, receive, sge }: Buffers, out: &mut Attributes<'_>) {
    let rings = [send, receive, sge].into_iter().flatten();
    out.number("qp_buf_sz", rings.reduce(u64::saturating_add));
    out.number("sq_buf_sz", send);
    out.number("rq_buf_sz", receive);
    out.number("sge_buf_sz", sge);
}

fn put_memory(memory: Extent, out: &mut Attributes<'_>) {
    for (name, bytes) in [("mr_bytes", memory.length), ("pinned_bytes", memory.pinned)] {
        bytes.inspect(|&bytes| out.put(name, Value::Count(bytes)));
    }
}

/// Adds the attributes of a QP, an MR, a CQ or an SRQ.
pub(super) fn object<B: Backend>(
    backend: &B,
    object: Dumped<'_, B::Driver>,
    out: &mut Attributes<'_>,
) {
    match object {
        Dumped::Qp(qp) => {
            out.number("ctxn", owners::context_of_qp(qp).map(u64::from));
            let ids = qp.object().queue_ids();
            for (name, id) in ["tx_cq_id", "rx_cq_id", "srq_id"].into_iter().zip(ids) {
                out.number(name, id.map(u64::from));
            }
            put_buffers(B::qp_buffers(qp.object()), out);
        }
        Dumped::Mr(mr) => {
            out.number("ctxn", owners::context_of_mr(mr.object()).map(u64::from));
            out.number(
                "mrn",
                B::Driver::mr_number(mr.object().driver_part()).map(u64::from),
            );
        }
        Dumped::Cq(cq) => out.number("cq_buf_sz", B::cq_buffer(cq.object())),
        Dumped::Srq(srq) => out.number("ctxn", owners::context_of_srq(srq).map(u64::from)),
    }
    let qp = match &object {
        Dumped::Qp(qp) => Some(qp.object()),
        _ => None,
    };
    out.or_query_err(|out| backend.describe(object, &mut |name, value| out.put(name, value)));
    if let Some(qp) = qp {
        backend.describe_from_memory(qp, &mut |name, value| out.put(name, value));
    }
}

/// Adds the attributes of a PD or a context.
pub(super) fn owner<B: Backend>(
    monitor: &Monitor<B>,
    owner: Owner<'_, B::Driver>,
    dump_began: Option<i64>,
    out: &mut Attributes<'_>,
) {
    match owner {
        Owner::Pd(pd) => {
            out.number("pdn", B::Driver::pd_number(pd.object()).map(u64::from));
            if let Some(totals) = monitor.censuses.of_pd(pd, dump_began) {
                out.number("qps", totals.qps);
                out.number("mrs", totals.mrs);
                out.number("srqs", totals.srqs);
                put_memory(totals.memory, out);
                if !totals.pids.is_empty() {
                    out.formatted("pids", format_args!("{}", totals.pids));
                }
                out.number("pids_truncated", totals.pids.truncated.then_some(1));
            }
        }
        Owner::Context(context) => {
            B::describe_context(context, &mut |name, value| out.put(name, value));
            if let Some(totals) = monitor.censuses.of_context::<B>(context, dump_began) {
                out.number("qps", totals.qps);
                let Buffers { send, receive, sge } = totals.qp_buffers;
                // Every driver has these rings, so a sum over none of them is a true 0.
                let zero = (!is_generic::<B::Driver>()).then_some(0);
                let (send, receive) = (send.or(zero), receive.or(zero));
                put_buffers(Buffers { send, receive, sge }, out);
                out.number("cq_buf_sz", totals.cq_buffers.or(zero));
                put_memory(totals.memory, out);
            }
        }
    }
}

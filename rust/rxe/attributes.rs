// SPDX-License-Identifier: GPL-2.0

//! The attributes of rxe's objects.

use kernel::prelude::*;

use super::{
    access::Qp,
    inspect,
    ledger::{Failure, Ledger},
    model::{
        counts,
        ring::Ring,
        snapshot::{CqSnapshot, MrSnapshot, SrqSnapshot},
        wire::access,
    },
};
use crate::ib::{read, Attributes, Count, Gid, Hex};

fn indices(ring: Ring, [producer, consumer, used]: [&CStr; 3], out: &mut Attributes<'_>) {
    out.put(producer, ring.producer);
    out.put(consumer, ring.consumer);
    out.put(used, ring.used());
}

pub(super) fn qp(qp: Qp<'_>, ledger: Option<&Ledger>, out: &mut Attributes<'_>) {
    let now = inspect::qp(qp, ledger);
    indices(now.sq, [c"sq_pi", c"sq_ci", c"sq_used"], out);
    out.put(c"sq_shift", now.sq.shift());
    if let Some(rq) = now.rq {
        indices(rq, [c"rq_pi", c"rq_ci", c"rq_used"], out);
        out.put(c"rq_shift", rq.shift());
    }
    out.put(c"tx_cqn", now.tx_cqn);
    out.put(c"rx_cqn", now.rx_cqn);
    out.put(c"srq_en", now.srqn.is_some());
    out.put(c"srqn", now.srqn);
    out.put(c"max_inline", read!(qp, sq.max_inline).unsigned_abs());
    out.put(c"sq_max_sge", read!(qp, sq.max_sge).unsigned_abs());
    out.put(c"mtu", now.mtu);
    if let Some(path) = now.path {
        out.put(c"vid", qp.core().device().vlan_id(1, path.sgid_idx));
        out.put(c"sgid_idx", path.sgid_idx);
        out.put(c"sgid", Gid(path.sgid));
        out.put(c"dgid", Gid(path.dgid));
        out.put(c"resp_psn", path.resp_psn);
    }
    out.put(c"req_psn", now.req_psn);
    if let Some(retries) = now.retries {
        out.put(c"unacked_psn", retries.unacked_psn);
        out.put(c"ack_timeout", retries.ack_timeout);
        out.put(c"retry_cnt", retries.retry_cnt);
        out.put(c"rnr_cnt", retries.rnr_cnt);
    }
    out.put(c"err_cause", now.cause.map(|cause| cause.word()));
    let failure = ledger.and_then(|ledger| ledger.failure.get());
    if let Some(failure) = failure.filter(|failure| Some(failure.cause) == now.cause) {
        failure_details(failure, qp.core().is_user(), out);
    }
    if let Some(traffic) = now.traffic {
        out.put(c"sq_wait", traffic.sq_wait.word());
        out.put(c"idle_ms", Count(traffic.idle_ms));
        for (name, count) in counts::ATTRIBUTES.into_iter().zip(traffic.counts) {
            out.put(name, Count(count));
        }
    }
    out.put(
        c"watched_ms",
        ledger.map(|ledger| Count(ledger.since.elapsed_ms())),
    );
}

fn failure_details(failure: Failure, is_user: bool, out: &mut Attributes<'_>) {
    if let Some(target) = failure.target {
        out.put(c"err_rkey", Hex(target.key.into()));
        // Kernel users give their peers kernel addresses to aim at.
        out.put(c"err_va", is_user.then_some(Hex(target.address)));
        out.put(c"err_len", Count(target.len.into()));
    }
    if let Some((tick, rank)) = failure.seen {
        out.put(c"err_ms", Count(tick.elapsed_ms()));
        out.put(c"err_order", Count(rank));
    }
}

pub(super) fn mr(mr: MrSnapshot, out: &mut Attributes<'_>) {
    let allows = |right| mr.access & right != 0;
    out.put(c"status", mr.status.word());
    out.put(c"lkey", Hex(mr.lkey.into()));
    out.put(c"iova", mr.iova.map(Hex));
    out.put(c"len", Count(mr.len));
    out.put(c"size", Count(mr.pages));
    out.put(c"lw_en", allows(access::LOCAL_WRITE));
    out.put(c"rr_en", allows(access::REMOTE_READ));
    out.put(c"rw_en", allows(access::REMOTE_WRITE));
    out.put(c"atomic_en", allows(access::REMOTE_ATOMIC));
    out.put(c"odp", allows(access::ON_DEMAND));
    out.put(c"mws", mr.windows);
}

pub(super) fn cq(cq: CqSnapshot, out: &mut Attributes<'_>) {
    out.put(c"cqn", cq.number);
    indices(cq.ring, [c"cq_pi", c"cq_ci", c"cq_used"], out);
    out.put(c"armed", cq.armed);
    out.put(c"overflows", cq.overflows.map(Count));
}

pub(super) fn srq(srq: SrqSnapshot, out: &mut Attributes<'_>) {
    out.put(c"srqn", srq.number);
    indices(srq.ring, [c"srq_pi", c"srq_ci", c"srq_used"], out);
    out.put(c"srq_limit", srq.limit);
}

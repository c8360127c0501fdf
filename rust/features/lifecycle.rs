// SPDX-License-Identifier: GPL-2.0

//! The events and the counts of objects that come, change and go.

use kernel::prelude::*;

use super::{backend::Backend, failure, monitor::Monitor};
use crate::base::rcu::Rcu;
use crate::diag::counts::Count;
use crate::ib::{device::Device, modify::Modification, qp::Qp, trace};
use crate::tables::observer::Verb;

/// Counts and traces a verb that has succeeded.
pub(super) fn verb<B: Backend>(monitor: &Monitor<B>, device: Device<'_, B::Driver>, verb: Verb) {
    match verb {
        Verb::CreateQp(qp) => {
            monitor.count(Count::QpsCreated, 1);
            trace::qp_create(device, qp.qpn, qp.transport, qp.pdn);
        }
        Verb::DestroyQp { qpn } => {
            monitor.count(Count::QpsDestroyed, 1);
            trace::qp_destroy(device, qpn);
        }
        Verb::AllocPd { pdn } => trace::pd_alloc(device, pdn),
        Verb::DeallocPd { pdn } => trace::pd_dealloc(device, pdn),
        Verb::RegisterMr(mr, access) => {
            monitor.count(Count::MrsRegistered, 1);
            trace::mr_reg(device, mr.mrn, mr.pdn, mr.len, access);
        }
        Verb::ReregisterMr(mr, changed) => trace::mr_rereg(device, mr.mrn, mr.pdn, mr.len, changed),
        Verb::DeregisterMr { mrn, len } => {
            monitor.count(Count::MrsDeregistered, 1);
            trace::mr_dereg(device, mrn, len);
        }
    }
}

/// Takes a last look at a QP that is about to be destroyed.
pub(super) fn destroying<B: Backend>(qp: Qp<'_, B::Driver>) {
    Rcu::read(|rcu| {
        let watch = B::qps().get(qp.address(), rcu);
        if let Some(watch) = watch.filter(|watch| B::may_lag(&watch.tracking)) {
            B::catch_up(qp, &watch.tracking);
        }
    });
}

/// Traces a `modify_qp`, and follows it if it has succeeded.
pub(super) fn modify<B: Backend>(qp: Qp<'_, B::Driver>, change: &Modification, result: Result) {
    let Modification { from, to, mask, .. } = *change;
    trace::qp_modify(qp.device(), qp.number(), from, to, mask, result);
    Rcu::read(|rcu| {
        if let (Ok(()), Some(watch)) = (result, B::qps().get(qp.address(), rcu)) {
            B::qp_modified(qp, &watch.tracking, change);
            failure::follow_modify::<B>(qp, watch, change, rcu);
        }
    });
}

// SPDX-License-Identifier: GPL-2.0

//! Safe code that could crash a machine, and so must not build.
//!
//! `test_misuse.py` adds this file to the rxe driver's folder. Each line that ends in an error code
//! must get that error, and no other line may get any.

#![allow(dead_code)]

use kernel::sync::Arc;

use super::{
    access::{
        driver::{rxe_mr_of, Rxe},
        objects::RxeCq,
        qp::RxeQp,
    },
    state::QPS,
};
use crate::base::{live::read, rcu::Rcu};
use crate::drivers::hns::state::HnsBackend;
use crate::features::backend::Backend;
use crate::ib::{
    cq::Cq,
    device::{AnyDriver, Device, Registered},
    mr::{DriverMr, Mr},
    qp::{Qp, Qps},
};
use crate::probe::on_entry::{Function, Hit, Probe};
use crate::tables::attachment::{self, AnyAttachment};

type Hns = <HnsBackend as Backend>::Driver;

fn what_is_allowed_builds(qp: Qp<'_, Rxe>, mr: DriverMr<'_, Rxe>) -> u32 {
    read!(RxeQp(qp), req.psn) + read!(rxe_mr_of(mr), lkey)
}

fn any_qp_becomes_rxes(qp: Qp<'_, AnyDriver>) {
    RxeQp(qp); // E0308
}

fn an_hns_qp_becomes_rxes(qp: Qp<'_, Hns>) {
    RxeQp(qp); // E0308
}

fn an_rxe_qp_goes_to_hns(qp: Qp<'_, Rxe>) {
    HnsBackend::qp_buffers(qp); // E0308
}

fn a_device_is_branded_without_the_check(device: Device<'_>) {
    Device::<Rxe>::from_raw(device.as_ptr()); // E0133
}

fn a_qp_leads_to_a_pd_that_may_be_freed(qp: Qp<'_, Rxe>) {
    qp.pd(); // E0599
}

fn an_unfinished_mr_passes_for_a_finished_one(mr: DriverMr<'_, Rxe>) {
    Mr::length(mr); // E0308
}

fn a_device_that_may_be_going_passes_for_a_registered_one(device: Device<'_, Rxe>) {
    Registered::new(device); // E0133
}

fn a_member_of_a_union_is_read(qp: RxeQp<'_>) {
    read!(qp, pri_av.grh.dgid.raw); // E0133
}

fn a_whole_union_is_read(qp: RxeQp<'_>) {
    read!(qp, pri_av.grh.dgid); // E0599
}

fn a_cq_is_kept_as_a_number(cq: RxeCq<'_>) {
    Cq::<Rxe>::from_raw(cq.0.address() as *const _); // E0133
}

fn a_qp_outlives_the_walk(device: Registered<'_, Rxe>) {
    let mut kept = None;
    device.for_each::<Qps>(|qp| kept = Some(qp)); // E0521
}

fn a_qp_outlives_its_look_up(address: usize, rcu: Rcu<'_>) {
    let mut kept = None;
    QPS.with_qp(address, rcu, |qp, _| kept = Some(qp)); // E0521
}

fn a_watch_outlives_its_critical_section(address: usize) {
    let mut kept = None;
    Rcu::read(|rcu| kept = QPS.get(address, rcu)); // E0521
}

fn any_address_passes_for_a_device(device: Device<'_>, other: Arc<dyn AnyAttachment>) {
    attachment::add(device, other); // E0133
}

enum Unvouched {}

#[rustfmt::skip]
impl Probe for Unvouched { // E0200
    const FUNCTION: Function = Function::in_core("ib_modify_qp");

    unsafe fn handle(_: Hit<'_>) {}
}

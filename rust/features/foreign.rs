// SPDX-License-Identifier: GPL-2.0

//! What the verbs have told of a foreign driver's objects.

use kernel::page::PAGE_SIZE;

use super::{backend::Backend, monitor::Monitor, settings::KeptSettings};
use crate::diag::{mr_settings::Extent, report::QpReport, value::Put};
use crate::ib::{
    device::Brand,
    mr::{Mr, Mrs},
    qp::Qp,
    restrack::Listed,
};
use crate::tables::attachment::mr_settings_of;

/// The memory of an MR.
pub(crate) fn extent<B: Backend>(mr: Mr<'_, B::Driver>) -> Extent {
    match mr.is_user_memory() {
        true => mr_settings_of::<Monitor<B>>(mr).extent(PAGE_SIZE as u64),
        false => mr.extent(false),
    }
}

/// Puts an MR's attributes. The kernel's own may have kernel addresses, and change with each request.
pub(crate) fn describe_mr<B: Backend>(mr: Listed<'_, Mrs, B::Driver>, put: Put<'_>) {
    if mr.is_user() {
        mr_settings_of::<Monitor<B>>(mr.object()).show(put);
    }
}

/// A report with what a QP's owner has asked for.
pub(crate) fn qp_report<D: Brand>(qp: Qp<'_, D>, kept: &KeptSettings) -> QpReport {
    let mut report = QpReport {
        srq_en: (!qp.transport().is_xrc()).then(|| qp.srq().is_some().into()),
        ..Default::default()
    };
    let settings = kept.get();
    kept.report(qp.transport(), &mut report);
    settings.report_path(&mut report);
    let gid_index = settings.destination.and_then(|it| it.sgid_index);
    report.vid = gid_index.and_then(|index| qp.vlan_id(index)).map(u32::from);
    report
}

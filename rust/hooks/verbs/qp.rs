// SPDX-License-Identifier: GPL-2.0

//! Hooks around the verbs of QPs.

use kernel::{error::to_result, prelude::*};

use crate::base::{
    live::{read, Live},
    process,
};
use crate::diag::{
    refusal::{rings::Ring, VerbName},
    verbs::QpState,
};
use crate::hooks::call::{asker, forward, Call};
use crate::ib::{
    driver::pd_name,
    modify::Modification,
    pd::Pd,
    qp::Qp,
    requests::{self, Refuser},
};
use crate::sys::{self, ib_qp, ib_udata};
use crate::tables::{
    observer::{NewQp, Observer, Parting, Verb},
    owners::user_of_qp,
};

/// # Safety
///
/// Only the core may call it, as the op of this name. The same goes for each hook below.
pub(super) unsafe extern "C" fn create_qp<O: Observer>(
    raw: *mut ib_qp,
    init: *mut sys::ib_qp_init_attr,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the QP, its device and the attributes.
    let (call, asked) = unsafe { (Call::<O>::enter((*raw).device), Live::new(init)) };
    let size = requests::qp_size(asked);
    let op = read!(call.driver_ops(), create_qp);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, init, udata) });
    if let Err(error) = to_result(ret) {
        // SAFETY: The core holds the QP and its PD.
        let user = unsafe { asker(udata, (*raw).pd) };
        call.refused((VerbName::CreateQp, error, user), |it, limits| {
            // ib_core asks for QP 1 anew when a device changes namespace. rxe refuses that, and
            // ib_core logs it itself.
            it.excuse(read!(asked, qp_type) == sys::IB_QPT_GSI && error == EINVAL);
            it.check_qp_size(size, limits);
            it.check_rings(Ring::of_qp(size), limits, process::allowance());
        });
        return ret;
    }
    // SAFETY: The driver has made it, and no one can destroy it before the core has it.
    let qp = unsafe { Qp::from_raw(raw) };
    if let Some(attachment) = call.attachment().filter(|_| qp.is_tracked()) {
        // SAFETY: Whoever asks for a QP holds its PD.
        let pd = unsafe { Pd::<O::Driver>::nullable((*raw).pd) };
        attachment.watch_qp(qp, Some(requests::qp_size(asked)));
        call.report(Verb::CreateQp(NewQp {
            qpn: qp.number(),
            transport: qp.transport(),
            pdn: pd.map_or(0, pd_name),
        }));
    }
    ret
}

/// # Safety
///
/// As for [`create_qp`].
pub(super) unsafe extern "C" fn modify_qp<O: Observer>(
    raw: *mut ib_qp,
    attr: *mut sys::ib_qp_attr,
    mask: c_int,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the QP, its device and the attributes.
    let (call, qp, asked) = unsafe {
        (
            Call::<O>::enter((*raw).device),
            Qp::from_raw(raw),
            Live::new(attr),
        )
    };
    let op = read!(call.driver_ops(), modify_qp);
    // SAFETY: This is the call that the core meant to make.
    let modify = || forward(op, |op| unsafe { op(raw, attr, mask, udata) });
    if !qp.is_tracked() {
        return modify();
    }
    call.attachment().inspect(|it| it.begin_modify(qp));
    let change = Modification::new(qp, asked, mask as u32);
    // The driver is about to flush the QP's work, which is the evidence that it was stuck.
    let abandonment = match change.to {
        Some(QpState::Error) => call.parting(qp, Parting::ToError),
        Some(QpState::Reset) => call.parting(qp, Parting::ToReset),
        _ => None,
    };
    let ret = modify();
    if let Some(attachment) = call.attachment() {
        attachment
            .observer
            .modify_returned(qp, &change, to_result(ret));
    }
    match to_result(ret) {
        Ok(()) => call.report_fault(abandonment),
        Err(error) => call.report_refusal(requests::refused_modify(
            (qp, user_of_qp(qp)),
            (&change, asked),
            Refuser::Driver,
            error,
        )),
    }
    ret
}

/// # Safety
///
/// As for [`create_qp`].
pub(super) unsafe extern "C" fn query_qp<O: Observer>(
    raw: *mut ib_qp,
    attr: *mut sys::ib_qp_attr,
    mask: c_int,
    init: *mut sys::ib_qp_init_attr,
) -> c_int {
    // SAFETY: The core holds the QP and its device.
    let (call, qp) = unsafe { (Call::<O>::enter((*raw).device), Qp::from_raw(raw)) };
    let op = read!(call.driver_ops(), query_qp);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, attr, mask, init) });
    if let Some(attachment) = call.attachment().filter(|_| ret == 0 && qp.is_tracked()) {
        attachment.observer.queried(qp);
    }
    ret
}

/// # Safety
///
/// As for [`create_qp`].
pub(super) unsafe extern "C" fn destroy_qp<O: Observer>(
    raw: *mut ib_qp,
    udata: *mut ib_udata,
) -> c_int {
    // SAFETY: The core holds the QP and its device.
    let call = unsafe { Call::<O>::enter((*raw).device) };
    let (qpn, abandonment) = {
        // SAFETY: The driver has not begun to destroy it yet.
        let qp = unsafe { Qp::from_raw(raw) };
        let abandonment = call.parting(qp, Parting::Destroy);
        call.attachment().inspect(|it| it.qps.dying(qp));
        (qp.is_tracked().then(|| qp.number()), abandonment)
    };
    let op = read!(call.driver_ops(), destroy_qp);
    // SAFETY: This is the call that the core meant to make.
    let ret = forward(op, |op| unsafe { op(raw, udata) });
    if let Err(error) = to_result(ret) {
        // SAFETY: The QP is still there, and holds its PD if it has one.
        let user = unsafe { asker(udata, (*raw).pd) };
        call.refused((VerbName::DestroyQp, error, user), |it, _| {
            it.name_object(qpn)
        });
        return ret;
    }
    call.attachment().inspect(|it| it.qps.remove(raw.addr()));
    qpn.inspect(|&qpn| call.report(Verb::DestroyQp { qpn }));
    call.report_fault(abandonment);
    ret
}

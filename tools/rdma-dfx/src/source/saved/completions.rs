// SPDX-License-Identifier: GPL-2.0

//! A printed completion as the fault that the module would have recorded for it.

use crate::source::input::completions::Printed;
use diag::{
    fault::FaultKind,
    quoting::{OrDash, Quoted},
    words::Word,
};

/// The line of that fault, with the time 0 for none. A flush is no fault.
pub(super) fn fault_line(printed: &Printed) -> Option<String> {
    let figures = [
        ("opcode", printed.opcode.clone()),
        ("len", printed.len.map(|it| it.to_string())),
        ("dlid", printed.peer_lid.map(|it| it.to_string())),
        ("err_status", printed.syndrome.map(|it| it.to_string())),
        (
            "err_substatus",
            printed.vendor_syndrome.map(|it| it.to_string()),
        ),
    ];
    let known = figures.into_iter();
    let info: Vec<_> = known
        .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
        .collect();
    Some(format!(
        "dfx_fault: time=0 dev={} kind={} pid={} comm=- qpn={} peer={} peer_qpn={} cause={} detail=- info={}",
        Quoted(printed.device.as_deref().unwrap_or_default().as_bytes()),
        FaultKind::QpFailed.word(),
        OrDash(printed.pid),
        OrDash(printed.qpn),
        OrDash(printed.peer),
        OrDash(printed.peer_qpn),
        printed.cause()?.word(),
        Quoted(info.join(" ").as_bytes()),
    ))
}

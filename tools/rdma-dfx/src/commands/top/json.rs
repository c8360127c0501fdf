// SPDX-License-Identifier: GPL-2.0

//! The rows of `top` for programs. Documentation/tool.md defines the fields.

use serde::Serialize;

use super::{
    member::Standing,
    table::{Load, Process, FAILED},
};
use crate::model::name::Name;

#[derive(Serialize)]
struct Figures<'a> {
    tx_bytes: Option<u64>,
    rx_bytes: Option<u64>,
    tx_packets: Option<u64>,
    rx_packets: Option<u64>,
    resends: Option<u64>,
    rtt_us: Option<u32>,
    wait: Option<&'a Name>,
    wait_ms: Option<u64>,
}

fn figures(load: &Load) -> Figures<'_> {
    let wait = load.wait.as_ref();
    Figures {
        tx_bytes: load.tx_bytes,
        rx_bytes: load.rx_bytes,
        tx_packets: load.tx_packets,
        rx_packets: load.rx_packets,
        resends: load.resends,
        rtt_us: load.rtt_us,
        wait: wait.map(|(_, word)| word),
        wait_ms: wait
            .map(|&(ms, _)| ms)
            .filter(|ms| (1..FAILED).contains(ms)),
    }
}

#[derive(Serialize)]
struct QpRow<'a> {
    dev: &'a Name,
    qpn: u32,
    #[serde(flatten)]
    figures: Figures<'a>,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    pid: Option<u32>,
    comm: Option<&'a Name>,
    #[serde(flatten)]
    standing: &'a Standing,
    #[serde(flatten)]
    figures: Figures<'a>,
    qps: Vec<QpRow<'a>>,
}

pub(super) fn rows(processes: &[Process]) -> Vec<Row<'_>> {
    let rows = processes.iter().map(|process| Row {
        pid: process.owner.pid,
        comm: process.owner.comm.as_ref(),
        standing: &process.standing,
        figures: figures(&process.load),
        qps: (process.qps.iter())
            .map(|(dev, qpn, load)| QpRow {
                dev,
                qpn: *qpn,
                figures: figures(load),
            })
            .collect(),
    });
    rows.collect()
}

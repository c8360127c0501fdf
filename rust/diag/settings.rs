// SPDX-License-Identifier: GPL-2.0

//! What a QP's owner has asked for, which the core passes on to the driver and does not keep.

use super::{
    column::{Gid, Hex},
    refusal::sizes::QpSize,
    report::QpReport,
    verbs::{Access, QpType},
};

/// Where a connected QP's packets go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Destination {
    /// Only InfiniBand has it, and there the rest is optional.
    pub dlid: Option<u16>,
    pub dgid: Option<Gid>,
    pub sgid: Option<Gid>,
    pub sgid_index: Option<u8>,
}

/// The attributes that one `modify_qp` sets, or that all since RESET have set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QpSettings {
    pub access: Option<Access>,
    pub destination: Option<Destination>,
    pub dest_qpn: Option<u32>,
    pub mtu: Option<u8>,
    pub ack_timeout: Option<u8>,
    pub retry_limit: Option<u8>,
    pub rnr_limit: Option<u8>,
    pub min_rnr_timer: Option<u8>,
    pub max_rd_atomic: Option<u8>,
    pub max_dest_rd_atomic: Option<u8>,
}

impl QpSettings {
    /// These settings, with those of a later call on top.
    pub fn then(self, later: Self) -> Self {
        Self {
            access: later.access.or(self.access),
            destination: later.destination.or(self.destination),
            dest_qpn: later.dest_qpn.or(self.dest_qpn),
            mtu: later.mtu.or(self.mtu),
            ack_timeout: later.ack_timeout.or(self.ack_timeout),
            retry_limit: later.retry_limit.or(self.retry_limit),
            rnr_limit: later.rnr_limit.or(self.rnr_limit),
            min_rnr_timer: later.min_rnr_timer.or(self.min_rnr_timer),
            max_rd_atomic: later.max_rd_atomic.or(self.max_rd_atomic),
            max_dest_rd_atomic: later.max_dest_rd_atomic.or(self.max_dest_rd_atomic),
        }
    }

    /// The peer's address, if it has a global one.
    pub fn dgid(&self) -> Option<Gid> {
        self.destination?.dgid
    }

    /// Fills in the settings that a device's context does not show.
    pub fn report_limits(&self, report: &mut QpReport) {
        report.access = self.access.map(|access| Hex(access.0));
        report.sgid = self.destination.and_then(|destination| destination.sgid);
        report.retry_limit = self.retry_limit.map(u32::from);
        report.rnr_limit = self.rnr_limit.map(u32::from);
        report.min_rnr_timer = self.min_rnr_timer.map(u32::from);
        report.max_rd_atomic = self.max_rd_atomic.map(u32::from);
        report.max_dest_rd_atomic = self.max_dest_rd_atomic.map(u32::from);
    }

    /// Fills in the others.
    pub fn report_path(&self, report: &mut QpReport) {
        let destination = self.destination.unwrap_or_default();
        report.dlid = destination.dlid.map(u32::from);
        report.dgid = destination.dgid;
        report.sgid_idx = destination.sgid_index.map(u32::from);
        report.mtu = self.mtu.map(u32::from);
        report.ack_timeout = self.ack_timeout.map(u32::from);
    }
}

/// Fills in the sizes that a QP was granted. A driver leaves those of a queue that it lacks alone.
pub fn report_size(size: QpSize, transport: QpType, report: &mut QpReport) {
    if transport != QpType::XrcTarget {
        report.sq_size = Some(size.send.requests);
        report.sq_max_sge = Some(size.send.sge);
        report.max_inline = Some(size.inline_data);
    }
    let receive = size.receive.filter(|_| !transport.is_xrc());
    report.rq_size = receive.map(|queue| queue.requests);
}

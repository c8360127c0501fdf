// SPDX-License-Identifier: GPL-2.0

//! The raw records of `include/uapi/rdma/rdma_dfx.h`. Append to them; change nothing.

use super::{
    ring::Ring,
    snapshot::{CqSnapshot, MrSnapshot, QpSnapshot, SrqSnapshot},
};

pub(crate) const VERSION: u16 = 1;

/// Writes a record of `N` bytes, field after field.
struct Record<const N: usize> {
    bytes: [u8; N],
    written: usize,
}

impl<const N: usize> Record<N> {
    /// `valid` has the header's bits, from the lowest.
    fn new(kind: u16, number: u32, valid: &[bool]) -> Self {
        let valid = valid
            .iter()
            .rev()
            .fold(0, |bits, &bit| (bits << 1) | u32::from(bit));
        Self {
            bytes: [0; N],
            written: 0,
        }
        .bytes(&VERSION.to_le_bytes())
        .bytes(&kind.to_le_bytes())
        .words(&[N as u32, number, valid])
    }

    fn bytes(mut self, field: &[u8]) -> Self {
        for (slot, byte) in self.bytes.iter_mut().skip(self.written).zip(field) {
            *slot = *byte;
        }
        self.written = self.written.saturating_add(field.len());
        self
    }

    fn words(self, fields: &[u32]) -> Self {
        fields
            .iter()
            .fold(self, |record, field| record.bytes(&field.to_le_bytes()))
    }

    fn longs(self, fields: &[u64]) -> Self {
        fields
            .iter()
            .fold(self, |record, field| record.bytes(&field.to_le_bytes()))
    }

    fn ring(self, ring: Ring) -> Self {
        let kib = ring.kib.try_into().unwrap_or(u32::MAX);
        self.words(&[ring.producer, ring.consumer, ring.shift(), kib])
    }
}

pub(crate) type QpRecord = [u8; 240];
pub(crate) type MrRecord = [u8; 56];
pub(crate) type CqRecord = [u8; 48];
pub(crate) type SrqRecord = [u8; 40];

impl QpSnapshot {
    pub(crate) fn record(&self) -> QpRecord {
        let valid = [
            self.rq.is_some(),
            self.srqn.is_some(),
            self.mtu.is_some(),
            self.path.is_some(),
            self.req_psn.is_some(),
            self.retries.is_some(),
            self.cause.is_some(),
            self.traffic.is_some(),
        ];
        let (path, rc) = (
            self.path.unwrap_or_default(),
            self.retries.unwrap_or_default(),
        );
        Record::new(1, self.number, &valid)
            .words(&[self.kind, self.state, self.tx_cqn, self.rx_cqn])
            .ring(self.sq)
            .ring(self.rq.unwrap_or_default())
            .words(&[self.srqn.unwrap_or(0), self.mtu.unwrap_or(0)])
            .words(&[path.dest_qpn, path.resp_psn, path.sgid_idx.into()])
            .bytes(&path.sgid)
            .bytes(&path.dgid)
            .words(&[self.req_psn.unwrap_or(0)])
            .words(&[
                rc.unacked_psn,
                rc.ack_timeout.into(),
                rc.retry_cnt,
                rc.rnr_cnt,
            ])
            .words(&[self.cause.map_or(0, |cause| cause as u32)])
            .words(&[self.traffic.map_or(0, |traffic| traffic.sq_wait as u32)])
            .longs(&[self.traffic.map_or(0, |traffic| traffic.idle_ms)])
            .longs(&self.traffic.map_or([0; 11], |traffic| traffic.counts))
            .bytes
    }
}

impl MrSnapshot {
    pub(crate) fn record(&self) -> MrRecord {
        Record::new(2, self.number, &[self.iova.is_some()])
            .words(&[self.status as u32, self.lkey, self.access, self.windows])
            .longs(&[self.len, self.pages, self.iova.unwrap_or(0)])
            .bytes
    }
}

impl CqSnapshot {
    pub(crate) fn record(&self) -> CqRecord {
        Record::new(3, self.number, &[self.overflows.is_some()])
            .ring(self.ring)
            .words(&[self.armed.into(), 0])
            .longs(&[self.overflows.unwrap_or(0)])
            .bytes
    }
}

impl SrqSnapshot {
    pub(crate) fn record(&self) -> SrqRecord {
        Record::new(4, self.number, &[])
            .ring(self.ring)
            .words(&[self.limit, 0])
            .bytes
    }
}

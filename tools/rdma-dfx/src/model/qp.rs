// SPDX-License-Identifier: GPL-2.0

//! A QP, as one or two looks have found it. Documentation/attributes.md defines the attributes.

use std::net::Ipv6Addr;

use super::{
    field::{FromFields, Key, Value},
    name::Name,
    objects::Common,
};
use diag::{
    cause::Cause,
    fault::STUCK_MS,
    verbs::{QpState, QpType},
};

/// The number of the QP through which rdma_cm connects.
pub const GSI_QPN: u32 = 1;

/// InfiniBand needs no GID within a subnet. A LID then stands in as an address that no port has.
pub fn address_of_lid(lid: u16) -> Ipv6Addr {
    Ipv6Addr::new(0, 0, 0, 1, 0, 0, 0, lid)
}

/// The LID that an address stands in for, if it does.
pub fn lid_of(address: Ipv6Addr) -> Option<u16> {
    Some(address.segments()[7]).filter(|&lid| address_of_lid(lid) == address)
}

/// What changes as a QP works. A count that the device does not keep stays 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// It is the QP's own clock, so two saved dumps tell how far apart they are.
    pub watched_ms: u64,
    pub sq_used: u32,
    pub sq_ci: u32,
    pub rq_ci: u32,
    pub unacked_psn: u32,
    pub resp_psn: u32,
    pub tx_pkts: u64,
    pub rx_pkts: u64,
    pub tx_bytes: u64,
    pub rx_bytes: u64,
    pub resends: u64,
    pub rnr_naks: u64,
    pub sequence_naks: u64,
    pub dropped: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Qp {
    pub common: Common,
    pub qpn: u32,
    pub port: u32,
    pub transport: Option<QpType>,
    pub state: Option<QpState>,
    pub source: Option<Ipv6Addr>,
    pub peer: Option<Ipv6Addr>,
    pub peer_qpn: Option<u32>,
    pub cq_ids: [Option<u32>; 2],
    pub srq_id: Option<u32>,
    pub rq_used: Option<u32>,
    pub rq_pi: u32,
    pub wait: Option<Name>,
    pub wait_detail: Option<Name>,
    pub cause: Option<Name>,
    pub err_detail: Option<Name>,
    pub drop_reason: Option<Name>,
    pub opcode: Option<Name>,
    pub wr_len: u32,
    pub rtt_us: Option<u32>,
    pub idle_ms: Option<u64>,
    pub heard_ms: Option<u64>,
    pub err_ms: Option<u64>,
    pub now: Progress,
    pub before: Option<Progress>,
    /// The module has added to its entry.
    pub is_described: bool,
    /// The device has told how full its send ring is.
    pub shows_rings: bool,
    has_number: bool,
    is_raw: bool,
}

impl Qp {
    /// The core's id for it. Each port has a QP 0 and a QP 1 of its own.
    pub fn id(&self) -> u32 {
        match self.transport {
            Some(QpType::Smi | QpType::Gsi) => self.qpn | (self.port << 24),
            _ => self.qpn,
        }
    }

    pub fn is_in_error(&self) -> bool {
        matches!(self.state, Some(QpState::Error | QpState::SendError))
    }

    pub fn is_gsi(&self) -> bool {
        self.transport == Some(QpType::Gsi)
    }

    /// Why it has failed. A disconnect leaves a QP in ERR too, as `modify` or `unknown`.
    pub fn failure(&self) -> Option<Name> {
        let is_failure = |it: &Name| !matches!(it.word(), Some(Cause::Modify | Cause::Unknown));
        self.cause.filter(is_failure)
    }

    /// Whether it has one peer, whose requests it accepts.
    pub fn is_connected(&self) -> bool {
        use QpState::{Draining, ReadyToReceive, ReadyToSend};
        self.peer.is_some() && matches!(self.state, Some(ReadyToReceive | ReadyToSend | Draining))
    }

    /// The time between the two looks, if there were two.
    pub fn between_looks_ms(&self) -> Option<u64> {
        Some(self.now.watched_ms.saturating_sub(self.before?.watched_ms))
    }

    /// For how long it is known to have made no progress. Without `idle_ms`, that takes two looks.
    pub fn still_ms(&self) -> Option<u64> {
        // The peer's requests do not move a send queue that holds work.
        let position = |it: Progress| match self.now.sq_used {
            0 => (it.sq_ci, it.unacked_psn, Some((it.rq_ci, it.resp_psn))),
            _ => (it.sq_ci, it.unacked_psn, None),
        };
        self.idle_ms.or_else(|| {
            let before = self.before.filter(|_| self.shows_rings)?;
            let is_still = position(before) == position(self.now)
                && (before.sq_used == 0) == (self.now.sq_used == 0);
            self.between_looks_ms().map(|ms| ms * u64::from(is_still))
        })
    }

    /// Likewise, if that is long enough to call it halted, and spans both looks.
    pub fn halted_ms(&self) -> Option<u64> {
        /// `idle_ms` and `watched_ms` are read one after the other, and each is in ticks.
        const TICKS_MS: u64 = 20;

        let round_trips_ms = u64::from(self.rtt_us.unwrap_or(0)) * 4 / 1000;
        let looks_ms = self
            .between_looks_ms()
            .unwrap_or(0)
            .saturating_sub(TICKS_MS);
        let least = STUCK_MS.max(round_trips_ms).max(looks_ms);
        self.still_ms().filter(|&still| still >= least)
    }

    /// Takes in what an earlier look found under its number, unless that was another QP.
    pub fn remember(&mut self, earlier: &Self) {
        if earlier.now.watched_ms < self.now.watched_ms && earlier.peer_qpn == self.peer_qpn {
            self.before = Some(earlier.now);
        }
    }

    fn set_own(&mut self, name: &[u8], value: Value<'_>) -> Option<()> {
        let now = &mut self.now;
        match name {
            b"ctxn" => self.common.context = Some(value.number()?),
            b"sgid" => self.source = Some(value.parsed()?),
            b"dgid" => self.peer = Some(value.parsed()?),
            b"dlid" => self.peer = self.peer.or(Some(address_of_lid(value.number()?))),
            b"tx_cq_id" => self.cq_ids[0] = Some(value.number()?),
            b"rx_cq_id" => self.cq_ids[1] = Some(value.number()?),
            b"srq_id" => self.srq_id = Some(value.number()?),
            b"rq_used" => self.rq_used = Some(value.number()?),
            b"rq_pi" => self.rq_pi = value.number()?,
            b"sq_wait" => self.wait = value.verdict()?,
            b"wait_detail" => self.wait_detail = value.verdict()?,
            b"err_cause" => (self.cause, self.is_described) = (value.verdict()?, true),
            b"err_detail" => self.err_detail = value.verdict()?,
            b"drop_reason" => self.drop_reason = value.verdict()?,
            b"wr_opcode" => self.opcode = value.verdict()?,
            b"wr_len" => self.wr_len = value.number()?,
            b"rtt_us" => self.rtt_us = Some(value.number()?),
            b"idle_ms" => self.idle_ms = Some(value.milliseconds()?),
            b"heard_ms" => self.heard_ms = Some(value.milliseconds()?),
            b"err_ms" => self.err_ms = Some(value.milliseconds()?),
            b"watched_ms" => now.watched_ms = value.milliseconds()?,
            b"qp_buf_sz" => self.is_described = true,
            b"sq_used" => (now.sq_used, self.shows_rings) = (value.number()?, true),
            b"sq_ci" => now.sq_ci = value.number()?,
            b"rq_ci" => now.rq_ci = value.number()?,
            b"unacked_psn" => now.unacked_psn = value.number()?,
            b"resp_psn" => now.resp_psn = value.number()?,
            b"tx_pkts" => now.tx_pkts = value.number()?,
            b"rx_pkts" => now.rx_pkts = value.number()?,
            b"tx_bytes" => now.tx_bytes = value.number()?,
            b"rx_bytes" => now.rx_bytes = value.number()?,
            b"retrans_pkts" => now.resends = value.number()?,
            b"rnr_naks_rcvd" => now.rnr_naks = value.number()?,
            b"seq_naks_rcvd" => now.sequence_naks = value.number()?,
            b"rx_dropped" => now.dropped = value.number()?,
            _ => {}
        }
        Some(())
    }
}

impl FromFields for Qp {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Driver(name) => self.set_own(name, value)?,
            // An SRQ has a list under this name.
            Key::Core(b"lqpn") if matches!(value, Value::Other | Value::Bytes(_)) => {}
            Key::Core(b"lqpn") => (self.qpn, self.has_number) = (value.number()?, true),
            Key::Core(b"rqpn") => self.peer_qpn = Some(value.number()?).filter(|&it| it != 0),
            Key::Core(b"port") => self.port = value.number::<u32>()?,
            Key::Core(b"type") => self.transport = value.name()?.word(),
            Key::Core(b"state") => self.state = value.name()?.word(),
            Key::Core(b"data") => self.is_raw = true,
            Key::Core(_) => self.common.set(key, value)?,
        }
        Some(())
    }

    fn check(&self) -> Result<(), &'static str> {
        match self.common.device {
            _ if self.is_raw => Err("is a raw record; pass the file through `rdma-dfx decode`"),
            Some(_) if self.has_number => Ok(()),
            _ => Err("is not a QP; save them with `rdma -j -dd res show qp`"),
        }
    }
}

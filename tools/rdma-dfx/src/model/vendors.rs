// SPDX-License-Identifier: GPL-2.0

//! What the drivers' own counters mean, and which driver can hide QPs. A counter is one row.
//!
//! No two drivers give one name different meanings, so no row needs to know a device's driver.
//! Only rxe's rows for RNR and retries were seen to count. The rest is read from the source.

use super::{
    device::{Device, Link},
    fact::{Fact, Gap},
    qp::too_soon,
};
use diag::{cause::Cause, fault::STUCK_MS};

/// What a counter counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// It counts requests that ended with this error, each of which fails its QP.
    Failure(Cause),
    /// It counts answers that the peer has no receive posted.
    RnrReceived,
    /// It counts messages for which no receive was posted here.
    RnrSent,
    /// It counts resends for want of an acknowledgement.
    Timeout,
    LossToPeer,
    LossFromPeer,
    /// It counts packets with an error that the device does not name.
    BadPacket,
    /// These three are no errors.
    PacketSent,
    PacketReceived,
    SendCompleted,
}

#[rustfmt::skip]
const COUNTERS: &[(&str, Meaning)] = {
    use {Cause::*, Meaning::*};
    &[
        // rxe
        ("retry_exceeded_err",             Failure(RetryExceeded)),
        ("retry_rnr_exceeded_err",         Failure(RnrRetryExceeded)),
        ("send_err",                       Failure(LocalOperation)),
        ("rcvd_rnr_err",                   RnrReceived),
        ("send_rnr_err",                   RnrSent),
        ("completer_retry_err",            Timeout),
        ("rcvd_seq_err",                   LossToPeer),
        ("out_of_seq_request",             LossFromPeer),
        ("sent_pkts",                      PacketSent),
        ("rcvd_pkts",                      PacketReceived),
        ("rdma_sends",                     SendCompleted),
        // mlx5, and bnxt_re in newer kernels. `*_cqe_error` counts a disconnect's flushes too.
        ("req_transport_retries_exceeded", Failure(RetryExceeded)),
        ("req_rnr_retries_exceeded",       Failure(RnrRetryExceeded)),
        ("req_remote_access_errors",       Failure(RemoteAccess)),
        ("req_remote_invalid_request",     Failure(RemoteInvalidRequest)),
        ("resp_remote_access_errors",      Failure(AccessViolation)),
        ("resp_local_length_error",        Failure(Length)),
        ("rnr_nak_retry_err",              RnrReceived),
        ("out_of_buffer",                  RnrSent),
        ("local_ack_timeout_err",          Timeout),
        ("packet_seq_err",                 LossToPeer),
        ("out_of_sequence",                LossFromPeer),
        ("implied_nak_seq_err",            LossFromPeer),
        // bnxt_re
        ("max_retry_exceeded",             Failure(RetryExceeded)),
        ("remote_access_err",              Failure(RemoteAccess)),
        ("remote_invalid_req_err",         Failure(RemoteInvalidRequest)),
        ("remote_op_err",                  Failure(RemoteOperation)),
        ("bad_resp_err",                   Failure(BadResponse)),
        ("local_protection_err",           Failure(LocalProtection)),
        ("local_qp_op_err",                Failure(LocalOperation)),
        ("res_rx_invalid_rkey",            Failure(AccessViolation)),
        ("res_rx_no_perm",                 Failure(AccessViolation)),
        ("res_rx_range_err",               Failure(AccessViolation)),
        ("res_tx_invalid_rkey",            Failure(AccessViolation)),
        ("res_tx_no_perm",                 Failure(AccessViolation)),
        ("res_tx_range_err",               Failure(AccessViolation)),
        ("res_exceeds_wqe",                Failure(Length)),
        ("res_length_mismatch",            Failure(Length)),
        ("rnr_naks_rcvd",                  RnrReceived),
        ("rx_out_of_buffer",               RnrSent),
        ("to_retransmits",                 Timeout),
        ("seq_err_naks_rcvd",              LossToPeer),
        ("oos_drop_count",                 LossFromPeer),
        ("missing_resp",                   LossFromPeer),
        // bnxt_re and efa
        ("tx_pkts",                        PacketSent),
        ("rx_pkts",                        PacketReceived),
        // efa
        ("retrans_timeout_events",         Timeout),
        ("unresponsive_remote_events",     Timeout),
        ("rx_drops",                       BadPacket),
        // irdma
        ("RNR received",                   RnrReceived),
        ("RNR sent",                       RnrSent),
        ("RTO",                            Timeout),
        ("Nak Sequence Error",             LossToPeer),
        ("Nak Sequence Error Implied",     LossFromPeer),
        ("TxUDP",                          PacketSent),
        ("RxUDP",                          PacketReceived),
        ("OutRdmaSends",                   SendCompleted),
        // hns, on hip09
        ("rx_err_pkt",                     BadPacket),
        ("tx_err_pkt",                     BadPacket),
        ("tx_pkt",                         PacketSent),
        ("rx_pkt",                         PacketReceived),
    ]
};

/// A counter that has risen between the looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub name: &'static str,
    pub meaning: Meaning,
    pub by: u64,
}

/// The counters of a device that have risen, the largest rise first.
pub struct Rises(Vec<Rise>);

impl Rises {
    /// The largest rise with this meaning. Two counters may count the same events.
    pub fn of(&self, meaning: Meaning) -> Option<Rise> {
        self.0.iter().copied().find(|rise| rise.meaning == meaning)
    }

    /// The size of that rise, or 0.
    pub fn by(&self, meaning: Meaning) -> u64 {
        self.of(meaning).map_or(0, |rise| rise.by)
    }

    /// The causes for which requests have failed, each with a counter's rise.
    pub fn failures(&self) -> impl Iterator<Item = (Cause, u64)> + '_ {
        self.0.iter().filter_map(|rise| match rise.meaning {
            Meaning::Failure(cause) => Some((cause, rise.by)),
            _ => None,
        })
    }
}

impl Link {
    /// Whether it is mlx5's. Where the input does not name the driver, only the usual name tells.
    pub fn is_mlx5(&self) -> bool {
        let name = self.driver.as_ref().unwrap_or(&self.ifname);
        name.as_str().starts_with("mlx5_")
    }
}

impl Device {
    /// Whether its driver lets a process make QPs that the kernel does not list, as DEVX does.
    pub fn can_hide_qps(&self) -> bool {
        self.link.is_mlx5()
    }

    /// Whether no process has such QPs. Only the module can tell, unless there is no process.
    pub fn hides_no_qp(&self) -> Fact<()> {
        let counts = || self.contexts.iter().map(|context| context.devx_objs);
        match self.can_hide_qps() {
            true if counts().any(|count| count > Some(0)) => Fact::missing(Gap::Unlisted),
            true if counts().any(|count| count.is_none()) || !self.contexts.is_whole() => {
                Fact::missing(Gap::MayBeUnlisted)
            }
            _ => Fact::known(()),
        }
    }

    /// Whether nothing suggests a QP beyond its list, so that its counters are of the listed ones.
    pub fn has_only_listed_qps(&self) -> bool {
        self.qps.is_whole() && self.hides_no_qp().gap() != Some(Gap::Unlisted)
    }

    /// The largest total of its counters with this meaning, if it has such a counter.
    pub fn total(&self, wanted: Meaning) -> Option<u64> {
        let rows = COUNTERS.iter().filter(|&&(_, meaning)| meaning == wanted);
        rows.filter_map(|(name, _)| self.counter(name).peek().copied())
            .max()
    }

    /// Its counters that have risen. They have no times, so that takes two looks a while apart.
    pub fn rises(&self) -> Fact<Rises> {
        Fact::derive(|| {
            self.counters.get()?;
            self.counters_before.get()?;
            let apart_ms = self.between_looks_ms.ok_or(Gap::OneLook)?;
            if apart_ms < STUCK_MS {
                return Err(too_soon(STUCK_MS - apart_ms));
            }
            let rise = |&(name, meaning)| {
                let by = self.rise(name).peek().copied().filter(|&by| by > 0)?;
                Some(Rise { name, meaning, by })
            };
            let mut rises: Vec<_> = COUNTERS.iter().filter_map(rise).collect();
            rises.sort_by_key(|rise| std::cmp::Reverse(rise.by));
            Ok(Rises(rises))
        })
    }
}

/// Each meaning that is an error, once.
pub fn errors() -> Vec<Meaning> {
    use Meaning::{PacketReceived, PacketSent, SendCompleted};

    let mut all = Vec::new();
    for &(_, meaning) in COUNTERS {
        let is_error = !matches!(meaning, PacketSent | PacketReceived | SendCompleted);
        if is_error && !all.contains(&meaning) {
            all.push(meaning);
        }
    }
    all
}

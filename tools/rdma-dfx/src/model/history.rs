// SPDX-License-Identifier: GPL-2.0

//! What the module has kept of a host's past: faults, and the notes of QPs that have gone.

use std::{collections::HashMap, net::Ipv6Addr, str::FromStr};

use super::{
    fact::{Fact, Gap},
    name::{text, Name},
    objects::Owner,
};
use diag::{fault::FaultKind, routine::is_routine};

/// When and where something happened, and to whom. Documentation/faults.md defines the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Record {
    /// The seconds since 1970, by the clock as it was then.
    pub time: i64,
    /// The earliest that it can have happened, in milliseconds, by the clock as it was at the read.
    pub time_ms: i64,
    /// Without this, it can have happened up to a second later.
    pub is_exact: bool,
    pub device: Option<Name>,
    pub owner: Owner,
    pub qpn: Option<u32>,
    /// The peer's GID, or what [stands in](super::qp::address_of_lid) for its LID.
    pub peer: Option<Ipv6Addr>,
    pub peer_qpn: Option<u32>,
}

impl Record {
    /// Whether it has a time at all. A completion that was printed in a log has none.
    pub fn is_dated(&self) -> bool {
        self.time != 0
    }

    /// The latest that it can have happened.
    pub fn latest_ms(&self) -> i64 {
        self.time_ms + if self.is_exact { 0 } else { 999 }
    }
}

/// Something that went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub record: Record,
    pub kind: Name,
    pub cause: Option<Name>,
    pub detail: Option<Name>,
    pub info: Option<String>,
    /// Its fields from `dev` to `info`, as the module wrote them.
    pub text: String,
    /// Somebody has handed it in with a log, so it counts however old it is.
    pub is_from_log: bool,
    /// A later fault tells the same of the same request, which its client had sent again.
    pub is_repeated: bool,
}

impl Fault {
    /// Whether it is of this kind.
    pub fn is(&self, kind: FaultKind) -> bool {
        self.kind.word() == Some(kind)
    }

    /// Whether it tells of the end of a QP's work.
    pub fn is_of_qp(&self) -> bool {
        self.is(FaultKind::QpFailed) || self.is(FaultKind::QpAbandoned)
    }

    /// The pairs of its `info`.
    pub fn figures(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.info.iter().flat_map(|info| info.split(' '));
        pairs.filter_map(|pair| pair.split_once('='))
    }

    /// The value of one of them.
    pub fn figure<T: FromStr>(&self, wanted: &str) -> Option<T> {
        let (_, value) = self.figures().find(|&(name, _)| name == wanted)?;
        value.parse().ok()
    }

    /// Whether healthy programs cause it too.
    pub fn is_routine(&self) -> bool {
        let info = self.info.as_deref().unwrap_or_default();
        is_routine(text(&self.cause), text(&self.detail), info)
    }
}

/// Whether a signal is one with which people stop a healthy program.
pub fn is_orderly(signal: u32) -> bool {
    is_routine(None, None, &format!("signal={signal}"))
}

/// The note that a connected QP leaves as it is destroyed or reset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClosedQp {
    pub record: Record,
    /// What its process was dying of.
    pub signal: Option<u32>,
    /// For how long it had been in ERR.
    pub err_ms: Option<u32>,
    /// For how long it had existed.
    pub lived_ms: Option<u32>,
}

/// A number of faults that a storm has kept out, up to some second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Suppressed {
    pub time: i64,
    pub faults: u64,
}

/// The time that a history covers, in milliseconds since 1970.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub began_ms: i64,
    pub read_ms: i64,
    /// Each way in which records went missing, with the time of the newest such record.
    pub holes: Vec<(Gap, i64)>,
}

impl Span {
    /// The time from which nothing is missing.
    pub fn whole_since_ms(&self) -> i64 {
        let holes = self.holes.iter().map(|&(_, time_ms)| time_ms);
        holes.fold(self.began_ms, i64::max)
    }
}

/// A host's records, oldest first.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub faults: Vec<Fault>,
    pub closed: Vec<ClosedQp>,
    pub suppressed: Vec<Suppressed>,
    pub span: Fact<Span>,
    /// When it was read. A log does not tell.
    pub read_ms: Option<i64>,
    /// Why some or all of it could not be read.
    pub error: Option<Name>,
}

impl History {
    /// Whether there is a history at all, whole or not.
    pub fn was_kept(&self) -> Fact<()> {
        match self.span.gap() {
            Some(gap) if gap != Gap::UnknownSpan && self.faults.is_empty() => Fact::missing(gap),
            _ => Fact::known(()),
        }
    }

    /// Whether nothing that was recorded since this time is missing.
    pub fn is_whole_since(&self, first_ms: i64) -> Fact<()> {
        Fact::derive(|| {
            let mut holes = self.span.get()?.holes.iter();
            let hole = holes.find(|&&(_, time_ms)| time_ms >= first_ms);
            hole.map_or(Ok(()), |&(gap, _)| Err(gap))
        })
    }

    /// Likewise for its closed QPs, which only newer ones push out.
    pub fn has_closings_since(&self, first_ms: i64) -> Fact<()> {
        Fact::derive(|| {
            /// The module finds the QPs that are older than it within this time of its load.
            const LOAD_MS: i64 = 100;

            let span = self.span.get()?;
            if first_ms < span.began_ms + LOAD_MS {
                return Err(Gap::OlderThanModule);
            }
            let mut holes = span.holes.iter();
            let is_lost =
                holes.any(|&(gap, time_ms)| gap == Gap::Overwritten && time_ms >= first_ms);
            (!is_lost).then_some(()).ok_or(Gap::Overwritten)
        })
    }

    /// Whether the module follows the whole of the RDMA core, as far as the history tells.
    pub fn follows_core(&self) -> Fact<()> {
        let mut holes = self.span.peek().into_iter().flat_map(|span| &span.holes);
        let is_other = holes.any(|&(gap, _)| gap == Gap::OtherCore);
        Fact::or_gap((!is_other).then_some(()), Gap::OtherCore)
    }

    /// The records of its faults and its closed QPs.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        let faults = self.faults.iter().map(|fault| &fault.record);
        faults.chain(self.closed.iter().map(|closed| &closed.record))
    }

    /// Dates each fault as exactly as the records allow, and sorts them.
    pub fn sort(&mut self) {
        self.date_by_closings();
        self.faults.sort_by_key(|fault| fault.record.time_ms);
        self.closed.sort_by_key(|closed| closed.record.time_ms);
        self.suppressed.sort();
        self.mark_repeats();
    }

    fn mark_repeats(&mut self) {
        /// A client sends its request again within this time.
        const RESEND_MS: i64 = 60_000;

        let mut later_ms: HashMap<&str, i64> = HashMap::new();
        for fault in self.faults.iter_mut().rev() {
            if fault.is(FaultKind::CmFailed)
                && fault.record.qpn.is_none()
                && fault.record.peer_qpn.is_some()
            {
                let next_ms = later_ms.insert(&fault.text, fault.record.time_ms);
                fault.is_repeated =
                    next_ms.is_some_and(|ms| ms <= fault.record.time_ms + RESEND_MS);
            }
        }
    }

    /// A fault that has only its second came when its QP left for ERR, or else when that closed.
    fn date_by_closings(&mut self) {
        /// The seconds and `err_ms` are each up to a tick off.
        const TICKS_MS: i64 = 25;

        let key = |record: &Record, time_ms: i64| {
            let qp = (record.device.clone(), record.qpn, record.peer_qpn);
            (qp, record.owner.pid, time_ms / 1000)
        };
        let is_vague = |fault: &Fault| !fault.record.is_exact && fault.is_of_qp();
        if !self.faults.iter().any(is_vague) {
            return;
        }
        let mut moments = HashMap::new();
        for ClosedQp { record, err_ms, .. } in &self.closed {
            let moment_ms = record.time_ms - i64::from(err_ms.unwrap_or(0));
            for near_ms in [moment_ms - TICKS_MS, moment_ms + TICKS_MS] {
                moments.entry(key(record, near_ms)).or_insert(moment_ms);
            }
        }
        for Fault { record, .. } in self.faults.iter_mut().filter(|fault| is_vague(fault)) {
            if let Some(&moment_ms) = moments.get(&key(record, record.time_ms)) {
                (record.time_ms, record.is_exact) = (moment_ms, true);
            }
        }
    }
}

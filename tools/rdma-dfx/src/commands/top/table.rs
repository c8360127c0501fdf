// SPDX-License-Identifier: GPL-2.0

//! The rows of `top`, from two looks at the QPs.

use std::{cmp::Reverse, collections::BTreeMap};

use super::member::Standing;
use crate::commands::{
    cli::Order,
    verdicts::{Verdict, Verdicts},
};
use crate::model::{
    name::Name,
    object::{DeviceRef, Object},
    objects::Owner,
    peers::Peers,
    psn::{distance, Psns},
    qp::Qp,
    sample::Traffic,
};
use crate::rules::qp_stuck::held_up;
use diag::words::Word;

/// What a QP or a process does. A figure that its device cannot tell is `None`.
#[derive(Clone, Default)]
pub(super) struct Load {
    /// These are for one second.
    pub(super) tx_bytes: Option<u64>,
    pub(super) rx_bytes: Option<u64>,
    pub(super) resends: Option<u64>,
    /// The PSNs by which its requests and its peer's have advanced, where no bytes are counted.
    pub(super) tx_packets: Option<u64>,
    pub(super) rx_packets: Option<u64>,
    pub(super) rtt_us: Option<u32>,
    /// For how many milliseconds it has been held up, and by what. A failure is the longest wait.
    pub(super) wait: Option<(u64, Name)>,
}

pub(super) const FAILED: u64 = u64::MAX;

impl Load {
    fn of(qp: &Qp, verdict: Option<&Verdict>) -> Self {
        let rate = |count: fn(&Traffic) -> u64| {
            let (now, before) = (qp.now.traffic.peek()?, qp.before.peek()?.traffic.peek()?);
            let rise = count(now).saturating_sub(count(before));
            rise.saturating_mul(1000)
                .checked_div(*qp.between_looks_ms().peek()?)
        };
        let advance = |psn: fn(Psns) -> u32| {
            let (now, before) = (qp.now.psns?, qp.before.peek()?.psns?);
            let rise = u64::try_from(distance(psn(now), psn(before))).unwrap_or(0);
            let is_needed = qp.sight.gap().is_some();
            (rise * 1000)
                .checked_div(*qp.between_looks_ms().peek()?)
                .filter(|_| is_needed)
        };
        let verdict = verdict.map(|verdict| match verdict {
            Verdict::Stuck(wait, ms) => (wait.as_str(), *ms),
            Verdict::Failed(cause) => (cause.as_str(), FAILED),
        });
        let failure = qp.failure.peek().and_then(Option::as_ref);
        let stopped = qp.state.peek().filter(|_| qp.is_in_error());
        let wait = verdict
            .or(failure.map(|failure| (failure.cause.as_str(), FAILED)))
            .or(stopped.map(|state| (state.word(), 0)))
            .or(held_up(qp));
        Self {
            tx_bytes: rate(|traffic| traffic.tx_bytes),
            rx_bytes: rate(|traffic| traffic.rx_bytes),
            resends: rate(|traffic| traffic.resends),
            tx_packets: advance(|psns| psns.send),
            rx_packets: advance(|psns| psns.receive),
            rtt_us: qp.activity.peek().and_then(|activity| activity.rtt_us),
            wait: wait.map(|(word, ms)| (ms, Name::new(word))),
        }
    }

    /// The sums of the rates, and the worst of the rest.
    fn with(self, other: Self) -> Self {
        let sum = |one: Option<u64>, other| {
            [one, other]
                .into_iter()
                .flatten()
                .reduce(u64::saturating_add)
        };
        Self {
            tx_bytes: sum(self.tx_bytes, other.tx_bytes),
            rx_bytes: sum(self.rx_bytes, other.rx_bytes),
            resends: sum(self.resends, other.resends),
            tx_packets: sum(self.tx_packets, other.tx_packets),
            rx_packets: sum(self.rx_packets, other.rx_packets),
            rtt_us: self.rtt_us.max(other.rtt_us),
            wait: self.wait.max(other.wait),
        }
    }

    fn rank(&self, order: Order) -> Reverse<Option<u64>> {
        Reverse(match order {
            Order::Rate => self
                .tx_bytes
                .zip(self.rx_bytes)
                .or(self.tx_packets.zip(self.rx_packets))
                .map(|(tx, rx)| tx.saturating_add(rx)),
            Order::Resends => self.resends,
            Order::Rtt => self.rtt_us.map(u64::from),
            Order::Wait => self.wait.as_ref().map(|&(ms, _)| ms),
        })
    }

    fn cells(&self) -> [String; 5] {
        let or_dash = |it: Option<String>| it.unwrap_or("-".into());
        let wait = self.wait.as_ref().map(|(ms, word)| match *ms {
            0 | FAILED => word.to_string(),
            _ => format!("{word} {}", duration(ms.saturating_mul(1000))),
        });
        let rtt = self.rtt_us.map(|us| duration(us.into()));
        let [tx, rx, resends] =
            [self.tx_bytes, self.rx_bytes, self.resends].map(|it| it.map(scaled));
        let packets = |rate: Option<u64>| rate.map(|rate| scaled(rate) + "p");
        let (tx, rx) = (
            tx.or(packets(self.tx_packets)),
            rx.or(packets(self.rx_packets)),
        );
        [tx, rx, resends, rtt, wait].map(or_dash)
    }
}

/// A number in five columns.
fn scaled(number: u64) -> String {
    let power = number.checked_ilog10().unwrap_or(0) / 3;
    let value = number as f64 / 1000_f64.powi(power as i32);
    match ["k", "M", "G", "T", "P", "E"].get((power as usize).wrapping_sub(1)) {
        None => number.to_string(),
        Some(unit) if value < 99.95 => format!("{value:.1}{unit}"),
        Some(unit) => format!("{value:.0}{unit}"),
    }
}

pub(super) fn duration(us: u64) -> String {
    match us {
        ..10_000 => format!("{us}us"),
        10_000..10_000_000 => format!("{}ms", us / 1000),
        10_000_000..10_000_000_000 => format!("{}s", us / 1_000_000),
        _ => format!("{}h", us / 3_600_000_000),
    }
}

/// A line of at most 80 columns.
fn line(who: &str, what: &str, [tx, rx, resends, rtt, wait]: &[impl AsRef<str>; 5]) -> String {
    let [tx, rx, resends, rtt, wait] = [tx, rx, resends, rtt, wait].map(AsRef::as_ref);
    format!("{who:<24.24} {what:>9.9} {tx:>6} {rx:>6} {resends:>6} {rtt:>6} {wait:.17}")
}

/// Each character of this takes one column.
pub(super) fn ascii(name: Option<&Name>) -> String {
    name.map_or("-", Name::as_str).escape_default().to_string()
}

/// The line above the rows.
pub fn heading() -> String {
    line(
        "PID COMMAND, DEVICE",
        "QP",
        &["TX B/s", "RX B/s", "RESENT", "RTT", "WAIT"],
    )
}

/// A QP by its device and its number.
type QpLoad = (Name, u32, Load);

/// A process with its QPs.
pub(super) struct Process {
    pub(super) owner: Owner,
    pub(super) standing: Standing,
    pub(super) load: Load,
    pub(super) qps: Vec<QpLoad>,
}

/// The processes, each with its QPs.
#[derive(Default)]
pub struct Table {
    processes: Vec<Process>,
    /// Whether the user has asked about one process.
    is_of_one: bool,
}

impl Table {
    /// The table of a snapshot's QPs, or of one process's.
    pub(super) fn new(peers: &Peers<'_>, verdicts: &Verdicts, pid: Option<u32>) -> Self {
        let mut by_owner: BTreeMap<&Owner, (Standing, Vec<_>)> = BTreeMap::new();
        let qps = peers.devices().flat_map(DeviceRef::each_qp);
        for qp in qps.filter(|qp| pid.is_none() || qp.common.owner.pid == pid) {
            let process = Object::Qp(qp).process();
            let new = || {
                (
                    Standing::new(process, peers.jobs.member(process)),
                    Vec::new(),
                )
            };
            let load = Load::of(&qp, verdicts.of(&qp.device, &qp));
            let (_, qps) = by_owner.entry(process.owner).or_insert_with(new);
            qps.push((qp.device.name().clone(), qp.qpn, load));
        }
        let process = |(owner, (standing, qps)): (&Owner, (Standing, Vec<QpLoad>))| {
            let loads = qps.iter().map(|(_, _, load)| load.clone());
            let load = loads.fold(Load::default(), Load::with);
            Process {
                owner: owner.clone(),
                standing,
                load,
                qps,
            }
        };
        Self {
            processes: by_owner.into_iter().map(process).collect(),
            is_of_one: pid.is_some(),
        }
    }

    /// The processes in this order. Equal ones go by job and rank, and the kernel's come last.
    pub(super) fn sorted(&mut self, order: Order) -> &[Process] {
        self.processes.sort_by_cached_key(
            |Process {
                 owner,
                 standing,
                 load,
                 ..
             }| {
                let place = (standing.identity.job.clone(), standing.identity.rank);
                (load.rank(order), owner.pid.is_none(), place, owner.clone())
            },
        );
        for process in &mut self.processes {
            process
                .qps
                .sort_by_cached_key(|(device, qpn, load)| (load.rank(order), device.clone(), *qpn));
        }
        &self.processes
    }

    /// Each process, and under it its QPs if they are wanted. The flag is set for a process.
    pub fn lines(
        &mut self,
        order: Order,
        with_qps: bool,
    ) -> impl Iterator<Item = (bool, String)> + '_ {
        let is_of_one = self.is_of_one;
        self.sorted(order).iter().flat_map(
            move |Process {
                      owner,
                      standing,
                      load,
                      qps,
                  }| {
                let pid = owner.pid.map_or("-".into(), |it| it.to_string());
                let (who, count) = (format!("{pid} {}", ascii(owner.comm.as_ref())), qps.len());
                let count = format!("{count} QP{}", if count == 1 { "" } else { "s" });
                let more = standing
                    .is_shown(is_of_one)
                    .then(|| (false, standing.line()));
                let qps = qps
                    .iter()
                    .filter(move |_| with_qps)
                    .map(|(device, qpn, load)| {
                        let device = format!("  {}", ascii(Some(device)));
                        (false, line(&device, &qpn.to_string(), &load.cells()))
                    });
                [(true, line(&who, &count, &load.cells()))]
                    .into_iter()
                    .chain(more)
                    .chain(qps)
            },
        )
    }

    /// How many lines it has.
    pub fn len(&self, with_qps: bool) -> usize {
        let lines = |process: &Process| {
            1 + usize::from(process.standing.is_shown(self.is_of_one))
                + process.qps.len() * usize::from(with_qps)
        };
        self.processes.iter().map(lines).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        let shown = [0, 999, 1000, 12_345, 99_990, 999_400, 12_500_000_000].map(scaled);
        assert_eq!(
            shown,
            ["0", "999", "1.0k", "12.3k", "100k", "999k", "12.5G"]
        );
    }

    proptest! {
        #[test]
        fn every_line_fits(count: u64, rtt_us: u32, shift in 0..64_u32, name in ".{0,40}") {
            let (count, name) = (count >> shift, Name::new(name));
            let rate = Some(count);
            let wait = Some((count, Name::new("rnr_retry_exceeded")));
            let rtt_us = Some(rtt_us);
            let load = Load { tx_bytes: rate, rx_bytes: rate, resends: rate, rtt_us, wait, ..Load::default() };
            let shown = line(&ascii(Some(&name)), "16777215", &load.cells());
            prop_assert!(shown.is_ascii() && shown.len() <= 80, "{shown}");
        }
    }
}

// SPDX-License-Identifier: GPL-2.0

//! `cm_failed`: an rdma_cm connection was not made, or on iWARP was cut by a death.
//!
//! Programs try again, start before their server, or try one transport after another. So a failure
//! is only a remark once the same program has reached that peer.

use std::{
    collections::{HashMap, HashSet},
    net::Ipv6Addr,
};

use super::{advice::figures, prelude::*};
use crate::model::{
    history::{is_orderly, Record},
    host::HostId,
    name::Name,
    objects::Stage,
};
use diag::connection::CmReason;

/// A connection that was made, with what tells when.
#[derive(Clone, Copy)]
enum Success<'a> {
    MadeAt(i64),
    /// Notes in bundles of version 1 do not tell when their QP was made.
    Closed(&'a Record),
}

impl Success<'_> {
    fn time_ms(self) -> i64 {
        match self {
            Self::MadeAt(time_ms) => time_ms,
            Self::Closed(record) => record.time_ms,
        }
    }

    fn came_after(self, failure: &Record) -> bool {
        match self {
            Self::MadeAt(time_ms) => time_ms >= failure.time_ms,
            // Devices hand out QPNs in rising order, and a program that gives up closes older QPs.
            Self::Closed(record) => {
                let is_newer = match failure.qpn {
                    Some(qpn) => record.qpn > Some(qpn),
                    None => record.owner.pid != failure.owner.pid,
                };
                is_newer && record.time_ms > failure.latest_ms()
            }
        }
    }
}

/// Whose connections count.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Whose<'a> {
    Process(u32),
    Program(&'a Name),
    Anybody,
}

#[derive(Default)]
pub(super) struct CmFailed<'a> {
    /// The latest connection to each peer.
    latest: HashMap<(HostId, Whose<'a>, Ipv6Addr), Success<'a>>,
    /// The processes that listen now.
    listeners: HashSet<(HostId, Option<u32>)>,
}

impl<'a> CmFailed<'a> {
    fn note(&mut self, object: Object<'a>, success: Success<'a>) {
        let (process, Some(peer)) = (object.process(), object.peer_address()) else {
            return;
        };
        let (pid, comm) = (process.owner.pid, process.owner.comm.as_ref());
        let owners = [
            pid.map(Whose::Process),
            comm.map(Whose::Program),
            Some(Whose::Anybody),
        ];
        for whose in owners.into_iter().flatten() {
            let latest = self
                .latest
                .entry((process.host.id, whose, peer))
                .or_insert(success);
            if success.time_ms() > latest.time_ms() {
                *latest = success;
            }
        }
    }

    fn was_mended(&self, fault: FaultRef<'a>) -> bool {
        let record = &fault.item.record;
        // A server may try one port after another until it finds a free one.
        if text(&fault.detail) == Some("in_use") {
            return self.listeners.contains(&(fault.host.id, record.owner.pid));
        }
        let lives = |pid: &u32| {
            fault
                .host
                .processes
                .peek()
                .is_some_and(|all| all.contains_key(pid))
        };
        // A later run speaks for one that has ended. The ranks of a job do not for each other.
        let whose = match (record.owner.pid.filter(lives), &record.owner.comm) {
            (Some(pid), _) => Whose::Process(pid),
            (None, Some(comm)) => Whose::Program(comm),
            (None, None) => Whose::Anybody,
        };
        let key = |peer| (fault.host.id, whose, peer);
        let latest = record.peer.and_then(|peer| self.latest.get(&key(peer)));
        latest.is_some_and(|success| success.came_after(record))
    }
}

impl<'a> Rule<'a> for CmFailed<'a> {
    type Subject = FaultRef<'a>;

    const TOPIC: Topic = Topic::History;

    fn prepare(&mut self, cx: &Context<'a>) {
        for host in &cx.peers.snapshot.hosts {
            if !cx
                .window
                .faults(host)
                .any(|fault| fault.is(FaultKind::CmFailed))
            {
                continue;
            }
            let cm_ids = host.devices.iter().flat_map(|device| device.cm_ids.iter());
            let listeners = cm_ids.filter(|cm_id| cm_id.stage == Stage::Listening);
            self.listeners
                .extend(listeners.map(|cm_id| (host.id, cm_id.common.owner.pid)));
            let qps = host.each(&host.devices).flat_map(DeviceRef::each_qp);
            for qp in qps.filter(|qp| qp.is_connected().peek() == Some(&true)) {
                qp.born_ms()
                    .inspect(|&born_ms| self.note(Object::Qp(qp), Success::MadeAt(born_ms)));
            }
            for closed in host.each(&host.history.closed) {
                let record = &closed.item.record;
                let made_ms = closed.lived_ms.map(|ms| record.time_ms - i64::from(ms));
                if made_ms.is_some() || closed.signal.is_none_or(is_orderly) {
                    self.note(
                        Object::Closed(closed),
                        made_ms.map_or(Success::Closed(record), Success::MadeAt),
                    );
                }
            }
        }
    }

    fn judge(&self, fault: FaultRef<'a>, _: &mut Context<'a>) -> Option<Symptom<'a>> {
        use CmReason::{
            ByApplication, Killed, NoAnswer, NoListener, Refused, StaleConnection, Timeout, Unknown,
        };

        if !fault.is(FaultKind::CmFailed) || fault.is_routine() {
            return None;
        }
        let death = fault.figure("signal").map(Local::Death);
        let insight = match fault.detail.as_ref().and_then(Name::word) {
            _ if fault.figures().any(|figure| figure == ("side", "active")) => Insight::Complaint,
            // The client is told these too. The rest only the listening end knows.
            Some(ByApplication | NoListener | Refused | StaleConnection) => Insight::Refusal,
            Some(Killed | NoAnswer | Timeout | Unknown) => Insight::Refusal,
            _ => Insight::Cause,
        };
        let is_mended = death.is_none() && self.was_mended(fault);
        Some(Symptom {
            weight: if is_mended {
                Weight::Remark
            } else {
                Weight::Finding
            },
            insight: Some(insight),
            local: death,
            ..Symptom::of_fault(fault, Harm::Work)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        let headline = match (symptom.cause, symptom.weight) {
            (Some("bind"), _) => teller.did("attempt", "to listen or connect at an address failed"),
            (_, Weight::Remark) => teller.did("connection", "failed before one was made"),
            _ => teller.did("connection", "failed"),
        };
        let reason = symptom.detail.and_then(word::<CmReason>);
        let entry = reason.map(|reason| reason.explain(teller.situation(symptom)));
        let waited = Some(symptom.lasted_ms()).filter(|&ms| ms >= STUCK_MS as i64);
        let waited = waited.map_or(String::new(), |ms| format!(", after {}", span(ms)));
        let time = format!("failed {}{waited}", when(symptom.object, symptom.seen_ms));
        Wording::of_word(headline, entry, symptom).with([Some(time), figures(symptom)])
    }
}

// SPDX-License-Identifier: GPL-2.0

//! The two ends of a symptom by name, and what the other end shows.

use std::net::Ipv6Addr;

use crate::model::{
    address::AddressLoss,
    name::Quoted,
    object::{Object, Peer, Process, QpRef},
    peers::Peers,
    qp::lid_of,
};
use crate::rules::{
    found::Found,
    symptom::Want,
    wording::{counted, on_host, when},
};
use diag::{drops::DropReason, verbs::QpState};
use glossary::{Entry, Explain, Situation};

fn numbered(qpn: Option<u32>) -> String {
    qpn.map_or(String::new(), |qpn| format!(" qp {qpn}"))
}

/// An end of which only the address and the number are known.
pub(super) fn far_end(address: Ipv6Addr, qpn: Option<u32>) -> String {
    match lid_of(address) {
        Some(lid) => format!("LID {lid}{}", numbered(qpn)),
        None => format!("{}{}", address.to_canonical(), numbered(qpn)),
    }
}

/// A process, with its rank and its host if there are several.
pub(super) fn who(peers: &Peers<'_>, process: Process<'_>) -> String {
    let rank = process.identity().rank.map(|rank| format!("rank {rank}"));
    named(peers, process, rank)
}

/// Likewise, with its job and its container too.
pub(super) fn who_in_full(peers: &Peers<'_>, process: Process<'_>) -> String {
    let identity = process.identity();
    let place = match (identity.rank, peers.jobs.name_of(process)) {
        (Some(rank), Some(job)) => Some(format!("rank {rank} of job {job}")),
        (Some(rank), None) => Some(format!("rank {rank}")),
        (None, job) => job.map(|job| format!("job {job}")),
    };
    let container = identity
        .container
        .as_ref()
        .map(|id| format!("container {id}"));
    named(peers, process, place.into_iter().chain(container))
}

fn named(
    peers: &Peers<'_>,
    process: Process<'_>,
    more: impl IntoIterator<Item = String>,
) -> String {
    let more: String = more.into_iter().flat_map(|it| [", ".into(), it]).collect();
    let host = on_host(peers, process.host);
    match (&process.owner.comm, process.owner.pid) {
        (Some(comm), Some(pid)) => format!("{comm} (pid {pid}{more}){host}"),
        _ => format!("{}{host}", process.owner),
    }
}

/// An object's device likewise, or its host if it has none.
pub(super) fn device_of(peers: &Peers<'_>, object: Object<'_>) -> String {
    match object.device_name() {
        Some(name) => format!("{}{}", Quoted(name), on_host(peers, object.host())),
        None => object.host().name.to_string(),
    }
}

/// The number of the QP at the other end.
pub(super) fn peer_qpn(symptom: &Found<'_>) -> Option<u32> {
    symptom
        .object
        .peer_qpn()
        .or_else(|| symptom.peer.object()?.qpn())
}

fn own_end(peers: &Peers<'_>, object: Object<'_>) -> String {
    let process = object.process();
    let place = match object.device_name() {
        _ if process.is_nobody() => device_of(peers, object),
        Some(device) => format!("{} {}", who(peers, process), Quoted(device)),
        None => who(peers, process),
    };
    match object {
        Object::Cq(cq) => format!("{place} cq {}", cq.id),
        _ => place + &numbered(object.qpn()),
    }
}

fn other_end(peers: &Peers<'_>, symptom: &Found<'_>) -> Option<String> {
    let (ours, qpn) = (symptom.object, peer_qpn(symptom));
    if symptom.is_of_standstill() {
        return None;
    }
    let Some(process) = symptom.peer.process() else {
        return match ours {
            Object::CmId(cm_id) => Some(cm_id.peer?.to_string()),
            Object::Qp(qp) if ours.peer_address().is_none() => {
                match peers.cm_id_of(qp).and_then(|cm_id| cm_id.peer) {
                    Some(peer) => Some(format!("{}{}", peer.ip(), numbered(qpn))),
                    None => Some(format!("qp {} at an unknown address", qpn?)),
                }
            }
            _ => Some(far_end(ours.peer_address()?, qpn)),
        };
    };
    let device = symptom.peer.object()?.device_name();
    let device = device.filter(|&name| Some(name) != ours.device_name());
    let place = device.map_or(String::new(), |name| format!(" {}", Quoted(name))) + &numbered(qpn);
    Some(match process == ours.process() && qpn.is_some() {
        true => format!("its own{place}"),
        false => who(peers, process) + &place,
    })
}

/// Both ends, as far as they are known.
pub(super) fn ends(peers: &Peers<'_>, symptom: &Found<'_>) -> String {
    let own = own_end(peers, symptom.object);
    other_end(peers, symptom).map_or(own.clone(), |other| format!("{own} -> {other}"))
}

/// The entry for the reason of a QP's latest drop.
fn last_drop(qp: QpRef<'_>) -> Option<Entry> {
    let reason: DropReason = qp.activity.peek()?.drop_reason.as_ref()?.word()?;
    Some(reason.explain(Situation {
        transport: qp.device.transport(),
        is_over: true,
        ..Situation::default()
    }))
}

/// What the other end shows, where that bears on the symptom.
pub(super) fn at_other_end(peers: &Peers<'_>, symptom: &Found<'_>) -> Option<String> {
    let fact = match (symptom.wants?, symptom.peer) {
        _ if symptom.is_of_standstill() => return None,
        (_, Peer::Absent(device)) => format!(
            "does not exist on {}",
            device_of(peers, Object::Device(device))
        ),
        (_, Peer::Live(Object::Qp(qp)) | Peer::Stranger(qp)) if qp.is_in_error() => {
            "is in the error state".into()
        }
        (Want::Answer | Want::Progress, Peer::Live(Object::Qp(qp)))
            if qp.address_loss().is_some() =>
        {
            let address = qp.known_path().source?.to_canonical();
            match qp.address_loss()? {
                AddressLoss::Removed => format!("cannot answer, as its address {address} was removed"),
                AddressLoss::AddedAgain => format!("cannot answer, as its address {address} was removed, and it does not use the one that was added since"),
            }
        }
        (_, Peer::Stranger(qp)) => match (qp.known_path().peer, qp.state.peek()?) {
            (Some(address), _) => format!("is connected to {}", far_end(address, qp.peer_qpn)),
            (None, QpState::Reset | QpState::Init) => "has not been connected".into(),
            (None, _) => "is not connected to this one".into(),
        },
        (Want::Progress, Peer::Live(Object::Qp(qp))) => {
            qp.device
                .receives_left(&qp)
                .peek()
                .filter(|&&left| left == 0)?;
            "has no receive posted".into()
        }
        (Want::Answer, Peer::Live(Object::Qp(qp))) => {
            let dropped = counted(qp.now.traffic.peek()?.dropped, "packet");
            format!(
                "has dropped {dropped}, the last because {}",
                last_drop(qp)?.what
            )
        }
        (Want::Receive, Peer::Live(Object::Qp(qp))) => {
            let ring = qp
                .device
                .cq(qp.cq_ids[1]?)?
                .ring
                .peek()
                .filter(|ring| ring.used > 0)?;
            format!(
                "has {} that its program has not polled",
                counted(ring.used.into(), "completion")
            )
        }
        (
            _,
            Peer::Past {
                closed: Some(closed),
                ..
            },
        ) => {
            format!(
                "was closed {}",
                when(Object::Closed(closed), closed.record.time_ms)
            )
        }
        _ => return None,
    };
    Some(format!("that QP {fact}"))
}

/// The other end may show a nearer reason for silence than the path.
pub(super) fn nearer_advice(symptom: &Found<'_>) -> Option<String> {
    Some(match symptom.peer {
        _ if !symptom.is_unanswered() => return None,
        Peer::Absent(_) => {
            "Correct the destination QPN, or find why the peer's QP has gone.".into()
        }
        Peer::Stranger(qp) if qp.known_path().peer.is_some() => {
            "Give each end the other's QPN and address.".into()
        }
        Peer::Live(Object::Qp(qp)) if qp.address_loss().is_some() => match qp.address_loss()? {
            AddressLoss::Removed => "Find what has removed the receiver's address, and add it again. Its QP must then connect anew.".into(),
            AddressLoss::AddedAgain => "Find what has removed the receiver's address. Its QP must connect anew, with the address's new GID index.".into(),
        },
        Peer::Live(Object::Qp(qp)) if qp.is_in_error() => {
            "Find why the peer's QP is in the error state.".into()
        }
        Peer::Live(Object::Qp(qp)) if qp.now.traffic.peek()?.rx_pkts == 0 => last_drop(qp)?.advice,
        _ => return None,
    })
}

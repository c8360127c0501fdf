// SPDX-License-Identifier: GPL-2.0

//! Dropping the symptoms that only follow from another on the same connection.

use std::collections::HashSet;

use crate::model::{object::Object, peers::Peers};
use crate::rules::{
    found::Found,
    symptom::{Role, Want, Weight},
};

/// Drops what a device has counted, if a QP at either end shows the same trouble by name.
fn drop_tallies(found: &mut Vec<Found<'_>>) {
    let (mut waits, mut failures) = (HashSet::new(), HashSet::new());
    for symptom in found.iter().filter(|it| it.weight == Weight::Finding) {
        let ends = [Some(symptom.object), symptom.peer.object()]
            .into_iter()
            .flatten();
        for device in ends
            .filter_map(Object::device)
            .map(|device| Object::Device(device).id())
        {
            match (symptom.role, symptom.wants) {
                // A missing receive draws resends and sequence errors too.
                (Role::Hang, Some(Want::Receive | Want::Progress)) => {
                    waits.extend([(device, Want::Receive), (device, Want::Answer)]);
                }
                (Role::Hang, Some(Want::Answer)) => _ = waits.insert((device, Want::Answer)),
                (Role::Fault(_), _) => _ = failures.insert((device, symptom.cause)),
                _ => {}
            }
        }
    }
    found.retain(|symptom| match symptom.role {
        Role::Tally(Some(want)) => !waits.contains(&(symptom.object.id(), want)),
        Role::Tally(None) => !failures.contains(&(symptom.object.id(), symptom.cause)),
        _ => true,
    });
}

/// That a process waits with its job says nothing new if one of its own objects shows for what.
fn drop_followers(found: &mut Vec<Found<'_>>) {
    if found.iter().any(|symptom| symptom.role == Role::Follower) {
        let hangs = found
            .iter()
            .filter(|it| it.is_hang() && it.weight == Weight::Finding);
        let hanging: HashSet<_> = hangs.map(|symptom| symptom.object.process()).collect();
        found.retain(|it| it.role != Role::Follower || !hanging.contains(&it.object.process()));
    }
}

/// The symptoms that say something of their own, in the same order.
pub(super) fn without_explained<'a>(
    peers: &Peers<'a>,
    mut found: Vec<Found<'a>>,
) -> Vec<Found<'a>> {
    let is_grave = |symptom: &&Found<'a>| matches!(symptom.role, Role::Hang | Role::Fault(_));
    if found.iter().any(|symptom| symptom.role == Role::Wait) {
        let grave = found.iter().filter(is_grave);
        let mut taken: HashSet<_> = grave.map(|it| it.object.id()).collect();
        found.retain(|symptom| symptom.role != Role::Wait || taken.insert(symptom.object.id()));
    }
    drop_followers(&mut found);
    if found
        .iter()
        .any(|symptom| matches!(symptom.role, Role::Tally(_)))
    {
        drop_tallies(&mut found);
    }
    if found.iter().all(|symptom| symptom.role != Role::Traffic) {
        return found;
    }

    // A QP that is stuck or has failed explains its own and its peer's counts. One that gets no
    // answer also explains what the device that it sends to drops.
    let mut explained = HashSet::new();
    let explains = |it: &&Found<'a>| {
        it.weight == Weight::Finding
            && !matches!(
                it.role,
                Role::Traffic | Role::Tally(_) | Role::Blindness | Role::Slow | Role::Private
            )
    };
    for symptom in found.iter().filter(explains) {
        let ends = [Some(symptom.object), symptom.peer.object()]
            .into_iter()
            .flatten();
        let qps = ends.filter_map(|end| match end {
            Object::Qp(qp) => Some(qp),
            _ => peers.qp_of(end).filter(|qp| qp.is_in_error()),
        });
        explained.extend(qps.map(|qp| Object::Qp(qp).id()));
        if let Some(address) = symptom
            .object
            .peer_address()
            .filter(|_| symptom.is_unanswered())
        {
            let devices = peers.devices_at(address, symptom.object.host());
            explained.extend(devices.iter().map(|&device| Object::Device(device).id()));
        }
    }
    // Of a QP's drops and its losses, the first tells more.
    found.retain(|symptom| match (symptom.role, symptom.object) {
        (Role::Traffic, Object::Qp(_)) => explained.insert(symptom.object.id()),
        (Role::Traffic, _) => !explained.contains(&symptom.object.id()),
        _ => true,
    });
    found
}

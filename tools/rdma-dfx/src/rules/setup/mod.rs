// SPDX-License-Identifier: GPL-2.0

//! `setup`: what will make a job fail before it has started.
//!
//! `check` runs all of these rules. `why` adds a finding of theirs where it explains one of its own.

mod arp_flux;
mod command;
mod hop_limit;
mod limits;
mod mtu;
mod no_gid;
mod port_down;
mod trouble;
mod view;

pub use self::trouble::Trouble;
use super::{
    context::Window,
    engine::{Engine, Judgement},
    prelude::*,
};
use crate::model::{object::PortRef, peers::Peers};

fn symptom<'a>(object: Object<'a>, cause: &'a str) -> Symptom<'a> {
    Symptom {
        cause: Some(cause),
        ..Symptom::lasting(object, "setup", Role::Fault(Harm::Device), 0)
    }
}

/// The subject of a symptom of one of the rules that judge ports.
fn port_of<'a>(symptom: &Symptom<'a>) -> PortRef<'a> {
    match symptom.object {
        Object::Port(port) => port,
        _ => unreachable!("the rule judges ports"),
    }
}

/// Runs every rule about the set-up.
pub fn judge<'a>(peers: &'a Peers<'a>) -> Judgement<'a> {
    let mut engine = Engine::new(peers, Window::new(peers.snapshot, None));
    engine.run::<port_down::PortDown>();
    engine.run::<no_gid::NoGid>();
    engine.run::<no_gid::NoDevice>();
    engine.run::<arp_flux::ArpFlux>();
    engine.run::<mtu::Mtu>();
    engine.run::<hop_limit::HopLimit>();
    engine.run::<limits::Memlock>();
    engine.run::<limits::RdmaCgroup>();
    engine.run::<limits::MaxMapCount>();
    engine.finish()
}

/// Whether a symptom of these rules can be the reason for some trouble.
pub fn explains(symptom: &Symptom<'_>, trouble: &Trouble<'_>) -> bool {
    let Object::Port(port) = symptom.object else {
        return false;
    };
    match symptom.cause {
        _ if symptom.weight != Weight::Finding => false,
        Some(port_down::CAUSE) => port_down::explains(port, trouble),
        Some(no_gid::CAUSE) => no_gid::explains(port, trouble),
        Some(arp_flux::CAUSE) => arp_flux::explains(port, trouble),
        Some(mtu::CAUSE) => mtu::explains(port, symptom.count, trouble),
        Some(hop_limit::CAUSE) => hop_limit::explains(port, trouble),
        _ => false,
    }
}

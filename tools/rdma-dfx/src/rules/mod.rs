// SPDX-License-Identifier: GPL-2.0

//! The rules, each of which judges one kind of subject by the snapshot alone.
//!
//! A rule reads no file, clock, driver name or other rule's result. The `engine` runs each on
//! each of its subjects, and derives the [`coverage`] from the facts that were missing.

mod advice;
pub mod context;
pub mod coverage;
pub mod doing;
pub mod engine;
pub mod found;
mod prelude;
pub mod setup;
mod standstill;
mod subjects;
pub mod symptom;
mod waiting;
pub mod wording;

use self::{
    context::Window,
    engine::{Engine, Judgement},
};
use crate::model::peers::Peers;

macro_rules! rules {
    ($($file:ident::$rule:ident,)+) => {
        $(pub mod $file;)+

        /// Runs every rule on every subject.
        pub fn judge<'a>(peers: &'a Peers<'a>, window: Window) -> Judgement<'a> {
            let mut engine = Engine::new(peers, window);
            $(engine.run::<$file::$rule>();)+
            engine.finish()
        }
    };
}

// Of two symptoms of one object that tell as much, the earlier rule's is kept.
rules! {
    blind::Blind,
    unreadable::Unreadable,
    port_down::PortDown,
    gsi_failed::GsiFailed,
    qp_failed::QpFailed,
    qp_in_error::QpInError,
    qp_stuck::QpStuck,
    unaccepted::Unaccepted,
    cm_waiting::CmWaiting,
    qp_fault::QpFault,
    cm_failed::CmFailed,
    verb_refused::VerbRefused,
    over_limit::OverLimit,
    still_in_use::StillInUse,
    other_fault::OtherFault,
    cq_unpolled::CqUnpolled,
    process_stopped::ProcessStopped,
    peer_stopped::PeerStopped,
    peer_killed::PeerKilled,
    left_behind::LeftBehind,
    job_stalled::JobStalled,
    straggler::Straggler,
    slow_link::SlowLink,
    rnr_backoff::RnrBackoff,
    leak::Leak,
    destroy_blocked::DestroyBlocked,
    qp_drops::QpDrops,
    packet_loss::PacketLoss,
    port_drops::PortDrops,
    device_errors::DeviceErrors,
    queue_full::QueueFull,
}

// SPDX-License-Identifier: GPL-2.0

//! `qp_failed` where only the state can be seen: a QP is in ERR, and no disconnect explains that.

use std::collections::HashMap;

use super::{advice::QpWords, prelude::*, qp_failed::QpFailed};
use crate::model::{fact::Gap, object::ObjectId, objects::Stage};
use diag::{cause::Cause, verbs::QpType};
use glossary::Transport;

/// Whether nothing tells why a QP is in ERR.
fn is_untold(qp: QpRef<'_>) -> bool {
    qp.failure.gap() == Some(Gap::NoModule) && !qp.is_gsi()
}

fn has_just_failed(qp: QpRef<'_>) -> bool {
    is_untold(qp) && qp.before.peek().is_some_and(|before| !before.is_in_error)
}

/// Whether an orderly end leaves just the same behind, so that the state proves nothing.
fn looks_orderly(qp: QpRef<'_>, peer: Option<QpRef<'_>>) -> bool {
    // iWARP's drivers go to ERR by themselves at a disconnect, and show no peer.
    let has_no_peer = qp.peer_qpn.is_none() && !qp.transport.is_some_and(QpType::is_datagram);
    let has_lost_nothing = |peer: QpRef<'_>| {
        let psns = qp.now.psns.zip(peer.now.psns);
        psns.is_some_and(|(ours, theirs)| ours.is_level_with(theirs))
    };
    let may_be_told = |peer: QpRef<'_>| peer.is_in_error() || !peer.device.cm_ids.is_whole();
    has_no_peer
        || qp.device.transport() == Some(Transport::Iwarp)
        || peer.is_some_and(|peer| has_lost_nothing(peer) && may_be_told(peer))
}

#[derive(Default)]
pub(super) struct QpInError {
    /// For each device, the one cause that it has counted as often as QPs failed between the looks.
    causes: HashMap<ObjectId, Cause>,
}

impl<'a> Rule<'a> for QpInError {
    type Subject = QpRef<'a>;

    const TOPIC: Topic = Topic::Failures;

    fn prepare(&mut self, cx: &Context<'a>) {
        for device in cx.peers.devices() {
            let failures: Vec<_> = device
                .rises()
                .peek()
                .iter()
                .flat_map(|it| it.failures())
                .collect();
            if let [(cause, count)] = failures[..] {
                if device.each_qp().filter(|&qp| has_just_failed(qp)).count() as u64 == count {
                    self.causes.insert(Object::Device(device).id(), cause);
                }
            }
        }
    }

    fn judge(&self, qp: QpRef<'a>, cx: &mut Context<'a>) -> Option<Symptom<'a>> {
        if !is_untold(qp) {
            return None;
        }
        let counted = self.causes.get(&Object::Device(qp.device).id()).copied();
        let is_down = qp.device.is_down(qp.port);
        let cause = counted.filter(|_| has_just_failed(qp));
        if cause.is_none() {
            let peer = cx.peers.of(Object::Qp(qp)).qp();
            let mut cm_ids = [Some(qp), peer]
                .into_iter()
                .filter_map(|end| cx.peers.cm_id_of(end?));
            if cm_ids.any(|cm_id| cm_id.stage == Stage::Disconnected) {
                return None;
            }
            // A QP passes through ERR as it is drained, so it must have been there before.
            let is_passing = cx
                .prefer(qp.before.as_ref())
                .is_some_and(|before| before.is_birth);
            if is_passing || !is_down && looks_orderly(qp, peer) {
                return cx.need(Fact::missing(Gap::Unexplained));
            }
        }
        let role = Role::Fault(Harm::Connection);
        let symptom = Symptom {
            cause: Some(cause.unwrap_or(Cause::Unknown).word()),
            ..Symptom::lasting(Object::Qp(qp), FaultKind::QpFailed.word(), role, 0)
        };
        Some(Symptom {
            local: is_down.then_some(Local::LinkDown),
            ..QpWords::of_failure(&symptom).inform(symptom)
        })
    }

    fn tell(symptom: &Symptom<'_>, teller: &Teller<'_>) -> Wording {
        if symptom.cause != Some(Cause::Unknown.word()) {
            return QpFailed::tell(symptom, teller)
                .with([Some("its device counted that error as it failed".into())]);
        }
        let reason = match symptom
            .object
            .device()
            .is_some_and(|device| device.cm_ids.is_whole())
        {
            true => "that is a failure, unless the program asked for it",
            false => "that is a failure, unless the program asked for it or has disconnected",
        };
        let advice = "Have the program print the status of its first failed completion.";
        Wording::new(teller.are("QP", "in the error state"), reason, advice)
            .with([Some("the kernel does not tell why, or since when".into())])
    }
}

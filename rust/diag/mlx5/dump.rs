// SPDX-License-Identifier: GPL-2.0

//! The firmware's resource dump of a QP, which the stock driver gives to root as the raw dump.
//!
//! No public source says where the context lies in it. So a reading counts only if it agrees with
//! what the core has told of the same QP, by way of the driver's own QUERY_QP.

use core::iter;

use super::{
    super::{
        verbs::{QpState, QpType},
        wire::Psn,
    },
    context::QpContext,
    layout::qpc,
};

/// A resource's segment has the object's number at this byte, and its payload from this one on.
const NUMBER: usize = 8;
const PAYLOAD: usize = 16;

/// No QP's PSNs move further between two commands.
const MOST_PACKETS: u32 = 1 << 20;

/// What the core has told of a QP just before.
#[derive(Clone, Copy)]
pub struct Told {
    pub qpn: u32,
    pub transport: QpType,
    pub state: QpState,
    pub peer_qpn: Option<u32>,
    pub send_psn: Option<u32>,
    pub receive_psn: Option<u32>,
}

/// The segments of a dump. Each begins with its length in words.
fn segments(mut dump: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let words = Some(u16::from_be_bytes(*dump.first_chunk()?)).filter(|&words| words > 0)?;
        let segment;
        (segment, dump) = dump.split_at_checked(usize::from(words) * 4)?;
        Some(segment)
    })
}

impl Told {
    fn agrees_with(&self, context: &QpContext) -> bool {
        let service = match self.transport {
            QpType::Rc => 0,
            QpType::Uc => 1,
            QpType::Ud => 2,
            QpType::XrcInitiator | QpType::XrcTarget => 3,
            // DCI and the driver's own QP for registrations are the two that the core lists.
            QpType::Driver if context.get(qpc::SERVICE) == 5 => 5,
            QpType::Driver => 12,
            _ => return false,
        };
        let [send, receive] = [qpc::NEXT_SEND_PSN, qpc::NEXT_RCV_PSN].map(|at| context.get(at));
        let is_past = |later, earlier| Psn::new(later).since(Psn::new(earlier)) < MOST_PACKETS;
        // A PSN may differ only if the QP shows traffic. A resend takes the send PSN back.
        let has_sent = context.get(qpc::SW_SQ_COUNTER) != 0;
        let sends_agree =
            |told| send == told || has_sent && (is_past(send, told) || is_past(told, send));
        let receives_agree = |told| receive == told || receive != 0 && is_past(receive, told);

        context.state() == Some(self.state)
            && context.get(qpc::SERVICE) == service
            && (self.peer_qpn).is_none_or(|told| told == context.get(qpc::REMOTE_QPN))
            && self.send_psn.is_none_or(sends_agree)
            && self.receive_psn.is_none_or(receives_agree)
    }

    /// The QP's context in its dump, if it is where we expect it.
    pub fn context_in(&self, dump: &[u8]) -> Option<QpContext> {
        segments(dump)
            .filter(|segment| segment.get(NUMBER..NUMBER + 4) == Some(&self.qpn.to_be_bytes()))
            .filter_map(|segment| QpContext::in_answer(segment.get(PAYLOAD..)?))
            .find(|context| self.agrees_with(context))
    }
}

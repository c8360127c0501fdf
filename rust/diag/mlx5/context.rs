// SPDX-License-Identifier: GPL-2.0

//! The fields of a QP's context that tell what it is doing. The rest has addresses and keys.

use super::{
    super::{
        column::Gid,
        report::QpReport,
        value::{Put, Value},
        verbs::{QpState, QpType},
    },
    layout::{answer, qpc, Bits},
};

/// The fields that are shown under the device's own names, as no other device has their like.
const OWN_NAMES: [(&str, Bits); 4] = [
    ("hw_sq_counter", qpc::HW_SQ_COUNTER),
    ("sw_sq_counter", qpc::SW_SQ_COUNTER),
    ("hw_rq_counter", qpc::HW_RQ_COUNTER),
    ("sw_rq_counter", qpc::SW_RQ_COUNTER),
];

/// Likewise for those that only a sender with acknowledgements has.
const OF_RELIABLE_SENDER: [(&str, Bits); 3] = [
    ("last_acked_psn", qpc::LAST_ACKED_PSN),
    ("cur_retry_count", qpc::CUR_RETRY_COUNT),
    ("cur_rnr_retry", qpc::CUR_RNR_RETRY),
];

/// The context of a QP at one moment.
#[derive(Clone, Copy)]
pub struct QpContext(pub(super) [u8; qpc::SIZE]);

impl QpContext {
    /// The bytes of an answer to QUERY_QP that are of use.
    pub const ANSWER_SIZE: usize = answer::SYNDROMES + 4;

    /// The context in such an answer.
    pub fn in_answer(bytes: &[u8]) -> Option<Self> {
        Some(Self(*bytes.get(answer::QPC..)?.first_chunk()?))
    }

    /// The value of one field.
    pub(super) fn get(&self, field: Bits) -> u32 {
        field.of(&self.0)
    }

    /// The QP's state, unless it is one that the verbs do not have.
    pub(super) fn state(&self) -> Option<QpState> {
        Some(match self.get(qpc::STATE) {
            0 => QpState::Reset,
            1 => QpState::Init,
            2 => QpState::ReadyToReceive,
            3 => QpState::ReadyToSend,
            4 => QpState::SendError,
            5 | 7 => QpState::Draining,
            6 => QpState::Error,
            _ => return None,
        })
    }

    /// Fills in what the report lacks, for a QP of this transport.
    pub fn report(&self, transport: QpType, report: &mut QpReport) {
        let has_peer = matches!(transport, QpType::Rc | QpType::Uc) || transport.is_xrc();
        // The fields mean nothing until a transition has set them. ERR can follow any state.
        if !has_peer || self.state() < Some(QpState::ReadyToReceive) || self.get(qpc::MTU) == 0 {
            return;
        }
        let fill = |known: &mut Option<u32>, field| _ = known.get_or_insert(self.get(field));
        fill(&mut report.mtu, qpc::MTU);
        fill(&mut report.resp_psn, qpc::NEXT_RCV_PSN);
        let gid = self.0.get(qpc::RGID..).and_then(<[u8]>::first_chunk);
        match gid.copied().map(Gid).filter(|&gid| gid != Gid::default()) {
            Some(gid) => {
                report.dgid.get_or_insert(gid);
                fill(&mut report.sgid_idx, qpc::SRC_ADDR_INDEX);
            }
            None if self.get(qpc::RLID) != 0 => fill(&mut report.dlid, qpc::RLID),
            None => {}
        }
        if self.may_send() && transport != QpType::XrcTarget {
            fill(&mut report.req_psn, qpc::NEXT_SEND_PSN);
        }
        if self.is_reliable_sender(transport) {
            fill(&mut report.ack_timeout, qpc::ACK_TIMEOUT);
            fill(&mut report.retry_limit, qpc::RETRY_COUNT);
            fill(&mut report.rnr_limit, qpc::RNR_RETRY);
        }
    }

    fn may_send(&self) -> bool {
        self.state() >= Some(QpState::ReadyToSend)
    }

    fn is_reliable_sender(&self, transport: QpType) -> bool {
        self.may_send() && matches!(transport, QpType::Rc | QpType::XrcInitiator)
    }

    /// Puts the attributes that have no place in a report.
    pub fn show(&self, transport: QpType, put: Put<'_>) {
        let more = OF_RELIABLE_SENDER
            .into_iter()
            .filter(|_| self.is_reliable_sender(transport));
        for (name, field) in OWN_NAMES.into_iter().chain(more) {
            put(name.into(), Value::Number(self.get(field).into()));
        }
    }
}

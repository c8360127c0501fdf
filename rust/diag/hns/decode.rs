// SPDX-License-Identifier: GPL-2.0

//! Turns a context into attributes, leaving out the fields that mean nothing for its object.

use super::{
    super::{
        value::{Put, Value},
        verbs::MrStatus,
        words::Word,
    },
    layout::{cqc, mpt, qpc, srqc, Indices, Table},
};

/// The context of a QP. hip08 fills only the first half.
pub type QpContext = [u8; 512];

/// The context of an MR, a CQ or an SRQ.
pub type SmallContext = [u8; 64];

/// The generation of the hardware.
#[derive(Clone, Copy)]
pub enum Chip {
    Hip08,
    Hip09,
}

/// The index that software last wrote to a queue's record doorbell, if it has one.
///
/// That is a word in host memory, which the hardware fetches only when it runs out of entries, so
/// the copy in the context lags. A process can write anything there.
pub type Doorbell = Option<u32>;

/// What a QP consists of, which its context does not tell.
#[derive(Clone, Copy)]
pub struct QpShape {
    pub connected: bool,
    pub send_ring: bool,
    pub receive_ring: bool,
    pub send_cq: bool,
    pub receive_cq: bool,
}

fn put_table(table: Table, context: &[u8], put: Put<'_>) {
    for &(name, bits) in table {
        put(name.into(), Value::Number(bits.of(context)));
    }
}

fn put_number(name: &'static str, number: Option<u64>, put: Put<'_>) {
    if let Some(number) = number {
        put(name.into(), Value::Number(number));
    }
}

impl Indices {
    /// The entries between two indices, or `None` if the ring cannot hold that many.
    fn between(&self, context: &[u8], consumer: u64, producer: u64) -> Option<u64> {
        let entries = self.producer.wrap(producer.wrapping_sub(consumer));
        (entries <= 1 << self.shift.of(context)).then_some(entries)
    }

    /// The entries in a work queue, which software fills.
    fn posted(&self, context: &[u8], doorbell: Doorbell) -> Option<u64> {
        let consumer = self.consumer.of(context);
        let producers = [Some(self.producer.of(context)), doorbell.map(u64::from)];
        let producers = producers.into_iter().flatten();
        producers
            .filter_map(|producer| self.between(context, consumer, producer))
            .max()
    }

    /// The entries in a completion queue, which software empties.
    fn unpolled(&self, context: &[u8], doorbell: Doorbell) -> Option<u64> {
        let producer = self.producer.of(context);
        let consumers = [Some(self.consumer.of(context)), doorbell.map(u64::from)];
        let consumers = consumers.into_iter().flatten();
        consumers
            .filter_map(|consumer| self.between(context, consumer, producer))
            .min()
    }
}

/// How far a QP has come since RESET.
#[derive(PartialEq, PartialOrd)]
enum Stage {
    Reset,
    Init,
    ReadyToReceive,
    ReadyToSend,
}

impl Stage {
    fn of(context: &QpContext) -> Self {
        match qpc::STATE.of(context) {
            qpc::STATE_RESET => Self::Reset,
            qpc::STATE_INIT => Self::Init,
            qpc::STATE_RTR => Self::ReadyToReceive,
            // INIT clears the context. RTR then sets the MTU, and RTS the send ring's page.
            qpc::STATE_ERR if qpc::MTU.of(context) == 0 => Self::Init,
            qpc::STATE_ERR if qpc::SQ_PAGE.of(context) == 0 => Self::ReadyToReceive,
            _ => Self::ReadyToSend,
        }
    }
}

/// Whether the hardware has stopped the QP, by itself or because it was told to.
pub fn has_stopped(context: &QpContext) -> bool {
    matches!(qpc::STATE.of(context), qpc::STATE_SQE | qpc::STATE_ERR)
        || qpc::ERROR_FLAGS.of(context) != 0
}

/// Puts the attributes of a QP.
pub fn qp(context: &QpContext, chip: Chip, shape: QpShape, rq: Doorbell, put: Put<'_>) {
    let stage = Stage::of(context);
    if stage == Stage::Reset {
        return;
    }
    if shape.send_ring {
        put_table(qpc::SEND_RING, context, put);
        put_number("sq_used", qpc::SQ.posted(context, None), put);
    }
    if shape.receive_ring {
        put_table(qpc::RECEIVE_RING, context, put);
        put_number("rq_used", qpc::RQ.posted(context, rq), put);
    }
    put_table(qpc::RESPONDER, context, put);
    put_table(qpc::COMMON, context, put);
    for (name, bits, present) in [
        ("tx_cqn", qpc::TX_CQN, shape.send_cq),
        ("rx_cqn", qpc::RX_CQN, shape.receive_cq),
        ("srqn", qpc::SRQN, qpc::SRQ_EN.of(context) == 1),
    ] {
        put_number(name, present.then(|| bits.of(context)), put);
    }

    let (source, timeout_bias) = match chip {
        Chip::Hip08 => (qpc::SOURCE_HIP08, qpc::ACK_TIMEOUT_BIAS_HIP08),
        Chip::Hip09 => (qpc::SOURCE_HIP09, 0),
    };
    if shape.connected && stage >= Stage::ReadyToReceive {
        put_table(qpc::PATH, context, put);
        put_table(source, context, put);
        if let Some(&gid) = context
            .get(qpc::DGID_OFFSET..)
            .and_then(<[u8]>::first_chunk)
        {
            put("dgid".into(), Value::Gid(gid));
        }
    }
    if shape.send_ring && stage >= Stage::ReadyToSend {
        put_table(qpc::REQUESTER, context, put);
    }
    if shape.connected && shape.send_ring && stage >= Stage::ReadyToSend {
        put_table(qpc::RETRIES, context, put);
        // The driver leaves the field at 0 when it is asked for more than hip08 can do.
        let timeout = qpc::ACK_TIMEOUT.of(context).checked_sub(timeout_bias);
        put_number("ack_timeout", timeout, put);
    }
}

/// Puts the retries that a QP was given. The module has them from the verb that set them.
#[cfg(not(MODULE))]
pub fn retry_limits(context: &QpContext, put: Put<'_>) {
    if Stage::of(context) >= Stage::ReadyToSend {
        put_table(qpc::RETRY_LIMITS, context, put);
    }
}

/// Puts the attributes of an MR. A kernel MR's `iova` may be a kernel address, and is left out.
pub fn mr(context: &SmallContext, user: bool, put: Put<'_>) {
    match mpt::STATE.of(context) {
        mpt::STATE_VALID => {
            put("status".into(), Value::Text(MrStatus::Valid.word()));
            put("lkey".into(), Value::Hex(mpt::LKEY.of(context)));
            if user {
                put("iova".into(), Value::Hex(mpt::IOVA.of(context)));
            }
            put("len".into(), Value::Count(mpt::LENGTH.of(context)));
            put("size".into(), Value::Count(mpt::PAGES.of(context)));
            put_table(mpt::RIGHTS, context, put);
            put("odp".into(), Value::Number(0));
        }
        // It gets its key, range and rights from the next work request that registers it.
        mpt::STATE_FREE => put("status".into(), Value::Text(MrStatus::Free.word())),
        _ => return put("status".into(), Value::Text(MrStatus::Invalid.word())),
    }
    put_table(mpt::COMMON, context, put);
}

/// Puts the attributes of a CQ.
pub fn cq(context: &SmallContext, doorbell: Doorbell, put: Put<'_>) {
    put_table(cqc::FIELDS, context, put);
    put_number("cq_used", cqc::RING.unpolled(context, doorbell), put);
}

/// Puts the attributes of an SRQ.
pub fn srq(context: &SmallContext, doorbell: Doorbell, put: Put<'_>) {
    put_table(srqc::FIELDS, context, put);
    put_number("srq_used", srqc::RING.posted(context, doorbell), put);
}

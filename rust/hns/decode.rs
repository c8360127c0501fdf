// SPDX-License-Identifier: GPL-2.0

//! Turns a context into attributes, leaving out the fields that mean nothing for its object.
//!
//! This and [`super::layout`] need nothing from the kernel, and are tested on the host too.

use core::ffi::CStr;

use super::layout::{cqc, mpt, qpc, srqc, Ring, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Number(u64),
    Count(u64),
    Hex(u64),
    Text(&'static CStr),
    Gid([u8; 16]),
}

/// Takes each attribute.
pub(crate) type Put<'a> = &'a mut dyn FnMut(&'static CStr, Value);

#[derive(Clone, Copy)]
pub(crate) enum Chip {
    Hip08,
    Hip09,
}

/// The index that software last wrote to a queue's record doorbell, if it has one.
///
/// That is a word in host memory, which the hardware fetches only when it runs out of entries, so
/// the copy in the context lags. A process can write anything there.
pub(crate) type Record = Option<u32>;

/// What a QP consists of, which its context does not tell.
#[derive(Clone, Copy)]
pub(crate) struct QpShape {
    pub(crate) connected: bool,
    pub(crate) send_ring: bool,
    pub(crate) receive_ring: bool,
    pub(crate) send_cq: bool,
    pub(crate) receive_cq: bool,
}

fn put_table(table: Table, context: &[u8], put: Put<'_>) {
    for &(name, bits) in table {
        put(name, Value::Number(bits.of(context)));
    }
}

fn put_number(name: &'static CStr, number: Option<u64>, put: Put<'_>) {
    if let Some(number) = number {
        put(name, Value::Number(number));
    }
}

impl Ring {
    /// The entries between two indices; `None` if the ring cannot hold that many.
    fn between(&self, context: &[u8], consumer: u64, producer: u64) -> Option<u64> {
        let entries = self.producer.wrap(producer.wrapping_sub(consumer));
        (entries <= 1 << self.shift.of(context)).then_some(entries)
    }

    /// The entries in a work queue, which software fills.
    fn posted(&self, context: &[u8], record: Record) -> Option<u64> {
        let consumer = self.consumer.of(context);
        let producers = [Some(self.producer.of(context)), record.map(u64::from)];
        let producers = producers.into_iter().flatten();
        producers
            .filter_map(|producer| self.between(context, consumer, producer))
            .max()
    }

    /// The entries in a completion queue, which software empties.
    fn unpolled(&self, context: &[u8], record: Record) -> Option<u64> {
        let producer = self.producer.of(context);
        let consumers = [Some(self.consumer.of(context)), record.map(u64::from)];
        let consumers = consumers.into_iter().flatten();
        consumers
            .filter_map(|consumer| self.between(context, consumer, producer))
            .min()
    }
}

/// How far a QP has come since RESET.
#[derive(PartialEq, PartialOrd)]
enum Progress {
    Reset,
    Init,
    ReadyToReceive,
    ReadyToSend,
}

impl Progress {
    fn of(context: &qpc::Context) -> Self {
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

pub(crate) fn qp(context: &qpc::Context, chip: Chip, shape: QpShape, rq: Record, put: Put<'_>) {
    let progress = Progress::of(context);
    if progress == Progress::Reset {
        return;
    }
    if shape.send_ring {
        put_table(qpc::SEND_RING, context, put);
        put_number(c"sq_used", qpc::SQ.posted(context, None), put);
    }
    if shape.receive_ring {
        put_table(qpc::RECEIVE_RING, context, put);
        put_number(c"rq_used", qpc::RQ.posted(context, rq), put);
    }
    put_table(qpc::RESPONDER, context, put);
    put_table(qpc::COMMON, context, put);
    for (name, bits, present) in [
        (c"tx_cqn", qpc::TX_CQN, shape.send_cq),
        (c"rx_cqn", qpc::RX_CQN, shape.receive_cq),
        (c"srqn", qpc::SRQN, qpc::SRQ_EN.of(context) == 1),
    ] {
        put_number(name, present.then(|| bits.of(context)), put);
    }

    let (source, timeout_bias) = match chip {
        Chip::Hip08 => (qpc::SOURCE_HIP08, qpc::ACK_TIMEOUT_BIAS_HIP08),
        Chip::Hip09 => (qpc::SOURCE_HIP09, 0),
    };
    if shape.connected && progress >= Progress::ReadyToReceive {
        put_table(qpc::PATH, context, put);
        put_table(source, context, put);
        if let Some(&gid) = context
            .get(qpc::DGID_OFFSET..)
            .and_then(<[u8]>::first_chunk)
        {
            put(c"dgid", Value::Gid(gid));
        }
    }
    if shape.connected && shape.send_ring && progress >= Progress::ReadyToSend {
        put_table(qpc::RETRIES, context, put);
        // The driver leaves the field at 0 when it is asked for more than hip08 can do.
        let timeout = qpc::ACK_TIMEOUT.of(context).checked_sub(timeout_bias);
        put_number(c"ack_timeout", timeout, put);
    }
}

/// A kernel MR's `iova` may be a kernel address.
pub(crate) fn mr(context: &mpt::Context, user: bool, put: Put<'_>) {
    match mpt::STATE.of(context) {
        mpt::STATE_VALID => {
            put(c"status", Value::Text(c"valid"));
            put(c"lkey", Value::Hex(mpt::LKEY.of(context)));
            if user {
                put(c"iova", Value::Hex(mpt::IOVA.of(context)));
            }
            put(c"len", Value::Count(mpt::LENGTH.of(context)));
            put(c"size", Value::Count(mpt::PAGES.of(context)));
            put_table(mpt::RIGHTS, context, put);
        }
        // It gets its key, range and rights from the next work request that registers it.
        mpt::STATE_FREE => put(c"status", Value::Text(c"free")),
        _ => return put(c"status", Value::Text(c"invalid")),
    }
    put_table(mpt::COMMON, context, put);
}

pub(crate) fn cq(context: &cqc::Context, record: Record, put: Put<'_>) {
    put_table(cqc::FIELDS, context, put);
    put_number(c"cq_used", cqc::RING.unpolled(context, record), put);
}

pub(crate) fn srq(context: &srqc::Context, record: Record, put: Put<'_>) {
    put_table(srqc::FIELDS, context, put);
    put_number(c"srq_used", srqc::RING.posted(context, record), put);
}

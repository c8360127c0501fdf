// SPDX-License-Identifier: GPL-2.0

//! Reads work requests from their rings. The segments are those of `linux/mlx5/qp.h`.

use crate::ifc::Layout;
use crate::keys::Span;
use crate::memory::Pages;
use crate::nic::Nic;
use crate::qp::Qp;
use crate::wire::Gid;

pub const NOP: u8 = 0x00;
pub const WRITE: u8 = 0x08;
pub const WRITE_IMM: u8 = 0x09;
pub const SEND: u8 = 0x0a;
pub const SEND_IMM: u8 = 0x0b;
pub const READ: u8 = 0x10;
pub const COMPARE_SWAP: u8 = 0x11;
pub const FETCH_ADD: u8 = 0x12;

const END_OF_LIST: u32 = 0x100;
const INLINE: u64 = 1 << 31;
const OWN_RQ: u32 = 0;
const SHARED_RQ: u32 = 1;

#[derive(Clone, Default)]
pub struct Request {
    /// The counter of its first block of 64 bytes.
    pub index: u16,
    pub opcode: u8,
    pub signaled: bool,
    pub solicited: bool,
    pub immediate: u32,
    pub destination: Option<Destination>,
    pub remote: Span,
    pub swap_or_add: u64,
    pub compare: u64,
    pub inline: Vec<u8>,
    pub spans: Vec<Span>,
}

/// Where a datagram goes.
#[derive(Clone, Copy)]
pub struct Destination {
    pub gid: Gid,
    pub qpn: u32,
    pub qkey: u32,
    pub source_index: u32,
}

impl Request {
    pub fn length(&self) -> usize {
        self.inline.len() + self.spans.iter().map(|span| span.length).sum::<usize>()
    }

    /// Whether the answer brings data.
    pub fn fetches(&self) -> bool {
        matches!(self.opcode, READ | COMPARE_SWAP | FETCH_ADD)
    }

    fn parse(index: u16, bytes: &[u8], is_datagram: bool) -> Option<Self> {
        let (control, mut rest) = bytes.split_at_checked(16)?;
        let mut take = |length| {
            let (segment, after) = rest.split_at_checked(length)?;
            rest = after;
            Some(segment)
        };
        let mut request = Self {
            index,
            opcode: control[3],
            signaled: control[11] & 8 != 0,
            solicited: control[11] & 2 != 0,
            immediate: control.be(12, 4) as u32,
            ..Self::default()
        };
        if is_datagram {
            let vector = take(48)?;
            request.destination = Some(Destination {
                gid: vector[32..].try_into().ok()?,
                qpn: vector.be(9, 3) as u32,
                qkey: vector.be(0, 4) as u32,
                source_index: (vector.be(28, 2) as u32 >> 4) & 0xff,
            });
        }
        if request.fetches() || matches!(request.opcode, WRITE | WRITE_IMM) {
            let remote = take(16)?;
            (request.remote.address, request.remote.key) =
                (remote.be(0, 8), remote.be(8, 4) as u32);
        }
        if matches!(request.opcode, COMPARE_SWAP | FETCH_ADD) {
            let operands = take(16)?;
            (request.swap_or_add, request.compare) = (operands.be(0, 8), operands.be(8, 8));
        }
        match rest.get(..4).map(|count| count.be(0, 4)) {
            Some(count @ INLINE..) => {
                request.inline = rest[4..].get(..(count - INLINE) as usize)?.to_vec()
            }
            _ => request.spans = spans(rest),
        }
        request.remote.length = request.length();
        Some(request)
    }
}

fn spans(segments: &[u8]) -> Vec<Span> {
    let spans = segments.chunks_exact(16).map(|segment| Span {
        length: segment.be(0, 4) as usize,
        key: segment.be(4, 4) as u32,
        address: segment.be(8, 8),
    });
    spans.take_while(|span| span.key != END_OF_LIST).collect()
}

pub struct Receive {
    pub index: u16,
    pub spans: Vec<Span>,
}

/// A shared receive queue, whose entries form a linked list.
pub struct Srq {
    pub context: Vec<u8>,
    pages: Pages,
    head: u16,
    taken: u16,
}

impl Srq {
    pub fn new(input: &[u8]) -> Self {
        let context = input.part(field!(create_rmp_in.ctx)).to_vec();
        let pages = Pages::of_queue(
            input.onward(field!(create_rmp_in.ctx.wq.pas)),
            context.get32(field!(rmpc.wq.log_wq_pg_sz)),
            context.get32(field!(rmpc.wq.page_offset)),
        );
        Self {
            context,
            pages,
            head: 0,
            taken: 0,
        }
    }
}

impl Qp {
    pub fn has_srq(&self) -> bool {
        self.get(field!(qpc.rq_type)) == SHARED_RQ
    }

    fn receive_stride(&self) -> u64 {
        16 << self.get(field!(qpc.log_rq_stride))
    }

    /// The receive ring comes first in the buffer, and the send ring after it.
    fn receive_ring_size(&self) -> u64 {
        match self.get(field!(qpc.rq_type)) {
            OWN_RQ => self.receive_stride() << self.get(field!(qpc.log_rq_size)),
            _ => 0,
        }
    }
}

impl Nic {
    pub fn posted_receives(&self, qp: &Qp) -> u16 {
        self.memory.doorbell(qp.context.get64(field!(qpc.dbr_addr))) as u16
    }

    pub fn next_request(&self, qp: &mut Qp) -> Option<Request> {
        let posted = self
            .memory
            .doorbell(qp.context.get64(field!(qpc.dbr_addr)) + 4) as u16;
        let index = qp.progress.blocks_fetched;
        if posted == index || qp.context.has(field!(qpc.no_sq)) {
            return None;
        }
        let block = |nth: u16| {
            let slot = u64::from(index.wrapping_add(nth)) % (1 << qp.get(field!(qpc.log_sq_size)));
            self.memory
                .read(qp.pages.address(qp.receive_ring_size() + slot * 64), 64)
        };
        let segments = u16::from(block(0)[7] & 0x3f).max(1);
        let blocks = segments.div_ceil(4).min(posted.wrapping_sub(index));
        let bytes: Vec<u8> = (0..blocks)
            .flat_map(block)
            .take(usize::from(segments) * 16)
            .collect();
        qp.progress.blocks_fetched = index.wrapping_add(blocks);
        let malformed = Request {
            index,
            opcode: u8::MAX,
            ..Request::default()
        };
        Some(Request::parse(index, &bytes, qp.is_datagram()).unwrap_or(malformed))
    }

    pub fn next_receive(&mut self, qp: &mut Qp) -> Option<Receive> {
        if qp.has_srq() {
            return self.next_shared_receive(qp.get(field!(qpc.srqn_rmpn_xrqn)));
        }
        let (index, stride) = (qp.progress.receives_taken, qp.receive_stride());
        qp.progress.receives_seen = self.posted_receives(qp);
        if qp.receive_ring_size() == 0 || qp.progress.receives_seen == index {
            return None;
        }
        qp.progress.receives_taken = index.wrapping_add(1);
        let address = qp
            .pages
            .address(u64::from(index) * stride % qp.receive_ring_size());
        Some(Receive {
            index,
            spans: spans(&self.memory.read(address, stride as usize)),
        })
    }

    fn next_shared_receive(&mut self, number: u32) -> Option<Receive> {
        let srq = self.firmware.srqs.get_mut(&number)?;
        if self
            .memory
            .doorbell(srq.context.get64(field!(rmpc.wq.dbr_addr))) as u16
            == srq.taken
        {
            return None;
        }
        let (index, stride) = (
            srq.head,
            1 << srq.context.get32(field!(rmpc.wq.log_wq_stride)),
        );
        let entry = self.memory.read(
            srq.pages.address(u64::from(index) * stride),
            stride as usize,
        );
        (srq.head, srq.taken) = (entry.be(2, 2) as u16, srq.taken.wrapping_add(1));
        Some(Receive {
            index,
            spans: spans(&entry[16..]),
        })
    }
}

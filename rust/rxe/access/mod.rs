// SPDX-License-Identifier: GPL-2.0

//! Every pointer of rxe's that we follow, and every call from it. The backend's only `unsafe`.
//!
//! `ib` passes this backend only objects of devices that are rxe's and have our layout.

use kernel::{container_of, page::PAGE_SIZE, prelude::*};

use super::{
    model::{
        ring::Ring,
        wire::{Opcode, Packet, Psn, Target},
    },
    port::LEDGERS,
};
use crate::bindings::*;
use crate::ib::{self, part, read, Live, Rcu};

mod cq_events;
mod probes;

pub(super) use cq_events::DivertedEvents;
pub(super) use probes::probes;

pub(super) type Device<'a> = Live<'a, rxe_dev>;
pub(super) type Qp<'a> = Live<'a, rxe_qp>;
pub(super) type Cq<'a> = Live<'a, rxe_cq>;
pub(super) type Srq<'a> = Live<'a, rxe_srq>;
pub(super) type Mr<'a> = Live<'a, rxe_mr>;
pub(super) type Pd<'a> = Live<'a, rxe_pd>;

macro_rules! embedded {
    ($($core:ident in $driver:ident.$field:ident,)+) => {$(
        impl<'a> From<Live<'a, $core>> for Live<'a, $driver> {
            fn from(object: Live<'a, $core>) -> Self {
                // SAFETY: On an rxe device, the core's object lies in rxe's.
                unsafe { Live::new(container_of!(object.as_ptr(), $driver, $field)) }
            }
        }
    )+};
}

embedded! {
    ib_device in rxe_dev.ib_dev,
    ib_qp in rxe_qp.ibqp,
    ib_cq in rxe_cq.ibcq,
    ib_srq in rxe_srq.ibsrq,
    ib_mr in rxe_mr.ibmr,
    ib_pd in rxe_pd.ibpd,
}

fn kib(queue: Live<'_, rxe_queue>) -> u64 {
    (read!(queue, buf_size).div_ceil(PAGE_SIZE) * (PAGE_SIZE / 1024)) as u64
}

/// A ring whose buffer the application may have mapped, and filled with anything.
///
/// # Invariants
///
/// The queue is not resized during `'a`, so its buffer stays, and its geometry describes it.
#[derive(Clone, Copy)]
pub(super) struct Queue<'a>(Live<'a, rxe_queue>);

impl<'a> Queue<'a> {
    fn buffer(self) -> Live<'a, rxe_queue_buf> {
        // SAFETY: By the type invariant.
        unsafe { Live::new(read!(self.0, buf)) }
    }

    pub(super) fn kib(self) -> u64 {
        kib(self.0)
    }

    /// rxe's own index comes from its private copy, which the application cannot write.
    pub(super) fn ring(self) -> Ring {
        let (own, buffer) = (read!(self.0, index), self.buffer());
        let (producer, consumer) = match read!(self.0, type_) {
            QUEUE_TYPE_TO_CLIENT => (own, read!(buffer, consumer_index)),
            _ => (read!(buffer, producer_index), own),
        };
        Ring::new(producer, consumer, read!(self.0, index_mask), self.kib())
    }
}

/// The scatter list of a work request.
///
/// # Invariants
///
/// `capacity` entries follow `dma`, in the same allocation.
#[derive(Clone, Copy)]
pub(super) struct ScatterList<'a> {
    dma: Live<'a, rxe_dma_info>,
    capacity: u32,
}

impl<'a> ScatterList<'a> {
    /// `None` if it claims more entries than it has room for.
    pub(super) fn entries(self) -> Option<impl Iterator<Item = Target> + 'a> {
        let count = read!(self.dma, num_sge);
        let first: *const rxe_sge = self.dma.as_ptr().wrapping_add(1).cast();
        let entries = (0..count as usize).map(move |index| {
            // SAFETY: The iterator is returned only if `count` is within the capacity.
            let entry = unsafe { Live::new(first.add(index)) }.get();
            Target {
                key: entry.lkey,
                address: entry.addr,
                len: entry.length,
            }
        });
        (count <= self.capacity).then_some(entries)
    }
}

// The entries are a flexible array, the last member of a work request's last member.
static_assert!(core::mem::offset_of!(rxe_dma_info, __bindgen_anon_1) == size_of::<rxe_dma_info>());

impl<'a> Qp<'a> {
    pub(super) fn core(self) -> ib::Qp<'a> {
        part!(self, ibqp)
    }

    pub(super) fn send_queue(self) -> Queue<'a> {
        // SAFETY: Every QP has one from creation to destruction, and it is never resized.
        Queue(unsafe { Live::new(read!(self, sq.queue)) })
    }

    pub(super) fn receive_queue(self) -> Option<Queue<'a>> {
        // SAFETY: As for the send queue, but null with an SRQ.
        unsafe { Live::nullable(read!(self, rq.queue)) }.map(Queue)
    }

    /// The send CQ and the receive CQ.
    pub(super) fn cqs(self) -> [Cq<'a>; 2] {
        // SAFETY: Every QP has both, and holds a reference on them.
        [read!(self, scq), read!(self, rcq)].map(|cq| unsafe { Live::new(cq) })
    }

    pub(super) fn srq(self) -> Option<Srq<'a>> {
        // SAFETY: A QP holds a reference on its SRQ.
        unsafe { Live::nullable(read!(self, srq)) }
    }

    /// The slot of the send ring at any index, and its scatter list.
    pub(super) fn send_slot(self, index: u32) -> (Live<'a, rxe_send_wqe>, ScatterList<'a>) {
        let queue = self.send_queue();
        let slot = (index & read!(queue.0, index_mask)) as usize;
        let offset = slot << read!(queue.0, log2_elem_size);
        let data = part!(queue.buffer(), data).as_ptr();
        // SAFETY: The geometry is the kernel's own, so the slot is in the buffer. It has room for
        // a work request, whose fields are all plain integers, and `max_sge` entries.
        let request: Live<'a, rxe_send_wqe> = unsafe { Live::new(data.byte_add(offset).cast()) };
        let capacity = read!(self, sq.max_sge).unsigned_abs();
        (
            request,
            ScatterList {
                dma: part!(request, dma),
                capacity,
            },
        )
    }

    /// The scatter list of the responder's private copy of its latest receive.
    pub(super) fn receive_buffers(self) -> ScatterList<'a> {
        // INVARIANT: The copy is followed by that many entries.
        ScatterList {
            dma: part!(self, resp.srq_wqe.wqe.dma),
            capacity: RXE_MAX_SGE as u32,
        }
    }
}

impl<'a> Cq<'a> {
    fn queue(self) -> Live<'a, rxe_queue> {
        // SAFETY: A resize changes what is in the structure, which itself stays.
        unsafe { Live::new(read!(self, queue)) }
    }

    pub(super) fn kib(self) -> u64 {
        kib(self.queue())
    }

    pub(super) fn ring(self) -> Ring {
        // SAFETY: rxe initialises the lock with the CQ.
        // INVARIANT: A resize takes it to swap buffers.
        unsafe { part!(self, cq_lock).with_irqsave(|| Queue(self.queue()).ring()) }
    }

    /// Without a lock, for a CQ of the kernel's.
    pub(super) fn kernel_ring(self) -> Option<Ring> {
        // INVARIANT: Only user CQs can be resized.
        (!read!(self, is_user)).then(|| Queue(self.queue()).ring())
    }
}

impl Srq<'_> {
    pub(super) fn ring(self) -> Ring {
        // SAFETY: rxe initialises the lock and the queue with the SRQ.
        // INVARIANT: A resize takes the lock to swap buffers.
        unsafe {
            part!(self, rq.consumer_lock)
                .with_irqsave(|| Queue(Live::new(read!(self, rq.queue))).ring())
        }
    }
}

/// What an rkey or lkey can lead to.
pub(super) enum Keyed<'a> {
    Mr(Mr<'a>),
    Window(Live<'a, rxe_mw>),
}

impl Device<'_> {
    /// Looks at the object with a key's index. For task context; `look` must not sleep.
    pub(super) fn with_keyed<R>(
        self,
        key: u32,
        look: impl FnOnce(Keyed<'_>) -> Option<R>,
    ) -> Option<R> {
        use kernel::bindings::{xa_load, xa_lock, xa_unlock};

        let index = (key >> 8) as usize;
        let is_window = (RXE_MIN_MW_INDEX..=RXE_MAX_MW_INDEX).contains(&index);
        let pool = if is_window {
            part!(self, mw_pool)
        } else {
            part!(self, mr_pool)
        };
        let table = part!(pool, xa).as_ptr().cast();
        // SAFETY: An entry is the pool element of a finished object of the pool's type. rxe takes
        // this lock, only ever in task context, to remove it before the object is freed.
        unsafe {
            xa_lock(table);
            let element: Option<Live<'_, rxe_pool_elem>> =
                Live::nullable(xa_load(table, index).cast());
            let found =
                element
                    .map(|element| read!(element, obj))
                    .and_then(|object| match is_window {
                        true => look(Keyed::Window(Live::new(object.cast()))),
                        false => look(Keyed::Mr(Live::new(object.cast()))),
                    });
            xa_unlock(table);
            found
        }
    }
}

/// rxe's description of a packet. It is read piece by piece, and only when needed.
///
/// # Invariants
///
/// The packet is linear and finished, and no one writes or frees it or its description during `'a`.
#[derive(Clone, Copy)]
pub(super) struct PacketInfo<'a>(&'a rxe_pkt_info);

impl<'a> PacketInfo<'a> {
    /// # Safety
    ///
    /// `skb` must be a packet that `rxe_rcv` has accepted, and must not be freed during `'a`.
    unsafe fn of_received(skb: *const sk_buff) -> Self {
        // SAFETY: `rxe_rcv` leaves the description in `cb`, and no one writes a received packet.
        Self(unsafe { &*(&raw const (*skb).cb).cast() })
    }

    pub(super) fn opcode(self) -> Opcode {
        Opcode(self.0.opcode)
    }

    pub(super) fn psn(self) -> Psn {
        Psn::new(self.0.psn)
    }

    pub(super) fn packet(self) -> Packet<'a> {
        let len = Packet::without_checksum(self.0.paylen.into());
        Packet {
            opcode: self.opcode(),
            psn: self.psn(),
            // SAFETY: By the type invariant, `paylen` bytes lie at `hdr`.
            bytes: unsafe { core::slice::from_raw_parts(self.0.hdr, len) },
        }
    }
}

/// The half of a QP that this CPU is running.
#[derive(Clone, Copy)]
pub(super) enum Task<'a> {
    Requester(Qp<'a>),
    Responder(Responder<'a>),
}

/// # Invariants
///
/// We are called from the QP's `recv_task`, which does not go on during `'a`.
#[derive(Clone, Copy)]
pub(super) struct Responder<'a>(Qp<'a>);

impl<'a> Responder<'a> {
    pub(super) fn qp(self) -> Qp<'a> {
        self.0
    }

    /// The request that it is working on.
    pub(super) fn request(self) -> Option<Packet<'a>> {
        // SAFETY: Others only append to the list; only this task removes and frees its head.
        unsafe {
            let skb = rdma_dfx_skb_peek(part!(self.0, req_pkts).as_ptr());
            (!skb.is_null()).then(|| PacketInfo::of_received(skb).packet())
        }
    }
}

impl<'a> Task<'a> {
    /// `None` outside the work item of a QP with a ledger.
    pub(super) fn current(rcu: Rcu<'a>) -> Option<Self> {
        // SAFETY: It can be called anywhere.
        let work = unsafe { current_work() }.addr();
        let owner = |offset| {
            let address = work.wrapping_sub(offset);
            LEDGERS.get(address, rcu)?;
            // SAFETY: A QP has a ledger at this address, so the work item is its own. rxe waits
            // for it before it frees the QP, and it cannot end within our critical section.
            Some(unsafe { Live::new(address as *const rxe_qp) })
        };
        let requester = owner(core::mem::offset_of!(rxe_qp, send_task.work)).map(Self::Requester);
        requester.or_else(|| {
            owner(core::mem::offset_of!(rxe_qp, recv_task.work))
                .map(|qp| Self::Responder(Responder(qp)))
        })
    }

    pub(super) fn qp(self) -> Qp<'a> {
        let (Self::Requester(qp) | Self::Responder(Responder(qp))) = self;
        qp
    }
}

// SPDX-License-Identifier: GPL-2.0

//! rxe's rings and the work requests in them. An application may have written anything there.

use core::mem::offset_of;

use kernel::{page::PAGE_SIZE, prelude::*};

use crate::base::live::{part, read, Live};
use crate::diag::{
    ring::Ring,
    verbs::{Status, WorkRequest, WrOpcode},
    wire::Target,
    words::Word,
};
use crate::sys::{self, rxe_dma_info, rxe_queue, rxe_send_wqe, rxe_sge};

/// The KiB in a queue's buffer. This needs no lock, even for a queue that can be resized.
pub(super) fn kib(queue: Live<'_, rxe_queue>) -> u64 {
    (read!(queue, buf_size).div_ceil(PAGE_SIZE) * (PAGE_SIZE / 1024)) as u64
}

/// A `struct rxe_queue`.
///
/// # Invariants
///
/// The queue is neither resized nor freed during `'a`, so its geometry describes its buffer.
#[derive(Clone, Copy)]
pub(crate) struct Queue<'a>(Live<'a, rxe_queue>);

impl<'a> Queue<'a> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(super) unsafe fn from_raw(raw: *const rxe_queue) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) })
    }

    fn buffer(self) -> Live<'a, sys::rxe_queue_buf> {
        // SAFETY: By the type invariant.
        unsafe { Live::new(read!(self.0, buf)) }
    }

    /// The KiB in its buffer.
    pub(crate) fn kib(self) -> u64 {
        kib(self.0)
    }

    /// Its indices. rxe's own comes from its private copy, which the application cannot write.
    pub(crate) fn ring(self) -> Ring {
        let (own, buffer) = (read!(self.0, index), self.buffer());
        let (producer, consumer) = match read!(self.0, type_) {
            sys::QUEUE_TYPE_TO_CLIENT => (own, read!(buffer, consumer_index)),
            _ => (read!(buffer, producer_index), own),
        };
        Ring::new(producer, consumer, read!(self.0, index_mask), self.kib())
    }

    /// The slot at any index.
    ///
    /// # Safety
    ///
    /// This must be a send queue whose slots have room for `max_sge` scatter entries.
    pub(super) unsafe fn send_slot(self, index: u32, max_sge: u32) -> SendSlot<'a> {
        let slot = (index & read!(self.0, index_mask)) as usize;
        let offset = slot << read!(self.0, log2_elem_size);
        let data = part!(self.buffer(), data).as_ptr();
        // SAFETY: The geometry is the kernel's own, so the slot is in the buffer. A work request
        // has only integers, so any bytes are one.
        let request: Live<'a, rxe_send_wqe> = unsafe { Live::new(data.byte_add(offset).cast()) };
        // SAFETY: By the contract.
        let buffers = unsafe { ScatterList::new(part!(request, dma), max_sge) };
        SendSlot { request, buffers }
    }
}

/// A slot of a send ring.
#[derive(Clone, Copy)]
pub(crate) struct SendSlot<'a> {
    request: Live<'a, rxe_send_wqe>,
    pub(crate) buffers: ScatterList<'a>,
}

impl<'a> SendSlot<'a> {
    /// The work request in it, for `read!`.
    pub(crate) fn fields(self) -> Live<'a, rxe_send_wqe> {
        self.request
    }

    /// The request as its owner posted it, unless its opcode is none that a send queue takes.
    pub(crate) fn request(self) -> Option<WorkRequest> {
        let opcode = WrOpcode::from_number(read!(self, wr.opcode));
        Some(WorkRequest {
            opcode: opcode.filter(|&opcode| opcode != WrOpcode::Receive)?,
            len: self.buffers.len(),
            id: Some(read!(self, wr.wr_id)),
        })
    }

    /// The status that the request is to complete with.
    pub(crate) fn status(self) -> Status {
        Status(read!(self, status))
    }

    /// Whether the request has this `enum ib_send_flags`.
    pub(crate) fn has_flag(self, flag: sys::ib_send_flags) -> bool {
        read!(self, wr.send_flags) & flag as u32 != 0
    }
}

/// The scatter list of a work request.
///
/// # Invariants
///
/// `capacity` entries follow `dma`, in the same allocation.
#[derive(Clone, Copy)]
pub(crate) struct ScatterList<'a> {
    dma: Live<'a, rxe_dma_info>,
    capacity: u32,
}

// The entries are a flexible array, the last member of a work request's last member.
static_assert!(offset_of!(rxe_dma_info, __bindgen_anon_1) == size_of::<rxe_dma_info>());

impl<'a> ScatterList<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type's invariants.
    pub(super) unsafe fn new(dma: Live<'a, rxe_dma_info>, capacity: u32) -> Self {
        Self { dma, capacity }
    }

    /// The bytes in all of its entries.
    pub(crate) fn len(self) -> u32 {
        read!(self.dma, length)
    }

    /// The bytes that rxe has yet to copy.
    pub(crate) fn room(self) -> u32 {
        read!(self.dma, resid)
    }

    /// The entry that rxe is copying from or to, which is where it stops if it fails.
    pub(crate) fn current(self) -> Option<Target> {
        let (index, count) = (read!(self.dma, cur_sge), read!(self.dma, num_sge));
        if index >= count || count > self.capacity {
            return None;
        }
        let first: *const rxe_sge = self.dma.as_ptr().wrapping_add(1).cast();
        // SAFETY: The index is within the capacity.
        let entry = unsafe { Live::new(first.add(index as usize)) };
        let target = Target {
            key: read!(entry, lkey),
            address: read!(entry, addr),
            len: read!(entry, length),
        };
        // rxe never looks at the key of an empty entry.
        (target.len > 0).then_some(target)
    }
}

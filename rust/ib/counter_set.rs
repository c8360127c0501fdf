// SPDX-License-Identifier: GPL-2.0

//! Counter sets, for `rdma stat qp`.
//!
//! A set is a list of QPs and costs the packet path nothing: its values are worked out when read.
//!
//! The core reads `qp->counter` with no lock and no reference, and then sleeps on that set's mutex.
//! So a set could be freed beneath the loser of two unbinds, or beneath the bind that is still
//! creating it. Either holds the QP's restrack entry, which is how the ops here see it coming.

use core::ptr;

use kernel::{
    error::from_result,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

use super::{
    attachment::{wait_out, Call},
    read,
    stats::Tally,
    Backend, Device, Live, Qp, SetCounts,
};
use crate::bindings::{ib_device_ops, ib_qp, rdma_counter, rdma_hw_stats};

/// A set's entry must fit one netlink message, or `rdma stat qp show` would never end.
const MAX_QPS: usize = 200;

/// What the core allocates for a set.
#[repr(C)]
struct CounterSet {
    core: rdma_counter,
    /// Guarded by `core.lock`, which the core holds around the ops that use it.
    members: Members,
}

#[derive(Default)]
struct Members {
    /// The core unbinds a QP before it destroys it, so these are alive.
    qps: KVec<*mut ib_qp>,
    /// Added to the members' own counts, modulo 2^64. It takes away what they had when they
    /// came, and keeps what they had when they left.
    offset: SetCounts,
    /// A QP left while a second request held it, which may still have the set's address.
    contended: bool,
}

fn combine(sum: &mut SetCounts, counts: SetCounts, operation: fn(u64, u64) -> u64) {
    for (sum, count) in sum.iter_mut().zip(counts) {
        *sum = operation(*sum, count);
    }
}

impl Members {
    /// # Safety
    ///
    /// `set` must be initialised by [`counter_init`], and locked or otherwise unshared for `'a`.
    unsafe fn of<'a>(set: *mut rdma_counter) -> &'a mut Self {
        // SAFETY: `size_rdma_counter` makes each `rdma_counter` the start of a `CounterSet`.
        unsafe { &mut (*set.cast::<CounterSet>()).members }
    }

    fn totals(&self, backend: &dyn Backend) -> SetCounts {
        let mut totals = self.offset;
        for &qp in &self.qps {
            // SAFETY: A member is alive.
            let counts = backend.qp_counts(unsafe { Qp::new(qp) });
            combine(&mut totals, counts.unwrap_or_default(), u64::wrapping_add);
        }
        totals
    }
}

/// Changes the QP's set from `old` to `new`, unless it was in another.
///
/// nldev tests and follows this pointer under the lock of the QP table alone.
fn replace_set(qp: Qp<'_>, old: *mut rdma_counter, new: *mut rdma_counter) -> Result {
    let table = qp.device().listed::<ib_qp>();
    // SAFETY: The table lives as long as the device, and `counter` is the driver's to write.
    unsafe {
        kernel::bindings::xa_lock(table);
        let unchanged = read!(qp, counter) == old;
        if unchanged {
            (&raw mut (*qp.as_ptr()).counter).write_volatile(new);
        }
        kernel::bindings::xa_unlock(table);
        unchanged.then_some(()).ok_or(EINVAL)
    }
}

/// How many netlink requests and walks of ours hold the QP. None do once it is being destroyed.
fn holders(qp: Qp<'_>) -> i32 {
    // One reference is the table's.
    read!(qp, res.kref.refcount.refs.counter).max(1) - 1
}

/// The owner of the set's mutex, with flags in the low bits. 0 if it has no owner and no waiter.
fn lock_word(set: Live<'_, rdma_counter>) -> usize {
    read!(set, lock.owner.counter) as usize
}

fn is_locked_by_us(set: Live<'_, rdma_counter>) -> bool {
    const MUTEX_FLAGS: usize = 7;
    lock_word(set) & !MUTEX_FLAGS == current!().as_ptr().addr()
}

pub(super) fn hook(ops: &mut ib_device_ops) {
    ops.size_rdma_counter = size_of::<CounterSet>();
    ops.counter_init = Some(counter_init);
    ops.counter_alloc_stats = Some(counter_alloc_stats);
    ops.counter_bind_qp = Some(counter_bind_qp);
    ops.counter_unbind_qp = Some(counter_unbind_qp);
    ops.counter_update_stats = Some(counter_update_stats);
    ops.counter_dealloc = Some(counter_dealloc);
}

/// # Safety
///
/// `set` must be one that the core has passed to an op that is still running.
unsafe fn enter<'a>(set: *mut rdma_counter) -> Call<'a> {
    // SAFETY: The core sets a set's device first of all, and holds it.
    Call::enter(unsafe { Device::new((*set).device) })
}

/// Acquires nothing, because if the first bind fails the core frees the set without telling us.
///
/// # Safety
///
/// Only for the core to call, as the op of this name. The same goes for the ops below.
unsafe extern "C" fn counter_init(set: *mut rdma_counter) {
    static NEXT_ID: Atomic<u32> = Atomic::new(1);
    // SAFETY: The core has just allocated `size_rdma_counter` bytes, and shown them to no one.
    unsafe {
        (*set).id = NEXT_ID.fetch_add(1, Relaxed);
        (&raw mut (*set.cast::<CounterSet>()).members).write(Members::default());
    }
}

/// # Safety
///
/// See [`counter_init`].
unsafe extern "C" fn counter_alloc_stats(set: *mut rdma_counter) -> *mut rdma_hw_stats {
    // SAFETY: The core passed it.
    let call = unsafe { enter(set) };
    call.table()
        .map_or(ptr::null_mut(), |table| table.alloc(table.set_counters()))
}

/// # Safety
///
/// See [`counter_init`].
unsafe extern "C" fn counter_bind_qp(set: *mut rdma_counter, raw: *mut ib_qp, _port: u32) -> c_int {
    // SAFETY: The core holds the set's lock, and the QP.
    let (call, members, qp) = unsafe { (enter(set), Members::of(set), Qp::new(raw)) };
    from_result(|| {
        if members.qps.len() >= MAX_QPS {
            call.count(Tally::BindRefused);
            return Err(ENOSPC);
        }
        let backend = call.backend().ok_or(ENODEV)?;
        backend.qp_added(qp);
        let counts = backend.qp_counts(qp).ok_or(ENOMEM)?;
        members.qps.push(raw, GFP_KERNEL)?;
        if let Err(error) = replace_set(qp, ptr::null_mut(), set) {
            members.qps.pop();
            if members.qps.is_empty() {
                members.qps = KVec::new();
            }
            return Err(error);
        }
        combine(&mut members.offset, counts, u64::wrapping_sub);
        Ok(0)
    })
}

/// # Safety
///
/// See [`counter_init`].
unsafe extern "C" fn counter_unbind_qp(raw: *mut ib_qp, _port: u32) -> c_int {
    // SAFETY: The core holds the QP.
    let qp = unsafe { Qp::new(raw) };
    let call = Call::enter(qp.device());
    // SAFETY: If the QP leaves this set meanwhile, `counter_dealloc` waits for us.
    let set = unsafe { Live::nullable(read!(qp, counter)) };
    from_result(|| {
        // After another unbind the QP has no set, or not the one that the core has locked.
        let set = set.filter(|&set| is_locked_by_us(set)).ok_or(EINVAL)?;
        // The first bind lists the set only after it has let go of the lock.
        if holders(qp) > 0 && !read!(set, res.valid) {
            return Err(EBUSY);
        }
        replace_set(qp, set.as_ptr(), ptr::null_mut())?;
        // SAFETY: We hold the set's lock.
        let members = unsafe { Members::of(set.as_ptr()) };
        members.contended |= holders(qp) > 1;
        members.qps.retain(|member| *member != raw);
        let counts = call.backend().and_then(|backend| backend.qp_counts(qp));
        combine(
            &mut members.offset,
            counts.unwrap_or_default(),
            u64::wrapping_add,
        );
        Ok(0)
    })
}

/// # Safety
///
/// See [`counter_init`].
unsafe extern "C" fn counter_update_stats(set: *mut rdma_counter) -> c_int {
    // SAFETY: The core holds the set's lock.
    let (call, members) = unsafe { (enter(set), Members::of(set)) };
    let (Some(table), Some(backend)) = (call.table(), call.backend()) else {
        return ENODEV.to_errno();
    };
    // SAFETY: `stats` is from `counter_alloc_stats`, and only this op writes it.
    let values = unsafe { table.values((*set).stats) };
    let slots = values.iter().skip(table.set_counters().start);
    for (slot, total) in slots.zip(members.totals(backend)) {
        slot.set(total);
    }
    0
}

/// # Safety
///
/// See [`counter_init`].
unsafe extern "C" fn counter_dealloc(set: *mut rdma_counter) -> c_int {
    // SAFETY: The set has no QP and is no longer listed, so an unbind that is late leaves its
    // members alone. The core frees it next.
    let (set, members) = unsafe { (Live::new(set), core::mem::take(Members::of(set))) };
    if members.contended {
        wait_out(|| lock_word(set) != 0);
    }
    0
}

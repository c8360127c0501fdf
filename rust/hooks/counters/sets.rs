// SPDX-License-Identifier: GPL-2.0

//! Counter sets, for `rdma stat qp`.
//!
//! A set is a list of QPs and costs the packet path nothing: its values are worked out when read.
//!
//! The core has a race that a driver must cover. It reads `qp->counter` with no lock and no
//! reference, and then sleeps on that set's mutex. If another request unbinds the QP meanwhile, the
//! set is freed while the first still waits for it, or while its first bind is still listing it.
//! Each such request holds a reference on the QP's restrack entry, so the ops here count those
//! references to tell that one is under way.

use core::ptr;

use kernel::{
    error::from_result,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

use crate::base::{
    live::{part, read, Live},
    rcu::Rcu,
};
use crate::diag::counts::QpCounts;
use crate::hooks::call::Call;
use crate::ib::{
    device::Brand,
    qp::{Qp, Qps},
};
use crate::probe::in_module::wait_out;
use crate::sys::{ib_device_ops, ib_qp, rdma_counter, rdma_hw_stats};
use crate::tables::{attachment::Attachment, observer::Observer, qps::Watch};

/// A set's entry must fit one netlink message, or `rdma stat qp show` would never end.
const MAX_QPS: usize = 200;

/// What the core allocates for a set.
#[repr(C)]
struct CounterSet {
    core: rdma_counter,
    /// It is guarded by `core.lock`, which the core holds around the ops that use it.
    members: Members,
}

#[derive(Default)]
struct Members {
    /// The core unbinds a QP before it destroys it, so these are alive.
    qps: KVec<*mut ib_qp>,
    /// A set counts only what happens while a QP is bound. So a QP's counts are subtracted from
    /// this as it joins and added as it leaves, and a read adds the members' present counts.
    offset: QpCounts,
    /// A QP left while a second request held it, which may still have the set's address.
    contended: bool,
}

/// A QP's counts, unless it is unwatched.
fn counts_of<O: Observer>(attachment: &Attachment<O>, qp: Qp<'_, O::Driver>) -> Option<QpCounts> {
    Rcu::read(|rcu| attachment.qps.get(qp, rcu).map(Watch::counts))
}

impl Members {
    /// # Safety
    ///
    /// `set` must be initialised by [`counter_init`], and locked or otherwise unshared for `'a`.
    unsafe fn of<'a>(set: *mut rdma_counter) -> &'a mut Self {
        // SAFETY: `size_rdma_counter` makes each `rdma_counter` the start of a `CounterSet`.
        unsafe { &mut (*set.cast::<CounterSet>()).members }
    }

    /// # Safety
    ///
    /// The set must be on the attachment's device.
    unsafe fn sums<O: Observer>(&self, attachment: &Attachment<O>) -> QpCounts {
        let mut sums = self.offset;
        for &qp in &self.qps {
            // SAFETY: A member is alive, and on the set's device.
            sums.add(&counts_of(attachment, unsafe { Qp::from_raw(qp) }).unwrap_or_default());
        }
        sums
    }
}

/// Changes the QP's set from `old` to `new`, unless it was in another.
///
/// nldev tests and follows this pointer under the lock of the QP table alone.
///
/// # Safety
///
/// `new` must be null, or a set that stays until the QP has left it.
unsafe fn replace_set<D: Brand>(
    qp: Qp<'_, D>,
    old: *mut rdma_counter,
    new: *mut rdma_counter,
) -> Result {
    let (list, slot) = (qp.device().list::<Qps>(), part!(core_of(qp), counter));
    // SAFETY: The list lives as long as the device, and `counter` is the driver's to write.
    unsafe {
        kernel::bindings::xa_lock(list);
        let unchanged = slot.get() == old;
        if unchanged {
            slot.as_ptr().write_volatile(new);
        }
        kernel::bindings::xa_unlock(list);
        unchanged.then_some(()).ok_or(EINVAL)
    }
}

fn core_of<D: Brand>(qp: Qp<'_, D>) -> Live<'_, ib_qp> {
    // SAFETY: The QP stays for that lifetime.
    unsafe { Live::new(qp.as_ptr()) }
}

/// How many netlink requests and walks of ours hold the QP. None do once it is being destroyed.
fn holders<D: Brand>(qp: Qp<'_, D>) -> i32 {
    // One reference is the list's.
    read!(core_of(qp), res.kref.refcount.refs.counter).max(1) - 1
}

/// The owner of the set's mutex, with flags in the low bits. It is 0 with no owner and no waiter.
fn lock_word(set: Live<'_, rdma_counter>) -> usize {
    read!(set, lock.owner.counter) as usize
}

fn is_locked_by_us(set: Live<'_, rdma_counter>) -> bool {
    const MUTEX_FLAGS: usize = 7;
    lock_word(set) & !MUTEX_FLAGS == current!().as_ptr().addr()
}

/// Hooks the ops of counter sets.
pub(crate) fn hook<O: Observer>(ops: &mut ib_device_ops) {
    ops.size_rdma_counter = size_of::<CounterSet>();
    ops.counter_init = Some(counter_init);
    ops.counter_alloc_stats = Some(counter_alloc_stats::<O>);
    ops.counter_bind_qp = Some(counter_bind_qp::<O>);
    ops.counter_unbind_qp = Some(counter_unbind_qp::<O>);
    ops.counter_update_stats = Some(counter_update_stats::<O>);
    ops.counter_dealloc = Some(counter_dealloc);
}

/// It must allocate nothing: if the first bind fails, the core frees the set and calls no op.
///
/// # Safety
///
/// Only the core may call it, as the op of this name. The same goes for the ops below.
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
/// As for [`counter_init`].
unsafe extern "C" fn counter_alloc_stats<O: Observer>(
    set: *mut rdma_counter,
) -> *mut rdma_hw_stats {
    // SAFETY: The core sets a set's device and port first of all, and holds the device.
    let (call, port) = unsafe { (Call::<O>::enter((*set).device), (*set).port) };
    match call.attachment().and_then(|it| it.counter_table(port)) {
        // SAFETY: An attachment with counters stays until the core is done with them.
        Some(table) => unsafe { table.alloc(table.set_range()) },
        None => ptr::null_mut(),
    }
}

/// # Safety
///
/// As for [`counter_init`].
unsafe extern "C" fn counter_bind_qp<O: Observer>(
    set: *mut rdma_counter,
    raw: *mut ib_qp,
    _port: u32,
) -> c_int {
    // SAFETY: The core holds the set's lock, and the QP.
    let (call, members, qp) = unsafe {
        (
            Call::<O>::enter((*set).device),
            Members::of(set),
            Qp::from_raw(raw),
        )
    };
    from_result(|| {
        let attachment = call.attachment().ok_or(ENODEV)?;
        if members.qps.len() >= MAX_QPS {
            attachment.observer.bind_refused();
            return Err(ENOSPC);
        }
        attachment.watch_qp(qp, None);
        let counts = counts_of(attachment, qp).ok_or(ENOMEM)?;
        members.qps.push(raw, GFP_KERNEL)?;
        // SAFETY: The core keeps a set while it has a QP.
        if let Err(error) = unsafe { replace_set(qp, ptr::null_mut(), set) } {
            members.qps.pop();
            if members.qps.is_empty() {
                members.qps = KVec::new();
            }
            return Err(error);
        }
        members.offset.subtract(&counts);
        Ok(0)
    })
}

/// # Safety
///
/// As for [`counter_init`].
unsafe extern "C" fn counter_unbind_qp<O: Observer>(raw: *mut ib_qp, _port: u32) -> c_int {
    // SAFETY: The core holds the QP and its device.
    let (call, qp) = unsafe { (Call::<O>::enter((*raw).device), Qp::from_raw(raw)) };
    // SAFETY: If the QP leaves this set meanwhile, `counter_dealloc` waits for us.
    let set = unsafe { Live::nullable(read!(core_of(qp), counter)) };
    from_result(|| {
        // After another unbind the QP has no set, or not the one that the core has locked.
        let set = set.filter(|&set| is_locked_by_us(set)).ok_or(EINVAL)?;
        // The bind that has made the set lists it only after it has let go of the lock. To unbind
        // before that would free the set beneath it.
        if holders(qp) > 0 && !read!(set, res.valid) {
            return Err(EBUSY);
        }
        // SAFETY: The QP gets no other set.
        unsafe { replace_set(qp, set.as_ptr(), ptr::null_mut()) }?;
        // SAFETY: We hold the set's lock.
        let members = unsafe { Members::of(set.as_ptr()) };
        members.contended |= holders(qp) > 1;
        members.qps.retain(|member| *member != raw);
        let counts = call.attachment().and_then(|it| counts_of(it, qp));
        members.offset.add(&counts.unwrap_or_default());
        Ok(0)
    })
}

/// # Safety
///
/// As for [`counter_init`].
unsafe extern "C" fn counter_update_stats<O: Observer>(set: *mut rdma_counter) -> c_int {
    // SAFETY: The core holds the set's device and its lock.
    let (call, port, members) = unsafe {
        (
            Call::<O>::enter((*set).device),
            (*set).port,
            Members::of(set),
        )
    };
    from_result(|| {
        let attachment = call.attachment().ok_or(ENODEV)?;
        let table = attachment.counter_table(port).ok_or(ENODEV)?;
        // SAFETY: The set is on this device, and `counter_alloc_stats` made its `stats`.
        unsafe {
            let sums = members.sums(attachment);
            table.store((*set).stats, table.set_range(), |report| {
                attachment.observer.set_counters(&sums, report);
            });
        }
        Ok(0)
    })
}

/// # Safety
///
/// As for [`counter_init`].
unsafe extern "C" fn counter_dealloc(set: *mut rdma_counter) -> c_int {
    // SAFETY: The set has no QP and is no longer listed, so an unbind that is late leaves its
    // members alone. The core frees it next.
    let (set, members) = unsafe { (Live::new(set), core::mem::take(Members::of(set))) };
    if members.contended {
        wait_out(|| lock_word(set) != 0);
    }
    0
}

// SPDX-License-Identifier: GPL-2.0

//! Finds our data for a C object, which has no room for a pointer to it.

use core::{iter, ptr};

use kernel::{
    alloc::Flags,
    container_of,
    prelude::*,
    sync::atomic::{Atomic, Relaxed, Release},
    types::Opaque,
};

use super::rcu::Rcu;
use crate::sys;

kernel::sync::global_lock! {
    /// Is held to change any map.
    // SAFETY: `Client::register` initialises it before anything can use a map.
    pub(crate) unsafe(uninit) static WRITERS: SpinLock<()> = ();
}

/// Marks the branch that calls it as unlikely.
#[cold]
fn rarely() {}

type Link<T> = Atomic<*mut Node<T>>;

/// `value` comes first, so that the packet path needs no addition to get from the node to it.
#[repr(C)]
#[pin_data]
struct Node<T> {
    #[pin]
    value: T,
    address: usize,
    next: Link<T>,
    rcu: Opaque<sys::callback_head>,
}

/// A hash table from addresses to `T`, whose readers take no lock and write nothing.
///
/// It never resizes, unlike an `rhashtable`, which makes a look-up a dozen instructions. `T` is
/// dropped in softirq context.
///
/// # Invariants
///
/// Each link is null or points to a leaked `KBox<Node<T>>`, which is freed no sooner than a grace
/// period after it left the table. Links are written only under [`WRITERS`].
pub(crate) struct AddressMap<T, const BUCKETS: usize>([Link<T>; BUCKETS]);

impl<T: Send + Sync + 'static, const BUCKETS: usize> AddressMap<T, BUCKETS> {
    /// An empty table, for a static.
    pub(crate) const fn new() -> Self {
        Self([const { Atomic::new(ptr::null_mut()) }; BUCKETS])
    }

    fn bucket(&self, address: usize) -> &Link<T> {
        // This is `hash_32`, since the upper half of an address hardly varies.
        const GOLDEN_RATIO: u32 = 0x61c8_8647;
        let hash = (address as u32).wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - BUCKETS.ilog2());
        // SAFETY: `hash` has `BUCKETS.ilog2()` bits, so it is less than `BUCKETS`.
        unsafe { self.0.get_unchecked(hash as usize) }
    }

    fn follow<'a>(link: &Link<T>, _: Rcu<'a>) -> Option<&'a Node<T>> {
        // SAFETY: This is `rcu_dereference`, without a call into C. By the type invariant, a node
        // that we reach outlives our critical section.
        unsafe { link.as_ptr().read_volatile().as_ref() }
    }

    /// The entry for an address, if there is one.
    pub(crate) fn get<'a>(&self, address: usize, rcu: Rcu<'a>) -> Option<&'a T> {
        let mut node = Self::follow(self.bucket(address), rcu)?;
        while node.address != address {
            rarely();
            node = Self::follow(&node.next, rcu)?;
        }
        Some(&node.value)
    }

    /// Every entry that stays in the table meanwhile, and perhaps some that come or go.
    pub(crate) fn iter<'a>(&'a self, rcu: Rcu<'a>) -> impl Iterator<Item = (usize, &'a T)> {
        let chain = move |first| {
            iter::successors(Self::follow(first, rcu), move |node| {
                Self::follow(&node.next, rcu)
            })
        };
        let nodes = self.0.iter().flat_map(chain);
        nodes.map(|node| (node.address, &node.value))
    }

    /// Adds an entry for an address that has none. It may sleep.
    pub(crate) fn insert(&self, address: usize, value: impl PinInit<T>) -> Result {
        self.insert_with(address, value, GFP_KERNEL)
    }

    /// Likewise, with these flags for the allocation. It is for task context only.
    pub(crate) fn insert_with(&self, address: usize, value: impl PinInit<T>, gfp: Flags) -> Result {
        let node = pin_init!(Node {
            value <- value,
            address,
            next: Atomic::new(ptr::null_mut()),
            rcu: Opaque::zeroed(),
        });
        // SAFETY: The node stays in its box until `free` drops it there.
        let node = unsafe { Pin::into_inner_unchecked(KBox::pin_init(node, gfp)?) };
        let bucket = self.bucket(address);
        let _writers = WRITERS.lock();
        node.next.store(bucket.load(Relaxed), Relaxed);
        bucket.store(KBox::into_raw(node), Release);
        Ok(())
    }

    /// Removes the entry, if there is one. Readers that have found it can go on using it.
    pub(crate) fn remove(&self, address: usize) {
        let _writers = WRITERS.lock();
        let mut link = self.bucket(address);
        loop {
            let raw = link.load(Relaxed);
            // SAFETY: No other node leaves the table while we hold `WRITERS`.
            let Some(node) = (unsafe { raw.as_ref() }) else {
                return;
            };
            if node.address == address {
                link.store(node.next.load(Relaxed), Release);
                // SAFETY: The node has just left the table, which it does once. `Client` waits
                // for the callback before the module's text goes.
                unsafe { sys::call_rcu((&raw mut (*raw).rcu).cast(), Some(Self::free)) };
                return;
            }
            link = &node.next;
        }
    }

    /// # Safety
    ///
    /// `head` must be in a node that left the table a grace period ago.
    unsafe extern "C" fn free(head: *mut sys::callback_head) {
        // SAFETY: The node came from `KBox::into_raw`, and no reader has it any more.
        drop(unsafe {
            KBox::from_raw(container_of!(Opaque::cast_from(head), Node<T>, rcu).cast_mut())
        });
    }
}

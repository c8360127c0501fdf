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

use super::{rcu::Rcu, slab::Slab};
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

/// An entry of a map. `value` comes first, so that the packet path needs no addition to get to it.
#[repr(C)]
#[pin_data]
pub(crate) struct Node<T> {
    #[pin]
    value: T,
    address: usize,
    next: Link<T>,
    rcu: Opaque<sys::callback_head>,
}

impl<T> Node<T> {
    fn new(address: usize, value: impl PinInit<T>) -> impl PinInit<Self> {
        pin_init!(Self {
            value <- value,
            address,
            next: Atomic::new(ptr::null_mut()),
            rcu: Opaque::uninit(),
        })
    }
}

/// A hash table from addresses to `T`, whose readers take no lock and write nothing.
///
/// It never resizes, unlike an `rhashtable`, which makes a look-up a dozen instructions. `T` is
/// dropped in softirq context.
///
/// # Invariants
///
/// Each link is null or points to a `Node<T>` that `kfree` can free. That is done no sooner than a
/// grace period after it left the table. Links are written only under [`WRITERS`].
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
        let node = KBox::pin_init(Node::new(address, value), gfp)?;
        // SAFETY: The node is new and from kmalloc, and stays in place until `free` drops it there.
        unsafe { self.link(KBox::into_raw(Pin::into_inner_unchecked(node))) };
        Ok(())
    }

    /// As [`AddressMap::insert`], with memory from a cache.
    pub(crate) fn insert_from(
        &self,
        slab: &Slab<Node<T>>,
        address: usize,
        value: impl PinInit<T>,
    ) -> Result {
        let node = slab.make(Node::new(address, value))?;
        // SAFETY: The node is new, and `kfree` frees a cache's objects too.
        unsafe { self.link(node.as_ptr()) };
        Ok(())
    }

    /// # Safety
    ///
    /// `node` must be whole, nobody else's, and fit for `kfree`.
    unsafe fn link(&self, node: *mut Node<T>) {
        // SAFETY: By the contract.
        let Node { address, next, .. } = unsafe { &*node };
        let bucket = self.bucket(*address);
        let _writers = WRITERS.lock();
        next.store(bucket.load(Relaxed), Relaxed);
        bucket.store(node, Release);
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
        // SAFETY: No reader has the node any more, and by the type invariant `kfree` can free it.
        unsafe {
            let node = container_of!(Opaque::cast_from(head), Node<T>, rcu).cast_mut();
            node.drop_in_place();
            kernel::bindings::kfree(node.cast());
        }
    }
}

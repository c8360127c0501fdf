// SPDX-License-Identifier: GPL-2.0

//! What we keep for each QP, from its creation to its destruction.
//!
//! Only the hooks add and remove entries. That is what lets safe code get from an address back to
//! a QP: an entry knows whether its QP is still there.

use core::marker::PhantomData;

use kernel::{new_mutex, prelude::*, rbtree::RBTree, sync::Mutex};

use crate::base::{
    irq_lock::{new_irq_lock, IrqLock},
    map::{AddressMap, Node},
    rcu::Rcu,
    shared::Shared,
    slab::Slab,
};
use crate::diag::counts::QpCounts;
use crate::ib::{device::Device, driver::Driver, qp::Qp};

/// What an observer keeps for one QP. It is dropped in softirq context.
pub(crate) trait Watch: Send + Sync + 'static {
    /// The QP's counts so far. None of them ever goes back.
    fn counts(&self) -> QpCounts;
}

/// `watch` comes first, so that the packet path needs no addition to get from the entry to it.
#[repr(C)]
#[pin_data]
struct Entry<W> {
    #[pin]
    watch: W,
    /// The address of the QP's device.
    device: usize,
    qpn: u32,
    /// How often the driver's `modify_qp` has been called for the QP, modulo 2^32.
    modify_calls: Shared<u32>,
    /// Whether the entry's address may be followed. It turns false before the driver begins to
    /// destroy the QP, and when we detach. With a foreign driver it is never true.
    #[pin]
    is_alive: IrqLock<bool>,
}

/// The watches of all of one driver's QPs, by the QP's address. It is meant to be a static.
///
/// # Invariants
///
/// While an entry's `is_alive` is true, its address is that of a valid `Qp<D>`.
pub(crate) struct QpTable<D, W>(AddressMap<Entry<W>, 32768>, PhantomData<D>);

impl<D: Driver, W: Watch> QpTable<D, W> {
    /// An empty table.
    pub(crate) const fn new() -> Self {
        Self(AddressMap::new(), PhantomData)
    }

    /// The watch of the QP at this address. A QP has none if memory was short.
    #[inline(always)]
    pub(crate) fn get<'a>(&self, address: usize, rcu: Rcu<'a>) -> Option<&'a W> {
        self.0.get(address, rcu).map(|entry| &entry.watch)
    }

    /// Looks at the QP at this address, if there is one, and keeps it from being destroyed.
    ///
    /// It works in any context. `look` runs with interrupts off, and must not call this again.
    pub(crate) fn with_qp<R>(
        &self,
        address: usize,
        rcu: Rcu<'_>,
        look: impl FnOnce(Qp<'_, D>, &W) -> R,
    ) -> Option<R> {
        let entry = self.0.get(address, rcu)?;
        let is_alive = entry.is_alive.lock();
        // SAFETY: By the type invariant, for as long as we hold the lock.
        is_alive.then(|| look(unsafe { Qp::from_raw(address as *const _) }, &entry.watch))
    }
}

/// How many QPs one call of [`DeviceQps::visit_lagging`] looks at. It is few, because any user can
/// cause such a call by reading a counter.
const VISITS: usize = 16;

struct Index {
    /// The addresses of the QPs whose counts no probe keeps up to date, so that a reader must.
    lagging: RBTree<usize, ()>,
    /// The address from which they are visited next.
    next_visit: usize,
    /// It is true only while the device's `destroy_qp` is our hook.
    is_open: bool,
}

/// One device's part of a [`QpTable`].
#[pin_data]
pub(crate) struct DeviceQps<D: 'static, W: 'static> {
    table: &'static QpTable<D, W>,
    slab: Slab<Node<Entry<W>>>,
    device: usize,
    /// It is also held to add or remove an entry of this device.
    #[pin]
    index: Mutex<Index>,
}

impl<D: Driver, W: Watch> DeviceQps<D, W> {
    /// It takes no QP before [`DeviceQps::open`].
    pub(crate) fn new(
        table: &'static QpTable<D, W>,
        device: Device<'_, D>,
    ) -> Result<impl PinInit<Self>> {
        let (device, slab) = (device.address(), Slab::get()?);
        Ok(pin_init!(Self {
            table,
            slab,
            device,
            index <- new_mutex!(Index { lagging: RBTree::new(), next_visit: 0, is_open: false }),
        }))
    }

    /// # Safety
    ///
    /// From now until [`DeviceQps::close`], [`DeviceQps::dying`] must be called for each QP of the
    /// device before its driver begins to destroy it.
    pub(crate) unsafe fn open(&self) {
        self.index.lock().is_open = true;
    }

    /// The watch of one of the device's QPs.
    pub(crate) fn get<'a>(&self, qp: Qp<'_, D>, rcu: Rcu<'a>) -> Option<&'a W> {
        self.table.get(qp.address(), rcu)
    }

    /// Watches a QP of the device, unless it is watched already or memory is short.
    pub(crate) fn add<I: PinInit<W>>(
        &self,
        qp: Qp<'_, D>,
        watch: impl FnOnce() -> I,
        may_lag: impl FnOnce(&W) -> bool,
    ) {
        let mut index = self.index.lock();
        let is_watched = Rcu::read(|rcu| self.get(qp, rcu).is_some());
        if !index.is_open || is_watched || qp.device().address() != self.device {
            return;
        }
        // INVARIANT: The QP is valid now, and we will hear of its end because `is_open` is set.
        let entry = pin_init!(Entry {
            watch <- watch(),
            device: self.device,
            qpn: qp.number(),
            modify_calls: Shared::default(),
            is_alive <- new_irq_lock!(!D::IS_FOREIGN),
        });
        let _ = self.table.0.insert_from(&self.slab, qp.address(), entry);
        if Rcu::read(|rcu| self.get(qp, rcu).is_some_and(may_lag)) {
            let _ = index
                .lagging
                .try_create_and_insert(qp.address(), (), GFP_KERNEL);
        }
    }

    fn entry<'a>(&self, address: usize, rcu: Rcu<'a>) -> Option<&'a Entry<W>> {
        let entry = self.table.0.get(address, rcu)?;
        (entry.device == self.device).then_some(entry)
    }

    fn entries<'a>(&'a self, rcu: Rcu<'a>) -> impl Iterator<Item = (usize, &'a Entry<W>)> {
        let all = self.table.0.iter(rcu);
        all.filter(|(_, entry)| entry.device == self.device)
    }

    /// The count of the calls of the driver's `modify_qp` for the QP at this address.
    pub(crate) fn modify_calls<'a>(&self, address: usize, rcu: Rcu<'a>) -> Option<&'a Shared<u32>> {
        self.entry(address, rcu).map(|entry| &entry.modify_calls)
    }

    /// Looks at the next few QPs whose counts may lag, as [`QpTable::with_qp`] does. It may sleep.
    pub(crate) fn visit_lagging(&self, look: impl Fn(Qp<'_, D>, &W)) {
        let mut index = self.index.lock();
        let mut first = None;
        for _ in 0..VISITS {
            let from = |address| Some(*index.lagging.cursor_lower_bound(&address)?.current().0);
            let next = from(index.next_visit).or_else(|| from(0));
            let Some(address) = next.filter(|_| next != first) else {
                return;
            };
            first = first.or(next);
            index.next_visit = address.wrapping_add(1);
            Rcu::read(|rcu| self.table.with_qp(address, rcu, &look));
        }
    }

    /// The number of the device's QP at this address, if there is one.
    pub(crate) fn qpn_at(&self, address: usize, rcu: Rcu<'_>) -> Option<u32> {
        Some(self.entry(address, rcu)?.qpn)
    }

    fn mark_dead(entry: &Entry<W>) {
        if !D::IS_FOREIGN {
            *entry.is_alive.lock() = false;
        }
    }

    /// The driver is about to destroy the QP. Its watch stays, to count what that flushes.
    pub(crate) fn dying(&self, qp: Qp<'_, D>) {
        if !D::IS_FOREIGN {
            Rcu::read(|rcu| self.entry(qp.address(), rcu).map(Self::mark_dead));
        }
    }

    /// The driver has destroyed the QP at this address, which is not reused until we return.
    pub(crate) fn remove(&self, address: usize) {
        let mut index = self.index.lock();
        Rcu::read(|rcu| {
            if let Some(entry) = self.entry(address, rcu) {
                Self::mark_dead(entry);
                index.lagging.remove(&address);
                self.table.0.remove(address);
            }
        });
    }

    /// Forgets every QP of the device, and takes no more.
    pub(crate) fn close(&self) {
        let mut index = self.index.lock();
        index.is_open = false;
        index.lagging = RBTree::new();
        Rcu::read(|rcu| {
            for (address, entry) in self.entries(rcu) {
                Self::mark_dead(entry);
                self.table.0.remove(address);
            }
        });
    }
}

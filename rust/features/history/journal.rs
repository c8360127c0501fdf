// SPDX-License-Identifier: GPL-2.0

//! The one way from a fault to the event, the history and the kernel log.
//!
//! The history has a fault at once. A thread of our own then writes it to the others. tracefs
//! begins each line with the name of the task that wrote it, unescaped, so a process that wrote its
//! own fault could forge a line.

use core::{mem, ops::DerefMut};

use kernel::{
    new_condvar,
    prelude::*,
    sync::{Arc, CondVar},
    time::msecs_to_jiffies,
};

use crate::base::{
    clock,
    global::{Global, Published},
    irq_lock::{new_irq_lock, IrqLock},
    rcu::Rcu,
    text::Text,
    thread::{Job, Thread},
};
use crate::diag::{
    fault::{Entry, Fault},
    history::{FaultStore, Item, Kept, Losses},
    throttle::{self, Account, Bursts, Pacing, Payer, Source},
};
use crate::ib::{
    device::Device,
    history::{self, History},
};

/// The most that the copy in tracefs takes on each CPU.
const INSTANCE_BYTES: usize = 256 * 1024;

/// How many sources of a storm each keep their latest fault.
const STORM_SOURCES: usize = 256;

type Throttle = throttle::Throttle<KVec<Account<Source>>, KVec<Account<Payer>>>;

fn throttle(bursts: Bursts) -> Result<Throttle> {
    let sources = KVec::from_elem(Account::default(), 64, GFP_KERNEL)?;
    let users = KVec::from_elem(Account::default(), 32, GFP_KERNEL)?;
    Ok(Throttle::new(bursts, sources, users))
}

/// How many faults were left out of each output since that was last told.
#[derive(Default, PartialEq)]
struct LeftOut {
    history: u64,
    log: u64,
}

struct Inbox {
    /// It is also the queue of the thread.
    store: FaultStore<KVVec<Option<Kept>>>,
    /// The number of the first item that the thread has not taken.
    unwritten: u64,
    history: Throttle,
    /// It is `None` if nothing goes to the kernel log.
    log: Option<Throttle>,
    left_out: LeftOut,
    is_closing: bool,
}

impl Inbox {
    /// Stores a fault, and says whether the throttle has let it through.
    fn take(&mut self, entry: Entry) -> bool {
        let at_ms = clock::boot_milliseconds();
        let log = self.log.as_mut().filter(|_| !entry.fault.is_routine);
        let is_for_log = log.is_some();
        let is_admitted = self.history.admits(&entry, at_ms);
        let is_logged = is_admitted && log.is_some_and(|log| log.admits(&entry, at_ms));
        let item = Item::Fault { entry, is_logged };
        let kept = Kept { at_ms, item };
        match is_admitted {
            true => self.store.add(&kept),
            false => self.store.add_left_out(&kept),
        }
        let LeftOut { history, log } = &mut self.left_out;
        *history = history.wrapping_add((!is_admitted).into());
        *log = log.wrapping_add((is_for_log && !is_logged).into());
        is_admitted
    }

    /// The next item for the thread to write.
    fn next_unwritten(&mut self) -> Option<Item> {
        let overwritten = self.store.held().start.saturating_sub(self.unwritten);
        if self.log.is_some() {
            self.left_out.log = self.left_out.log.wrapping_add(overwritten);
        }
        self.unwritten += overwritten;
        let item = self.store.get(self.unwritten)?.item;
        self.unwritten += 1;
        Some(item)
    }

    /// Tells the history how many faults it has left out, and gives the numbers for the log.
    fn sum_up(&mut self, at_ms: u64) -> LeftOut {
        if let faults @ 1.. = self.left_out.history {
            let time = clock::wall_seconds();
            let item = Item::Suppressed { time, faults };
            self.store.add(&Kept { at_ms, item });
        }
        mem::take(&mut self.left_out)
    }
}

#[pin_data]
struct Writer {
    #[pin]
    inbox: IrqLock<Inbox>,
    #[pin]
    has_news: CondVar,
    instance: Option<History>,
}

static WRITER: Global<Writer> = Global::new();

/// Records a fault, unless too many have come. Says whether it did. It works in any context.
pub(crate) fn submit(device: Option<Device<'_>>, fault: &Fault) -> bool {
    Rcu::read(|rcu| {
        let Some(writer) = WRITER.get(rcu) else {
            return false;
        };
        let entry = Entry {
            time: clock::wall_seconds(),
            device: device.map_or([0; 64], Device::name),
            fault: *fault,
        };
        let mut inbox = writer.lock();
        let was_calm = inbox.left_out == LeftOut::default();
        let is_admitted = inbox.take(entry);
        drop(inbox);
        // The thread sets its own alarm for the rest of a storm.
        if is_admitted || was_calm {
            writer.has_news.notify_one();
        }
        is_admitted
    })
}

/// Records a fault that has come before any device was chosen.
pub(crate) fn submit_stray(fault: &Fault) {
    submit(None, fault);
}

fn with_store<R>(look: impl FnOnce(&FaultStore<KVVec<Option<Kept>>>) -> Option<R>) -> Option<R> {
    Rcu::read(|rcu| look(&WRITER.get(rcu)?.lock().store))
}

/// When the record of faults begins, and what it has lost since.
pub(super) fn extent() -> Option<(u64, Losses)> {
    with_store(|store| Some(store.extent()))
}

/// Visits a copy of each line of that record. Interrupts are off only while one is being copied.
pub(super) fn try_for_each(mut visit: impl FnMut(Kept) -> Result) -> Result {
    let numbers = with_store(|store| Some(store.remembered())).unwrap_or_default();
    numbers
        .filter_map(|number| with_store(|store| store.get(number).copied()))
        .try_for_each(&mut visit)?;
    (0..STORM_SOURCES)
        .filter_map(|slot| with_store(|store| *store.left_out().get(slot)?))
        .try_for_each(visit)
}

impl Writer {
    /// The inbox, without the faults that someone has erased by emptying the instance.
    fn lock(&self) -> impl DerefMut<Target = Inbox> + '_ {
        let mut inbox = self.inbox.lock();
        if self.instance.as_ref().is_some_and(History::was_emptied) {
            inbox.store.empty();
        }
        inbox
    }

    fn write(&self, item: &Item) {
        match item {
            Item::Fault { entry, is_logged } => {
                history::fault(entry, self.instance.as_ref());
                if *is_logged {
                    let line = Text::<{ Entry::LONGEST }>::new(format_args!("{entry}"));
                    let line = line.as_ref().and_then(|line| line.as_c_str().to_str().ok());
                    line.inspect(|line| pr_warn!("dfx_fault: {line}\n"));
                }
            }
            Item::Suppressed { time, faults } => {
                history::suppressed(*time, *faults, self.instance.as_ref());
            }
        }
    }
}

impl Job for Writer {
    fn run(&self) {
        let mut pacing = Pacing::default();
        loop {
            let mut inbox = self.inbox.lock();
            let has_left_out = inbox.left_out != LeftOut::default();
            let now_ms = clock::boot_milliseconds();
            if let Some(item) = inbox.next_unwritten() {
                drop(inbox);
                self.write(&item);
            } else if pacing.is_due(has_left_out, now_ms) || inbox.is_closing && has_left_out {
                let LeftOut { history, log } = inbox.sum_up(now_ms);
                drop(inbox);
                if log > 0 {
                    pr_warn!("{log} faults were left out of this log, and {history} out of the history\n");
                }
            } else if inbox.is_closing {
                return;
            } else if let Some(pause_ms) = pacing.next_ms(now_ms) {
                let pause = msecs_to_jiffies(pause_ms.try_into().unwrap_or(u32::MAX));
                let _ = self.has_news.wait_interruptible_timeout(&mut inbox, pause);
            } else {
                let _ = self.has_news.wait_interruptible(&mut inbox);
            }
        }
    }

    fn stop(&self) {
        self.inbox.lock().is_closing = true;
        self.has_news.notify_one();
    }
}

/// Takes faults until it is dropped, which writes those that are waiting.
pub(crate) struct Journal {
    // They are dropped in this order.
    _published: Published<Writer>,
    _thread: Thread<Writer>,
}

impl Journal {
    /// Opens the chosen outputs. The event is always there.
    pub(crate) fn open(log: bool, history: bool) -> Result<Self> {
        let open_instance = || {
            History::open(INSTANCE_BYTES)
                .inspect_err(|error| pr_err!("trace-cmd will show no history ({error:?})\n"))
                .ok()
        };
        let slots = |count| KVVec::from_elem(None, count, GFP_KERNEL);
        let inbox = Inbox {
            store: FaultStore::new(
                slots(throttle::WORST_STORM)?,
                slots(STORM_SOURCES)?,
                clock::boot_milliseconds(),
            ),
            unwritten: 0,
            history: throttle(throttle::HISTORY)?,
            log: log.then(|| throttle(throttle::LOG)).transpose()?,
            left_out: LeftOut::default(),
            is_closing: false,
        };
        let writer = pin_init!(Writer {
            inbox <- new_irq_lock!(inbox),
            has_news <- new_condvar!(),
            instance: history.then(open_instance).flatten(),
        });
        let writer = Arc::pin_init(writer, GFP_KERNEL)?;
        Ok(Self {
            _thread: Thread::spawn(c"rdma_dfx", writer.clone())?,
            _published: WRITER.publish(writer),
        })
    }
}

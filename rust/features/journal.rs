// SPDX-License-Identifier: GPL-2.0

//! The one way from a fault to the event, the history and the kernel log.
//!
//! A thread of our own writes them. tracefs begins each line with the name of the task that wrote
//! it, unescaped, so a process that wrote its own fault could forge a line.

use core::mem;

use kernel::{
    alloc::flags::__GFP_NOWARN,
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
    throttle::{self, Account, Bursts, Pacing, Source},
};
use crate::ib::{
    device::Device,
    history::{self, History},
};

/// The most that the history takes on each CPU.
const HISTORY_BYTES: usize = 256 * 1024;

/// How many faults can wait for the thread. It is more than a throttle lets through in a row.
const BACKLOG: usize = 1024;

type Throttle = throttle::Throttle<KVec<Account<Source>>, KVec<Account<Option<u32>>>>;

fn throttle(bursts: Bursts) -> Result<Throttle> {
    let sources = KVec::from_elem(Account::default(), 64, GFP_KERNEL)?;
    let users = KVec::from_elem(Account::default(), 16, GFP_KERNEL)?;
    Ok(Throttle::new(bursts, sources, users))
}

/// How many faults were left out of each output since that was last told.
#[derive(Default, PartialEq)]
struct LeftOut {
    history: u64,
    log: u64,
}

struct Inbox {
    /// Each entry has whether it goes to the kernel log too.
    waiting: KVec<(KBox<Entry>, bool)>,
    history: Throttle,
    /// It is `None` if nothing goes to the kernel log.
    log: Option<Throttle>,
    left_out: LeftOut,
    is_closing: bool,
}

impl Inbox {
    /// Queues a fault, unless it is to be left out. Says whether it did.
    fn take(&mut self, device: Option<Device<'_>>, fault: &Fault) -> bool {
        let now_ms = clock::milliseconds();
        let log = self.log.as_mut().filter(|_| !fault.is_routine);
        let (is_for_log, mut is_logged) = (log.is_some(), false);
        let is_queued = self.history.admits(fault, now_ms) && {
            is_logged = log.is_some_and(|log| log.admits(fault, now_ms));
            let entry = Entry {
                time: clock::wall_seconds(),
                device: device.map_or([0; 64], Device::name),
                fault: *fault,
            };
            KBox::new(entry, GFP_ATOMIC | __GFP_NOWARN).is_ok_and(|entry| {
                self.waiting
                    .push_within_capacity((entry, is_logged))
                    .is_ok()
            })
        };
        let LeftOut { history, log } = &mut self.left_out;
        *history = history.wrapping_add((!is_queued).into());
        *log = log.wrapping_add((is_for_log && !(is_queued && is_logged)).into());
        is_queued
    }
}

#[pin_data]
struct Writer {
    #[pin]
    inbox: IrqLock<Inbox>,
    #[pin]
    has_news: CondVar,
    history: Option<History>,
}

static WRITER: Global<Writer> = Global::new();

/// Records a fault, unless too many have come. Says whether it did. It works in any context.
pub(super) fn submit(device: Option<Device<'_>>, fault: &Fault) -> bool {
    Rcu::read(|rcu| {
        let Some(writer) = WRITER.get(rcu) else {
            return false;
        };
        let mut inbox = writer.inbox.lock();
        let was_calm = inbox.left_out == LeftOut::default();
        let is_queued = inbox.take(device, fault);
        drop(inbox);
        // The thread sets its own alarm for the rest of a storm.
        if is_queued || was_calm {
            writer.has_news.notify_one();
        }
        is_queued
    })
}

/// Records a fault that has come before any device was chosen.
pub(crate) fn submit_stray(fault: &Fault) {
    submit(None, fault);
}

impl Writer {
    fn write(&self, entry: &Entry, is_logged: bool) {
        history::fault(entry, self.history.as_ref());
        if is_logged {
            let line = Text::<{ Entry::LONGEST }>::new(format_args!("{entry}"));
            let line = line.as_ref().and_then(|line| line.as_c_str().to_str().ok());
            line.inspect(|line| pr_warn!("dfx_fault: {line}\n"));
        }
    }

    fn write_summary(&self, LeftOut { history, log }: LeftOut) {
        if history > 0 {
            history::suppressed(clock::wall_seconds(), history, self.history.as_ref());
        }
        if log > 0 {
            pr_warn!("{log} faults were left out of this log, and {history} out of the history\n");
        }
    }
}

impl Job for Writer {
    fn run(&self) {
        let mut pacing = Pacing::default();
        loop {
            let mut inbox = self.inbox.lock();
            let (has_left_out, now_ms) =
                (inbox.left_out != LeftOut::default(), clock::milliseconds());
            if let Ok((entry, is_logged)) = inbox.waiting.remove(0) {
                drop(inbox);
                self.write(&entry, is_logged);
            } else if pacing.is_due(has_left_out, now_ms) || inbox.is_closing && has_left_out {
                let left_out = mem::take(&mut inbox.left_out);
                drop(inbox);
                self.write_summary(left_out);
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
        let open_history = || {
            History::open(HISTORY_BYTES)
                .inspect_err(|error| {
                    pr_err!("no history: cannot set up its tracefs instance ({error:?})\n")
                })
                .ok()
        };
        let inbox = Inbox {
            waiting: KVec::with_capacity(BACKLOG, GFP_KERNEL)?,
            history: throttle(throttle::HISTORY)?,
            log: log.then(|| throttle(throttle::LOG)).transpose()?,
            left_out: LeftOut::default(),
            is_closing: false,
        };
        let writer = pin_init!(Writer {
            inbox <- new_irq_lock!(inbox),
            has_news <- new_condvar!(),
            history: history.then(open_history).flatten(),
        });
        let writer = Arc::pin_init(writer, GFP_KERNEL)?;
        Ok(Self {
            _thread: Thread::spawn(c"rdma_dfx", writer.clone())?,
            _published: WRITER.publish(writer),
        })
    }
}

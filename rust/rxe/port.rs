// SPDX-License-Identifier: GPL-2.0

//! One rxe device: which of its objects we watch, and their sums.
//!
//! Packets write only to their QP's ledger. A port's packet counters are added up when they are
//! read, so there is no cache line that every CPU writes.

use kernel::{
    new_mutex,
    prelude::*,
    sync::{atomic::Relaxed, Arc, Mutex},
};

use super::{
    access::{Cq, DivertedEvents, Qp},
    failure,
    inspect::has_been_ready_to_send,
    ledger::Ledger,
    model::{cause::Cause, counts::Counts, wire::Psn},
};
use crate::ib::{read, AddressMap, Rcu, Shared};

/// By the QP's address, which is not reused while it has an entry.
pub(super) static LEDGERS: AddressMap<Ledger, 16384> = AddressMap::new();
pub(super) static CQS: AddressMap<CqWatch, 1024> = AddressMap::new();

pub(super) struct CqWatch {
    port: Arc<Port>,
    pub(super) overflows: Shared<u64>,
    pub(super) events: Option<DivertedEvents>,
}

#[derive(Default)]
struct Books {
    /// The counts of QPs that are gone.
    retired: Counts<u64>,
    /// The overflows of CQs that are gone.
    retired_overflows: u64,
    detached: bool,
}

/// Counts of what happens once in a QP's life.
#[derive(Default)]
pub(super) struct Incidents {
    errors: Shared<u64>,
    failed: Shared<u64>,
    remote_access: Shared<u64>,
    remote_invalid_request: Shared<u64>,
    refused_access: Shared<u64>,
    length: Shared<u64>,
}

impl Incidents {
    /// Counts a move to ERR, and returns its rank.
    pub(super) fn count_error(&self, cause: Cause, refused_access: bool) -> u64 {
        let kinds = [
            (&self.failed, cause != Cause::Modify),
            (&self.remote_access, cause == Cause::RemoteAccess),
            (
                &self.remote_invalid_request,
                cause == Cause::RemoteInvalidRequest,
            ),
            (&self.refused_access, refused_access),
            (&self.length, cause == Cause::Length),
        ];
        for (counter, applies) in kinds {
            counter.add(applies.into());
        }
        self.errors.fetch_add(1, Relaxed).wrapping_add(1)
    }
}

#[pin_data]
pub(super) struct Port {
    pub(super) datapath: bool,
    pub(super) incidents: Incidents,
    /// Also held to add or remove an entry of this port in [`LEDGERS`] or [`CQS`].
    #[pin]
    books: Mutex<Books>,
}

impl Port {
    pub(super) fn new(datapath: bool) -> Result<Arc<Self>> {
        let port = pin_init!(Self {
            datapath,
            incidents: Incidents::default(),
            books <- new_mutex!(Books::default()),
        });
        Arc::pin_init(port, GFP_KERNEL)
    }

    fn is(&self, other: &Arc<Self>) -> bool {
        core::ptr::eq(self, &**other)
    }

    /// Without memory the QP goes unwatched, and what would need its ledger is absent.
    pub(super) fn watch_qp(self: &Arc<Self>, qp: Qp<'_>) {
        let is_watched = || Rcu::read(|rcu| LEDGERS.get(qp.address(), rcu).is_some());
        if is_watched() {
            return;
        }
        let books = self.books.lock();
        if books.detached || is_watched() {
            return;
        }
        let unsent = has_been_ready_to_send(qp).then(|| Psn::new(read!(qp, req.psn)));
        let ledger = Ledger::new(self.clone(), unsent);
        failure::recall(qp, &ledger);
        let _ = LEDGERS.insert(qp.address(), ledger);
    }

    pub(super) fn forget_qp(&self, address: usize) {
        let mut books = self.books.lock();
        Rcu::read(|rcu| {
            if let Some(ledger) = LEDGERS
                .get(address, rcu)
                .filter(|ledger| self.is(&ledger.port))
            {
                ledger.add_to(&mut books.retired);
                LEDGERS.remove(address);
            }
        });
    }

    pub(super) fn watch_cq(self: &Arc<Self>, cq: Cq<'_>) {
        let books = self.books.lock();
        if !self.datapath || books.detached || Rcu::read(|rcu| CQS.get(cq.address(), rcu).is_some())
        {
            return;
        }
        let watch = CqWatch {
            port: self.clone(),
            overflows: Shared::default(),
            events: DivertedEvents::of(cq),
        };
        let _ = CQS.insert(cq.address(), watch);
        Rcu::read(|rcu| {
            CQS.get(cq.address(), rcu)
                .and_then(|watch| watch.events.as_ref())
                .map(DivertedEvents::begin)
        });
    }

    pub(super) fn forget_cq(&self, address: usize) {
        let mut books = self.books.lock();
        Rcu::read(|rcu| {
            CQS.get(address, rcu)
                .map(|watch| self.release_cq(&mut books, address, watch))
        });
    }

    fn release_cq(&self, books: &mut Books, address: usize, watch: &CqWatch) {
        if self.is(&watch.port) {
            watch.events.as_ref().map(DivertedEvents::end);
            books.retired_overflows = books.retired_overflows.wrapping_add(watch.overflows.get());
            CQS.remove(address);
        }
    }

    pub(super) fn forget_all(&self) {
        let mut books = self.books.lock();
        books.detached = true;
        Rcu::read(|rcu| {
            for (address, _) in LEDGERS
                .iter(rcu)
                .filter(|(_, ledger)| self.is(&ledger.port))
            {
                LEDGERS.remove(address);
            }
            CQS.iter(rcu)
                .for_each(|(address, watch)| self.release_cq(&mut books, address, watch));
        });
    }

    /// The lock keeps a QP from being counted twice, or not at all, as it retires.
    fn sums(&self) -> Counts<u64> {
        let books = self.books.lock();
        let mut sums = books.retired;
        Rcu::read(|rcu| {
            let ledgers = LEDGERS
                .iter(rcu)
                .filter(|(_, ledger)| self.is(&ledger.port));
            ledgers.for_each(|(_, ledger)| ledger.add_to(&mut sums));
        });
        sums
    }

    fn overflows(&self) -> u64 {
        let books = self.books.lock();
        Rcu::read(|rcu| {
            let watches = CQS.iter(rcu).filter(|(_, watch)| self.is(&watch.port));
            watches
                .map(|(_, watch)| watch.overflows.get())
                .fold(books.retired_overflows, u64::wrapping_add)
        })
    }

    pub(super) fn counters(&self, report: &mut dyn FnMut(&'static CStr, u64)) {
        let incidents = &self.incidents;
        report(c"qps_failed", incidents.failed.get());
        report(c"req_remote_access_errors", incidents.remote_access.get());
        report(
            c"req_remote_invalid_request",
            incidents.remote_invalid_request.get(),
        );
        if !self.datapath {
            return;
        }
        let sums = self.sums();
        report(c"resp_remote_access_errors", incidents.refused_access.get());
        report(c"resp_local_length_error", incidents.length.get());
        report(c"out_of_buffer", sums.rnr_naks_sent);
        report(c"out_of_sequence", sums.seq_naks_sent);
        report(c"packet_seq_err", sums.seq_naks_rcvd);
        report(c"rnr_nak_retry_err", sums.rnr_naks_rcvd);
        report(c"local_ack_timeout_err", sums.ack_timeouts);
        report(c"retrans_pkts", sums.retrans_pkts);
        report(
            c"req_cqe_error",
            sums.send_errors.wrapping_add(sums.send_flushes),
        );
        report(c"req_cqe_flush_error", sums.send_flushes);
        report(
            c"resp_cqe_error",
            sums.receive_errors.wrapping_add(sums.receive_flushes),
        );
        report(c"resp_cqe_flush_error", sums.receive_flushes);
        report(c"cq_overflows", self.overflows());
    }
}

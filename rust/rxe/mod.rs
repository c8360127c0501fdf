// SPDX-License-Identifier: GPL-2.0

//! The backend for soft-RoCE, `rdma_rxe`.

use kernel::{prelude::*, sync::Arc};

use crate::bindings;
use crate::ib::{
    self, read, Attributes, Backend, Buffers, Driver, Modification, Object, ObjectSizes, RawReply,
    Rcu, SetCounts,
};

mod access;
mod attributes;
mod completions;
mod datapath;
mod failure;
mod inspect;
mod ledger;
mod model;
mod port;

use ledger::Ledger;
use model::{cause::Cause, counts, record};
use port::{Port, LEDGERS};

static_assert!(size_of::<record::QpRecord>() == size_of::<bindings::rdma_dfx_raw_qp>());
static_assert!(size_of::<record::MrRecord>() == size_of::<bindings::rdma_dfx_raw_mr>());
static_assert!(size_of::<record::CqRecord>() == size_of::<bindings::rdma_dfx_raw_cq>());
static_assert!(size_of::<record::SrqRecord>() == size_of::<bindings::rdma_dfx_raw_srq>());
static_assert!(record::VERSION as u32 == bindings::RDMA_DFX_RAW_VERSION);

pub(crate) static DRIVER: Driver = Driver {
    id: bindings::RDMA_DRIVER_RXE,
    module: "rdma_rxe",
    build_id: option_env!("RDMA_DFX_RXE_BUILD_ID"),
    sizes: ObjectSizes {
        qp: size_of::<bindings::rxe_qp>(),
        cq: size_of::<bindings::rxe_cq>(),
        srq: size_of::<bindings::rxe_srq>(),
        pd: size_of::<bindings::rxe_pd>(),
        context: size_of::<bindings::rxe_ucontext>(),
    },
    probes: access::probes,
    attach: |_, options| Ok(KBox::new(Rxe(Port::new(options.datapath)?), GFP_KERNEL)?),
};

struct Rxe(Arc<Port>);

fn with_ledger<R>(qp: ib::Qp<'_>, work: impl FnOnce(access::Qp<'_>, Option<&Ledger>) -> R) -> R {
    let qp = access::Qp::from(qp);
    Rcu::read(|rcu| work(qp, LEDGERS.get(qp.address(), rcu)))
}

// The core's address for a QP or a CQ is also rxe's.
static_assert!(core::mem::offset_of!(bindings::rxe_qp, ibqp) == 0);
static_assert!(core::mem::offset_of!(bindings::rxe_cq, ibcq) == 0);

impl Backend for Rxe {
    fn pd_number(&self, pd: ib::Pd<'_>) -> u32 {
        read!(access::Pd::from(pd), elem.index)
    }

    fn mr_number(&self, mr: ib::Mr<'_>) -> u32 {
        read!(access::Mr::from(mr), elem.index)
    }

    fn qp_state(&self, qp: ib::Qp<'_>) -> bindings::ib_qp_state {
        read!(access::Qp::from(qp), attr.qp_state)
    }

    fn qp_buffers(&self, qp: ib::Qp<'_>) -> Buffers {
        let qp = access::Qp::from(qp);
        Buffers {
            send: Some(qp.send_queue().kib()),
            receive: qp.receive_queue().map(|queue| queue.kib()),
            sge: None,
        }
    }

    fn cq_buffer(&self, cq: ib::Cq<'_>) -> u64 {
        access::Cq::from(cq).kib()
    }

    fn fill_qp(&self, qp: ib::Qp<'_>, out: &mut Attributes<'_>) -> Result {
        with_ledger(qp, |qp, ledger| attributes::qp(qp, ledger, out));
        Ok(())
    }

    fn fill_mr(&self, mr: ib::Mr<'_>, out: &mut Attributes<'_>) -> Result {
        attributes::mr(inspect::mr(mr.into()), out);
        Ok(())
    }

    fn fill_cq(&self, cq: ib::Cq<'_>, out: &mut Attributes<'_>) -> Result {
        attributes::cq(inspect::cq(cq.into()), out);
        Ok(())
    }

    fn fill_srq(&self, srq: ib::Srq<'_>, out: &mut Attributes<'_>) -> Result {
        attributes::srq(inspect::srq(srq.into()), out);
        Ok(())
    }

    fn fill_raw(&self, object: Object<'_>, out: RawReply<'_>) -> Result {
        match object {
            Object::Qp(qp) => out.put(&with_ledger(qp, inspect::qp).record()),
            Object::Mr(mr) => out.put(&inspect::mr(mr.into()).record()),
            Object::Cq(cq) => out.put(&inspect::cq(cq.into()).record()),
            Object::Srq(srq) => out.put(&inspect::srq(srq.into()).record()),
        }
    }

    fn counters(&self, _: ib::Device<'_>, report: &mut dyn FnMut(&'static CStr, u64)) {
        self.0.counters(report);
    }

    fn set_counters(&self) -> Option<&'static [&'static CStr; 11]> {
        self.0.datapath.then_some(&counts::IN_SETS)
    }

    fn qp_counts(&self, qp: ib::Qp<'_>) -> Option<SetCounts> {
        with_ledger(qp, |_, ledger| ledger.map(Ledger::shown_counts))
    }

    fn qp_added(&self, qp: ib::Qp<'_>) {
        self.0.watch_qp(qp.into());
    }

    fn qp_modified(&self, qp: ib::Qp<'_>, change: &Modification) {
        with_ledger(qp, |qp, ledger| {
            let Some(ledger) = ledger else {
                return;
            };
            let reset = change.to == bindings::IB_QPS_RESET;
            if reset {
                ledger.failure.clear();
            } else if change.enters_error() {
                failure::note(qp, ledger, Cause::Modify, None);
            }
            if reset || change.mask & bindings::IB_QP_SQ_PSN != 0 {
                ledger.unsent.set(None);
                ledger.not_ready.set(None);
            }
            if change.to != change.from {
                ledger.requester.touch();
                ledger.responder.touch();
            }
        });
    }

    fn qp_removed(&self, address: usize) {
        self.0.forget_qp(address);
    }

    fn cq_added(&self, cq: ib::Cq<'_>) {
        self.0.watch_cq(cq.into());
    }

    fn cq_removed(&self, address: usize) {
        self.0.forget_cq(address);
    }

    fn detach(&self) {
        self.0.forget_all();
    }
}

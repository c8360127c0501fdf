// SPDX-License-Identifier: GPL-2.0

//! The backend for HiSilicon's hip08 and hip09, whose state is in the hardware's contexts.

mod access;
mod decode;
mod events;
mod layout;

use kernel::{prelude::*, sync::Arc};

use self::{decode::Value, events::Events};
use crate::{
    bindings,
    ib::{
        Attributes, Backend, Buffers, Count, Cq, Device, Driver, Gid, Hex, Modification, Mr,
        ObjectSizes, Pd, ProbeSet, Qp, Srq,
    },
};

pub(crate) static DRIVER: Driver = Driver {
    id: bindings::RDMA_DRIVER_HNS,
    module: "hns_roce_hw_v2",
    build_id: option_env!("RDMA_DFX_HNS_BUILD_ID"),
    sizes: ObjectSizes {
        qp: size_of::<bindings::hns_roce_qp>(),
        cq: size_of::<bindings::hns_roce_cq>(),
        srq: size_of::<bindings::hns_roce_srq>(),
        pd: size_of::<bindings::hns_roce_pd>(),
        context: size_of::<bindings::hns_roce_ucontext>(),
    },
    // Asynchronous events are not on the packet path, so `datapath=0` keeps this probe.
    probes: |_| ProbeSet::of::<access::EventProbe>(),
    attach: |device, _| {
        // First, so that no failure can leave the events started.
        let room = KBox::<Hns>::new_uninit(GFP_KERNEL)?;
        let events = Events::start(device)?;
        Ok(room.write(Hns { events }))
    },
};

/// In the order of `enum hns_roce_sw_dfx_stat_index`, and named as in the driver's debugfs.
const SOFTWARE_COUNTERS: [&CStr; bindings::HNS_ROCE_DFX_CNT_TOTAL as usize] = [
    c"aeqe",
    c"ceqe",
    c"cmds",
    c"cmds_err",
    c"posted_mbx",
    c"polled_mbx",
    c"mbx_event",
    c"qp_create_err",
    c"qp_modify_err",
    c"cq_create_err",
    c"cq_modify_err",
    c"srq_create_err",
    c"srq_modify_err",
    c"xrcd_alloc_err",
    c"mr_reg_err",
    c"mr_rereg_err",
    c"ah_create_err",
    c"mmap_err",
    c"uctx_alloc_err",
];

struct Hns {
    events: Arc<Events>,
}

fn put(out: &mut Attributes<'_>, name: &CStr, value: Value) {
    match value {
        Value::Number(number) => out.put(name, number),
        Value::Count(count) => out.put(name, Count(count)),
        Value::Hex(number) => out.put(name, Hex(number)),
        Value::Text(text) => out.put(name, text),
        Value::Gid(gid) => out.put(name, Gid(gid)),
    }
}

// A record doorbell is read before its context, so that a CQ's never overtakes the producer.
impl Backend for Hns {
    fn pd_number(&self, pd: Pd<'_>) -> u32 {
        access::pd_number(pd)
    }

    fn mr_number(&self, mr: Mr<'_>) -> u32 {
        access::mr_number(mr)
    }

    fn qp_state(&self, qp: Qp<'_>) -> bindings::ib_qp_state {
        access::qp_state(qp)
    }

    fn qp_buffers(&self, qp: Qp<'_>) -> Buffers {
        access::qp_buffers(qp)
    }

    fn cq_buffer(&self, cq: Cq<'_>) -> u64 {
        access::cq_buffer(cq)
    }

    fn fill_qp(&self, qp: Qp<'_>, out: &mut Attributes<'_>) -> Result {
        // The driver never asks for the context of a QP in RESET. During a device reset, though,
        // the core's own query has just taken that state from a buffer that was never filled.
        if access::qp_state(qp) == bindings::IB_QPS_RESET {
            return access::check_not_resetting(qp.device());
        }
        let (chip, shape) = (access::chip(qp.device()), access::qp_shape(qp));
        let record = access::rq_record(qp);
        let context = access::query_qp(qp)?;
        decode::qp(&context, chip, shape, record, &mut |name, value| {
            put(out, name, value)
        });
        Ok(())
    }

    fn fill_mr(&self, mr: Mr<'_>, out: &mut Attributes<'_>) -> Result {
        let context = access::query_mr(mr)?;
        decode::mr(&context, mr.is_user(), &mut |name, value| {
            put(out, name, value)
        });
        Ok(())
    }

    fn fill_cq(&self, cq: Cq<'_>, out: &mut Attributes<'_>) -> Result {
        let record = access::cq_record(cq);
        let context = access::query_cq(cq)?;
        decode::cq(&context, record, &mut |name, value| put(out, name, value));
        Ok(())
    }

    fn fill_srq(&self, srq: Srq<'_>, out: &mut Attributes<'_>) -> Result {
        let record = access::srq_record(srq);
        let context = access::query_srq(srq)?;
        decode::srq(&context, record, &mut |name, value| put(out, name, value));
        Ok(())
    }

    fn counters(&self, device: Device<'_>, report: &mut dyn FnMut(&'static CStr, u64)) {
        for (name, count) in SOFTWARE_COUNTERS
            .into_iter()
            .zip(access::software_counts(device))
        {
            report(name, count);
        }
        self.events.report(report);
    }

    fn qp_added(&self, qp: Qp<'_>) {
        self.events.qp_added(qp);
    }

    fn qp_modified(&self, qp: Qp<'_>, change: &Modification) {
        self.events.qp_modified(qp, change);
    }

    fn qp_removed(&self, address: usize) {
        self.events.qp_removed(address);
    }

    fn detach(&self) {
        self.events.stop();
    }
}

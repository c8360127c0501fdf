// SPDX-License-Identifier: GPL-2.0

//! A process's request as uverbs has it, to check again after uverbs itself has refused it.
//!
//! A command lies in the process's memory, which it may have changed since. That can falsify only
//! the record of its own refusal.

use kernel::prelude::*;

use super::{
    device::Device,
    modify::{AttributeMask, QpAttribute},
    requests::registration,
};
use crate::base::{
    live::{part, read, Live},
    process,
};
use crate::diag::{
    column::Gid,
    refusal::{path::Marks, rings::Ring, sizes::Limits, Refusal},
};
use crate::sys::{self, ib_uobject, ib_uverbs_file};

/// A structure of uverbs' ABI.
///
/// # Safety
///
/// Any bytes must be a valid value of it.
unsafe trait Command: Default {}

macro_rules! commands {
    ($($command:ident)+) => {
        // SAFETY: It has nothing but integers.
        $(unsafe impl Command for sys::$command {})+
    };
}
commands! {
    ib_uverbs_reg_mr ib_uverbs_rereg_mr ib_uverbs_modify_qp ib_uverbs_create_ah
    ib_uverbs_create_cq ib_uverbs_ex_create_cq ib_uverbs_resize_cq
}

/// A `struct uverbs_attr_bundle`.
///
/// # Invariants
///
/// The current task is serving it, and holds its file's device with SRCU, during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a>(Live<'a, sys::uverbs_attr_bundle>);

impl<'a> Request<'a> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(crate) unsafe fn from_raw(raw: *const sys::uverbs_attr_bundle) -> Self {
        // SAFETY: By the contract.
        Self(unsafe { Live::new(raw) })
    }

    fn file(self) -> Live<'a, ib_uverbs_file> {
        // SAFETY: Both members of the union have the same fields, and a request holds its file.
        unsafe { Live::new(read!(self.0, __bindgen_anon_1.hdr.ufile)) }
    }

    /// Its device, unless that is being removed.
    pub(crate) fn device(self) -> Option<Device<'a>> {
        // SAFETY: A file holds uverbs' structure for its device.
        let uverbs = unsafe { Live::new(read!(self.file(), device)) };
        let device = read!(uverbs, ib_dev);
        // SAFETY: By the type invariant.
        (!device.is_null()).then(|| unsafe { Device::from_raw(device) })
    }

    /// Its command, if it came by `write`. It does not sleep, so that must still be in memory.
    fn command<C: Command>(self) -> Option<C> {
        let mut command = C::default();
        // SAFETY: Both members of the union have the same fields.
        let buffers = unsafe { part!(self.0, __bindgen_anon_1.hdr.ucore) };
        let (from, len) = (read!(buffers, inbuf), read!(buffers, inlen));
        let (to, len) = ((&raw mut command).cast(), len.min(size_of::<C>()));
        // SAFETY: There is room for `len` bytes, of any value. The call checks the other pointer.
        (unsafe { sys::copy_from_user_nofault(to, from, len) } == 0).then_some(command)
    }

    /// # Safety
    ///
    /// It must have come by `ioctl`, for a method whose attribute of this id is a number.
    unsafe fn number(self, id: u32) -> Option<u64> {
        let mut number = 0;
        // SAFETY: By the contract.
        unsafe { sys::rdma_dfx_uverbs_number(self.0.as_ptr(), id as u16, &mut number) }
            .then_some(number)
    }

    /// The address of the object with this handle, which nothing keeps alive.
    fn object_address(self, handle: u32) -> Option<usize> {
        let _rcu = kernel::sync::rcu::read_lock();
        // SAFETY: The table lives as long as the file, and its uobjects are freed through RCU.
        let uobject = unsafe {
            let table = &raw mut (*self.file().as_ptr()).idr;
            let found = kernel::bindings::xa_load(table.cast(), handle as usize);
            Live::nullable(found.cast::<ib_uobject>())
        };
        Some(read!(uobject?, object).addr())
    }
}

/// What a check of a refused request works with.
pub(crate) struct Case<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) device: Device<'a>,
    pub(crate) limits: Limits,
    /// Gives the number of the device's QP at an address, if there is one.
    pub(crate) qpn_at: &'a dyn Fn(usize) -> Option<u32>,
    pub(crate) refusal: Refusal,
}

impl Case<'_> {
    /// Checks a command that registers memory.
    pub(crate) fn register(&mut self) -> Option<()> {
        let it: sys::ib_uverbs_reg_mr = self.request.command()?;
        let asked = registration(
            Some([it.start, it.length, it.hca_va]),
            Some(it.access_flags),
        );
        self.refusal.check_registration(asked, &self.limits);
        Some(())
    }

    /// Checks the method that does so.
    ///
    /// # Safety
    ///
    /// The request must be for `UVERBS_METHOD_REG_MR`.
    pub(crate) unsafe fn register_by_method(&mut self) -> Option<()> {
        // SAFETY: By the contract, and these attributes are numbers.
        let number = |id| unsafe { self.request.number(id) };
        let [start, len, iova, access] = [
            sys::UVERBS_ATTR_REG_MR_ADDR,
            sys::UVERBS_ATTR_REG_MR_LENGTH,
            sys::UVERBS_ATTR_REG_MR_IOVA,
            sys::UVERBS_ATTR_REG_MR_ACCESS_FLAGS,
        ]
        .map(number);
        let span = (|| Some([start?, len?, iova?]))();
        let asked = registration(span, access.map(|access| access as u32));
        self.refusal.check_registration(asked, &self.limits);
        Some(())
    }

    /// Checks a command that changes an MR.
    pub(crate) fn reregister(&mut self) -> Option<()> {
        let it: sys::ib_uverbs_rereg_mr = self.request.command()?;
        let asked = registration(
            (it.flags & sys::IB_MR_REREG_TRANS != 0).then_some([it.start, it.length, it.hca_va]),
            (it.flags & sys::IB_MR_REREG_ACCESS != 0).then_some(it.access_flags),
        );
        self.refusal.check_registration(asked, &self.limits);
        Some(())
    }

    /// Checks a command that changes a QP. The extended command begins with the plain one.
    pub(crate) fn modify_qp(&mut self) -> Option<()> {
        let it: sys::ib_uverbs_modify_qp = self.request.command()?;
        let (mask, refusal) = (AttributeMask::from_raw(it.attr_mask), &mut self.refusal);
        refusal.fault.qpn = self
            .request
            .object_address(it.qp_handle)
            .and_then(self.qpn_at);
        if mask.contains(QpAttribute::Port) {
            refusal.check_port(self.device.port(it.port_num.into()));
        }
        if mask.contains(QpAttribute::Address) {
            refusal.check_port(self.device.port(it.dest.port_num.into()));
        }
        if mask.contains(QpAttribute::State) {
            refusal.check_state_number(it.qp_state.into());
        }
        if mask.contains(QpAttribute::Qkey) {
            refusal.check_qkey(it.qkey);
        }
        Some(())
    }

    /// Checks a command that makes an AH.
    pub(crate) fn create_ah(&mut self) -> Option<()> {
        let it = self.request.command::<sys::ib_uverbs_create_ah>()?.attr;
        let grh = (it.is_global != 0).then_some((it.grh.sgid_index, Gid(it.grh.dgid)));
        self.refusal.fault.peer = grh.map(|(_, dgid)| dgid);
        let vector = self.device.address_vector(it.port_num.into(), grh);
        self.refusal.check_address(vector);
        self.refusal.excuse(vector.is_table_search(Marks {
            dlid: it.dlid,
            flow_label: it.grh.flow_label,
            hop_limit: it.grh.hop_limit,
        }));
        Some(())
    }

    fn check_cq(&mut self, entries: u32, vector: Option<u32>) -> Option<()> {
        self.refusal.check_cq_size(entries, vector, &self.limits);
        Some(())
    }

    /// Checks a command that makes a CQ.
    pub(crate) fn create_cq(&mut self) -> Option<()> {
        let it: sys::ib_uverbs_create_cq = self.request.command()?;
        self.check_cq(it.cqe, Some(it.comp_vector))
    }

    /// Checks the extended command that does so.
    pub(crate) fn create_cq_extended(&mut self) -> Option<()> {
        let it: sys::ib_uverbs_ex_create_cq = self.request.command()?;
        self.check_cq(it.cqe, Some(it.comp_vector))
    }

    /// Checks the method that does so.
    ///
    /// # Safety
    ///
    /// The request must be for `UVERBS_METHOD_CQ_CREATE`.
    pub(crate) unsafe fn create_cq_by_method(&mut self) -> Option<()> {
        // SAFETY: By the contract, and these attributes are numbers.
        let number = |id| unsafe { self.request.number(id) }.map(|it| it as u32);
        let entries = number(sys::UVERBS_ATTR_CREATE_CQ_CQE)?;
        let vector = number(sys::UVERBS_ATTR_CREATE_CQ_COMP_VECTOR);
        self.check_cq(entries, vector)
    }

    /// Checks a command that resizes a CQ.
    pub(crate) fn resize_cq(&mut self) -> Option<()> {
        let it: sys::ib_uverbs_resize_cq = self.request.command()?;
        self.check_cq(it.cqe, None);
        let ring = Ring::of_completions(it.cqe);
        self.refusal
            .check_rings([ring], &self.limits, process::allowance());
        Some(())
    }
}
